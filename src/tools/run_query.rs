//! `run_query`: one read-only statement.

use super::{
    answer::answer,
    arguments::{PARAMS, Sql, arguments},
    charted::charted,
    timeout_argument::{TIMEOUT, run_within},
    tool::{Output, Spec},
};
use crate::{
    actors::Call,
    error::Result,
    results::{Extras, chart},
    sql::{Request, params::Params},
};

pub(super) const SPEC: Spec<Arguments> = Spec {
    name: "run_query",
    title: "Run a query",
    description: "Run one read-only ClickHouse SQL statement (SELECT, WITH, SHOW, DESCRIBE, EXISTS or EXPLAIN). Returns at most 1,000 rows; `truncated` says if anything was left out. Results are cached briefly.",
    read_only: true,
    reads_clickhouse: true,
    run: |call, arguments| {
        Box::pin(run_within(call, arguments.timeout, async |call| run(call, arguments).await))
    },
};

arguments! {
    query: Sql = "One statement in ClickHouse SQL.",
    params: Params = PARAMS,
    timeout: Option<f64> = TIMEOUT,
    chart: Option<chart::Kind> = "Also return a PNG. Columns in order: x, a series (heatmap: y) if any, then numbers.",
    fresh: bool = "Skip the cache.",
}

async fn run(call: Call, arguments: Arguments) -> Result<Output> {
    let request = Request::new(arguments.query.0, arguments.params)?;
    let answer = answer(&call, &request, arguments.fresh).await?;
    let Some(kind) = arguments.chart else {
        return Ok(Output::rows(&call, &answer, Extras::default()));
    };
    let build = move |rows: &_, shown| chart::of_rows(kind, rows, shown);
    Ok(Box::pin(charted(&call, &answer, Extras::default(), build)).await)
}

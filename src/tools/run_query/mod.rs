//! `run_query`: one read-only statement.

pub(super) mod export;

use self::export::Exported;
use super::framework::{
    arguments::{PARAMS, Sql, arguments},
    charted::charted,
    timeout_argument::{TIMEOUT, run_within},
    tool::{Output, Spec},
};
use crate::{
    actors::Fetched,
    call::{CacheUse, Call, QueryOptions},
    error::Result,
    output::{Extras, chart, export::Format},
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
    query: Sql = "One statement.",
    params: Params = PARAMS,
    timeout: Option<f64> = TIMEOUT,
    chart: Option<chart::ChartKind> = "Also return a PNG. Columns in order: x, a series (heatmap: y) if any, then numbers.",
    fresh: bool = "Skip the cache.",
    export: Option<Format> = export::DESCRIPTION,
}

async fn run(call: Call, arguments: Arguments) -> Result<Output> {
    let Some(format) = arguments.export else {
        let extras = Extras { may_export: call.may_export(), ..Extras::default() };
        let request = Request::new(arguments.query.0, arguments.params)?;
        call.set_request(&request);
        let options =
            QueryOptions::advised(call.caps()).cache(CacheUse::unless_fresh(arguments.fresh));
        let answer = call.fetch(request, options).await?;
        return Ok(output(&call, &answer, extras, arguments.chart).await);
    };
    let request = Request::for_export(arguments.query.0, arguments.params)?;
    call.set_request(&request);
    // A chart is of the rows that are shown.
    let shown = arguments.chart.map_or(export::SHOWN_ROWS, |_| call.caps().rows);
    let exported = Box::pin(Exported::of(&call, request, format, shown)).await?;
    let output = output(&call, &exported.answer, exported.extras(), arguments.chart).await;
    Ok(exported.recorded(output))
}

async fn output(
    call: &Call,
    answer: &Fetched,
    extras: Extras<'_>,
    chart: Option<chart::ChartKind>,
) -> Output {
    let Some(kind) = chart else { return Output::rows(call, answer, extras) };
    let build = move |rows: &_, shown| chart::of_rows(kind, rows, shown);
    Box::pin(charted(call, answer, extras, build)).await
}

//! `run_query`: one read-only statement.

pub(super) mod export;

use std::sync::Arc;

use super::framework::{
    arguments::{PARAMS, Sql, arguments},
    timeout_argument::{TIMEOUT, run_within},
    tool::Spec,
};
use crate::{
    actors::Fetched,
    call::{Advice, CacheUse, Call, QueryOptions},
    error::Result,
    output::{Answer, ChartOfRows, Extras, chart, export::Format},
    sql::{Request, params::Params},
};

pub(super) const SPEC: Spec<Arguments> = Spec {
    name: "run_query",
    title: "Run a query",
    description: || {
        "Run one read-only ClickHouse SQL statement (SELECT, WITH, SHOW, DESCRIBE, EXISTS or EXPLAIN). Returns at most 1,000 rows; `truncated` says if anything was left out. Results are cached briefly.".into()
    },
    read_only: true,
    reads_clickhouse: true,
    has_view: true,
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

async fn run(call: Call, arguments: Arguments) -> Result<Answer> {
    let chart = arguments.chart.map(|kind| -> ChartOfRows {
        Arc::new(move |rows, shown| chart::of_rows(kind, rows, shown))
    });
    if let Some(format) = arguments.export {
        let request = Request::for_export(arguments.query.0, arguments.params)?;
        call.set_request(&request);
        return Box::pin(export::run(&call, request, format, chart)).await;
    }
    let request = Request::new(arguments.query.0, arguments.params)?;
    call.set_request(&request);
    let options = QueryOptions::advised(call.caps()).cache(CacheUse::unless_fresh(arguments.fresh));
    let Fetched { rows, age } = call.fetch(request, options.advice(Advice::Fixes)).await?;
    let extras = Extras { age, may_export: call.may_export(), ..Extras::default() };
    Ok(Answer::Rows { rows, extras, chart })
}

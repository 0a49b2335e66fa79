//! `run_query`: one read-only statement.

pub(super) mod export;

use super::framework::{
    arguments::{PARAMS, Sql, arguments},
    figures,
    timeout_argument::{TIMEOUT, run_within},
    tool::Spec,
};
use crate::{
    actors::Fetched,
    call::{Advice, CacheUse, Call, QueryOptions},
    error::Result,
    output::{
        Answer, Extras,
        chart::{ChartKind, reading::Context},
        export::Format,
    },
    sql::{Request, params::Params},
};

pub(super) const SPEC: Spec<Arguments> = Spec {
    name: "run_query",
    title: "Run a query",
    description: || {
        "Run one read-only ClickHouse SQL statement (SELECT, WITH, SHOW, DESCRIBE, EXISTS or EXPLAIN). Returns at most 1,000 rows; `truncated` says if more were left out. Cached briefly.".into()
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
    chart: Option<ChartKind> = "Also return a PNG, of up to 10,000 rows.",
    fresh: bool = "Skip the cache.",
    export: Option<Format> = export::DESCRIPTION,
}

async fn run(call: Call, arguments: Arguments) -> Result<Answer> {
    let chart = arguments.chart;
    if let Some(format) = arguments.export {
        let request = Request::for_export(arguments.query.0, arguments.params)?;
        call.set_request(&request);
        return Box::pin(export::run(&call, request, format, chart)).await;
    }
    let request = Request::new(arguments.query.0, arguments.params)?;
    call.set_request(&request);
    let options = QueryOptions::advised(call.caps()).cache(CacheUse::unless_fresh(arguments.fresh));
    let options = options.advice(Advice::Fixes);
    let Fetched { rows, age } =
        call.fetch_for_figure(request.clone(), options, chart.is_some()).await?;
    let extras = Extras { age, may_export: call.may_export(), ..Extras::default() };
    let answer = Answer::Rows { rows: rows.capped(call.caps().rows), extras };
    Ok(figures::added(answer, &call, (&request, rows), chart, || {
        Context::of(request.tree(), &request.params)
    }))
}

//! `run_query`: one read-only statement.

use super::{
    Output, Spec,
    answer::{answer, output},
    arguments::{Arguments, PARAMS, Shape, optional, required},
};
use crate::{actors::Call, db::row_set::Extras, error::Result};

pub(super) const SPEC: Spec = Spec {
    name: "run_query",
    title: "Run a query",
    description: "Run one read-only ClickHouse SQL statement (SELECT, WITH, SHOW, DESCRIBE, EXISTS or EXPLAIN). Returns at most 1,000 rows; `truncated` says if anything was left out. Results are cached briefly.",
    parameters: &[
        required("query", Shape::Sql, "One statement in ClickHouse SQL."),
        PARAMS,
        optional("fresh", Shape::Flag, "Skip the cache."),
    ],
    read_only: true,
    run: |call, arguments| Box::pin(run(call, arguments)),
};

async fn run(call: Call, mut arguments: Arguments) -> Result<Output> {
    let params = arguments.take_object("params");
    let answer =
        answer(&call, arguments.required("query"), &params, arguments.flag("fresh")).await?;
    Ok(output(&call, &answer, Extras::default()))
}

//! `run_query`'s `export` argument: every row in a file, and a few in the answer.

use std::sync::Arc;

use rmcp::model;

use crate::{
    call::Call,
    clickhouse::decode::row_set::Overflow,
    error::Result,
    output::{
        Answer, Extras,
        chart::{ChartKind, reading::Context},
        export::Format,
    },
    sql::{Caps, Request},
    tools::framework::{arguments::Choice, figures},
};

pub(in crate::tools) const NAME: &str = "export";
pub(super) const DESCRIPTION: &str = "Save every row, past the cap, to a file for the user.";
/// Enough for a model to see what the file is like.
const SHOWN_ROWS: usize = 10;

impl Choice for Format {
    const NAMES: &[&str] = &["csv", "jsonl", "parquet"];
}

/// For the list of a caller who may not export.
pub(in crate::tools) fn withdraw(tool: &mut model::Tool) {
    if tool.input_schema.get("properties").is_some_and(|it| it.get(NAME).is_some())
        && let Some(all) = Arc::make_mut(&mut tool.input_schema)["properties"].as_object_mut()
    {
        all.shift_remove(NAME);
    }
}

/// Makes the file, and answers with its first rows.
pub(super) async fn run(
    call: &Call,
    request: Arc<Request>,
    format: Format,
    chart: Option<ChartKind>,
) -> Result<Answer> {
    let shown = SHOWN_ROWS.min(call.caps().rows);
    let preview =
        if chart.is_some() { call.chart_caps() } else { Caps { rows: shown, ..call.caps() } };
    let (mut rows, mut written) = call.export(request.clone(), format, preview).await?;
    rows.notes.splice(0..0, written.notes.drain(..).map(Into::into));
    if rows.len() < written.rows {
        let is_at_cap = rows.len() == rows.max_rows;
        rows.overflow = Some(if is_at_cap { Overflow::Rows } else { Overflow::Bytes });
    }
    // This comes last, so that a call which is cancelled during its advice leaves no file.
    let context = Context::of(request.tree(), &request.params);
    let file = call.publish(written, &context.source).await?;
    let extras = Extras { export: Some(file.into()), ..Extras::default() };
    let rows = Arc::new(rows);
    let answer = Answer::Rows { rows: rows.capped(shown), extras };
    Ok(figures::added(answer, call, (&request, rows), chart, || context))
}

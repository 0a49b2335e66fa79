//! `run_query`'s `export` argument: every row in a file, and a few in the answer.

use std::sync::Arc;

use rmcp::model;

use crate::{
    actors::Fetched,
    call::Call,
    clickhouse::decode::row_set::Overflow,
    error::Result,
    output::{
        Extras,
        export::{Export, Format},
    },
    sql::Request,
    text::to_json,
    tools::framework::{arguments::Choice, tool::Output},
};

const NAME: &str = "export";
pub(super) const DESCRIPTION: &str =
    "Save every row, past the cap, to a file for the user. Returns a few rows and a path or url.";
/// Enough for a model to see what the file is like.
pub(super) const SHOWN_ROWS: usize = 10;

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

pub(super) struct Exported {
    pub(in crate::tools) answer: Fetched,
    file: Export,
    field: String,
    when_cut: String,
}

impl Exported {
    /// Makes the file. The answer has its first `shown` rows.
    pub(crate) async fn of(
        call: &Call,
        request: Arc<Request>,
        format: Format,
        shown: usize,
    ) -> Result<Self> {
        let (mut rows, mut written) = call.export(request, format, shown).await?;
        rows.notes.splice(0..0, written.notes.drain(..).map(Into::into));
        if rows.len() < written.rows {
            let is_at_cap = rows.len() == rows.max_rows;
            rows.overflow = Some(if is_at_cap { Overflow::Rows } else { Overflow::Bytes });
        }
        // This comes last, so that a call which is cancelled during its advice leaves no file.
        let file = call.publish(written).await?;
        Ok(Self {
            answer: Fetched { rows: rows.into(), age: None },
            field: format!(",\"{NAME}\":{}", to_json(&file)),
            when_cut: match file.truncated {
                true => format!("The export is cut short: the file has only {} rows.", file.rows),
                false => format!("The file has all {} rows, and shortens no value.", file.rows),
            },
            file,
        })
    }

    pub(in crate::tools) fn extras(&self) -> Extras<'_> {
        Extras {
            essential: &self.field,
            is_reduced: self.file.truncated,
            when_cut: Some(&self.when_cut),
            ..Extras::default()
        }
    }

    /// The logs count the file's rows.
    pub(super) fn recorded(self, output: Output) -> Output {
        Output { row_count: Some(self.file.rows), export: Some(self.file.name), ..output }
    }
}

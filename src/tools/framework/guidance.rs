//! Keeps what we tell a model from pointing it at tools that its key lacks.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::tool::Output;
use crate::{
    auth::Caller,
    config::BUILT_IN_TOOLS,
    error::{Error, Result},
    text::{find_word, to_json},
};

const OPENING: &str = "Read-only access to ClickHouse.";
const STEPS: &str = "1. Find data with search_schema (or list_databases, list_tables).\n\
2. Call describe_table before you query, and heed its notes.\n\
3. Use aggregate for trends, explain_change for why, run_query for the rest. Check heavy SQL with explain_query.";
const STEP_BY_TOOL: [(&str, &str); 7] = [
    ("search_schema", "Find data with search_schema."),
    ("list_tables", "See the tables with list_tables."),
    ("describe_table", "Call describe_table before you query, and heed its notes."),
    ("aggregate", "Use aggregate for trends."),
    ("explain_change", "Use explain_change for why a metric moved."),
    ("run_query", "Use run_query for SQL."),
    ("explain_query", "Check heavy SQL with explain_query."),
];
const PREFER_DEFINED: &str = "Where a tool is named for a metric or a report, it holds the agreed definition: prefer it to a query of your own.";
const USE_SQL: &str = "Results are capped, so aggregate in SQL rather than fetching rows. ";
const CLOSING: &str = "Always read `notes` and `truncated`; an error's `hint` is the next step. Decimals and integers past 2^53 arrive as exact strings.";

/// `None` stands for a caller with every tool.
pub(super) fn instructions(caller: Option<&Caller>, has_defined_tools: bool) -> String {
    let has = |tool: &str| caller.is_none_or(|caller| caller.may_call(tool));
    let mut lines = vec![OPENING];
    match BUILT_IN_TOOLS.into_iter().all(has) {
        true => lines.push(STEPS),
        false => lines.extend(STEP_BY_TOOL.iter().filter(|it| has(it.0)).map(|it| it.1)),
    }
    let can_query = has("run_query") || has("aggregate");
    lines.extend((has_defined_tools && can_query).then_some(PREFER_DEFINED));
    format!("{}\n{}{CLOSING}", lines.join("\n"), if has("run_query") { USE_SQL } else { "" })
}

/// Where `text` first names a built-in tool that the caller lacks.
fn first_lacking(caller: &Caller, text: &str) -> Option<usize> {
    let lacking = BUILT_IN_TOOLS.into_iter().filter(|tool| !caller.may_call(tool));
    // Elsewhere, "aggregate" is a plain word.
    let named = lacking.map(|tool| if tool == "aggregate" { "use aggregate" } else { tool });
    let lower = text.to_ascii_lowercase();
    named.filter_map(|name| find_word(&lower, name)).min()
}

/// `text` without each clause that names such a tool.
pub(in crate::tools) fn for_caller(caller: &Caller, text: &str) -> String {
    const JOINTS: [&str; 5] = ["; ", ", or ", ", which ", ", and ", " or "];
    let kept = text.split_inclusive(". ").filter_map(|sentence| {
        let Some(named) = first_lacking(caller, sentence) else { return Some(sentence.to_owned()) };
        let end = JOINTS.iter().find_map(|joint| sentence[..named].rfind(joint))?;
        Some(format!("{}. ", &sentence[..end]))
    });
    kept.collect::<String>().trim_end().into()
}

pub(super) fn in_result(caller: &Caller, result: Result<Output>) -> Result<Output> {
    match result {
        _ if caller.allowed_tools().is_none() => result,
        Ok(output) => Ok(Output { text: in_notes(caller, output.text), ..output }),
        Err(error) => Err(in_error(caller, error)),
    }
}

fn in_error(caller: &Caller, error: Error) -> Error {
    let hint =
        Some(for_caller(caller, &error.next_step().to_string())).filter(|hint| !hint.is_empty());
    error.hint(
        hint.unwrap_or("Correct what the message names, or use another of your tools.".into()),
    )
}

/// A tool's answer with only its `notes` changed, so that no value is parsed and written again.
fn in_notes(caller: &Caller, json: String) -> String {
    #[derive(Deserialize)]
    struct Answer<'a> {
        #[serde(borrow)]
        notes: &'a RawValue,
    }
    let changed = || {
        let old = serde_json::from_str::<Answer>(&json).ok()?.notes.get();
        first_lacking(caller, old)?;
        let notes: Vec<String> = serde_json::from_str(old).ok()?;
        let notes = notes.iter().map(|note| for_caller(caller, note));
        let new = to_json(&notes.filter(|note| !note.is_empty()).collect::<Vec<_>>());
        let start = old.as_ptr().addr() - json.as_ptr().addr();
        Some([&json[..start], &new, &json[start + old.len()..]].concat())
    };
    changed().unwrap_or(json)
}

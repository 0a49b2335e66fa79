//! The server's instructions to a model, which name only the tools that its key has.

use crate::{auth::Caller, config::BUILT_IN_TOOLS};

const OPENING: &str = "Read-only access to ClickHouse.";
const STEPS: &str = "1. Find data with search_schema (or list_databases, list_tables).\n\
2. Call describe_table before you query, and heed its notes.\n\
3. Use aggregate for trends, find_anomalies for what is wrong, explain_change for why, find_patterns for logs, run_query for the rest. Check heavy SQL with explain_query.";
const STEP_BY_TOOL: [(&str, &str); 9] = [
    ("search_schema", "Find data with search_schema."),
    ("list_tables", "See the tables with list_tables."),
    ("describe_table", "Call describe_table before you query, and heed its notes."),
    ("aggregate", "Use aggregate for trends."),
    ("explain_change", "Use explain_change for why a metric moved."),
    ("find_anomalies", "Use find_anomalies for what is wrong, and since when."),
    ("find_patterns", "Use find_patterns for what logs say."),
    ("run_query", "Use run_query for SQL."),
    ("explain_query", "Check heavy SQL with explain_query."),
];
const PREFER_DEFINED: &str = "Where a tool is named for a metric or a report, it holds the agreed definition: prefer it to a query of your own.";
const USE_SQL: &str = "Results are capped, so aggregate in SQL rather than fetching rows. A `fix` is your query corrected: prefer its rows, or run its SQL. ";
const CLOSING: &str = "Always read `notes` and `truncated`; an error's `hint` is the next step. Decimals and integers past 2^53 arrive as exact strings.";

/// `None` stands for a caller with every tool.
pub(super) fn instructions(caller: Option<&Caller>, has_defined_tools: bool) -> String {
    let has = |tool: &str| caller.is_none_or(|caller| caller.may_call(tool));
    let mut lines = vec![OPENING];
    match BUILT_IN_TOOLS.iter().all(|tool| has(tool)) {
        true => lines.push(STEPS),
        false => lines.extend(STEP_BY_TOOL.iter().filter(|it| has(it.0)).map(|it| it.1)),
    }
    let can_query = has("run_query") || has("aggregate");
    lines.extend((has_defined_tools && can_query).then_some(PREFER_DEFINED));
    format!("{}\n{}{CLOSING}", lines.join("\n"), if has("run_query") { USE_SQL } else { "" })
}

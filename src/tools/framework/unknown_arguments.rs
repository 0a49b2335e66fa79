//! Tells an argument that a client added for itself from one that a model meant for the tool.
//!
//! The first must not fail the call. The second must: without a misspelt `filters`, or a `where`,
//! the answer would be wrong and look right.

use serde_json::Value;

use crate::{
    error::{Error, Kind},
    fuzzy::LETTERS_PER_SLIP,
    text::{QUOTED_CHARS, clip, list_some, words},
};

/// Added to every call by n8n, Gemini CLI, Cursor, Cline and the like.
#[rustfmt::skip]
pub(super) const ADDED_BY_CLIENTS: &[&str] = &[
    "chatInput", "explanation", "random_string", "sessionId", "task_progress", "tool",
    "toolAction", "toolCallId", "toolName", "toolSummary", "tool_call_id", "waitForPreviousTools",
    "wait_for_previous",
];

/// A name with one of these words, or its plural, asks for another answer.
#[rustfmt::skip]
const ASKING_WORDS: &[&str] = &[
    "after", "agg", "aggregation", "asc", "before", "begin", "bucket", "cache", "catalog", "chart",
    "cluster", "col", "column", "condition", "connection", "count", "cursor", "database", "date",
    "day", "db", "desc", "detail", "detailed", "dimension", "distinct", "dry", "end", "engine",
    "exclude", "export", "expression", "field", "filter", "final", "first", "format", "fresh",
    "from", "granularity", "group", "having", "host", "hour", "ilike", "include", "interval",
    "join", "keyword", "last", "like", "limit", "match", "max", "measure", "metric", "min", "name",
    "offset", "only", "order", "page", "param", "parameter", "partition", "pattern", "period",
    "predicate", "prefix", "prewhere", "profile", "query", "range", "regex", "role", "row",
    "sample", "schema", "search", "select", "setting", "since", "size", "skip", "sort", "sql",
    "start", "statement", "table", "term", "time", "timeout", "timezone", "to", "top", "type", "tz",
    "until", "value", "variable", "where", "window", "zone",
];

/// Comparing takes the square of the length, and nothing this long is bookkeeping.
const MAX_NAME_BYTES: usize = 100;

/// `own` are the tool's arguments. Where it `filters_rows`, any name may be meant as a column's.
pub(in crate::tools) fn can_be_ignored(
    name: &str,
    value: &Value,
    own: &[&str],
    filters_rows: bool,
) -> bool {
    if name.len() > MAX_NAME_BYTES {
        return false;
    }
    let words = words(name);
    if own.iter().any(|own| is_near(&words.concat(), &own.replace('_', ""))) {
        return false;
    }
    // n8n's chat trigger adds this one, and `action` is a common column too.
    if ADDED_BY_CLIENTS.contains(&name) || name == "action" && value == "sendMessage" {
        return true;
    }
    let asks = |word: &String| {
        [word, word.trim_end_matches('s')].iter().any(|word| ASKING_WORDS.contains(word))
    };
    let is_marked_private = name.starts_with(['_', '$']);
    !words.iter().any(asks) && (is_marked_private || !filters_rows)
}

pub(in crate::tools) fn refusal(name: &str, own: &[&str]) -> Error {
    Kind::InvalidArgument
        .because(format!("There is no argument `{}`.", clip(name, QUOTED_CHARS)))
        .hint(format!("This tool takes: {}.", list_some(own)))
}

fn is_near(name: &str, own: &str) -> bool {
    strsim::osa_distance(name, own) <= (own.len() / LETTERS_PER_SLIP).max(1)
}

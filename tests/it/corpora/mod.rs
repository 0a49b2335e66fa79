//! SQL that others wrote gives a restricted caller the same column names and rows as an open one.

pub(crate) mod examples;
mod functions;
pub(crate) mod suite;
mod suites;
mod warehouse;

use crate::support::*;

/// What two callers must agree on. Types are left out, since a tenant's are not LowCardinality.
fn result(reply: &Reply) -> [&Value; 4] {
    ["columns", "rows", "totals", "truncated"].map(|field| &reply.json[field])
}

/// The start of a long text, on one line.
fn excerpt(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(400).collect()
}

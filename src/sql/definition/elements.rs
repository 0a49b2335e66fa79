//! The columns, skip indexes, projections and TTL rules that a CREATE statement declares.

use std::ops::Range;

use serde::Serialize;

use super::{FormulaKind, head, keywords};
use crate::sql::tokens::Tokens;

/// Its expressions are kept as they are written, since they are only ever shown.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Elements {
    pub(crate) columns: Vec<DeclaredColumn>,
    pub(crate) indexes: Vec<SkipIndex>,
    pub(crate) projections: Vec<Projection>,
    /// The table's own TTL rules.
    pub(crate) ttl: Option<String>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct DeclaredColumn {
    pub(crate) name: String,
    pub(crate) type_name: String,
    pub(crate) formula: Option<FormulaKind>,
    pub(crate) ttl: Option<String>,
}

#[derive(Debug, PartialEq, Serialize)]
pub(crate) struct SkipIndex {
    pub(crate) name: String,
    #[serde(rename = "type")]
    pub(crate) kind: String,
    pub(crate) expression: String,
}

#[derive(Debug, PartialEq, Serialize)]
pub(crate) struct Projection {
    pub(crate) name: String,
    pub(crate) query: String,
}

impl Elements {
    /// `None` if the statement's quotes or brackets do not match.
    pub(crate) fn parse(definition: &str) -> Option<Self> {
        let tokens = &Tokens::new(definition).ok()?;
        let head = head(tokens);
        let mut found = Self::default();
        let Some(list) = tokens.level(head.clone()).find(|at| tokens.is(*at, "(")) else {
            return Some(found);
        };
        found.ttl =
            clause(tokens, list..head.end, "TTL", &["SETTINGS", "COMMENT", "DEFINER", "SQL"]);
        for item in tokens.items(tokens.inside(list)) {
            let name = || tokens.value(item.start + 1).into_owned();
            let rest = item.start + 2..item.end;
            match tokens.text(item.start) {
                "INDEX" => found.indexes.push(SkipIndex {
                    name: name(),
                    kind: clause(tokens, rest.clone(), "TYPE", &["GRANULARITY"])
                        .unwrap_or_default(),
                    expression: until(tokens, rest, &["TYPE"]),
                }),
                "PROJECTION" => {
                    let body =
                        if tokens.is(rest.start, "(") { tokens.inside(rest.start) } else { rest };
                    let query = tokens.source(body).into();
                    found.projections.push(Projection { name: name(), query });
                }
                // Unlike INDEX, PROJECTION and CONSTRAINT, a column's name is always in backticks.
                first if first.starts_with('`') => found.columns.push(column(tokens, item)),
                _ => {}
            }
        }
        Some(found)
    }
}

fn column(tokens: &Tokens, item: Range<usize>) -> DeclaredColumn {
    let name = item.start;
    let type_end = if tokens.is(name + 2, "(") { tokens.after(name + 2) } else { name + 2 };
    DeclaredColumn {
        name: tokens.value(name).into(),
        type_name: tokens.source(name + 1..type_end).into(),
        formula: tokens
            .level(name + 1..item.end)
            .find_map(|at| FormulaKind::named(tokens.text(at))),
        ttl: clause(tokens, type_end..item.end, "TTL", &["SETTINGS"]),
    }
}

/// The text between `keyword` and the first of `ends`.
fn clause(tokens: &Tokens, range: Range<usize>, keyword: &str, ends: &[&str]) -> Option<String> {
    let start = keywords(tokens, range.clone(), &[keyword]).next()? + 1;
    Some(until(tokens, start..range.end, ends))
}

fn until(tokens: &Tokens, range: Range<usize>, ends: &[&str]) -> String {
    let end = keywords(tokens, range.clone(), ends).next().unwrap_or(range.end);
    tokens.source(range.start..end).into()
}

//! Reads what ClickHouse says of its own objects: CREATE statements, keys, formulas and grants.
//!
//! All of it is SQL that ClickHouse printed, so keywords are in capitals. Each version has clauses
//! of its own, so a reader picks out the ones that it knows and passes over the rest. Only queries
//! and expressions go through the grammar, and their trees say whether it had all of them.

mod dictionary;
mod elements;
mod engine;
mod expression;
mod function;
pub(crate) mod grants;
mod view;

use std::ops::Range;

pub(crate) use self::{
    dictionary::Dictionary,
    elements::{DeclaredColumn, Elements, Projection, SkipIndex},
    engine::{Argument, Engine, engine_as_query},
    expression::{FormulaKind, Mention, expression, mentions},
    function::UserFunction,
    view::{ViewQuery, settings_of},
};
use super::tokens::Tokens;

/// What a CREATE statement says of where a table's rows come from.
pub(crate) struct Definition {
    /// A materialized view has one only if it has no TO table.
    pub(crate) engine: Option<Engine>,
    /// The database and name after a materialized view's TO.
    pub(crate) to: Option<(String, String)>,
    pub(crate) dictionary: Option<Box<Dictionary>>,
    pub(crate) query: Option<ViewQuery>,
    /// Whether a view says that it runs with other rights than its reader's.
    pub(crate) has_own_rights: bool,
}

impl Definition {
    /// `text` may also be a MergeTree's engine clause alone, or a view's `AS SELECT` alone. `None`
    /// if its quotes or brackets do not match.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let tokens = Tokens::new(text).ok()?;
        let head = head(&tokens);
        let to = keywords(&tokens, head.clone(), &["TO"]).find(|at| tokens.is(at + 2, "."));
        let has_own_rights = tokens.level(head.clone()).any(|at| {
            tokens.is(at, "SQL") && tokens.is(at + 1, "SECURITY") && !tokens.is(at + 2, "INVOKER")
        });
        Some(Self {
            has_own_rights,
            engine: Engine::read(&tokens, head.clone()),
            to: to.map(|at| (tokens.value(at + 1).into(), tokens.value(at + 3).into())),
            dictionary: Dictionary::read(&tokens).map(Box::new),
            query: (head.end < tokens.len()).then(|| ViewQuery::read(&tokens, head.end + 1)),
        })
    }
}

/// The tokens before the AS of a view's query, or all of them if there is no query.
fn head(tokens: &Tokens) -> Range<usize> {
    let starts_query = |at: &usize| tokens.is_any(at + 1, &["SELECT", "WITH", "("]);
    0..keywords(tokens, 0..tokens.len(), &["AS"]).find(starts_query).unwrap_or(tokens.len())
}

/// Where one of `words` stands in `range`, outside brackets and not as a part of a dotted name.
fn keywords(tokens: &Tokens, range: Range<usize>, words: &[&str]) -> impl Iterator<Item = usize> {
    tokens.level(range).filter(move |at| {
        words.contains(&tokens.text(*at)) && !tokens.follows(*at, &["."]) && !tokens.is(at + 1, ".")
    })
}

#[cfg(test)]
mod tests;

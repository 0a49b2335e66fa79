//! A statement as one owned syntax tree.
//!
//! The grammar is closed, and is ClickHouse's SELECT from 24.8 to 26.11. Parsing never fails: what
//! the grammar lacks becomes an `Unknown` node, and only a tree with none can be printed. Printed
//! SQL holds nothing of the original text but its names and values, in our own quoting.
//!
//! Syntax that ClickHouse's parser turns into something else is stored as that: a pipe as nested
//! SELECTs, `TOP` and `FETCH` as a LIMIT, and `t.1` as `tupleElement(t, 1)`.

mod ctes;
mod expr;
pub(crate) mod parse;
mod print;
mod query;
mod references;
mod selects;
mod size;
pub(crate) mod visit;

use super::types::{Type, TypeArgument};

pub(super) use self::parse::parse_tokens;
pub(crate) use self::{
    expr::*,
    parse::{MAX_DEPTH, ORDERINGS, parse, parse_foreign},
    query::*,
    references::Reference,
};

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Tree {
    pub(crate) body: Body,
    /// A SETTINGS clause that follows the whole statement and belongs to no one SELECT.
    pub(crate) settings: Vec<Setting>,
    /// The first part that the grammar lacks.
    pub(crate) unknown: Option<Unknown>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Body {
    Query(Query),
    Describe(Box<Source>),
    /// `EXISTS TABLE name`.
    Exists(TableKind, Name),
    /// `SHOW CREATE TABLE name`.
    Definition(TableKind, Name),
    /// `SHOW COLUMNS FROM name`.
    Columns(Name),
    List(List),
    Unknown,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum TableKind {
    Table,
    View,
    Dictionary,
}

/// `SHOW DATABASES` or `SHOW TABLES`.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct List {
    pub(crate) of: Listed,
    pub(crate) filter: Option<NameFilter>,
    pub(crate) limit: Option<usize>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Listed {
    Databases,
    Tables { database: Option<String> },
}

/// A LIKE condition on names.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct NameFilter {
    pub(crate) pattern: String,
    pub(crate) is_negated: bool,
    pub(crate) ignores_case: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Unknown {
    /// No rule goes on from the token that starts at this byte, which may be the end of the SQL.
    Syntax { at: usize },
    /// It nests more than [`MAX_DEPTH`] deep, or would take more than linear time to parse.
    TooComplex,
}

impl Tree {
    /// That of SQL which does not even split into tokens.
    pub(super) const MALFORMED: Self = Self {
        body: Body::Unknown,
        settings: Vec::new(),
        unknown: Some(Unknown::Syntax { at: 0 }),
    };

    /// Whether the grammar has every part of the statement.
    pub(crate) fn is_whole(&self) -> bool {
        self.unknown.is_none()
    }
}

/// Runs one level of a recursion. A debug build would need 4 MB for [`MAX_DEPTH`] levels, and a thread has 2.
fn with_stack<T>(level: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(256 << 10, 2 << 20, level)
}

#[cfg(test)]
mod tests;

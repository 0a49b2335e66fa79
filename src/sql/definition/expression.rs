//! A table's keys and its columns' formulas, and what any part of a definition mentions.

use crate::sql::{
    lexer::TokenKind,
    tokens::Tokens,
    tree::{Body, Expr, Name, parse},
};

/// When a column's formula is worked out.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum FormulaKind {
    Default,
    Materialized,
    Alias,
    /// The column exists only during an INSERT.
    Ephemeral,
}

impl FormulaKind {
    pub(crate) fn named(keyword: &str) -> Option<Self> {
        let all = [Self::Default, Self::Materialized, Self::Alias, Self::Ephemeral];
        all.into_iter().find(|kind| kind.keyword() == keyword)
    }

    pub(crate) fn keyword(self) -> &'static str {
        match self {
            Self::Default => "DEFAULT",
            Self::Materialized => "MATERIALIZED",
            Self::Alias => "ALIAS",
            Self::Ephemeral => "EPHEMERAL",
        }
    }
}

/// The tree of a formula or a key. `None` unless the grammar has all of it.
pub(crate) fn expression(sql: &str) -> Option<Expr> {
    let tree = parse(&format!("SELECT ({sql})"));
    let Body::Query(query) = &tree.body else { return None };
    match query.only_select()?.items.as_slice() {
        [only] if tree.is_whole() => Some(only.clone()),
        _ => None,
    }
}

#[derive(Debug, PartialEq)]
pub(crate) enum Mention {
    /// This may be a keyword too, since ClickHouse reserves none.
    Name(Name),
    /// A name before a round bracket.
    Call(Name),
    /// What a string or a number stands for.
    Literal(String),
}

impl Mention {
    /// The parts of a name. A literal has none.
    pub(crate) fn parts(&self) -> &[String] {
        match self {
            Self::Name(name) | Self::Call(name) => &name.0,
            Self::Literal(_) => &[],
        }
    }
}

/// Every name and literal in any piece of SQL. It needs no grammar, so it misses nothing in a
/// clause that the grammar lacks. `None` if the quotes or brackets do not match.
pub(crate) fn mentions(sql: &str) -> Option<Vec<Mention>> {
    let tokens = Tokens::new(sql).ok()?;
    let names = tokens.dotted_names().map(|range| {
        let name = Name(range.clone().step_by(2).map(|at| tokens.value(at).into()).collect());
        if tokens.is(range.end, "(") { Mention::Call(name) } else { Mention::Name(name) }
    });
    let literals = (0..tokens.len())
        .filter(|at| matches!(tokens.kind(*at), Some(TokenKind::Text | TokenKind::Number)))
        .map(|at| Mention::Literal(tokens.value(at).into()));
    Some(names.chain(literals).collect())
}

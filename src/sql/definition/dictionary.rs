//! Where a dictionary takes its rows from, and how it keeps them.

use super::keywords;
use crate::sql::{lexer::TokenKind, tokens::Tokens};

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Dictionary {
    /// The kind of its source, in capitals, such as `CLICKHOUSE` or `FILE`.
    pub(crate) source: String,
    pub(crate) database: Option<String>,
    pub(crate) table: Option<String>,
    pub(crate) query: Option<String>,
    /// The condition in the source's WHERE.
    pub(crate) filter: Option<String>,
    /// The named collection that holds more of the source's options.
    pub(crate) collection: Option<String>,
    /// Whether an attribute has an EXPRESSION, which the source runs.
    pub(crate) has_expression: bool,
    /// Such as `COMPLEX_KEY_HASHED`.
    pub(crate) layout: Option<String>,
}

impl Dictionary {
    /// `None` unless the statement creates a dictionary, and names its source.
    pub(super) fn read(tokens: &Tokens) -> Option<Self> {
        // Both clauses are written as in `SOURCE(KIND(options))`.
        let kind_after = |word| {
            let keyword =
                keywords(tokens, 0..tokens.len(), &[word]).find(|at| tokens.is(at + 1, "("));
            keyword.map(|at| at + 2)
        };
        let source = kind_after("SOURCE").filter(|_| tokens.is(1, "DICTIONARY"))?;
        let option = |name| {
            let has_value =
                |at: &usize| tokens.is(*at, name) && tokens.kind(at + 1) != Some(TokenKind::Close);
            tokens.inside(source + 1).find(has_value).map(|at| tokens.value(at + 1).into())
        };
        Some(Self {
            source: tokens.text(source).to_ascii_uppercase(),
            database: option("DB"),
            table: option("TABLE"),
            query: option("QUERY"),
            filter: option("WHERE"),
            collection: option("NAME"),
            has_expression: (0..source).any(|at| tokens.is(at, "EXPRESSION")),
            layout: kind_after("LAYOUT").map(|at| tokens.text(at).into()),
        })
    }

    pub(crate) fn reads_clickhouse(&self) -> bool {
        self.source == "CLICKHOUSE"
    }
}

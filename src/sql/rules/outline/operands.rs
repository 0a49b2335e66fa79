//! Follows an expression far enough to know where an operand has just ended.

use crate::sql::{lexer::TokenKind, tokens::Tokens};

/// Words after which an operand must come, unless they are aliases.
#[rustfmt::skip]
pub(super) const OPERATORS: &[&str] = &[
    "AND", "OR", "NOT", "IN", "IS", "LIKE", "ILIKE", "REGEXP", "BETWEEN", "AS", "BY", "WHEN", "THEN",
    "ELSE", "DIV", "MOD", "OVER", "APPLY", "EXCEPT", "FROM", "TO", "STEP", "ON", "USING",
];

#[derive(Default)]
pub(super) struct Operands {
    complete: bool,
    /// After a dot or the keyword AS, any word is a name.
    wants_name: bool,
    /// In this item of the list: how many CASEs await their END, and whether it selects many columns.
    open_cases: usize,
    has_matcher: bool,
    /// The last token was a function's name, or the bracket after one.
    in_call: bool,
}

impl Operands {
    pub(super) fn after_operand() -> Self {
        Self { complete: true, ..Self::default() }
    }

    pub(super) fn is_complete(&self) -> bool {
        self.complete
    }

    pub(super) fn wants_name(&self) -> bool {
        self.wants_name
    }

    /// Moves past the token at `at`. Only a projection has aliases without AS.
    pub(super) fn step(&mut self, tokens: &Tokens, at: usize, in_projection: bool) {
        let is = |word| tokens.is(at, word);
        let kind = tokens.kind(at);
        let was_complete = self.complete;
        let is_name = std::mem::take(&mut self.wants_name);
        self.complete = match kind {
            Some(TokenKind::Word) if is_name => true,
            Some(TokenKind::Word) if was_complete => {
                self.wants_name = is("AS");
                self.open_cases = self.open_cases.saturating_sub(is("END").into());
                !tokens.is_any(at, OPERATORS) || in_projection && self.is_alias(tokens, at)
            }
            Some(TokenKind::Word) => {
                self.open_cases += usize::from(is("CASE"));
                !is_prefix(tokens, at)
            }
            Some(TokenKind::Symbol) if is(",") => return *self = Self::default(),
            Some(TokenKind::Symbol) => is("*") && !was_complete,
            Some(TokenKind::Dot) => {
                self.wants_name = true;
                false
            }
            _ => true,
        };
        self.has_matcher |= is("*") && !was_complete || is("COLUMNS") && tokens.is(at + 1, "(");
        self.in_call = match kind {
            Some(TokenKind::Open) => self.in_call,
            _ => {
                self.complete && tokens.is_name(at) && tokens.is(at + 1, "(")
                    || is("NULLS") && was_complete
            }
        };
    }

    /// Whether the operator at `at` lacks what it belongs to, which makes it an alias.
    fn is_alias(&self, tokens: &Tokens, at: usize) -> bool {
        let is = |word| tokens.is(at, word);
        if is("IS") {
            !tokens.is_any(at + 1, &["NULL", "NOT", "DISTINCT", "TRUE", "FALSE", "UNKNOWN"])
        } else if is("WHEN") || is("THEN") {
            self.open_cases == 0
        } else if is("APPLY") {
            !self.has_matcher
        } else if is("OVER") {
            // `CAST(...)` and its like look like calls, but take no window.
            !self.in_call || tokens.is(at + 1, "FROM") && !tokens.is(at + 2, "FROM")
        } else {
            is("BY") || is("TO") || is("STEP")
        }
    }
}

/// Whether the word at `at`, where an operand could start, leaves that operand still to come.
fn is_prefix(tokens: &Tokens, at: usize) -> bool {
    let is = |word| tokens.is(at, word);
    is("NOT")
        || is("DISTINCT")
        || is("FROM") && tokens.follows(at, &["DISTINCT"]) && tokens.follows(at - 1, &["IS", "NOT"])
        || is("IN") && tokens.follows(at, &["NOT"])
        || is("BY") && tokens.follows(at, &["GROUP", "ORDER"])
        || is("CASE")
            && tokens.is_name(at + 1)
            && tokens.is(at + 2, "WHEN")
            && !tokens.is(at + 1, "WHEN")
}

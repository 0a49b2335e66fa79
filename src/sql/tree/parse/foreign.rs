//! Syntax of other databases, which is read only to correct a statement that ClickHouse refused.

use super::*;
use crate::sql::{
    lexer::{Lexer, Token},
    quote,
};

/// An aggregate's ORDER BY, inside its brackets or WITHIN GROUP, becomes its last argument: a call
/// of one of these names, which no ClickHouse has.
pub(crate) const ORDERINGS: [&str; 2] = ["ORDER BY", "ORDER BY DESC"];

/// As [`parse`], but it also reads `ARRAY[…]`, `, LATERAL`, an alias after FINAL, an aggregate's
/// ORDER BY, and names with letters outside ASCII that are not in quotes.
pub(crate) fn parse_foreign(sql: &str) -> Tree {
    let sql = with_names_quoted(sql);
    let Ok(tokens) = Tokens::within_limit(&sql) else { return Tree::MALFORMED };
    let mut tree = Parser { reads_foreign: true, ..Parser::new(&tokens) }.statement();
    tree.find_ctes(false);
    tree
}

fn with_names_quoted(sql: &str) -> String {
    let is_in_name = |token: &Token| token.text.chars().all(|c| c.is_alphanumeric() || c == '_');
    let tokens: Vec<_> = Lexer::new(sql).collect();
    let runs = tokens.chunk_by(|left, right| is_in_name(left) && is_in_name(right));
    runs.map(|run| {
        let text: String = run.iter().map(|token| token.text).collect();
        if run.iter().all(is_in_name) && !text.is_ascii() { quote::name(&text) } else { text }
    })
    .collect()
}

impl Parser<'_> {
    pub(super) fn take_foreign(&mut self, words: &str) -> bool {
        self.reads_foreign && self.take(words)
    }

    /// What follows an aggregate's `ORDER BY`. All of its keys must sort in one direction.
    pub(super) fn ordering(&mut self) -> Option<Expr> {
        let order = self.list(Self::order)?;
        let is_descending = order.first()?.is_descending;
        let plain = |it: Order| {
            let is_plain = it == Order { key: it.key.clone(), is_descending, ..Order::default() };
            is_plain.then_some(it.key)
        };
        let mut keys: Vec<_> = order.into_iter().map(plain).collect::<Option<_>>()?;
        let key = if keys.len() == 1 { keys.pop()? } else { Expr::Tuple(keys) };
        Some(Expr::call(ORDERINGS[usize::from(is_descending)], vec![key]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn foreign_syntax_is_read_only_when_it_is_asked_for() {
        for (foreign, own) in [
            (
                "SELECT größe, t.ä1 FROM t WHERE a = 'ü' -- é",
                "SELECT `größe`, t.`ä1` FROM t WHERE a = 'ü'",
            ),
            ("SELECT ARRAY[1, 2] FROM t FINAL e", "SELECT [1, 2] FROM t AS e FINAL"),
            ("SELECT f(a ORDER BY b DESC, c DESC)", "SELECT f(a, `ORDER BY DESC`((b, c)))"),
            ("SELECT f(1) WITHIN GROUP (ORDER BY b)", "SELECT f(1, `ORDER BY`(b))"),
        ] {
            assert_eq!(parse_foreign(foreign).print().unwrap(), parse(own).print().unwrap());
            assert!(!parse(foreign).is_whole());
        }
        assert!(!parse_foreign("SELECT f(a ORDER BY b, c DESC)").is_whole());
    }
}

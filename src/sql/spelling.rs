//! How a statement is spelt, for the hints on SQL that has no whole tree.

use std::collections::HashSet;

use super::{
    lexer::{Lexer, TokenKind},
    quote::unquote,
    rules::calls::function_calls,
    tokens::Tokens,
    vocabulary::is_keyword,
};

/// A statement's words and symbols, outside its strings and comments.
pub(crate) struct Spelling<'a>(Tokens<'a>);

impl<'a> Spelling<'a> {
    /// `None` if its quotes or brackets do not match.
    pub(crate) fn of(sql: &'a str) -> Option<Self> {
        Tokens::within_limit(sql).ok().map(Self)
    }

    /// The names that `sql` has in double quotes, even if it is malformed.
    pub(crate) fn double_quoted_names(sql: &str) -> HashSet<String> {
        let quoted = Lexer::new(sql).filter(|it| it.kind == TokenKind::QuotedName);
        quoted.filter(|it| it.text.starts_with('"')).map(|it| unquote(&it).into()).collect()
    }

    /// Each name that is used as a function, in the order written.
    pub(crate) fn called_names(&self) -> impl Iterator<Item = String> {
        function_calls(&self.0).into_iter().map(|call| call.name.into())
    }

    /// Whether these words or symbols follow one another anywhere, in any case.
    pub(crate) fn has(&self, run: &[&str]) -> bool {
        let tokens = &self.0;
        (0..tokens.len()).any(|start| run.iter().zip(start..).all(|(text, at)| tokens.is(at, text)))
    }

    /// The table and the alias in `table FINAL alias`, as they were written.
    pub(crate) fn alias_after_final(&self) -> Option<(&'a str, &'a str)> {
        let tokens = &self.0;
        let follows_table = |at: &usize| tokens.is(*at, "FINAL") && tokens.is_name(at - 1);
        (1..tokens.len()).filter(follows_table).find_map(|at| {
            let has_as = tokens.is(at + 1, "AS");
            let next = at + 1 + usize::from(has_as);
            let alias = tokens.text(next);
            let is_alias = has_as || !is_keyword(alias) || alias.len() == 1;
            (tokens.is_name(next) && is_alias).then(|| (tokens.text(at - 1), alias))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_and_comments_hold_no_words() {
        let sql = Spelling::of("SELECT nvl(a similar  to 'f(x) RLIKE') -- g(y) ~").unwrap();
        assert_eq!(Vec::from_iter(sql.called_names()), ["nvl"]);
        assert!(sql.has(&["SIMILAR", "TO"]) && !sql.has(&["RLIKE"]) && !sql.has(&["~"]));
    }

    #[test]
    fn a_keyword_after_final_is_no_alias() {
        let found = |sql| Spelling::of(sql).unwrap().alias_after_final();
        assert_eq!(found("SELECT 1 FROM events FINAL AS e"), Some(("events", "e")));
        assert_eq!(found("SELECT 1 FROM events FINAL WHERE 1"), None);
    }
}

//! Changing the strings of a definition, while the rest stays as it is.

use crate::sql::{
    lexer::{Lexer, Token, TokenKind},
    quote,
};

/// `sql` with each string for which `replacement` has another value. An Enum's names are kept, as
/// they are a part of its type.
pub(crate) fn replace_strings(sql: &str, replacement: impl Fn(&str) -> Option<String>) -> String {
    let replaced = |token: Token| {
        let is_enum_name = sql[token.end()..].starts_with(" = ");
        if token.kind != TokenKind::Text || is_enum_name {
            return token.text.to_owned();
        }
        replacement(&quote::unquote(&token))
            .map_or_else(|| token.text.into(), |value| quote::literal(&value))
    };
    Lexer::new(sql).map(replaced).collect()
}

//! Finds the strings that only ClickHouse 24.8 sees.
//!
//! It takes any text between two dollar signs for a heredoc's tag, where later versions and our
//! lexer want a word. The rest of such a query then splits differently, so our checks do not hold.

use std::collections::HashMap;

use crate::sql::lexer::{Lexer, TokenKind};

pub(crate) fn has_loose_heredoc(sql: &str) -> bool {
    let dollars: Vec<_> = memchr::memchr_iter(b'$', sql.as_bytes()).collect();
    if dollars.is_empty() {
        return false;
    }
    let tags = || dollars.windows(2).map(|pair| (&sql[pair[0]..=pair[1]], pair[0]));
    let last_starts: HashMap<_, _> = tags().collect();
    let is_closed = |(tag, start): &(&str, usize)| last_starts[tag] >= start + tag.len();
    let openings: Vec<_> = tags().filter(is_closed).map(|(_, start)| start).collect();
    Lexer::new(sql)
        .any(|token| token.kind != TokenKind::Text && openings.binary_search(&token.start).is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_tag_that_begins_a_token_and_comes_again_opens_one() {
        assert!(has_loose_heredoc("SELECT $a-$ ' $a-$, 42 -- '"));
        assert!(has_loose_heredoc("SELECT $a, $b FROM t GROUP BY $a, $b"));
        for sql in
            ["SELECT $a, $b, $c, $d", "SELECT $x$ $-$ $-$ $x$", "SELECT '$.a', '$.a', '$.a', '$'"]
        {
            assert!(!has_loose_heredoc(sql), "{sql}");
        }
    }
}

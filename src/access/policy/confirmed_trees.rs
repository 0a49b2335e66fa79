//! Remembers the syntax trees that bore out our reading of a query, so that ClickHouse need not be
//! asked again about one that, with its tables renamed, differs only in its numbers.
//!
//! A tree follows from the text alone, and no check reads its literals. Every other check is still
//! made on each query, against the catalogue as it is then.

use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::syntax_tree::{Probe, SyntaxTree};
use crate::{
    db::catalogue::TTL,
    sql::{
        lexer::{Lexer, Token, TokenKind},
        params::Params,
    },
    store::{HeapBytes, TtlMap},
    text::to_json,
};

const TREES_BYTES: usize = 8 << 20;
/// Any number with so few digits fits each type that the parser may read it as.
const MOST_DIGITS: usize = 18;

/// The caller is a part of it, so that nobody learns from a quick answer what another has asked.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct TreeKey([u8; 32]);

impl TreeKey {
    pub(super) fn of(caller: u64, probe: &Probe, params: &Params) -> Self {
        let mut digest = Sha256::new().chain_update(caller.to_le_bytes());
        let mut add = |tag: u8, text: &str| {
            digest.update([tag]);
            digest.update(text.len().to_le_bytes());
            digest.update(text);
        };
        // A setting's value can change how the rest is read.
        let (mut is_after_settings, mut is_after_dot) = (false, false);
        // Spaces and comments count too, in case ClickHouse takes one for something else.
        for token in Lexer::new(&probe.sql) {
            match probe.after_mark(token.text) {
                Some(suffix) => add(b'm', suffix),
                None if is_plain_number(&token) && !is_after_settings && !is_after_dot => {
                    add(b'n', if token.text.contains('.') { "." } else { "" })
                }
                None => add(b't', token.text),
            }
            if token.is_significant() {
                is_after_settings |= token.text.eq_ignore_ascii_case("SETTINGS");
                // Digits there pick an element of a tuple, or are a part of a name.
                is_after_dot = token.kind == TokenKind::Dot;
            }
        }
        for (name, value) in params {
            add(b'p', name);
            add(b'v', &if value.is_number() { String::new() } else { to_json(value) });
        }
        Self(digest.finalize().into())
    }
}

/// As `12` or `1.5`.
fn is_plain_number(token: &Token) -> bool {
    let are_digits = |part: &str| {
        (1..=MOST_DIGITS).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_digit())
    };
    token.kind == TokenKind::Number && token.text.split('.').all(are_digits)
}

pub(super) struct ConfirmedTrees(TtlMap<TreeKey, Arc<SyntaxTree>>);

impl Default for ConfirmedTrees {
    fn default() -> Self {
        Self(TtlMap::new(TREES_BYTES, TTL))
    }
}

impl ConfirmedTrees {
    pub(super) fn get(&self, key: &TreeKey) -> Option<Arc<SyntaxTree>> {
        self.0.get(key)
    }

    pub(super) fn keep(&self, key: TreeKey, tree: Arc<SyntaxTree>) {
        let bytes = tree.heap_bytes();
        self.0.insert(key, tree, bytes);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::sql::{Statement, edits::Edits};

    fn key(caller: u64, sql: &str, params: serde_json::Value) -> [u8; 32] {
        let (params, mut inlined) = (params.as_object().unwrap(), None);
        let statement = Statement::read(sql, params, &mut inlined).unwrap();
        TreeKey::of(caller, &Probe::new(&statement, Edits::default()), params).0
    }

    #[test]
    fn only_plain_numbers_may_differ() {
        for (template, first, second, is_shared) in [
            ("SELECT a FROM t WHERE id = #", "1", "987654321", true),
            ("SELECT a FROM t WHERE id IN (#, -#) LIMIT #", "1", "20", true),
            ("SELECT a * # FROM t", "1.5", "20.25", true),
            ("SELECT a FROM t WHERE id = #", "1", "1.5", false),
            ("SELECT a FROM t WHERE id = #", "1", "b", false),
            ("SELECT a FROM t WHERE id = #", "1", "1e999", false),
            ("SELECT a FROM t WHERE id = #", "1", "1111111111111111111", false),
            ("SELECT a FROM t WHERE id = '#'", "1", "2", false),
            ("SELECT `#` FROM t", "1", "2", false),
            ("SELECT #fa FROM t", "1", "2", false),
            ("SELECT a# FROM t", "1", "2", false),
            ("SELECT a.# FROM t", "1", "2", false),
            ("SELECT a. /**/ # FROM t", "1", "2", false),
            ("SELECT a /* # */ FROM t", "1", "2", false),
            ("SELECT a FROM t SETTINGS final = #", "0", "1", false),
        ] {
            let [a, b] = [first, second].map(|it| key(1, &template.replace('#', it), json!({})));
            assert_eq!(a == b, is_shared, "{template} with {first} and {second}");
        }
    }

    #[test]
    fn callers_and_strings_in_parameters_are_kept_apart() {
        let of = |caller, value| key(caller, "SELECT {p:String} FROM t", json!({ "p": value }));
        assert_eq!(of(1, json!(1)), of(1, json!(2)));
        assert_ne!(of(1, json!(1)), of(2, json!(1)));
        assert_ne!(of(1, json!("1")), of(1, json!("2")));
        assert_ne!(of(1, json!(1)), of(1, json!("1")));
    }
}

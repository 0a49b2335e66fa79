//! SQL as it may be logged. What is masked depends on what the statement holds, not on its outcome.

use std::{collections::BTreeMap, sync::LazyLock, time::Duration};

use serde_json::Value;

use super::{
    lexer::{Lexer, Token, TokenKind},
    params::{Params, placeholders},
    quote,
    read_only::is_allowed_table_function,
    tokens::{MAX_SQL_BYTES, Tokens},
    validated::Statement,
    vocabulary,
};
use crate::{store::TtlMap, text::clip};

/// Parts of the names of functions that take a key: `decrypt`, `HMAC`, `sipHash64Keyed`.
const KEYED_FUNCTIONS: &[&str] = &["crypt", "hmac", "keyed"];

/// Parts of words that announce a credential, in a statement that is not a plain read.
const CREDENTIAL_WORDS: &[&str] =
    &["identified", "password", "secret", "token", "credential", "collection", "_key"];

/// Room for a few hundred statements.
const REMEMBERED_BYTES: usize = 256 << 10;

#[derive(PartialEq)]
enum Mask {
    Nothing,
    /// Strings, quoted names and comments.
    Quoted,
    /// Bare words and numbers too, but for keywords and functions. ClickHouse takes those as
    /// credentials, and one stray quote turns every string after it into words.
    Values,
}

/// At most `max_chars` of `sql`, with `?` for whatever could be a secret.
pub(crate) fn for_log(sql: &str, max_chars: usize) -> String {
    let mask = mask_for(sql);
    if mask == Mask::Nothing {
        return clip(sql, max_chars).into_owned();
    }
    let end = (0..=MAX_SQL_BYTES.min(sql.len())).rfind(|at| sql.is_char_boundary(*at));
    let sql = &sql[..end.unwrap_or_default()];
    let mut masked = String::new();
    for token in Lexer::new(sql) {
        // A heredoc that never ends is not one token.
        if token.kind == TokenKind::Invalid || is_open_heredoc(&token) {
            masked.push_str("'?'");
            break;
        }
        masked.push_str(match token.kind {
            TokenKind::Text => "'?'",
            TokenKind::QuotedName => "`?`",
            TokenKind::Comment => "/*?*/",
            TokenKind::Number if mask == Mask::Values => "?",
            TokenKind::Word if mask == Mask::Values && !is_syntax(&token, sql) => "?",
            _ => token.text,
        });
        if masked.len() > max_chars.saturating_mul(size_of::<char>()) {
            break;
        }
    }
    clip(&masked, max_chars).into_owned()
}

/// The values that `sql` takes from `params`, as text. Wherever its literals are masked, these are.
pub(crate) fn params_for_log(sql: &str, params: &Params) -> BTreeMap<String, String> {
    let Some(Ok(tokens)) = (!params.is_empty()).then(|| Tokens::within_limit(sql)) else {
        return BTreeMap::new();
    };
    let is_masked = mask_for(sql) != Mask::Nothing;
    let used: BTreeMap<_, _> =
        placeholders(&tokens).filter_map(|it| params.get_key_value(it.name)).collect();
    let text = |value: &Value| match value {
        _ if is_masked || holds_secret_call(value) => "?".into(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    used.into_iter().map(|(name, value)| (name.clone(), text(value))).collect()
}

fn holds_secret_call(value: &Value) -> bool {
    match value {
        Value::String(text) => calls_with_secret(text, false),
        Value::Array(items) => items.iter().any(holds_secret_call),
        Value::Object(fields) => fields.values().any(holds_secret_call),
        _ => false,
    }
}

fn is_open_heredoc(token: &Token) -> bool {
    token.kind != TokenKind::Text && token.text.starts_with('$')
}

fn is_syntax(word: &Token, sql: &str) -> bool {
    let is_built_in =
        || vocabulary::is_function(word.text) || vocabulary::is_table_function(word.text);
    vocabulary::is_keyword(word.text) || sql[word.end()..].starts_with('(') && is_built_in()
}

/// Plain reads are remembered, since a call that the cache answers has no other need to parse its SQL.
fn mask_for(sql: &str) -> Mask {
    static PLAIN: LazyLock<TtlMap<Box<str>, ()>> =
        LazyLock::new(|| TtlMap::new(REMEMBERED_BYTES, Duration::MAX));
    if PLAIN.get(sql).is_some() {
        return Mask::Nothing;
    }
    let mask = choose_mask(sql);
    if mask == Mask::Nothing {
        PLAIN.insert(sql.into(), (), sql.len());
    }
    mask
}

fn choose_mask(sql: &str) -> Mask {
    let tokens = Tokens::within_limit(sql).ok();
    let Some(tokens) = tokens.filter(|_| !calls_with_secret(sql, true)) else {
        return Mask::Values;
    };
    let announces = || {
        Lexer::new(sql)
            .any(|token| token.kind == TokenKind::Word && has_any(token.text, CREDENTIAL_WORDS))
    };
    // A parameter may name the function, and what looks like a view may be a new table function.
    let may_hide_call = |statement: &Statement| {
        let Statement { tokens, outline, .. } = statement;
        (0..tokens.len()).any(|at| {
            tokens.is(at, "Identifier") && tokens.is(at + 1, "}") && tokens.is(at + 2, "(")
        }) || outline
            .tables
            .iter()
            .any(|table| table.is_call() && !is_allowed_table_function(&table.parts[0]))
            && announces()
    };
    match Statement::new(tokens) {
        Ok(statement) if may_hide_call(&statement) => Mask::Values,
        Ok(_) => Mask::Nothing,
        Err(_) if announces() => Mask::Values,
        Err(_) => Mask::Quoted,
    }
}

/// Whether `sql` calls something that takes a key or a login, even in a comment or a string.
fn calls_with_secret(sql: &str, is_outermost: bool) -> bool {
    let mut previous = None;
    Lexer::new(sql).any(|token| {
        let found = match token.kind {
            TokenKind::Open => {
                token.text == "(" && previous.is_some_and(|name| takes_secret(&name))
            }
            TokenKind::Word if is_outermost => is_open_heredoc(&token),
            TokenKind::Word => token.text.eq_ignore_ascii_case("IDENTIFIED"),
            TokenKind::Symbol => is_outermost && is_open_heredoc(&token),
            TokenKind::Text => is_outermost && calls_with_secret(&quote::unquote(&token), false),
            TokenKind::Comment => {
                is_outermost
                    && calls_with_secret(token.text.trim_start_matches(['-', '/', '*', '#']), false)
            }
            _ => false,
        };
        if token.is_significant() {
            previous = Some(token);
        }
        found
    })
}

fn takes_secret(name: &Token) -> bool {
    let text = quote::unquote(name);
    matches!(name.kind, TokenKind::Word | TokenKind::QuotedName)
        && (has_any(&text, KEYED_FUNCTIONS)
            || vocabulary::is_table_function(&text) && !is_allowed_table_function(&text))
}

fn has_any(word: &str, parts: &[&str]) -> bool {
    let has = |part: &str| {
        word.as_bytes().windows(part.len()).any(|run| run.eq_ignore_ascii_case(part.as_bytes()))
    };
    parts.iter().any(|part| has(part))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ordinary_reads_stay_readable() {
        for sql in [
            "SELECT url, `a b` FROM t WHERE kind = 'buy' AND password_changed > 3 -- why",
            "SELECT * FROM by_kind(kind = 'buy'), {t:Identifier} LIMIT 99999999",
            "SHOW TABLES LIKE '$5 (or so'",
        ] {
            assert_eq!(for_log(sql, 200), sql);
        }
        assert_eq!(for_log("SELECT 'abcdef'", 10), "SELECT 'a…");
    }

    #[test]
    fn a_masked_statement_keeps_its_shape() {
        assert_eq!(for_log("INSERT INTO t VALUES (1, 'a')", 99), "INSERT INTO t VALUES (1, '?')");
        assert_eq!(for_log("SELECT * FROM mysql('h', pw)", 99), "SELECT * FROM mysql('?', ?)");
    }

    #[test]
    fn secrets_are_masked_in_any_spelling() {
        let padding = "1, ".repeat(1000);
        let huge = "x".repeat(MAX_SQL_BYTES);
        for secret in ["'hush'", "\"hush\"", "`hush`", "$$hush$$", "$a$ hush $a$", "‘hush’", "hush"]
        {
            for sql in [
                "SELECT * FROM mysql(host = 'h', password = #)",
                "SELECT * FROM `s\\x33` /**/ ('u', 'id', #)",
                "SELECT * FROM from_the_future(password = #)",
                "SELECT * FROM {f:Identifier}('h', #)",
                "CREATE USER u IDENTIFIED BY #",
                "CREATE TABLE t ENGINE = MySQL('h', 'd', 't', 'u', #)",
                "SELECT 1; ALTER USER u IDENTIFIED BY #",
                "SELECT 1 SETTINGS s3_secret_access_key = #",
                "SELECT HMAC('sha256', a, #)",
                "SELECT 1 -- FROM remote('h', t, 'u', #)",
                "SELECT formatQuery($q$SELECT * FROM remote('h', t, 'u', #)$q$)",
                "SELECT 'stray, f(#)",
                "SELECT f(#",
                &format!("WITH # AS k SELECT {padding} tryDecrypt('aes-128-ecb', a, k)"),
                &format!("SELECT #, '{huge}'"),
            ] {
                let logged = for_log(&sql.replace('#', secret), 200);
                assert!(!logged.contains("hush"), "{logged}");
            }
        }
        for cut in ["SELECT 'hush", "SELECT $$ hush", "SELECT $a$hush", "SELECT /* hush"] {
            assert_eq!(for_log(cut, 200), "SELECT '?'");
        }
    }
}

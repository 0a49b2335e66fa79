//! SQL as it may be logged. What is masked depends on what the statement holds, not on its outcome.

use std::{collections::BTreeMap, sync::LazyLock, time::Duration};

use serde_json::Value;

use super::{
    secret_arguments::{Secrets, has_any, is_keyed_built_in, takes_secret},
    url_secrets::Text,
};
use crate::{
    sql::{
        ParsedStatement, Request, ValidatedQuery,
        lexer::{Lexer, Token, TokenKind},
        params::{Params, placeholders},
        quote,
        rules::{checked, read_only::is_allowed_table_function},
        tokens::{MAX_SQL_BYTES, Tokens},
        tree::Reference,
        vocabulary,
    },
    store::TtlMap,
    text::clip,
};

/// Parts of words that announce a credential, in a statement that is not a plain read.
const CREDENTIAL_WORDS: &[&str] =
    &["identified", "password", "secret", "token", "credential", "collection", "_key"];

/// Room for a few hundred statements.
const REMEMBERED_BYTES: usize = 256 << 10;

enum Mask {
    Nothing,
    /// These values, all comments, and any string or quoted name that itself holds a secret call.
    Only(Secrets),
    /// Strings, quoted names and comments.
    Quoted,
    /// Bare words and numbers too, but for keywords and functions. ClickHouse takes those as
    /// credentials, and one stray quote turns every string after it into words.
    Values,
}

impl Mask {
    /// `is_in_call` says that the token is among the arguments of a function that takes a secret.
    fn hides(&self, token: &Token, sql: &str, is_in_call: bool) -> bool {
        use TokenKind::*;
        match (self, token.kind) {
            (Self::Nothing, _) => false,
            (_, Comment) | (Self::Quoted | Self::Values, Text | QuotedName) => true,
            (Self::Values, Number) => true,
            (Self::Values, Word) => !is_syntax(token, sql),
            (Self::Only(_), Text | QuotedName) if quotes_secret_call(token) => true,
            (Self::Only(secrets), Text | QuotedName | Number | Word) => {
                secrets.has(token, is_in_call)
            }
            _ => false,
        }
    }
}

/// SQL, and what must be masked of it and of its parameters.
pub(crate) struct LogText<'a> {
    sql: &'a str,
    mask: Mask,
    request: Option<&'a Request>,
}

impl<'a> LogText<'a> {
    pub(crate) fn of(request: &'a Request) -> Self {
        Self::new(&request.sql, Some(request))
    }

    /// What ClickHouse is sent. The LIMIT and format that we add hold no secret.
    pub(crate) fn of_query(query: &'a ValidatedQuery) -> Self {
        let mask = choose_mask(query.statement().parsed(), true);
        Self { sql: query.sql(), mask, request: None }
    }

    /// For SQL that was refused before it became a request.
    pub(crate) fn of_text(sql: &'a str) -> Self {
        Self::new(sql, None)
    }

    /// Plain reads are remembered, since a call that the cache answers has no other need to parse.
    fn new(sql: &'a str, request: Option<&'a Request>) -> Self {
        static PLAIN: LazyLock<TtlMap<Box<str>, ()>> =
            LazyLock::new(|| TtlMap::new(REMEMBERED_BYTES, Duration::MAX));
        if PLAIN.get(sql).is_some() {
            return Self { sql, mask: Mask::Nothing, request };
        }
        let choose = |statement: &ParsedStatement, request: Option<&Request>| {
            choose_mask(statement, request.is_some_and(|it| it.checked().is_ok()))
        };
        let mask = with_statement(sql, request, choose).unwrap_or(Mask::Values);
        if let Mask::Nothing = mask {
            PLAIN.insert(sql.into(), (), sql.len());
        }
        Self { sql, mask, request }
    }

    /// At most `max_chars` of the SQL, with `?` for whatever could be a secret.
    pub(crate) fn sql(&self, max_chars: usize) -> String {
        masked_sql(self.sql, &self.mask, max_chars)
    }

    /// The values that the SQL takes from `params`, as text, with `?` for any that could be a secret.
    pub(crate) fn params(&self, params: &Params) -> BTreeMap<String, String> {
        if params.is_empty() {
            return BTreeMap::new();
        }
        let masked = |statement: &ParsedStatement, _: Option<&Request>| {
            masked_params(&statement.tokens(), &self.mask, params)
        };
        with_statement(self.sql, self.request, masked).unwrap_or_default()
    }
}

/// Gives `read` the statement as it was written, with the request if that has the same one. It has
/// another once an Identifier is filled in. `None` if the SQL is malformed.
fn with_statement<T>(
    sql: &str,
    request: Option<&Request>,
    read: impl FnOnce(&ParsedStatement, Option<&Request>) -> T,
) -> Option<T> {
    let parsed = request.and_then(|request| request.parsed().ok());
    Some(match parsed.filter(|statement| statement.sql() == sql) {
        Some(statement) => read(statement, request),
        None => read(&ParsedStatement::of(Tokens::within_limit(sql).ok()?), None),
    })
}

fn masked_sql(sql: &str, mask: &Mask, max_chars: usize) -> String {
    if let Mask::Nothing = mask {
        return clip(sql, max_chars).into_owned();
    }
    let end = (0..=MAX_SQL_BYTES.min(sql.len())).rfind(|at| sql.is_char_boundary(*at));
    let sql = &sql[..end.unwrap_or_default()];
    let mut masked = String::new();
    let mut calls = SecretCalls::default();
    for token in Lexer::new(sql) {
        // A heredoc that never ends is not one token.
        if token.kind == TokenKind::Invalid || is_open_heredoc(&token) {
            masked.push_str("'?'");
            break;
        }
        calls.pass(token);
        match token.kind {
            _ if mask.hides(&token, sql, calls.is_inside()) => {
                masked.push_str(stand_in(token.kind))
            }
            TokenKind::Text if calls.is_inside() => masked.push_str(&without_login(&token)),
            _ => masked.push_str(token.text),
        }
        if masked.len() > max_chars.saturating_mul(size_of::<char>()) {
            break;
        }
    }
    clip(&masked, max_chars).into_owned()
}

fn stand_in(kind: TokenKind) -> &'static str {
    match kind {
        TokenKind::Text => "'?'",
        TokenKind::QuotedName => "`?`",
        TokenKind::Comment => "/*?*/",
        _ => "?",
    }
}

/// A string that may be a table function's URL, less any login and query string.
fn without_login(token: &Token) -> String {
    let value = quote::unquote(token);
    let masked = Text::Message.mask(&value);
    if masked == value { token.text.into() } else { quote::literal(&masked) }
}

fn masked_params(tokens: &Tokens, mask: &Mask, params: &Params) -> BTreeMap<String, String> {
    let is_masked = |name: &str| match mask {
        Mask::Nothing => false,
        Mask::Only(secrets) => secrets.has_parameter(name),
        Mask::Quoted | Mask::Values => true,
    };
    let used: BTreeMap<_, _> =
        placeholders(tokens).filter_map(|it| params.get_key_value(it.name)).collect();
    let text = |name: &str, value: &Value| match value {
        _ if is_masked(name) || holds_secret_call(value) => "?".into(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    used.into_iter().map(|(name, value)| (name.clone(), text(name, value))).collect()
}

fn holds_secret_call(value: &Value) -> bool {
    match value {
        Value::String(text) => has_secret_call(text),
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

/// The mask depends on the text alone. `is_checked` only saves applying the rules again.
fn choose_mask(statement: &ParsedStatement, is_checked: bool) -> Mask {
    let tokens = statement.tokens();
    // A parameter may name the function.
    let may_hide_call = (0..tokens.len())
        .any(|at| tokens.is(at, "Identifier") && tokens.is(at + 1, "}") && tokens.is(at + 2, "("));
    // A function that takes a key can also be passed by its name alone.
    let calls_with_secret = (0..tokens.len()).any(|at| {
        let is_used = || tokens.is(at + 1, "(") || is_keyed_built_in(&tokens.value(at));
        tokens.is_name(at) && is_used() && takes_secret(&tokens.value(at))
    });
    let announces = tokens
        .iter()
        .any(|token| token.kind == TokenKind::Word && has_any(token.text, CREDENTIAL_WORDS));
    if may_hide_call || tokens.iter().any(|token| is_open_heredoc(&token)) {
        return Mask::Values;
    } else if calls_with_secret {
        return Secrets::of(statement.tree()).map_or(Mask::Values, Mask::Only);
    }
    let is_read = is_checked || checked::is_read(statement);
    if announces && (!is_read || may_call_new_function(statement)) {
        Mask::Values
    } else if !is_read {
        Mask::Quoted
    } else if tokens.iter().chain(tokens.comments()).any(|token| quotes_secret_call(&token)) {
        Mask::Only(Secrets::default())
    } else {
        Mask::Nothing
    }
}

/// What looks like a parameterised view may be a table function that is newer than this server.
fn may_call_new_function(statement: &ParsedStatement) -> bool {
    let is_unknown = |reference: &Reference| match reference {
        Reference::Function { name, .. } => !name.single().is_some_and(is_allowed_table_function),
        _ => false,
    };
    let sql = statement.sql();
    let calls_unknown = |token: Token| {
        token.kind == TokenKind::Word
            && sql[token.end()..].trim_start().starts_with('(')
            && !is_syntax(&token, sql)
    };
    statement.tree().references().iter().any(is_unknown)
        || !statement.tree().is_whole() && statement.tokens().iter().any(calls_unknown)
}

/// Whether a string, quoted name or comment holds SQL with a secret of its own.
fn quotes_secret_call(token: &Token) -> bool {
    match token.kind {
        TokenKind::Text | TokenKind::QuotedName => has_secret_call(&quote::unquote(token)),
        TokenKind::Comment => has_secret_call(token.text.trim_start_matches(['-', '/', '*', '#'])),
        _ => false,
    }
}

fn has_secret_call(sql: &str) -> bool {
    let mut calls = SecretCalls::default();
    Lexer::new(sql).any(|token| {
        calls.pass(token);
        calls.is_inside()
            || token.kind == TokenKind::Word && token.text.eq_ignore_ascii_case("IDENTIFIED")
    })
}

/// Follows the brackets of the functions that take a key or a login.
#[derive(Default)]
struct SecretCalls<'a> {
    previous: Option<Token<'a>>,
    /// How many brackets are open, from the outermost such call's on.
    depth: usize,
}

impl<'a> SecretCalls<'a> {
    fn pass(&mut self, token: Token<'a>) {
        let is_secret_function = |name: Token| {
            matches!(name.kind, TokenKind::Word | TokenKind::QuotedName)
                && takes_secret(&quote::unquote(&name))
        };
        match token.text {
            "(" if self.is_inside() || self.previous.is_some_and(is_secret_function) => {
                self.depth += 1
            }
            ")" => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
        if token.is_significant() {
            self.previous = Some(token);
        }
    }

    fn is_inside(&self) -> bool {
        self.depth > 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What is logged must not depend on whether the SQL became a request.
    fn for_log(sql: &str, max_chars: usize) -> String {
        let logged = LogText::of(&Request::plain(sql.into()).unwrap()).sql(max_chars);
        assert_eq!(LogText::of_text(sql).sql(max_chars), logged);
        logged
    }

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
        assert_eq!(
            for_log("SELECT FROM FROM FROM mysql('h', pw)", 99),
            "SELECT FROM FROM FROM mysql('?', ?)"
        );
    }

    /// `#` stands for a secret string.
    #[test]
    fn only_the_secret_arguments_are_masked() {
        for sql in [
            "SELECT decrypt('aes-128-ecb', card, #) FROM billing WHERE kind = 'buy' AND id = 7",
            "WITH # AS k, concat(k, #) AS j SELECT 'a', HMAC('sha256', b, j) FROM t",
            "SELECT tryDecrypt('aes-256-gcm', c, (SELECT #), #), 'a'",
            "SELECT * FROM mysql('h:3306', 'db', 't', 'user', #) WHERE a = 'b'",
            "SELECT * FROM postgresql(sales, host = 'h', password = #)",
            "SELECT * FROM remote('h', db.t, #, #), s3('https://h/b/k', #, #)",
        ] {
            let logged = for_log(&sql.replace('#', "'hush'"), 200);
            assert_eq!(logged, sql.replace('#', "'?'"));
        }
        for (sql, expected) in [
            ("SELECT 'a' FROM t -- decrypt(", "SELECT 'a' FROM t /*?*/"),
            ("SELECT 'a', 'decrypt(m, c, k)' FROM t", "SELECT 'a', '?' FROM t"),
            (
                "SELECT sipHash64Keyed((1, 2), a) FROM t LIMIT 1",
                "SELECT sipHash64Keyed((?, ?), a) FROM t LIMIT 1",
            ),
            (
                "SELECT * FROM url('http://u:p@h/f?k=1', CSV)",
                "SELECT * FROM url('http://[HIDDEN]@h/f?[HIDDEN]', CSV)",
            ),
        ] {
            assert_eq!(for_log(sql, 200), expected);
        }
    }

    #[test]
    fn only_the_parameters_that_flow_into_a_key_are_masked() {
        let params = serde_json::json!({"a": "hush", "b": "hush", "id": 7});
        let sql = "WITH {a:String} AS k SELECT decrypt('aes-128-ecb', c, k || {b:String}) FROM t WHERE id = {id:UInt8}";
        let logged = LogText::of_text(sql).params(params.as_object().unwrap());
        assert_eq!(logged.into_values().collect::<Vec<_>>(), ["?", "?", "7"]);
        assert_eq!(for_log(sql, 200), sql);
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
                "SELECT 1 -- FROM remote('h', t,\n-- 'u', #)",
                "SELECT * FROM mysql('h', 'u', #)",
                "SELECT * FROM remote('h', t, #) SETTINGS s3_secret_access_key = 'hush'",
                "SELECT * FROM url('http://h/', CSV, headers('K' = #))",
                "SELECT * FROM url(concat('http://h/?k=', #))",
                "WITH # AS u SELECT * FROM url(u)",
                "SELECT AES_DECRYPT(c, #), decrypt('aes-128-ecb', 'hush', c)",
                "SELECT decrypt('aes-128-ecb', c, 'hush'::String) AS `decrypt(c, 'hush')`",
                "SELECT decrypt('aes-128-ecb', c, k) FROM t WHERE k = #",
                "SELECT decrypt('aes-128-ecb', c, k), hasColumnInTable('h', 'u', #, 'd', 't', 'c')",
                "SELECT arrayMap(k -> decrypt('aes-128-ecb', c, k), [#])",
                "SELECT arrayMap(decrypt, modes, cards, [#])",
                "SELECT decrypt('aes-128-ecb', c, k) FROM (SELECT 'a' AS k UNION ALL SELECT #)",
                "SELECT decrypt('aes-128-ecb', c, k) FROM values('k String', #)",
                "SELECT decrypt('aes-128-ecb', c, k) FROM (SELECT #) AS t(k)",
                "SELECT decrypt('aes-128-ecb', c, k) FROM (SELECT * REPLACE (# AS k) FROM t)",
                "WITH c AS (SELECT #) SELECT decrypt('aes-128-ecb', card, (SELECT * FROM c))",
                "SELECT decrypt(*) FROM (SELECT 'aes-128-ecb', c, #)",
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

//! Masks the secrets of a table that reads from a URL: its login, query string and headers.
//!
//! ClickHouse hides few of these, and fewer on older versions. The rules are regular expressions
//! that mean the same here and in ClickHouse, so that one list serves for a text that we hold and
//! for a column that a query reads.

use std::{borrow::Cow, sync::LazyLock};

use regex_lite::Regex;

use crate::sql::quote;

/// A string literal, as ClickHouse prints one.
const LITERAL: &str = r"'(?:[^'\\]|\\.)*'";
/// The rest of a URL, less the punctuation that follows it.
const REST: &str = r"(?:['):.,]*(?:[^\s'\\):.,]|\\.))+";
/// A call of an engine or table function that takes a URL or a connection string.
const URL_CALL: &str = r"\b(?:url(?:Cluster)?|gcs|oss|cosn|mongodb|[jo]dbc|ytsaurus|(?:s3|hdfs|azure|iceberg|deltaLake|hudi|paimon)\w*)\(";

/// What a text is, which decides how much of it is masked.
#[derive(Clone, Copy)]
pub(crate) enum Text {
    /// SQL. Unless it reads from a URL, its own URLs are data and lose only their logins.
    Definition,
    /// An error, a plan or a dictionary's source, in which any URL may be a table's.
    Message,
}

struct Pattern {
    source: String,
    regex: Regex,
}

impl Pattern {
    #[expect(clippy::expect_used, reason = "the patterns are constants, and a test compiles them")]
    fn new(source: &str) -> Self {
        let source = format!("(?s){source}");
        Self { regex: Regex::new(&source).expect("a valid pattern"), source }
    }
}

/// Of each match, the pattern's one group is kept and the rest becomes `mask`.
struct MaskRule {
    pattern: Pattern,
    mask: &'static str,
}

struct Rules {
    /// Finds a URL that is put together from parts, any of which may be the secret.
    computes_url: Pattern,
    reads_url: Pattern,
    literals: Vec<MaskRule>,
    urls: Vec<MaskRule>,
    /// Headers, named passwords and connection strings.
    arguments: Vec<MaskRule>,
    logins: Vec<MaskRule>,
    /// What the remote server answered, which may repeat the key that it was sent.
    bodies: Vec<MaskRule>,
}

static RULES: LazyLock<Rules> = LazyLock::new(|| {
    let rule = |pattern: &str, mask| MaskRule { pattern: Pattern::new(pattern), mask };
    let arguments = format!("(?:[^()']|{LITERAL})*");
    let secret_name =
        r"(?:password|secret|token|credential|auth_header|_key|connection_string|\.value)\w*";
    Rules {
        // The calls that end in `s`, headers() and extra_credentials(), compute nothing. Since
        // 26.7, ClickHouse hides a computed URL itself, but not the aliases that it is made from.
        computes_url: Pattern::new(&format!(
            r"(?i:{URL_CALL})(?:{arguments}[^s()'])?\(|\burl\('\[HIDDEN\]'"
        )),
        reads_url: Pattern::new(&format!(r"(?i:{URL_CALL})|\bSOURCE\(|(?:^|ENGINE = )\w+\(.*://")),
        literals: vec![rule(&format!(r"((?:[^'`]|`(?:[^`\\]|\\.)*`)*){LITERAL}"), "'[HIDDEN]'")],
        urls: vec![
            // With an `@` after a `?`, nothing tells the login from the query string.
            rule(&format!(r"(://)[^\s?#]*[?#]\S*@(?:{REST})?"), "[HIDDEN]"),
            rule(r"(://)\S*@", "[HIDDEN]@"),
            rule(&format!(r"(/[^\s?#]*[?#]|\?[\w-]+=){REST}"), "[HIDDEN]"),
        ],
        arguments: vec![
            rule(&format!(r"(?i)(\bheaders\(){arguments}"), "'[HIDDEN]'"),
            rule(&format!(r"(\bVALUE )(?:{LITERAL}|\w+)"), "'[HIDDEN]'"),
            rule(&format!(r"(?i)({secret_name}`? (?:= )?){LITERAL}"), "'[HIDDEN]'"),
            rule(
                r"(?i)([;'](?:pwd|password|\w*(?:key|token|signature))=)(?:[^'\\]|\\.)+",
                "[HIDDEN]",
            ),
        ],
        logins: vec![rule(r"(://)[^\s/?#]*@", "[HIDDEN]@")],
        bodies: vec![rule(
            r"(HTTP status code: \d+[^,]*, )body.*",
            "body: [HIDDEN] (RECEIVED_ERROR_FROM_REMOTE_IO_SERVER)",
        )],
    }
});

impl Text {
    pub(crate) fn mask(self, text: &str) -> Cow<'_, str> {
        if !may_hold_secret(text) {
            return text.into();
        }
        let rules = &*RULES;
        let mut masked = if rules.computes_url.regex.is_match(text) {
            apply(&rules.literals, text.into())
        } else if rules.reads_url.regex.is_match(text) {
            apply(&rules.arguments, apply(&rules.urls, text.into()))
        } else {
            apply(&rules.logins, text.into())
        };
        if let Self::Message = self {
            masked = apply(&rules.urls, apply(&rules.bodies, masked));
        }
        if masked == text { text.into() } else { masked.into() }
    }

    /// An expression that does to `column` what [`Self::mask`] does to a text.
    pub(crate) fn mask_in_sql(self, column: &str) -> String {
        let rules = &*RULES;
        let matches =
            |pattern: &Pattern| format!("match({column}, {})", quote::literal(&pattern.source));
        let masked = format!(
            "multiIf({}, {}, {}, {}, {})",
            matches(&rules.computes_url),
            in_sql(&rules.literals, column),
            matches(&rules.reads_url),
            in_sql(&rules.arguments, &in_sql(&rules.urls, column)),
            in_sql(&rules.logins, column)
        );
        match self {
            Self::Definition => masked,
            Self::Message => in_sql(&rules.urls, &in_sql(&rules.bodies, &masked)),
        }
    }
}

/// An error of ClickHouse's, with each masked view that it quotes given as the table that the caller named.
pub(crate) fn without_masked_views(message: &str) -> Cow<'_, str> {
    static VIEW: LazyLock<Pattern> = LazyLock::new(|| {
        Pattern::new(
            r"view\(\s*SELECT\s+\* REPLACE \(?(?:multiIf|replaceRegexpAll)\(.*?\sFROM ([\w.`]+)\s*\)",
        )
    });
    if message.contains("* REPLACE") {
        VIEW.regex.replace_all(message, "${1}")
    } else {
        message.into()
    }
}

/// A quick test, since the rules are slow and most texts have nothing for them.
fn may_hold_secret(text: &str) -> bool {
    const SIGNS: [&str; 8] =
        ["://", "?", "url(", "headers(", "source(", "dbc(", "azure", "http status code"];
    let lower = text.to_ascii_lowercase();
    SIGNS.iter().any(|sign| lower.contains(sign))
}

fn apply(rules: &[MaskRule], text: String) -> String {
    rules.iter().fold(text, |text, MaskRule { pattern, mask }| {
        pattern.regex.replace_all(&text, format!("${{1}}{mask}")).into_owned()
    })
}

fn in_sql(rules: &[MaskRule], text: &str) -> String {
    rules.iter().fold(text.into(), |text, MaskRule { pattern, mask }| {
        let replacement = quote::literal(&format!(r"\1{mask}"));
        format!("replaceRegexpAll({text}, {}, {replacement})", quote::literal(&pattern.source))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_definition_keeps_all_but_its_secrets() {
        for (definition, expected) in [
            (
                "URL('https://u:hush@h:1/a.csv?k=hush&n=1', 'CSV', headers('K' = 'hush)'))",
                "URL('https://[HIDDEN]@h:1/a.csv?[HIDDEN]', 'CSV', headers('[HIDDEN]'))",
            ),
            (r"URL('http://u:a@/\'hush@h/x', 'CSV')", "URL('http://[HIDDEN]@h/x', 'CSV')"),
            ("URL('http://h/?to=a@b.c&k=hush', 'CSV')", "URL('http://[HIDDEN]', 'CSV')"),
            ("Future('x://h?hush')", "Future('x://h?[HIDDEN]')"),
            (
                "SOURCE(HTTP(URL 'http://h/' HEADERS (HEADER (NAME 'K' VALUE 'hush'))))",
                "SOURCE(HTTP(URL 'http://h/' HEADERS (HEADER (NAME 'K' VALUE '[HIDDEN]'))))",
            ),
            ("URL(c, `headers.h.value` = 'hush')", "URL(c, `headers.h.value` = '[HIDDEN]')"),
            ("ODBC('DSN=x;Pwd=hush 2', 'd', 't')", "ODBC('DSN=x;Pwd=[HIDDEN]', 'd', 't')"),
            (
                "WITH 'hush' AS `k'` SELECT * FROM url(concat('http://h/?k=', `k'`))",
                "WITH '[HIDDEN]' AS `k'` SELECT * FROM url(concat('[HIDDEN]', `k'`))",
            ),
            ("SELECT 'amqp://u:hush@h'", "SELECT 'amqp://[HIDDEN]@h'"),
        ] {
            assert_eq!(Text::Definition.mask(definition), expected);
        }
    }

    #[test]
    fn urls_that_are_data_stay() {
        let view =
            "SELECT URLHash(lower(url)) FROM t WHERE url LIKE 'https://h/@a?q=%' AND token = 'x'";
        assert_eq!(Text::Definition.mask(view), view);
    }

    #[test]
    fn a_message_loses_the_secrets_of_any_url() {
        for (message, expected) in [
            (
                "(in file/uri http://u:hush@h/x?k=hush): While executing URL. (INCORRECT_DATA)",
                "(in file/uri http://[HIDDEN]@h/x?[HIDDEN]): While executing URL. (INCORRECT_DATA)",
            ),
            (
                "remote server /x?k=hush. HTTP status code: 403 Forbidden, body: bad key hush. (RECEIVED_ERROR_FROM_REMOTE_IO_SERVER)",
                "remote server /x?[HIDDEN]. HTTP status code: 403 Forbidden, body: [HIDDEN] (RECEIVED_ERROR_FROM_REMOTE_IO_SERVER)",
            ),
            ("Maybe you meant a/b?. (UNKNOWN_TABLE)", "Maybe you meant a/b?. (UNKNOWN_TABLE)"),
        ] {
            assert_eq!(Text::Message.mask(message), expected);
        }
    }
}

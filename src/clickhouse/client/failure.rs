//! Puts what went wrong with a request into plain words.

use super::proxied::PROXY_FAULT;
use crate::{
    error::{Cause, Error, Kind, with_causes},
    note::Note,
    sql::masking::url_secrets::{Text, without_masked_views},
    text::clip,
};

/// As much of an error in mid-reply as is kept. Newer servers send no more than this.
pub(crate) const MAX_EXCEPTION: usize = 16 * 1024;
/// Of ClickHouse's message, which may quote the whole query.
const MESSAGE_CHARS: usize = 4000;
/// The start of another server's page, which is enough to tell whose it is.
const PAGE_WORDS: usize = 20;
const PAGE_CHARS: usize = 150;

/// The ClickHouse error codes that get special treatment.
pub(crate) mod code {
    pub(crate) const NO_SUCH_COLUMN_IN_TABLE: u32 = 16;
    pub(crate) const ATTEMPT_TO_READ_AFTER_EOF: u32 = 32;
    pub(crate) const UNKNOWN_FUNCTION: u32 = 46;
    pub(crate) const UNKNOWN_IDENTIFIER: u32 = 47;
    pub(crate) const NOT_IMPLEMENTED: u32 = 48;
    pub(crate) const UNKNOWN_TABLE: u32 = 60;
    pub(crate) const UNKNOWN_SETTING: u32 = 115;
    pub(crate) const SYNTAX_ERROR: u32 = 62;
    pub(crate) const UNKNOWN_DATABASE: u32 = 81;
    pub(crate) const TOO_MANY_ROWS: u32 = 158;
    pub(crate) const TIMEOUT_EXCEEDED: u32 = 159;
    pub(crate) const TOO_SLOW: u32 = 160;
    pub(crate) const READONLY: u32 = 164;
    pub(crate) const ILLEGAL_FINAL: u32 = 181;
    pub(crate) const UNKNOWN_USER: u32 = 192;
    pub(crate) const IP_ADDRESS_NOT_ALLOWED: u32 = 195;
    pub(crate) const QUOTA_EXCEEDED: u32 = 201;
    pub(crate) const TOO_MANY_SIMULTANEOUS_QUERIES: u32 = 202;
    pub(crate) const SOCKET_TIMEOUT: u32 = 209;
    pub(crate) const NETWORK_ERROR: u32 = 210;
    pub(crate) const QUERY_WITH_SAME_ID_IS_ALREADY_RUNNING: u32 = 216;
    pub(crate) const MEMORY_LIMIT_EXCEEDED: u32 = 241;
    pub(crate) const INDEX_NOT_USED: u32 = 277;
    pub(crate) const ALL_CONNECTION_TRIES_FAILED: u32 = 279;
    pub(crate) const TOO_MANY_BYTES: u32 = 307;
    pub(crate) const CANNOT_GET_CREATE_TABLE_QUERY: u32 = 390;
    pub(crate) const QUERY_WAS_CANCELLED: u32 = 394;
    pub(crate) const FUNCTION_THROW_IF_VALUE_IS_NON_ZERO: u32 = 395;
    pub(crate) const TOO_MANY_ROWS_OR_BYTES: u32 = 396;
    pub(crate) const CANNOT_COMPILE_REGEXP: u32 = 427;
    pub(crate) const SETTING_CONSTRAINT_VIOLATION: u32 = 452;
    pub(crate) const UNKNOWN_QUERY_PARAMETER: u32 = 456;
    pub(crate) const BAD_QUERY_PARAMETER: u32 = 457;
    pub(crate) const ACCESS_DENIED: u32 = 497;
    pub(crate) const UNKNOWN_ROLE: u32 = 511;
    pub(crate) const SET_NON_GRANTED_ROLE: u32 = 512;
    pub(crate) const AUTHENTICATION_FAILED: u32 = 516;
    pub(crate) const NOTHING_TO_KILL: u32 = 785;

    /// A name that is no column, or a matcher that finds none.
    pub(crate) const NO_SUCH_COLUMN: [u32; 5] =
        [8, 10, NO_SUCH_COLUMN_IN_TABLE, UNKNOWN_IDENTIFIER, 51];

    /// Too many rows, columns, subqueries, nodes of syntax or bytes, or too deep a nesting.
    pub(crate) const LIMITS: [u32; 11] = [158, 161, 162, 165, 166, 167, 168, 191, 306, 307, 396];

    /// Whether it is one of [`LIMITS`], or the limit on memory.
    pub(crate) fn is_any_limit(code: u32) -> bool {
        code == MEMORY_LIMIT_EXCEEDED || LIMITS.contains(&code)
    }
}

/// Decides whether, and where, a request is worth sending again.
pub(in crate::clickhouse) enum Failure {
    /// ClickHouse itself said no.
    Answered(Error),
    /// The request reached no ClickHouse.
    Unreachable(Error),
    /// The connection broke, so the query may be running.
    Broken(Error),
    /// An earlier attempt at the query is still running.
    IdInUse(Error),
    /// Something on the way changed the request, which it did not when the account was read.
    Altered(Error),
}

impl Failure {
    pub(crate) fn of(error: clickhouse::error::Error, uses_tls: bool) -> Self {
        match error {
            clickhouse::error::Error::BadResponse(text) => Self::of_text(&text),
            clickhouse::error::Error::Network(cause) => Self::of_network(&*cause, uses_tls),
            _ => Self::Broken(unreadable()),
        }
    }

    /// From the body of a reply whose headers say that it failed.
    pub(in crate::clickhouse) fn of_text(text: &str) -> Self {
        if text.contains("HTML Form Exception: Field value too long") && text.starts_with("Poco::")
        {
            return Self::Answered(field_too_long("A parameter, or a query that has one,", None));
        } else if !text.starts_with("Code: ") {
            return Self::Unreachable(not_clickhouse(text));
        }
        let error = exception(text);
        match error.code {
            Some(code::QUERY_WITH_SAME_ID_IS_ALREADY_RUNNING) => Self::IdInUse(error),
            _ => Self::Answered(error),
        }
    }

    pub(in crate::clickhouse) fn of_network(
        cause: &(dyn std::error::Error + 'static),
        uses_tls: bool,
    ) -> Self {
        let error = network(&with_causes(cause), uses_tls);
        match cause.downcast_ref::<hyper_util::client::legacy::Error>() {
            Some(cause) if cause.is_connect() => Self::Unreachable(error),
            _ => Self::Broken(error),
        }
    }

    pub(in crate::clickhouse) fn into_error(self) -> Error {
        let (Self::Answered(error)
        | Self::Unreachable(error)
        | Self::Broken(error)
        | Self::Altered(error)
        | Self::IdInUse(error)) = self;
        error
    }
}

pub(super) fn field_too_long(what: &str, limit: Option<usize>) -> Error {
    let limit = limit.map(|bytes| format!(" of {bytes} bytes")).unwrap_or_default();
    Kind::InvalidArgument
        .because(format!("{what} is longer than ClickHouse's http_max_field_value_size{limit}."))
        .hint("Split a long list over several parameters, as in `id IN {a:Array(UInt64)} OR id IN {b:Array(UInt64)}`, or select it with a subquery.")
}

pub(crate) fn unreadable() -> Error {
    Kind::Unavailable
        .because("The reply was cut short, or is not in the format that was asked for.")
        .hint("Try again. If it repeats, check that CLICKHOUSE_URL leads to ClickHouse and that the account keeps the default TSV settings.").caused_by(Cause::Unreadable)
}

/// Reads `Code: 60. DB::Exception: Unknown table. (UNKNOWN_TABLE) (version 26.7.2.1)`.
pub(in crate::clickhouse) fn exception(text: &str) -> Error {
    use code::*;
    let digits = text.trim_start_matches("Code: ").split(|c: char| !c.is_ascii_digit()).next();
    let code = digits.and_then(|digits| digits.parse().ok());
    let message = text.split_once("Exception: ").map_or(text, |(_, rest)| rest);
    let message = message.rsplit_once(" (version ").map_or(message, |(start, _)| start);
    // The list of every token that could have come next is of no use to a model.
    // In any other error those words are a quoted value's, and the cut would leave it at the end.
    let expected = message.split_once(" Expected one of: ").filter(|_| code == Some(SYNTAX_ERROR));
    let message = expected.map_or(message, |(start, _)| start).trim();
    let message = &*without_masked_views(message);
    // A table that cannot be read is named by its whole URL.
    let message = &*Text::Message.mask(message);
    let said = |kind: Kind| in_own_words(kind, code, &clip(message, MESSAGE_CHARS));
    let shard_down = || {
        said(Kind::QueryFailed)
            .hint("A server that holds this table's rows is not answering. Try again later.")
            .caused_by(Cause::ShardDown)
    };
    let error = match code.unwrap_or_default() {
        UNKNOWN_TABLE | UNKNOWN_DATABASE | UNKNOWN_IDENTIFIER | NO_SUCH_COLUMN_IN_TABLE | CANNOT_GET_CREATE_TABLE_QUERY => said(Kind::NotFound),
        TIMEOUT_EXCEEDED | TOO_SLOW => said(Kind::Timeout),
        READONLY => said(Kind::NotReadOnly).hint("ClickHouse does not allow this for a read-only account. Remove the SETTINGS clause or the table function."),
        SETTING_CONSTRAINT_VIOLATION => said(Kind::QueryFailed).hint("Remove the setting, or keep it within the account's limits."),
        UNKNOWN_SETTING => said(Kind::QueryFailed).hint("If the query names that setting, correct or remove it. Otherwise a row policy or a view reads it, and your scope does not set it: a key that is not a tenant's needs its own ClickHouse account or row policy, which the server's operator can give it."),
        BAD_QUERY_PARAMETER => said(Kind::QueryFailed).hint("Give a value that suits the placeholder's type. A time is like 2026-03-01 09:30:00 or 2026-03-01T09:30:00Z."),
        ACCESS_DENIED => said(Kind::Forbidden).hint(Note::pointer(&["list_tables", "describe_table"], "Use list_tables and describe_table to see what this account may read.")),
        ALL_CONNECTION_TRIES_FAILED | NETWORK_ERROR | SOCKET_TIMEOUT => shard_down(),
        // The code is also for a text that ended too soon, and that error quotes the query.
        ATTEMPT_TO_READ_AFTER_EOF if message.contains("while receiving packet from") && !message.contains("Cannot parse") => shard_down(),
        QUOTA_EXCEEDED => said(Kind::RateLimited).hint("Wait for ClickHouse's quota to renew."),
        TOO_MANY_SIMULTANEOUS_QUERIES => said(Kind::Busy).hint("Try again in a moment."),
        QUERY_WAS_CANCELLED | QUERY_WITH_SAME_ID_IS_ALREADY_RUNNING => Kind::Unavailable
            .because("The query was interrupted inside ClickHouse.")
            .hint("Try again."),
        UNKNOWN_USER..=IP_ADDRESS_NOT_ALLOWED | AUTHENTICATION_FAILED => Kind::Unavailable
            .because("ClickHouse refused the login: the user or password is wrong, or this host is not allowed.")
            .hint("Check CLICKHOUSE_USER and CLICKHOUSE_PASSWORD, or the scope's clickhouseUser and clickhousePassword. In those, ${NAME} is not expanded."),
        UNKNOWN_ROLE | SET_NON_GRANTED_ROLE => Kind::Unavailable
            .because("ClickHouse refused the role: it does not exist, or the user does not hold it.")
            .hint("Check CLICKHOUSE_ROLE, or the scope's clickhouseRole."),
        _ => said(Kind::QueryFailed),
    };
    Error { code, ..error }
}

/// An error that passes on ClickHouse's `message`, with what other code needs to know of that text.
fn in_own_words(kind: Kind, code: Option<u32>, message: &str) -> Error {
    let name = message.rsplit_once('(').and_then(|(_, end)| end.strip_suffix(')'));
    let name = name.filter(|name| name.bytes().all(|b| b.is_ascii_uppercase() || b == b'_'));
    let cause = match message.split_once(": while executing") {
        Some((text, _)) if code == Some(code::FUNCTION_THROW_IF_VALUE_IS_NON_ZERO) => {
            Cause::Thrown(text.into())
        }
        _ if message.contains("time zone") => Cause::TimeZone,
        _ => Cause::Other,
    };
    Error { name: name.map(Into::into), cause, ..kind.because(message) }
}

pub(super) const NOT_CLICKHOUSE: &str = "The reply did not come from ClickHouse's query interface";
const USE_HTTPS: &str =
    "If that port speaks TLS, use https:// in CLICKHOUSE_URL, or CLICKHOUSE_SECURE=true.";
const USE_HTTP_PORT: &str = "Use the HTTP port: usually 8123, or 8443 with TLS.";
/// What nginx and the balancers built on it, Go's servers and Apache say to plain HTTP on a TLS port.
const WRONG_SCHEME: [&str; 3] = [
    "plain HTTP request was sent to HTTPS port",
    "sent an HTTP request to an HTTPS server",
    "speaking plain HTTP to an SSL-enabled server port",
];

fn not_clickhouse(reply: &str) -> Error {
    if reply.contains("is for clickhouse-client") {
        return Kind::Unavailable.because("That is ClickHouse's native port.").hint(USE_HTTP_PORT);
    } else if WRONG_SCHEME.iter().any(|sentence| reply.contains(sentence)) {
        return Kind::Unavailable.because("Plain HTTP was sent to an HTTPS port.").hint(USE_HTTPS);
    }
    // A 404 page may repeat the path, which may be a secret.
    let words: Vec<_> =
        reply.split_whitespace().filter(|word| !word.starts_with('/')).take(PAGE_WORDS).collect();
    let quoted = format!(": {}", clip(&words.join(" "), PAGE_CHARS));
    let is_framed = [r#": {"packet":"#, ": event: "].iter().any(|start| quoted.contains(start));
    Kind::Unavailable.because(format!("{NOT_CLICKHOUSE}{quoted}")).caused_by(Cause::NotClickHouse { is_framed })
        .hint("Check the path in CLICKHOUSE_URL. If a proxy answered, it may want CLICKHOUSE_HTTP_HEADERS, or ClickHouse may be down or waking; try again.")
}

fn network(cause: &str, uses_tls: bool) -> Error {
    let has = |signs: &[&str]| signs.iter().any(|sign| cause.contains(sign));
    let (message, hint) = if has(&[PROXY_FAULT]) {
        (
            "ClickHouse cannot be reached through the proxy",
            "Check HTTPS_PROXY and HTTP_PROXY, or list the host in NO_PROXY.",
        )
    } else if has(&["not valid for name"]) {
        (
            "ClickHouse's certificate is for another host name",
            "Set CLICKHOUSE_SERVER_HOST_NAME to the name in the certificate.",
        )
    } else if has(&["invalid peer certificate"]) {
        (
            "ClickHouse's certificate is not trusted",
            "Set CLICKHOUSE_CA_CERT to the certificate of the authority that signed it.",
        )
    } else if has(&["received fatal alert"]) {
        (
            "ClickHouse ended the TLS handshake",
            "If it requires a client certificate, check CLICKHOUSE_CLIENT_CERT and CLICKHOUSE_CLIENT_CERT_KEY.",
        )
    } else if has(&["corrupt message", "handshake eof"]) {
        (
            "That port does not speak TLS",
            "Use http:// in CLICKHOUSE_URL, or CLICKHOUSE_SECURE=false; or use the HTTPS port, usually 8443.",
        )
    } else if has(&["dns error"]) {
        ("ClickHouse's host name was not found", "Check CLICKHOUSE_URL or CLICKHOUSE_HOST.")
    } else if has(&["(Connect)"]) {
        (
            "ClickHouse cannot be reached",
            "Check that it is running and that CLICKHOUSE_URL names its HTTP port, then try again.",
        )
    } else if has(&["invalid HTTP"]) {
        ("That port does not speak plain HTTP", if uses_tls { USE_HTTP_PORT } else { USE_HTTPS })
    } else if has(&["(SendRequest)"]) && !uses_tls {
        (
            "ClickHouse closed the connection without answering",
            "Try again. If it repeats and the port speaks TLS, use https:// in CLICKHOUSE_URL.",
        )
    } else {
        ("The connection to ClickHouse broke before its reply was complete", "Try again.")
    };
    let root = cause.split_once("): ").map_or(cause, |(_, root)| root);
    Kind::Unavailable.because(format!("{message} ({root}).")).hint(hint)
}

#[cfg(test)]
mod tests {
    use super::not_clickhouse;

    #[test]
    fn only_a_page_that_says_so_means_the_wrong_scheme() {
        for (page, is_wrong_scheme) in [
            ("<title>400 The plain HTTP request was sent to HTTPS port</title>", true),
            ("Client sent an HTTP request to an HTTPS server.", true),
            ("502 Bad Gateway: the HTTPS upstream did not answer", false),
        ] {
            let message = not_clickhouse(page).message;
            assert_eq!(message.starts_with("Plain HTTP"), is_wrong_scheme, "{message}");
        }
    }
}

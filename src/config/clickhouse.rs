//! Where ClickHouse is and how to log in, in our variables or in mcp-clickhouse's.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use http::{HeaderMap, HeaderName, HeaderValue};
use percent_encoding::percent_decode_str;
use url::Url;

use super::{proxies::Proxies, variables::Variables};

/// Headers that would change how a request or its reply is read, or whose login it runs under.
const RESERVED_HEADERS: [&str; 14] = [
    "accept-encoding",
    "connection",
    "content-encoding",
    "content-length",
    "content-type",
    "transfer-encoding",
    "user-agent",
    "x-clickhouse-database",
    "x-clickhouse-format",
    "x-clickhouse-key",
    "x-clickhouse-progress",
    "x-clickhouse-query-id",
    "x-clickhouse-ssl-certificate-auth",
    "x-clickhouse-user",
];

/// The name under which ClickHouse sees a caller.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Login {
    pub(crate) user: String,
    pub(crate) password: String,
    pub(crate) role: Option<String>,
}

#[derive(Default, Clone)]
pub(crate) struct TlsConfig {
    pub(crate) skip_verification: bool,
    pub(crate) ca_cert: Option<PathBuf>,
    pub(crate) client_cert: Option<PathBuf>,
    pub(crate) client_key: Option<PathBuf>,
    pub(crate) server_name: Option<String>,
    /// Whether the client certificate stands in for the password.
    pub(crate) logs_in: bool,
}

#[derive(Clone)]
pub(crate) struct ClickHouseConfig {
    /// Replicas, in order of preference. None holds credentials.
    pub(crate) urls: Vec<Url>,
    pub(crate) login: Login,
    pub(crate) database: String,
    pub(crate) tls: TlsConfig,
    pub(crate) connect_timeout: Duration,
    /// For a gateway. The values are secrets.
    pub(crate) headers: HeaderMap,
    pub(crate) proxies: Proxies,
}

impl ClickHouseConfig {
    pub(super) fn read(env: &mut Variables) -> Self {
        // Beside a URL the parts are not even checked: Kubernetes sets CLICKHOUSE_PORT=tcp://...
        let (name, texts) = match env.list("CLICKHOUSE_URL") {
            Some(texts) => ("CLICKHOUSE_URL", texts),
            None => ("CLICKHOUSE_HOST", vec![url_from_parts(env)]),
        };
        let urls = texts.iter().map(|text| parse_url(text));
        let mut urls: Vec<_> =
            urls.filter_map(|url| url.map_err(|fault| env.fault(name, fault)).ok()).collect();

        let decoded = |text| Some(percent_decode_str(text).decode_utf8_lossy().into_owned());
        let in_url = urls.iter().find(|url| !url.username().is_empty());
        let user = env.text("CLICKHOUSE_USER").or_else(|| decoded(in_url?.username()));
        let password = env.text("CLICKHOUSE_PASSWORD").or_else(|| decoded(in_url?.password()?));
        for url in &mut urls {
            let _ = (url.set_username(""), url.set_password(None));
        }
        let mode = env.parsed("CLICKHOUSE_TLS_MODE", "mutual, proxy or strict", |mode| {
            ["mutual", "proxy", "strict"].contains(&mode).then(|| mode == "mutual")
        });
        let client_cert = env.path("CLICKHOUSE_CLIENT_CERT");
        let client_key = env.path("CLICKHOUSE_CLIENT_CERT_KEY");
        if client_key.is_some() && client_cert.is_none() {
            env.fault("CLICKHOUSE_CLIENT_CERT_KEY", "needs CLICKHOUSE_CLIENT_CERT");
        }
        // With replicas to fall back on, a silent one must not use up the whole call.
        let patience = Duration::from_secs(if urls.len() > 1 { 3 } else { 30 });
        let headers = env.text("CLICKHOUSE_HTTP_HEADERS").and_then(|text| {
            parse_headers(&text).map_err(|fault| env.fault("CLICKHOUSE_HTTP_HEADERS", fault)).ok()
        });
        Self {
            urls,
            headers: headers.unwrap_or_default(),
            proxies: Proxies::read(env),
            database: env.text("CLICKHOUSE_DATABASE").unwrap_or("default".into()),
            connect_timeout: env.seconds("CLICKHOUSE_CONNECT_TIMEOUT").unwrap_or(patience),
            tls: TlsConfig {
                skip_verification: env.switch("CLICKHOUSE_VERIFY") == Some(false),
                ca_cert: env.path("CLICKHOUSE_CA_CERT"),
                server_name: env.text("CLICKHOUSE_SERVER_HOST_NAME"),
                logs_in: client_cert.is_some() && mode.unwrap_or(password.is_none()),
                client_cert,
                client_key,
            },
            login: Login {
                user: user.unwrap_or("default".into()),
                password: password.unwrap_or_default(),
                role: env.text("CLICKHOUSE_ROLE"),
            },
        }
    }
}

/// As in mcp-clickhouse, naming a host means HTTPS unless CLICKHOUSE_SECURE says otherwise.
fn url_from_parts(env: &mut Variables) -> String {
    let host = env.text("CLICKHOUSE_HOST");
    let secure = env.switch("CLICKHOUSE_SECURE").unwrap_or(host.is_some());
    let (scheme, usual_port) = if secure { ("https", 8443) } else { ("http", 8123) };
    let port = env.number("CLICKHOUSE_PORT", 1..=u16::MAX).unwrap_or(usual_port);
    let path = env.text("CLICKHOUSE_PROXY_PATH").unwrap_or_default();
    let host = match host.as_deref().map_or("localhost", str::trim) {
        host if host.parse::<std::net::Ipv6Addr>().is_ok() => format!("[{host}]"),
        host if host.contains(['/', ':']) && !host.starts_with('[') => {
            env.fault(
                "CLICKHOUSE_HOST",
                "must be a host name alone; put a whole URL in CLICKHOUSE_URL",
            );
            "localhost".to_owned()
        }
        host => host.to_owned(),
    };
    format!("{scheme}://{host}:{port}/{}", path.trim_start_matches('/'))
}

/// A fault quotes no value, nor a name that is not one, which may be a value in the wrong place.
fn parse_headers(text: &str) -> Result<HeaderMap, String> {
    let pairs: BTreeMap<String, String> = serde_json::from_str(text)
        .map_err(|_| r#"must be a JSON object of strings, such as {"X-Api-Key": "..."}"#)?;
    let mut headers = HeaderMap::new();
    for (name, value) in pairs {
        let name = HeaderName::try_from(name.trim())
            .map_err(|_| "has a key that is not a header's name")?;
        let mut value = HeaderValue::try_from(value.trim())
            .map_err(|_| format!("has a line break or a control character in `{name}`"))?;
        value.set_sensitive(true);
        if RESERVED_HEADERS.contains(&name.as_str()) {
            return Err(format!("may not set `{name}`, which this server decides"));
        } else if headers.insert(&name, value).is_some() {
            return Err(format!("has `{name}` twice"));
        }
    }
    Ok(headers)
}

/// A fault does not quote the URL, which may hold a password.
fn parse_url(text: &str) -> Result<Url, &'static str> {
    match Url::parse(text) {
        Ok(url) if url.query().is_some() || url.fragment().is_some() => Err(
            "must not hold `?` or `#`; use CLICKHOUSE_DATABASE, CLICKHOUSE_USER and CLICKHOUSE_PASSWORD",
        ),
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        _ => Err(
            "must give ClickHouse's HTTP interface, such as http://localhost:8123 or https://host:8443",
        ),
    }
}

//! The config file's `[connections]`.

use toml::de::DeValue;

use super::{
    clickhouse::ClickHouseConfig,
    declared::MANIFEST,
    file::{Item, TomlTable},
    limits::Limits,
    variables::Variables,
};
use crate::{
    note::Note,
    text::{find_word, to_json},
};

/// The connection that the `CLICKHOUSE_*` variables describe.
pub(crate) const DEFAULT_CONNECTION: &str = "default";
const MAX_CONNECTIONS: usize = 100;
const MAX_NAME: usize = 64;
/// Every model that may use the connection has to read it.
const MAX_DESCRIPTION: usize = 500;

/// Each of these keys means what its variable does. Where one variable's name starts another's,
/// the longer comes first.
const AS_VARIABLES: [(&str, &str); 15] = [
    ("url", "CLICKHOUSE_URL"),
    ("user", "CLICKHOUSE_USER"),
    ("password", "CLICKHOUSE_PASSWORD"),
    ("database", "CLICKHOUSE_DATABASE"),
    ("role", "CLICKHOUSE_ROLE"),
    ("verify", "CLICKHOUSE_VERIFY"),
    ("ca_cert", "CLICKHOUSE_CA_CERT"),
    ("client_cert_key", "CLICKHOUSE_CLIENT_CERT_KEY"),
    ("client_cert", "CLICKHOUSE_CLIENT_CERT"),
    ("server_host_name", "CLICKHOUSE_SERVER_HOST_NAME"),
    ("tls_mode", "CLICKHOUSE_TLS_MODE"),
    ("connect_timeout", "CLICKHOUSE_CONNECT_TIMEOUT"),
    ("headers", "CLICKHOUSE_HTTP_HEADERS"),
    ("workers", "CLICKHOUSE_MCP_MAX_WORKERS"),
    ("queue_depth", "CLICKHOUSE_MCP_QUEUE_DEPTH"),
];
/// These name a variable that holds the value of the key without `_env`.
const SECRET_KEYS: [&str; 2] = ["password_env", "headers_env"];
/// No variable stands for these, so `default` takes them too.
const OTHER_KEYS: [&str; 2] = ["description", MANIFEST];

#[derive(Clone)]
pub(crate) struct ConnectionConfig {
    pub(crate) name: String,
    pub(crate) description: Option<String>,
    pub(crate) clickhouse: ClickHouseConfig,
    pub(crate) limits: Limits,
}

/// Advice that names a variable, made right for `connection`.
pub(crate) fn for_connection(connection: &str, advice: Note) -> Note {
    let text = advice.to_string();
    let keys = AS_VARIABLES.iter().filter(|(_, name)| find_word(&text, name).is_some());
    let keys: Vec<_> = keys.map(|(key, _)| format!("`{key}`")).collect();
    if connection == DEFAULT_CONNECTION || keys.is_empty() {
        return advice;
    }
    let stop = if text.ends_with('.') { "" } else { "." };
    let keys = keys.join(" and ");
    advice.then(format!(
        "{stop} For this connection, that is {keys} under [connections.{connection}]."
    ))
}

/// The file's connections. It may also give `default` a description.
pub(super) fn read(
    file: &TomlTable,
    env: &mut Variables,
    default: &mut ConnectionConfig,
) -> Vec<ConnectionConfig> {
    let mut connections = Vec::<ConnectionConfig>::new();
    for item in file.section("connections") {
        let (name, Some(table)) = (item.key, item.table()) else { continue };
        let description = table.get("description").and_then(description);
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
        let twin = connections
            .iter()
            .map(|other| &*other.name)
            .chain([DEFAULT_CONNECTION])
            .find(|other| other.eq_ignore_ascii_case(name));
        if name == DEFAULT_CONNECTION {
            let (settings, others): (Vec<_>, _) =
                table.0.into_iter().partition(|it| is_setting(it.key));
            for setting in settings {
                setting.fault("cannot be set here: the CLICKHOUSE_* variables describe `default`");
            }
            TomlTable(others).allow_only(&OTHER_KEYS);
            default.description = description;
        } else if name.is_empty() || name.len() > MAX_NAME || !name.chars().all(is_plain) {
            item.fault(format!("needs a name of at most {MAX_NAME} letters, digits, `_` and `-`"));
        } else if let Some(other) = twin {
            item.fault(format!("differs from the connection `{other}` only in letter case"));
        } else if connections.len() == MAX_CONNECTIONS {
            item.fault(format!("is past the limit of {MAX_CONNECTIONS} connections"));
            break;
        } else if table.get("url").is_none_or(|url| url.value.as_str() == Some("")) {
            item.fault("needs a `url`, such as \"https://host:8443\"");
        } else {
            let (clickhouse, limits) = settings(&item, &table, env, default);
            connections.push(ConnectionConfig {
                name: name.into(),
                description,
                clickhouse,
                limits,
            });
        }
    }
    connections
}

fn is_setting(key: &str) -> bool {
    AS_VARIABLES.iter().any(|(own, _)| *own == key) || SECRET_KEYS.contains(&key)
}

fn description(item: &Item) -> Option<String> {
    let words: Vec<_> = item.text()?.split_whitespace().collect();
    let text = words.join(" ");
    if text.chars().count() > MAX_DESCRIPTION {
        item.fault(format!("must be at most {MAX_DESCRIPTION} characters"));
    }
    Some(text).filter(|text| !text.is_empty())
}

/// Only the limits and the proxies come from `default`: its login must not reach another host.
fn settings(
    connection: &Item,
    table: &TomlTable,
    env: &mut Variables,
    default: &ConnectionConfig,
) -> (ClickHouseConfig, Limits) {
    let keys = AS_VARIABLES.iter().map(|(key, _)| *key).chain(SECRET_KEYS).chain(OTHER_KEYS);
    table.allow_only(&keys.collect::<Vec<_>>());
    let given = |key: &str| (table.get(key), table.get(&format!("{key}_env")));
    let mut value = |key| match given(key) {
        (Some(_), Some(indirect)) => {
            indirect.fault(format!("and `{key}` are both given; keep one"));
            None
        }
        (None, Some(indirect)) => from_environment(indirect, env),
        (direct, None) => as_text(direct?),
    };
    let pairs = AS_VARIABLES.iter().filter_map(|(key, name)| Some((name.to_string(), value(key)?)));
    let mut own: Variables = pairs.collect();
    let clickhouse = ClickHouseConfig {
        proxies: default.clickhouse.proxies.clone(),
        ..ClickHouseConfig::read(&mut own)
    };
    let limits = default.limits.with_pool(&mut own);
    for fault in own.faults {
        let as_key = |text: String, (key, name): &(&str, &str)| text.replace(name, key);
        let fault = AS_VARIABLES.iter().fold(fault, as_key);
        let (key, fault) = fault.split_once(' ').unwrap_or_default();
        let (direct, indirect) = given(key);
        direct.or(indirect).unwrap_or(connection).fault(fault);
    }
    (clickhouse, limits)
}

/// The fault quotes only what looks like a variable's name, since it may be the secret itself.
fn from_environment(item: &Item, env: &mut Variables) -> Option<String> {
    let name = item.text()?.trim();
    let value = env.text(name);
    if value.is_none() {
        let is_usual = name.bytes().all(|b| matches!(b, b'A'..=b'Z' | b'0'..=b'9' | b'_'));
        let named = if is_usual { name } else { "a variable" };
        item.fault(format!("names {named}, which is not set in the environment or in .env"));
    }
    value
}

/// The value as its variable would hold it.
fn as_text(item: &Item) -> Option<String> {
    match (item.key, item.value) {
        ("url", DeValue::Array(urls)) => {
            let urls = urls.iter().map(|url| url.get_ref().as_str().unwrap_or("?"));
            Some(urls.flat_map(|url| [url, ","]).chain([","]).collect())
        }
        ("headers", _) => {
            let headers = item.table()?;
            let pairs = headers.0.iter().filter_map(|it| Some((it.key.into(), it.text()?.into())));
            Some(to_json(&pairs.collect::<serde_json::Map<_, _>>()))
        }
        ("ca_cert" | "client_cert" | "client_cert_key", _) => {
            Some(item.path()?.to_string_lossy().into())
        }
        ("verify", DeValue::Boolean(is_on)) => Some(is_on.to_string()),
        ("workers" | "queue_depth" | "connect_timeout", DeValue::Integer(number)) => {
            Some(number.to_string())
        }
        ("connect_timeout", DeValue::Float(number)) => Some(number.to_string()),
        _ => item.text().map(Into::into),
    }
}

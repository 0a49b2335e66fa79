//! The configuration, read and checked in full before any port is bound.

mod auth;
mod clickhouse;
mod connections;
mod declared;
mod env_file;
mod exports;
mod file;
mod limits;
mod proxies;
mod tools;
mod traces;
mod values;
mod variables;

use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
    time::Duration,
};

use self::variables::SECONDS;
pub(crate) use self::{
    auth::{AuthConfig, OidcConfig, ScopeSource},
    clickhouse::{ClickHouseConfig, Login, TlsConfig},
    connections::{ConnectionConfig, DEFAULT_CONNECTION, for_connection},
    declared::{
        ConnectionName, Declarations, DeclaredConfig, JoinEntry, Place, TableEntry, manifest_paths,
    },
    exports::{ExportConfig, HIGHEST_EXPORT_LIMIT},
    limits::Limits,
    proxies::Proxies,
    tools::{BUILT_IN_TOOLS, MAX_TOOL_DESCRIPTION, ToolConfig, ToolSource, ToolsConfig},
    traces::TraceConfig,
    variables::Variables,
};

pub(crate) const MAX_ROWS: usize = 1000;
/// A person can read more rows in a picture than a model can as text.
pub(crate) const MAX_CHART_ROWS: usize = 10_000;
pub(crate) const CONFIG_FILE: &str = "CLICKHOUSE_MCP_CONFIG";

/// What the listener serves HTTPS with.
#[derive(Clone)]
pub(crate) struct CertificateFiles {
    pub(crate) chain: PathBuf,
    pub(crate) key: PathBuf,
}

impl CertificateFiles {
    pub(crate) const CHAIN: &str = "CLICKHOUSE_MCP_TLS_CERT";
    pub(crate) const KEY: &str = "CLICKHOUSE_MCP_TLS_KEY";

    fn read(env: &mut Variables) -> Option<Self> {
        let chain = env.text(Self::CHAIN);
        let key = env.text(Self::KEY);
        if chain.is_none() && key.is_some() {
            env.fault(Self::KEY, format!("needs {}", Self::CHAIN));
        }
        // One file may hold both.
        Some(Self { key: key.or(chain.clone())?.into(), chain: chain?.into() })
    }
}

pub(crate) struct HttpConfig {
    pub(crate) address: SocketAddr,
    pub(crate) allowed_hosts: Vec<String>,
    pub(crate) allowed_origins: Vec<String>,
    pub(crate) max_sessions: usize,
    pub(crate) session_idle: Duration,
    pub(crate) connection_idle: Duration,
    pub(crate) threads: usize,
}

pub(crate) struct Config {
    /// `--config`.
    pub(crate) file: Option<PathBuf>,
    pub(crate) default: ConnectionConfig,
    /// The config file's connections.
    pub(crate) named: Vec<ConnectionConfig>,
    pub(crate) tools: ToolsConfig,
    pub(crate) declared: DeclaredConfig,
    pub(crate) auth: AuthConfig,
    /// `None` for stdio.
    pub(crate) http: Option<HttpConfig>,
    pub(crate) certificate: Option<CertificateFiles>,
    /// How often to look for changed files. `None` for never.
    pub(crate) reload_interval: Option<Duration>,
    pub(crate) metrics_address: Option<SocketAddr>,
    pub(crate) log_level: tracing::Level,
    pub(crate) audit_log: Option<PathBuf>,
    pub(crate) exports: ExportConfig,
    pub(crate) traces: Option<TraceConfig>,
    pub(crate) libchdb: Option<PathBuf>,
    pub(crate) warnings: Vec<String>,
}

/// The parts of the config file that a reload applies.
pub(crate) struct Definitions {
    pub(crate) tools: ToolsConfig,
    pub(crate) declared: DeclaredConfig,
}

impl Definitions {
    /// `connections` are those that are running.
    pub(crate) fn from_file(
        path: &Path,
        connections: &[ConnectionName],
    ) -> Result<Self, Vec<String>> {
        file::read(path, |file| Self::read(file, connections))
    }

    fn read(file: &file::TomlTable, connections: &[ConnectionName]) -> Self {
        let names: Vec<_> = connections.iter().map(|it| &*it.name).collect();
        Self {
            tools: ToolsConfig::read(file, &names),
            declared: DeclaredConfig::read(file, connections),
        }
    }
}

impl Config {
    /// `http_flag` is `--http`, with its port if one was given. The error lists every fault.
    pub(crate) fn read(
        mut variables: Variables,
        http_flag: Option<Option<u16>>,
    ) -> Result<Self, Vec<String>> {
        let env = &mut variables;
        let host = env.parsed("CLICKHOUSE_MCP_BIND_HOST", "an IP address", |host| match host {
            "localhost" => Some(Ipv4Addr::LOCALHOST.into()),
            _ => host.trim_matches(['[', ']']).parse().ok(),
        });
        let host = host.unwrap_or(IpAddr::V4(Ipv4Addr::LOCALHOST));
        let metrics_port = env.number("CLICKHOUSE_MCP_METRICS_PORT", 0..=u16::MAX);
        let log_level =
            env.parsed("LOG_LEVEL", "debug, info, warn or error", |level| match level {
                "warning" => Some(tracing::Level::WARN),
                "debug" | "info" | "warn" | "error" => level.parse().ok(),
                _ => None,
            });
        let traces = TraceConfig::read(env);
        let mut config = Self {
            file: env.path(CONFIG_FILE),
            default: ConnectionConfig {
                name: DEFAULT_CONNECTION.into(),
                description: None,
                clickhouse: ClickHouseConfig::read(env),
                limits: Limits::read(env),
            },
            named: Vec::new(),
            tools: ToolsConfig::default(),
            declared: DeclaredConfig::default(),
            auth: AuthConfig::read(env),
            http: HttpConfig::read(env, host, http_flag),
            certificate: CertificateFiles::read(env),
            reload_interval: reload_interval(env),
            metrics_address: metrics_port.map(|port| SocketAddr::new(host, port)),
            log_level: log_level.unwrap_or(tracing::Level::INFO),
            libchdb: env.path("CLICKHOUSE_MCP_LIBCHDB"),
            audit_log: env.path("CLICKHOUSE_MCP_AUDIT_LOG"),
            exports: ExportConfig::read(env),
            warnings: traces.as_ref().err().iter().map(ToString::to_string).collect(),
            traces: traces.unwrap_or_default(),
        };
        if let Some(path) = config.file.clone() {
            let read = file::read(&path, |file| {
                config.named = connections::read(file, env, &mut config.default);
                // As written, so that a fault in a connection is not reported for its tools too.
                let written = file.get("connections").and_then(|it| it.value.as_table());
                let names = written.into_iter().flat_map(|it| it.keys()).map(|it| &**it.get_ref());
                let names = [DEFAULT_CONNECTION]
                    .into_iter()
                    .chain(names.filter(|it| *it != DEFAULT_CONNECTION));
                let known = config.connection_names();
                let with_database = |name: &str| {
                    let faulty = || ConnectionName { name: name.into(), database: String::new() };
                    known.iter().find(|it| it.name == name).cloned().unwrap_or_else(faulty)
                };
                let names: Vec<_> = names.map(with_database).collect();
                Definitions { tools: config.tools, declared: config.declared } =
                    Definitions::read(file, &names);
            });
            env.faults.extend(read.err().into_iter().flatten());
        }
        config.review(env);
        if variables.faults.is_empty() { Ok(config) } else { Err(variables.faults) }
    }

    /// The demo has tools of its own, unless a config file gives others.
    pub(crate) fn with_demo_tools(self, is_demo: bool) -> Result<Self, Vec<String>> {
        match is_demo && self.file.is_none() {
            true => Ok(Self { tools: ToolsConfig::of_demo()?, ..self }),
            false => Ok(self),
        }
    }

    /// On stdio there is none, whatever is set.
    pub(crate) fn served_certificate(&self) -> Option<&CertificateFiles> {
        self.certificate.as_ref().filter(|_| self.http.is_some())
    }

    /// `default` comes first.
    pub(crate) fn connections(&self) -> impl Iterator<Item = &ConnectionConfig> {
        [&self.default].into_iter().chain(&self.named)
    }

    pub(crate) fn connection_names(&self) -> Vec<ConnectionName> {
        let name = |it: &ConnectionConfig| ConnectionName {
            name: it.name.clone(),
            database: it.clickhouse.database.clone(),
        };
        self.connections().map(name).collect()
    }

    /// Finds settings that are fine alone but unsafe or pointless together.
    fn review(&mut self, env: &mut Variables) {
        const AUTH_DISABLED: &str = "CLICKHOUSE_MCP_AUTH_DISABLED";
        let auth_disabled = env.switch(AUTH_DISABLED) == Some(true);
        let exposed = self.http.as_ref().is_some_and(|http| !http.address.ip().is_loopback());
        if exposed && self.auth.is_open() && !auth_disabled {
            env.fault("CLICKHOUSE_MCP_BIND_HOST", format!("is beyond loopback and no auth is configured; set MCP_AUTH_SCOPES or CLICKHOUSE_MCP_AUTH_TOKEN, or {AUTH_DISABLED}=true to serve anyone"));
        }
        let mut warn = |warning: String| self.warnings.push(warning);
        if auth_disabled && !self.auth.is_open() {
            warn(format!("{AUTH_DISABLED} is ignored, because auth is configured."));
        }
        if self.http.is_none() && self.auth.api_key.is_some() && self.auth.scopes.is_none() {
            warn("MCP_API_KEY restricts nothing on stdio, because MCP_AUTH_SCOPES and MCP_AUTH_SCOPES_FILE are empty: the caller has full read access.".into());
        }
        if exposed && env.text("CLICKHOUSE_MCP_ALLOWED_HOSTS").is_none() {
            warn("Only loopback names are accepted as Host. List this server's names in CLICKHOUSE_MCP_ALLOWED_HOSTS.".into());
        }
        if self.default.clickhouse.tls.skip_verification {
            warn("CLICKHOUSE_VERIFY is false, so ClickHouse's certificate is not checked.".into());
        }
        for connection in self.named.iter().filter(|it| it.clickhouse.tls.skip_verification) {
            let name = &connection.name;
            warn(format!(
                "The connection `{name}` has `verify = false`, so its certificate is not checked."
            ));
        }
        for name in ["CLICKHOUSE_USER", "CLICKHOUSE_PASSWORD"] {
            if env.text(name).is_some_and(|it| it.starts_with("${") && it.ends_with('}')) {
                warn(format!(
                    "{name} has the form ${{NAME}}, which nothing has expanded, so it is sent literally. Give the value itself."
                ));
            }
        }
        for name in env.unread() {
            let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
            // A misspelt auth variable must not leave the server open.
            if starts(&[
                "MCP_AUTH_SCOPE",
                "CLICKHOUSE_MCP_AUTH",
                "CLICKHOUSE_MCP_OIDC",
                "CLICKHOUSE_MCP_API_KEY",
                "FASTMCP_SERVER_AUTH",
            ]) {
                env.fault(&name, "is not a setting of this server; see docs/configuration.md for the auth variables");
            } else if starts(&["CLICKHOUSE_MCP_TLS", "CLICKHOUSE_MCP_SSL"]) {
                // Nor may one of these leave it on plain HTTP.
                let chain = CertificateFiles::CHAIN;
                let key = CertificateFiles::KEY;
                env.fault(&name, format!("is not a setting of this server; use {chain} and {key}"));
            } else if starts(&["CLICKHOUSE_ALLOW_WRITE_ACCESS", "CLICKHOUSE_ALLOW_DROP"]) {
                warn(format!("{name} is ignored: this server is always read-only."));
            } else if starts(&[
                "CLICKHOUSE_MCP_",
                "CLICKHOUSE_SEND_RECEIVE_TIMEOUT",
                "CHDB_ENABLED",
            ]) {
                warn(format!("{name} is ignored: it is not a setting of this server."));
            }
        }
    }
}

fn reload_interval(env: &mut Variables) -> Option<Duration> {
    // Windows has no SIGHUP, so there this is the only way to reload.
    let usual = if cfg!(windows) { 5.0 } else { 0.0 };
    let expected = "0 for never, or a number of seconds from 0.1 to 86400";
    let seconds = env.parsed("CLICKHOUSE_MCP_RELOAD_INTERVAL", expected, |text| {
        text.parse().ok().filter(|seconds| *seconds == 0.0 || SECONDS.contains(seconds))
    });
    Some(seconds.unwrap_or(usual)).filter(|seconds| *seconds > 0.0).map(Duration::from_secs_f64)
}

impl HttpConfig {
    /// Longer than the 600 s for which Google's load balancer keeps a connection to reuse.
    pub(crate) const CONNECTION_IDLE: Duration = Duration::from_secs(620);

    fn read(env: &mut Variables, host: IpAddr, flag: Option<Option<u16>>) -> Option<Self> {
        const ORIGINS: &str = "CLICKHOUSE_MCP_ALLOWED_ORIGINS";
        let wanted =
            env.parsed("CLICKHOUSE_MCP_SERVER_TRANSPORT", "stdio or http", |name| match name {
                "http" | "streamable-http" => Some(true),
                "stdio" => Some(false),
                _ => None,
            });
        let port = env.number("CLICKHOUSE_MCP_BIND_PORT", 0..=u16::MAX);
        let loopback = ["localhost", "127.0.0.1", "[::1]"];
        let own_address = Some(host).filter(IpAddr::is_loopback).map(|host| host.to_string());
        let local_hosts = || loopback.map(String::from).into_iter().chain(own_address).collect();
        let hosts: Vec<_> = env.list("CLICKHOUSE_MCP_ALLOWED_HOSTS").unwrap_or_else(local_hosts);
        let local_origins = loopback
            .iter()
            .flat_map(|host| [format!("http://{host}:*"), format!("https://{host}:*")]);
        let origins = env.list(ORIGINS).unwrap_or_else(|| local_origins.collect());
        if origins.iter().any(|origin| !origin.contains("://")) {
            env.fault(ORIGINS, "must list whole origins, such as https://app.example.com");
        }
        let config = Self {
            address: SocketAddr::new(host, flag.flatten().or(port).unwrap_or(3001)),
            // mcp-clickhouse spells "on any port" as `host:*`.
            allowed_hosts: hosts
                .iter()
                .map(|host| host.trim_end_matches(":*").to_owned())
                .collect(),
            allowed_origins: origins,
            max_sessions: env
                .number("CLICKHOUSE_MCP_MAX_SESSIONS", 1..=10_000_000)
                .unwrap_or(10_000),
            session_idle: env
                .seconds("CLICKHOUSE_MCP_SESSION_IDLE_TIMEOUT")
                .unwrap_or(Duration::from_secs(1800)),
            connection_idle: env
                .seconds("CLICKHOUSE_MCP_IDLE_CONNECTION_TIMEOUT")
                .unwrap_or(Self::CONNECTION_IDLE),
            threads: env.number("CLICKHOUSE_MCP_THREADS", 1..=256).unwrap_or_else(|| {
                std::thread::available_parallelism().map_or(1, |cores| cores.get().min(8))
            }),
        };
        (flag.is_some() || wanted == Some(true)).then_some(config)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(settings: &str) -> Result<Config, Vec<String>> {
        let pairs = settings.split_whitespace().filter_map(|pair| pair.split_once('='));
        Config::read(pairs.map(|(name, value)| (name.into(), value.into())).collect(), None)
    }

    #[test]
    fn finds_clickhouse_as_mcp_clickhouse_does() {
        for (settings, url) in [
            ("", "http://localhost:8123/"),
            ("CLICKHOUSE_URL= CLICKHOUSE_HOST=db", "https://db:8443/"),
            ("CLICKHOUSE_HOST=::1 CLICKHOUSE_SECURE=False", "http://[::1]:8123/"),
            (
                "CLICKHOUSE_HOST=db CLICKHOUSE_PORT=444 CLICKHOUSE_PROXY_PATH=/ch",
                "https://db:444/ch",
            ),
            ("CLICKHOUSE_HOST=db CLICKHOUSE_URL=http://u:p@other:1/x", "http://other:1/x"),
            ("CLICKHOUSE_PORT=tcp://10.0.0.1:8123 CLICKHOUSE_URL=http://db", "http://db/"),
        ] {
            assert_eq!(read(settings).unwrap().default.clickhouse.urls[0].as_str(), url);
        }
    }

    #[test]
    fn reports_every_fault_by_name() {
        let settings = "CACHE_TTL_MS=-1 LOG_LEVEL=loud CLICKHOUSE_URL=tcp://u:hush@db CLICKHOUSE_MCP_QUERY_TIMEOUT=nan MCP_AUTH_SCOPE=hush CLICKHOUSE_MCP_MAX_WORKERS=0";
        let faults = read(settings).err().unwrap();
        for (name, _) in settings.split(' ').filter_map(|pair| pair.split_once('=')) {
            assert!(faults.iter().any(|fault| fault.starts_with(name)), "{name}: {faults:?}");
        }
        assert!(!faults.concat().contains("hush"));
    }

    #[test]
    fn the_reload_interval_is_off_at_zero() {
        let interval = |value: &str| {
            read(&format!("CLICKHOUSE_MCP_RELOAD_INTERVAL={value}")).map(|it| it.reload_interval)
        };
        assert_eq!(interval("0"), Ok(None));
        assert_eq!(interval("1.5"), Ok(Some(Duration::from_millis(1500))));
        assert_eq!(interval("").unwrap().is_some(), cfg!(windows));
        for value in ["-1", "0.001", "nan", "inf", "5s"] {
            assert!(interval(value).is_err(), "{value}");
        }
    }

    #[test]
    fn open_mode_beyond_loopback_needs_the_switch() {
        let exposed = "CLICKHOUSE_MCP_SERVER_TRANSPORT=http CLICKHOUSE_MCP_BIND_HOST=0.0.0.0";
        assert!(read(exposed).is_err());
        assert!(read(&format!("{exposed} CLICKHOUSE_MCP_AUTH_DISABLED=true")).is_ok());
        assert!(read(&format!("{exposed} MCP_API_KEY=k")).is_ok());
    }
}

//! Starting each server, and putting a query into the request that it takes.

use std::{path::PathBuf, process::Command, rc::Rc};

use crate::{
    database::{Database, USER, scope},
    support::*,
};

const PEERS: [&str; 2] = ["toolbox-server==1.15.*", "mcp-clickhouse==0.7.0"];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Product {
    Ours,
    OursOnOneThread,
    OursWithScopes,
    OursWithGrants,
    Toolbox,
    McpClickHouse,
}

impl Product {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Ours => "ours",
            Self::OursOnOneThread => "ours, on one thread",
            Self::OursWithScopes => "ours, scoped",
            Self::OursWithGrants => "ours, scoped with grants",
            Self::Toolbox => "Toolbox",
            Self::McpClickHouse => "mcp-clickhouse",
        }
    }

    /// What starts it on `port`, or else on stdio.
    pub(crate) fn command(self, database: &Database, port: Option<u16>) -> Command {
        let port = port.map(|port| port.to_string());
        let ours = |setup: Setup| {
            let setup = setup.with_binary_from("BENCH_BINARY");
            let setup = setup.env("CLICKHOUSE_MCP_MAX_RESULT_BYTES", 1_000_000);
            port.iter().fold(setup, |setup, port| setup.args(&["--http", port]))
        };
        let peer = |program: PathBuf| {
            let mut command = Command::new(program);
            command.env_clear().current_dir(scratch("")).envs([
                ("CLICKHOUSE_HOST", "127.0.0.1"),
                ("CLICKHOUSE_PORT", &database.clickhouse.port.to_string()),
                ("CLICKHOUSE_USER", USER),
                ("CLICKHOUSE_PASSWORD", &database.password),
                ("CLICKHOUSE_DATABASE", "shop"),
            ]);
            Setup(command)
        };
        let setup = match self {
            Self::Ours => ours(database.setup()),
            Self::OursOnOneThread => ours(database.setup().env("CLICKHOUSE_MCP_THREADS", 1)),
            Self::OursWithScopes => ours(database.setup().scopes(json!({KEY: scope()}))),
            Self::OursWithGrants => ours(database.setup_with_grants()),
            Self::Toolbox => {
                let setup = peer(toolbox_binary()).env("CLICKHOUSE_PROTOCOL", "http");
                let setup = setup.args(&["--prebuilt", "clickhouse", "--disable-version-check"]);
                match &port {
                    Some(port) => setup.args(&["--address", "127.0.0.1", "--port", port]),
                    None => setup.args(&["--stdio"]),
                }
            }
            Self::McpClickHouse => {
                let setup = peer(scratch("peers/bin/mcp-clickhouse"))
                    .env("CLICKHOUSE_SECURE", false)
                    .env("FASTMCP_CHECK_FOR_UPDATES", "off");
                match &port {
                    Some(port) => setup
                        .env("CLICKHOUSE_MCP_SERVER_TRANSPORT", "http")
                        .env("CLICKHOUSE_MCP_BIND_PORT", port)
                        .env("CLICKHOUSE_MCP_AUTH_DISABLED", true),
                    None => setup,
                }
            }
        };
        setup.0
    }

    pub(crate) fn start(self, database: &Database) -> Process {
        let log = self.name().replace(", ", "-").replace(' ', "-");
        Process::start(&log, |port| self.command(database, Some(port)))
    }

    pub(crate) fn client(self, process: &Process) -> HttpClient {
        match self {
            Self::OursWithScopes | Self::OursWithGrants => process.client_with_key(),
            _ => process.client(),
        }
    }
}

pub(crate) fn install_peers() {
    run_program(Command::new("python3").args(["-m", "venv"]).arg(scratch("peers")));
    run_program(Command::new(scratch("peers/bin/pip")).args(["install", "--quiet"]).args(PEERS));
}

/// The Go binary itself, without the Python launcher that would add to its start time.
fn toolbox_binary() -> PathBuf {
    let python = std::fs::read_dir(scratch("peers/lib")).unwrap().next().unwrap().unwrap().path();
    python.join("site-packages/toolbox_server/bin/toolbox")
}

pub(crate) enum Contender {
    /// ClickHouse's own HTTP interface, with its default settings.
    Direct,
    /// The same, with the one setting that makes our own requests quicker.
    DirectTuned,
    /// The same, with the LIMIT and the limiting settings that we add.
    DirectLimited,
    /// That, through a relay at this address which only copies bytes. No server can do less.
    Relayed(String),
    InSession(Product, Rc<Process>),
    Stateless(Product, Rc<Process>),
}

/// The bytes of an HTTP request for some SQL, with a number that no other on its connection has.
pub(crate) type Requests = Box<dyn Fn(&str, u64) -> Vec<u8>>;

impl Contender {
    pub(crate) fn name(&self) -> String {
        match self {
            Self::Direct => "direct".into(),
            Self::DirectTuned => "direct, tuned".into(),
            Self::DirectLimited => "direct, with our limits".into(),
            Self::Relayed(_) => "bare relay".into(),
            Self::InSession(product, _) => product.name().into(),
            Self::Stateless(product, _) => format!("{}, stateless", product.name()),
        }
    }

    pub(crate) fn process(&self) -> Option<&Process> {
        match self {
            Self::InSession(_, process) | Self::Stateless(_, process) => Some(process),
            _ => None,
        }
    }

    /// Opens a session if it takes one, and returns the address and a maker of requests.
    pub(crate) fn connect(&self, database: &Database) -> (String, Requests) {
        let (product, process, client) = match self {
            Self::Direct => return (database.address(), direct(database, "", "")),
            Self::DirectTuned => return (database.address(), direct(database, TUNING, "")),
            Self::DirectLimited => return (database.address(), limited(database)),
            Self::Relayed(address) => return (address.clone(), limited(database)),
            Self::InSession(product, process) => {
                (product, process, product.client(process).in_session())
            }
            Self::Stateless(product, process) => (product, process, product.client(process)),
        };
        let mut call = match product {
            Product::Toolbox => tool_call("execute_sql", json!({"sql": "<sql>"})),
            _ => query_call("<sql>"),
        };
        call["id"] = "<id>".into();
        let ((headers, body), address) = (client.prepare(call), process.address.clone());
        let requests = move |sql: &str, id: u64| {
            raw_post(
                &address,
                &headers,
                &body.replace("\"<id>\"", &id.to_string()).replace("<sql>", sql),
            )
        };
        (process.address.clone(), Box::new(requests))
    }
}

const TUNING: &str = "&output_format_parallel_formatting=0";

fn limited(database: &Database) -> Requests {
    let limits = "&readonly=1&max_execution_time=31&cancel_http_readonly_queries_on_client_close=1\
        &log_comment=mcp&buffer_size=1000000";
    direct(database, &format!("{TUNING}{limits}"), " LIMIT 1001")
}

fn direct(database: &Database, settings: &str, suffix: &'static str) -> Requests {
    let head = format!(
        "POST /?database=shop&default_format=TabSeparatedWithNamesAndTypes{settings} HTTP/1.1\r\n\
        Host: {}\r\nAuthorization: {}\r\n",
        database.address(),
        database.login
    );
    Box::new(move |sql, _| {
        format!("{head}Content-Length: {}\r\n\r\n{sql}{suffix}", sql.len() + suffix.len()).into()
    })
}

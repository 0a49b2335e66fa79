//! The twins: each is a ClickHouse with a server in front of it.

use std::{collections::HashMap, net::TcpStream, thread};

use jsonwebtoken::{Algorithm, get_current_timestamp};
use tempfile::TempDir;

use super::{
    callers::{Caller, Login, OWNER, tenant_setting},
    tools,
};
use crate::support::*;

/// Longer than any run.
const TOKEN_SECONDS: u64 = 86_400;

pub(super) struct Twin {
    clients: HashMap<&'static str, HttpClient>,
    _server: Server,
    _exports: TempDir,
    pub(super) clickhouse: ClickHouse,
}

pub(super) struct World {
    pub(super) twins: [Twin; 2],
    _issuer: Issuer,
}

/// The statements that make the left twin, 0, or the right one, 1.
pub(super) fn fixture(side: usize) -> String {
    let lines: Vec<_> = statements(include_str!("../../data/twins.sql")).collect();
    let text = lines.join("\n");
    let pieces = text.split(['«', '»']);
    pieces.map(|piece| piece.split_once('¦').map_or(piece, |(a, b)| [a, b][side])).collect()
}

/// These save CPU, and keep rows in one order: a join would choose its sides by the tables' sizes.
fn profile() -> Vec<(&'static str, &'static str)> {
    let mut settings = vec![
        ("max_threads", "1"),
        ("calculate_text_stack_trace", "0"),
        ("compile_expressions", "0"),
        ("compile_aggregate_expressions", "0"),
        ("compile_sort_description", "0"),
    ];
    if ENGINE.at_least(25, 8) {
        settings.push(("query_plan_join_swap_table", "false"));
    }
    settings
}

fn users() -> String {
    let element = |(name, value): &(&str, &str)| format!("<{name}>{value}</{name}>");
    let profile: String = profile().iter().map(element).collect();
    let policy = format!("<filter>tenant = getSetting('{}')</filter>", tenant_setting());
    format!(
        "<clickhouse>
            <profiles><default>{profile}</default><reader><readonly>2</readonly></reader></profiles>
            <users>
                <default><access_management>1</access_management><password/><networks><ip>127.0.0.1</ip></networks><profile>default</profile></default>
                <tenant>
                    <password>{PASSWORD}</password><profile>reader</profile>
                    <databases><firm><invoices>{policy}</invoices><orders>{policy}</orders></firm></databases>
                </tenant>
            </users>
        </clickhouse>"
    )
}

fn setup(clickhouse: &ClickHouse) -> Setup {
    Setup::at(&clickhouse.url()).database("firm").with_binary_from("TWINS_BINARY")
}

/// A scope whose name is its key is not called by that name.
fn key_of(name: &str) -> String {
    format!("secret-{name}")
}

/// Makes an account and a role for each caller that needs them, as an operator would.
fn with_roles(clickhouse: ClickHouse, callers: &[Caller]) -> ClickHouse {
    let mut site = Administered::new(clickhouse);
    let mut scopes = serde_json::Map::new();
    for caller in callers.iter().filter(|caller| caller.login == Login::Role) {
        site.create_user(caller.name, &[profile(), vec![("readonly", "2")]].concat());
        scopes.insert(key_of(caller.name), caller.scope.clone());
    }
    if !scopes.is_empty() {
        site.apply(&setup(&site.clickhouse).scopes(scopes.into()).grants());
    }
    site.clickhouse
}

/// The harness keeps every log line, which a long run cannot afford. With no log to say which port
/// the server took, it is given one.
fn serve_quietly(setup: Setup) -> Server {
    let port = free_port();
    let setup = setup.env("LOG_LEVEL", "error").args(&["--http", &port.to_string()]);
    let mut server = setup.raw_stdio().server;
    server.address = format!("127.0.0.1:{port}");
    eventually("it listens", || {
        assert!(server.child.try_wait().unwrap().is_none(), "{}", server.log_text());
        TcpStream::connect(&server.address).is_ok()
    });
    server
}

impl Twin {
    fn start(side: usize, callers: &[Caller], issuer: &Issuer, signer: &Key) -> Self {
        let cluster = own_cluster(2);
        let configs =
            [include_str!("../../data/config.xml"), CUSTOM_SETTINGS, NO_QUERY_LOG, &cluster];
        let clickhouse = ClickHouse::start(*ENGINE, &configs, &users());
        clickhouse.run(&fixture(side));
        let clickhouse = with_roles(clickhouse, callers);

        let mut scopes = json!({key_of(OWNER): {"name": OWNER, "auth": "key"}});
        let mut tokens = vec![(OWNER, key_of(OWNER))];
        for Caller { name, login, scope, .. } in callers {
            let mut scope = scope.clone();
            if *login == Login::Role {
                scope["clickhouseRole"] = format!("mcp_{name}").into();
            }
            if *login == Login::Tenant {
                let expiry = get_current_timestamp() + TOKEN_SECONDS;
                let claims = json!({"scope": name, "tenant": "acme", "exp": expiry});
                tokens.push((name, signer.sign(&issuer.claims(claims))));
                scopes[name] = scope;
            } else {
                tokens.push((name, key_of(name)));
                scopes[key_of(name)] = scope;
            }
        }
        let exports = tempfile::tempdir().unwrap();
        let setup = issuer
            .trusted_by(setup(&clickhouse).scopes(scopes))
            .config(tools::DEFINED)
            .env("CACHE_TTL_MS", 0)
            .env("CLICKHOUSE_MCP_EXPORT_DIR", exports.path().display())
            .env("CLICKHOUSE_MCP_EXPORT_TTL", 60);
        let server = serve_quietly(setup);
        let clients = tokens.iter().map(|(name, token)| (*name, server.client_with(token)));
        Self { clients: clients.collect(), _server: server, _exports: exports, clickhouse }
    }

    pub(super) fn client(&self, caller: &str) -> &HttpClient {
        &self.clients[caller]
    }

    /// An odd call can crash ClickHouse. Returns whether it had gone down.
    pub(super) fn revive(&mut self) -> bool {
        let is_down = agent().post(self.clickhouse.url()).send("SELECT 1").is_err();
        if is_down {
            self.clickhouse.kill();
            self.clickhouse.start_again();
        }
        is_down
    }
}

/// Does `work` for the left twin and the right one at once.
pub(super) fn both<T: Send>(work: impl Fn(usize) -> T + Sync) -> [T; 2] {
    thread::scope(|scope| {
        let right = scope.spawn(|| work(1));
        [work(0), right.join().unwrap()]
    })
}

impl World {
    pub(super) fn start(callers: &[Caller]) -> Self {
        let signer = Key::new(Algorithm::ES256);
        let issuer = Issuer::start(&signer);
        Self { twins: both(|side| Twin::start(side, callers, &issuer, &signer)), _issuer: issuer }
    }
}

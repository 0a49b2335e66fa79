//! A ClickHouse of its own, and a server with a key for each scope, profile and mode.

use std::net::TcpStream;

use super::oracle::{Oracle, Profile};
use crate::{scopes::vault, support::*};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Mode {
    /// The account may read everything, so only our own checks hold.
    WithoutGrants,
    WithGrants,
}

pub(super) const MODES: [Mode; 2] = [Mode::WithoutGrants, Mode::WithGrants];

#[derive(Clone, Copy, Debug)]
enum Rules {
    Allow,
    Deny,
}

/// One scope on one profile.
pub(super) struct Caller {
    pub(super) label: String,
    pub(super) profile: Profile,
    /// In the order of [`MODES`].
    pub(super) clients: [HttpClient; 2],
}

pub(super) struct World {
    callers: Vec<Caller>,
    _server: Server,
    pub(super) oracle: Oracle,
}

fn scope(rules: Rules, user: &str) -> Value {
    match rules {
        Rules::Allow => vault::as_user(vault::allow_list(), user),
        Rules::Deny => vault::as_user(vault::deny_list(), user),
    }
}

fn name(rules: Rules, profile: Profile, mode: Mode) -> String {
    format!("{rules:?}_{profile:?}_{mode:?}").to_lowercase()
}

/// A scope whose name is its key is not called by that name.
fn secret(name: &str) -> String {
    format!("secret-{name}")
}

/// The harness keeps every log line, which a long run cannot afford. With no log to say which port
/// the server took, it is given one.
fn serve_quietly(setup: Setup) -> Server {
    let port = free_port();
    let setup = setup
        .env("LOG_LEVEL", "error")
        .env("CACHE_TTL_MS", 0)
        .env("CLICKHOUSE_MCP_MAX_RESULT_BYTES", 1_000_000);
    let mut server = setup.args(&["--http", &port.to_string()]).raw_stdio().server;
    server.address = format!("127.0.0.1:{port}");
    eventually("it listens", || TcpStream::connect(&server.address).is_ok());
    server
}

impl World {
    pub(super) fn start() -> Self {
        let mut site = vault::start(&[NO_QUERY_LOG]);
        vault::pad(&site.clickhouse);
        let url = site.clickhouse.url();
        let setup = || Setup::at(&url).database("vault");
        let kinds = Profile::ALL.map(|profile| [(Rules::Allow, profile), (Rules::Deny, profile)]);
        let [mut scopes, mut enforced] = [json!({}), json!({})];
        let mut wide_grants = String::new();
        for &(rules, profile) in kinds.as_flattened() {
            let [wide, narrow] = MODES.map(|mode| name(rules, profile, mode));
            profile.create_user(&mut site, &wide);
            profile.create_user(&mut site, &narrow);
            wide_grants +=
                &format!("GRANT SELECT, SHOW, dictGet, CREATE TEMPORARY TABLE ON *.* TO {wide}\n");
            scopes[secret(&wide)] = scope(rules, &wide);
            enforced[secret(&narrow)] = scope(rules, &narrow);
        }
        site.apply(&wide_grants);
        site.apply(&setup().scopes(enforced.clone()).grants());
        for (secret, scope) in enforced.as_object().unwrap() {
            scopes[secret] = scope.clone();
            scopes[secret]["clickhouseRole"] =
                format!("mcp_{}", scope["name"].as_str().unwrap()).into();
        }
        let oracle = Oracle::on(site);
        // A profile that cuts the list of grants short may rightly leave a scope unverified.
        for rules in [Rules::Allow, Rules::Deny] {
            let only = json!({"k": scopes[secret(&name(rules, Profile::Plain, Mode::WithGrants))]});
            let (_, report) = setup().scopes(only).check();
            assert!(report.contains("is enforced by ClickHouse too"), "{report}");
        }
        let server = serve_quietly(setup().scopes(scopes));
        let callers = kinds.as_flattened().iter().map(|&(rules, profile)| Caller {
            label: format!("{rules:?} list, {profile:?} profile"),
            profile,
            clients: MODES.map(|mode| server.client_with(&secret(&name(rules, profile, mode)))),
        });
        Self { callers: callers.collect(), _server: server, oracle }
    }

    /// The two callers on the plain profile take six queries in ten.
    pub(super) fn caller(&self, query_number: u64) -> &Caller {
        const TURNS: [usize; 10] = [0, 1, 2, 0, 3, 1, 4, 0, 5, 0];
        &self.callers[TURNS[query_number as usize % TURNS.len()]]
    }
}

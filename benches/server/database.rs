//! The ClickHouse that every contender uses, and its data.

use base64::{Engine, prelude::BASE64_STANDARD};

use crate::support::*;

pub(crate) const USER: &str = "bench";
pub(crate) const ROWS: u64 = 2_000_000;

/// Toolbox cannot use a URL path, so a secret login rather than a secret path keeps other local
/// users off the listener. There is no query log, as it would slow every contender.
const CONFIG: &str = "<clickhouse>
    <listen_host>127.0.0.1</listen_host><http_port>PORT</http_port><users_config>users.xml</users_config>
    <http_handlers>
        <rule><url>/ping</url><handler><type>ping</type></handler></rule>
        <rule><url>/SECRET</url><handler><type>dynamic_query_handler</type></handler></rule>
        <rule><headers><Authorization>LOGIN</Authorization></headers><handler><type>dynamic_query_handler</type></handler></rule>
    </http_handlers>
</clickhouse>";

const USERS: &str = "<clickhouse><profiles><default/></profiles><users>
    <default><access_management>1</access_management><password/><networks><ip>127.0.0.1</ip></networks><profile>default</profile></default>
    <bench><password>PASSWORD</password><profile>default</profile></bench>
</users></clickhouse>";

pub(crate) struct Database {
    pub(crate) clickhouse: ClickHouse,
    pub(crate) password: String,
    /// The Authorization header for [`USER`].
    pub(crate) login: String,
}

impl Database {
    pub(crate) fn start() -> Self {
        let password = unique();
        let login = format!("Basic {}", BASE64_STANDARD.encode(format!("{USER}:{password}")));
        let users = USERS.replace("PASSWORD", &password);
        let clickhouse = ClickHouse::start(*ENGINE, &[&CONFIG.replace("LOGIN", &login)], &users);
        clickhouse.run(&format!(
            "CREATE DATABASE shop
            CREATE TABLE shop.events (id UInt64, ts DateTime('UTC'), kind LowCardinality(String), amount Float64, note String, card String) ENGINE = MergeTree ORDER BY id
            INSERT INTO shop.events SELECT number, toDateTime('2026-01-01', 'UTC') + number, ['view', 'cart', 'buy', 'refund'][number % 4 + 1], number % 1000 / 4, concat('note-', toString(number), '-end'), 'private' FROM numbers({ROWS})
            OPTIMIZE TABLE shop.events FINAL"
        ));
        let mut site = Administered::new(clickhouse);
        site.create_user("analyst", &[("readonly", "2")]);
        site.apply("");
        site.apply(&with_own_login(&site.clickhouse, None).grants());
        let database = Self { clickhouse: site.clickhouse, password, login };
        let (_, report) = database.setup_with_grants().args(&["check"]).output();
        assert!(report.contains("is enforced by ClickHouse too"), "{report}");
        database
    }

    /// Our server, with a scope that ClickHouse enforces too.
    pub(crate) fn setup_with_grants(&self) -> Setup {
        with_own_login(&self.clickhouse, Some("mcp_analyst"))
    }

    pub(crate) fn address(&self) -> String {
        format!("127.0.0.1:{}", self.clickhouse.port)
    }

    /// Our server, with its defaults.
    pub(crate) fn setup(&self) -> Setup {
        let setup = Setup::at(&format!("http://{}", self.address()));
        setup.env("CLICKHOUSE_USER", USER).env("CLICKHOUSE_PASSWORD", &self.password)
    }

    /// Makes a database of empty tables, named from `t0` up.
    pub(crate) fn add_tables(&self, database: &str, count: usize) {
        self.clickhouse.run(&format!("CREATE DATABASE {database} ENGINE = Memory"));
        for number in 0..count {
            let columns = "id UInt64, ts DateTime, kind String, amount Float64, card String";
            self.clickhouse
                .run(&format!("CREATE TABLE {database}.t{number} ({columns}) ENGINE = Null"));
        }
    }
}

/// One table, less one of its columns.
pub(crate) fn scope() -> Value {
    let columns = json!({"events": ["id", "ts", "kind", "amount", "note"]});
    json!({"name": "analyst", "allowedTables": ["events"], "allowedColumns": columns})
}

fn with_own_login(clickhouse: &ClickHouse, role: Option<&str>) -> Setup {
    let mut scope = scope();
    (scope["clickhouseUser"], scope["clickhousePassword"]) = ("analyst".into(), PASSWORD.into());
    if let Some(role) = role {
        scope["clickhouseRole"] = role.into();
    }
    Setup::at(&clickhouse.url()).scopes(json!({ KEY: scope }))
}

/// How many queries ClickHouse runs during `work`.
pub(crate) fn queries_during(clickhouse: &ClickHouse, work: impl FnOnce()) -> u64 {
    let count = || -> u64 {
        let sql = "SELECT sum(value) FROM system.events WHERE event = 'Query'";
        clickhouse.run(sql).parse().unwrap()
    };
    let before = count();
    work();
    count() - before - 1
}

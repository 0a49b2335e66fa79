//! A ClickHouse that holds a suite's tables three times, and the callers who read them.
//!
//! | Database | Holds |
//! |---|---|
//! | `plain` | The suite's rows, with a column `tenant` that is always `acme` |
//! | `wide` | Those, with a further column `secret` |
//! | `shared` | The rows of `plain`, each beside a copy for `zeta`, under a row policy |

use super::suite::{Suite, Table};
use crate::support::*;

/// The embedded engine has no custom settings, and so `log_comment` names the tenant.
const POLICY: &str = "<filter>tenant = getSetting('log_comment')</filter>";

pub(crate) struct Warehouse {
    pub(crate) clickhouse: ClickHouse,
    allowed_columns: Value,
    key: Key,
    issuer: Issuer,
}

/// A server, and the one caller that it was set up for.
pub(crate) struct Reader {
    _server: Server,
    pub(crate) client: HttpClient,
}

impl Warehouse {
    /// Makes the databases, with no tables. `settings` is the XML of the accounts' profile.
    pub(crate) fn start(tables: &[Table], settings: &str) -> Self {
        let policies: String =
            tables.iter().map(|Table { name, .. }| format!("<{name}>{POLICY}</{name}>")).collect();
        let reader = format!(
            "<reader><password>{PASSWORD}</password><profile>reader</profile>
                <databases><shared>{policies}</shared></databases></reader>"
        );
        // TPC-DS has the standard's UNION, which ClickHouse refuses by default.
        let profile = format!(
            "<reader><readonly>2</readonly><union_default_mode>DISTINCT</union_default_mode>
                {settings}</reader>"
        );
        let clickhouse = ClickHouse::with_accounts(*ENGINE, &[NO_QUERY_LOG], &profile, &reader);
        clickhouse.run("CREATE DATABASE plain\nCREATE DATABASE wide\nCREATE DATABASE shared");

        let allowed = |table: &Table| {
            let names = table.columns.iter().map(|(name, _)| name.as_str());
            (table.name.clone(), names.chain(["tenant"]).collect::<Value>())
        };
        let key = Key::new(jsonwebtoken::Algorithm::ES256);
        let issuer = Issuer::start(&key);
        Self { clickhouse, allowed_columns: tables.iter().map(allowed).collect(), key, issuer }
    }

    /// Each table gets its first `most_rows`.
    pub(crate) fn with_suite(suite: &Suite, most_rows: usize, settings: &str) -> Self {
        let warehouse = Self::start(&suite.tables, settings);
        for table in &suite.tables {
            let rows: String = suite.csv(table).split_inclusive('\n').take(most_rows).collect();
            warehouse.add(table, &format!("FORMAT CSV\n{rows}"));
        }
        warehouse
    }

    /// `rows` ends an INSERT of the table's own columns. The first of those is the sorting key.
    pub(crate) fn add(&self, table: &Table, rows: &str) {
        let Table { name, columns } = table;
        let names: Vec<_> = columns.iter().map(|(name, _)| name.as_str()).collect();
        let typed: Vec<_> = columns.iter().map(|(name, kind)| format!("{name} {kind}")).collect();
        let create = |database: &str, more: &str| {
            format!(
                "CREATE TABLE {database}.{name} ({}, tenant LowCardinality(String) DEFAULT 'acme'{more}) ENGINE = MergeTree ORDER BY {} SETTINGS allow_nullable_key = 1",
                typed.join(", "),
                names[0]
            )
        };
        let statements = [
            create("plain", ""),
            create("wide", ", secret String"),
            create("shared", ""),
            format!("INSERT INTO plain.{name} ({}) {rows}", names.join(", ")),
            format!("OPTIMIZE TABLE plain.{name}"),
            format!("INSERT INTO wide.{name} SELECT *, 'hidden' FROM plain.{name}"),
            format!("OPTIMIZE TABLE wide.{name}"),
            format!(
                "INSERT INTO shared.{name} SELECT * REPLACE (arrayJoin(['acme', 'zeta']) AS tenant) FROM plain.{name}"
            ),
            format!("OPTIMIZE TABLE shared.{name}"),
        ];
        for sql in statements {
            self.clickhouse.try_as("default", "default", &sql).expect(name);
        }
    }

    /// No result is cached, or cut to fit the byte cap.
    pub(crate) fn setup(&self, database: &str) -> Setup {
        let setup = Setup::at(&self.clickhouse.url()).user("reader").database(database);
        let setup = setup.env("CLICKHOUSE_MCP_MAX_RESULT_BYTES", 1_000_000);
        setup.env("CACHE_TTL_MS", 0).env("CLICKHOUSE_MCP_QUERY_TIMEOUT", 100)
    }

    /// A fixed `log_comment` satisfies the row policy, but does not make its caller a tenant.
    pub(crate) fn open_key(&self, setup: Setup) -> Reader {
        with_key(setup, json!({"clickhouseSettings": {"log_comment": "acme"}}))
    }

    pub(crate) fn column_limited_key(&self, setup: Setup) -> Reader {
        let settings = json!({"log_comment": "acme"});
        with_key(
            setup,
            json!({"allowedColumns": self.allowed_columns, "clickhouseSettings": settings}),
        )
    }

    pub(crate) fn tenant(&self, setup: Setup) -> Reader {
        let scope = json!({"auth": "jwt", "clickhouseSettings": {"log_comment": {"claim": "org"}}});
        let server = self.issuer.trusted_by(setup.scopes(json!({ "analyst": scope }))).http();
        // A long benchmark outlasts the usual token.
        let tomorrow = jsonwebtoken::get_current_timestamp() + 86_400;
        let token = self.key.sign(&self.issuer.claims(json!({"org": "acme", "exp": tomorrow})));
        Reader { client: server.client_with(&token), _server: server }
    }
}

fn with_key(setup: Setup, scope: Value) -> Reader {
    let key = unique();
    let server = setup.scopes(json!({ &key: scope })).http();
    Reader { client: server.client_with(&key), _server: server }
}

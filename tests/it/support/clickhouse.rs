//! A real ClickHouse, with the accounts in `tests/data/users.xml`.

use std::{fs, os::unix::fs::PermissionsExt, process::Child, sync::LazyLock};

use tempfile::TempDir;

use super::{ENGINE, Engine, agent, eventually, free_port, unique};

const CONFIG: &str = include_str!("../../data/config.xml");
const USERS: &str = include_str!("../../data/users.xml");

pub(crate) const PASSWORD: &str = "pa$word#1";
pub(crate) const ACCOUNTS: [&str; 4] = ["default", "readonly1", "readonly2", "ceiling"];

pub(crate) const CUSTOM_SETTINGS: &str =
    "<clickhouse><custom_settings_prefixes>SQL_</custom_settings_prefixes></clickhouse>";

/// For a test of so many queries that logging them would cost more than running them.
pub(crate) const NO_QUERY_LOG: &str = r#"<clickhouse><query_log remove="1"/></clickhouse>"#;

/// A sleep lasts at most three seconds a block, so each row is made a block of its own.
pub(crate) const SLOW_VIEW: &str = "CREATE VIEW shop.slow AS SELECT number FROM numbers(6000) WHERE NOT sleepEachRow(0.1) SETTINGS max_block_size = 1";

/// Shared by every test that leaves it running. Tests that add tables do so in databases of their own.
pub(crate) static CLICKHOUSE: LazyLock<ClickHouse> = LazyLock::new(|| {
    let clickhouse = ClickHouse::with_shop();
    clickhouse.run(include_str!("../../data/vault.sql"));
    clickhouse
});

/// The XML of a user who has [`PASSWORD`], with the elements in `more`.
pub(crate) fn user_xml(name: &str, profile: &str, more: &str) -> String {
    format!("<{name}><password>{PASSWORD}</password><profile>{profile}</profile>{more}</{name}>")
}

pub(crate) struct ClickHouse {
    child: Child,
    pub(super) folder: TempDir,
    pub(super) engine: Engine,
    pub(crate) port: u16,
    pub(crate) path: String,
}

impl ClickHouse {
    /// Each of `configs` is merged over those before it, and has `PORT` and `SECRET` where the HTTP
    /// port and the URL's path go.
    pub(crate) fn start(engine: Engine, configs: &[&str], users: &str) -> Self {
        let folder = tempfile::Builder::new()
            .permissions(fs::Permissions::from_mode(0o700))
            .tempdir()
            .unwrap();
        let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
        let port = free_port();
        let path = unique();
        fs::create_dir(folder.path().join("config.d")).unwrap();
        for (index, config) in configs.iter().enumerate() {
            let name = if index == 0 { "config.xml" } else { &format!("config.d/{index}.xml") };
            write(name, &config.replace("PORT", &port.to_string()).replace("SECRET", &path));
        }
        write("users.xml", users);
        Self { child: engine.spawn(folder.path(), port), folder, engine, port, path }
    }

    /// With no tables, and with `extra` merged over the usual config.
    pub(crate) fn empty(engine: Engine, extra: &[&str]) -> Self {
        Self::with_accounts(engine, extra, "", "")
    }

    /// As [`Self::empty`], with the XML of more `profiles` and `users`.
    pub(crate) fn with_accounts(
        engine: Engine,
        extra: &[&str],
        profiles: &str,
        users: &str,
    ) -> Self {
        let accounts = USERS
            .replace("</profiles>", &format!("{profiles}</profiles>"))
            .replace("</users>", &format!("{users}</users>"));
        Self::start(engine, &[&[CONFIG], extra].concat(), &accounts)
    }

    /// With no tables, and with each of `switches` turned on for the user `default`.
    pub(crate) fn allowing(engine: Engine, switches: &[&str]) -> Self {
        let settings: String = switches.iter().map(|name| format!("<{name}>1</{name}>")).collect();
        let accounts = USERS.replacen("<default/>", &format!("<default>{settings}</default>"), 1);
        Self::start(engine, &[CONFIG], &accounts)
    }

    pub(crate) fn with_shop() -> Self {
        let clickhouse = Self::empty(*ENGINE, &[]);
        clickhouse.run(include_str!("../../data/fixture.sql"));
        clickhouse.run(SLOW_VIEW);
        clickhouse
    }

    pub(crate) fn url(&self) -> String {
        format!("http://127.0.0.1:{}/{}", self.port, self.path)
    }

    pub(crate) fn process_id(&self) -> u32 {
        self.child.id()
    }

    pub(crate) fn kill(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }

    /// With the same port and data.
    pub(crate) fn start_again(&mut self) {
        self.child = self.engine.spawn(self.folder.path(), self.port);
    }

    pub(crate) fn try_as(&self, user: &str, database: &str, sql: &str) -> Result<String, String> {
        let password = if user == "default" { "" } else { PASSWORD };
        let request =
            agent().post(self.url()).query("database", database).query("wait_end_of_query", "1");
        let mut response = request
            .header("X-ClickHouse-User", user)
            .header("X-ClickHouse-Key", password)
            .send(sql)
            .unwrap();
        let body = response.body_mut().with_config().limit(1 << 30).read_to_vec().unwrap();
        let text = String::from_utf8_lossy(&body).trim_end().to_owned();
        if response.status() == 200 { Ok(text) } else { Err(text) }
    }

    /// Runs one statement a line, and returns the last one's TSV.
    #[track_caller]
    pub(crate) fn run(&self, statements: &str) -> String {
        self.run_in("default", statements)
    }

    #[track_caller]
    pub(crate) fn run_in(&self, database: &str, statements: &str) -> String {
        let mut last = String::new();
        for sql in statements.lines().filter(|line| !line.trim().is_empty()) {
            last = self.try_as("default", database, sql).expect(sql);
        }
        last
    }

    /// Runs `statements` in a new database, and returns its name.
    #[track_caller]
    pub(crate) fn database_with(&self, statements: &str) -> String {
        let name = unique();
        self.run(&format!("CREATE DATABASE {name}"));
        self.run_in(&name, statements);
        name
    }

    /// How many of the server's queries that hold `mark` are running.
    pub(crate) fn running(&self, mark: &str) -> usize {
        let sql = format!(
            "SELECT count() FROM system.processes WHERE startsWith(query_id, 'mcp-') AND position(query, '{mark}')"
        );
        self.run(&sql).parse().unwrap()
    }

    #[track_caller]
    pub(crate) fn wait_for_running(&self, mark: &str, count: usize) {
        eventually(&format!("{count} running"), || self.running(mark) == count);
    }

    /// `select` over the queries of the server's that have begun and meet `condition`.
    pub(crate) fn logged(&self, select: &str, condition: &str) -> String {
        self.query_log(select, &format!("type = 'QueryStart' AND {condition}"))
    }

    /// The same over every row that the log has of them, at their start and at their end.
    pub(crate) fn query_log(&self, select: &str, condition: &str) -> String {
        self.run(&format!(
            "SYSTEM FLUSH LOGS\nSELECT {select} FROM system.query_log WHERE startsWith(query_id, 'mcp-') AND {condition}"
        ))
    }
}

impl Drop for ClickHouse {
    fn drop(&mut self) {
        self.kill();
    }
}

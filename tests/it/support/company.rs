//! The larger example in docs/team-server.md, made from that page's own text.

use jsonwebtoken::{Algorithm, get_current_timestamp};

use super::*;

const PAGE: &str = include_str!("../../../docs/team-server.md");
/// Not counting void ones, acme has 10 + 20 and bolt has 400.
const INVOICES: &str = "\
CREATE TABLE shop.invoices (tenant String, issued Date, amount UInt32, is_void Bool) ENGINE = MergeTree ORDER BY issued
INSERT INTO shop.invoices VALUES ('acme', '2026-01-05', 10, 0), ('acme', '2026-02-05', 20, 0), ('acme', '2026-02-06', 7, 1), ('bolt', '2026-02-07', 400, 0)";

pub(crate) const ANALYST: &str = "a-long-random-key";
pub(crate) const REPORTS: &str = "another-long-random-key";

#[allow(dead_code, reason = "the soak test uses the rest")]
pub(crate) struct Company {
    pub(crate) production: ClickHouse,
    /// Has only the first 100 of production's `events`.
    pub(crate) staging: ClickHouse,
    pub(crate) folder: tempfile::TempDir,
    pub(crate) certificate: Certificate,
    pub(crate) collector: Collector,
    issuer: Issuer,
    key: Key,
}

fn blocks(language: &str) -> Vec<&'static str> {
    let (_, page) = PAGE.split_once("## A larger example").unwrap();
    page.split("```").filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

impl Company {
    pub(crate) fn start() -> Self {
        Self::on(ClickHouse::empty(Engine::V25_8, &[CUSTOM_SETTINGS]), &[])
    }

    /// Each of `shards` gets the same tables, rows and accounts as `production`.
    pub(crate) fn on(production: ClickHouse, shards: &[ClickHouse]) -> Self {
        let staging = ClickHouse::empty(Engine::V25_8, &[CUSTOM_SETTINGS]);
        for clickhouse in shards.iter().chain([&production, &staging]) {
            for sql in
                [include_str!("../../data/fixture.sql"), SLOW_VIEW, INVOICES, blocks("sql")[0]]
            {
                clickhouse.run(sql);
            }
        }
        for clickhouse in shards.iter().chain([&production]) {
            clickhouse.run(blocks("sql")[1]);
        }
        staging.run("ALTER TABLE shop.events DELETE WHERE id >= 100 SETTINGS mutations_sync = 1");

        let key = Key::new(Algorithm::ES256);
        let collector = Collector::start();
        let issuer = Issuer::start(&key);
        let folder = tempfile::tempdir().unwrap();
        for (name, language) in [("config.toml", "toml"), ("scopes.json", "json"), (".env", "sh")] {
            let text = blocks(language)[0]
                .replace("https://production.example.com:8443", &production.url())
                .replace("https://staging.example.com:8443", &staging.url())
                .replace("https://login.example.com", &issuer.url)
                .replace("https://mcp.example.com/mcp", AUDIENCE)
                .replace("http://collector.example.com:4318", &collector.url);
            assert!(!text.contains("example.com"), "{text}");
            std::fs::write(folder.path().join(name), text).unwrap();
        }
        let certificate = Certificate::write(folder.path());
        Self { production, staging, folder, certificate, collector, issuer, key }
    }

    pub(crate) fn setup(&self) -> Setup {
        let mut setup = Setup::bare();
        setup.0.current_dir(&self.folder);
        setup
    }

    /// Good for a day, so that it outlasts a soak test.
    pub(crate) fn token(&self, tenant: Option<&str>) -> String {
        let subject = format!("someone-at-{}", tenant.unwrap_or("none"));
        let expiry = get_current_timestamp() + 86_400;
        let claims = json!({"scope": "customer", "sub": subject, "tenant": tenant, "exp": expiry});
        self.key.sign(&self.issuer.claims(claims))
    }

    pub(crate) fn audit_lines(&self) -> Vec<Value> {
        let text = std::fs::read_to_string(self.folder.path().join("audit.jsonl")).unwrap();
        text.lines().map(|line| line.parse().unwrap()).collect()
    }
}

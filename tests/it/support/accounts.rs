//! Users, roles and grants that a test makes for itself, on a ClickHouse of its own.

use std::{collections::BTreeMap, fs};

use super::{ClickHouse, PASSWORD, unique, user_xml};

pub(crate) fn statements(sql: &str) -> impl Iterator<Item = &str> {
    sql.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("--"))
}

/// A ClickHouse whose users and roles are changed by SQL. The embedded engine takes no such SQL, so
/// there the same statements are written to its XML, and it is restarted, which empties any table that
/// lives in memory.
pub(crate) struct Administered {
    pub(crate) clickhouse: ClickHouse,
    /// Each user's profile, as XML.
    profiles: BTreeMap<String, String>,
    /// Each user's or role's GRANT and REVOKE statements, without their TO or FROM.
    rights: BTreeMap<String, Vec<String>>,
}

impl Administered {
    pub(crate) fn new(clickhouse: ClickHouse) -> Self {
        Self { clickhouse, profiles: BTreeMap::new(), rights: BTreeMap::new() }
    }

    /// With [`PASSWORD`] and no grants. It can log in after the next [`Self::apply`].
    #[track_caller]
    pub(crate) fn create_user(&mut self, name: &str, settings: &[(&str, &str)]) {
        if self.clickhouse.engine.is_full_server() {
            let list: Vec<_> =
                settings.iter().map(|(k, value)| format!("{k} = '{value}'")).collect();
            let list = if list.is_empty() { "NONE".into() } else { list.join(", ") };
            let login = format!("IDENTIFIED WITH plaintext_password BY '{PASSWORD}'");
            self.clickhouse.run(&format!("CREATE USER {name} {login} SETTINGS {list}"));
        } else {
            let profile = settings.iter().map(|(setting, value)| element(setting, value));
            self.profiles.insert(name.into(), profile.collect());
            self.rights.insert(name.into(), Vec::new());
        }
    }

    /// Makes a user who can log in at once, and returns its name. Each of `grants` is a GRANT or
    /// REVOKE without its TO or FROM.
    #[track_caller]
    pub(crate) fn add_account(&mut self, grants: &[&str], settings: &[(&str, &str)]) -> String {
        let name = unique();
        self.create_user(&name, settings);
        let line = |grant: &&str| {
            let word = if grant.starts_with("REVOKE") { "FROM" } else { "TO" };
            format!("{grant} {word} {name}\n")
        };
        self.apply(&grants.iter().map(line).collect::<String>());
        name
    }

    /// Runs CREATE ROLE, GRANT and REVOKE, one a line.
    #[track_caller]
    pub(crate) fn apply(&mut self, sql: &str) {
        if self.clickhouse.engine.is_full_server() {
            for line in statements(sql) {
                self.clickhouse.run(line);
            }
            return;
        }
        statements(sql).for_each(|line| self.record(line.trim_end_matches(';')));
        let folder = self.clickhouse.folder.path().join("users.d");
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("administered.xml"), self.xml()).unwrap();
        self.clickhouse.kill();
        self.clickhouse.start_again();
    }

    fn record(&mut self, statement: &str) {
        let (rest, name) = statement.rsplit_once(' ').expect(statement);
        let name = name.trim_matches(['`', '"']);
        if rest.starts_with("CREATE ") && rest.contains("ROLE") {
            let rights = self.rights.entry(name.into()).or_default();
            if rest.contains("OR REPLACE") {
                rights.clear();
            }
        } else {
            let change = rest.strip_suffix(" TO").or(rest.strip_suffix(" FROM")).expect(statement);
            self.rights.get_mut(name).expect(statement).push(change.into());
        }
    }

    fn xml(&self) -> String {
        let [mut profiles, mut users, mut roles] = [const { String::new() }; 3];
        for (name, rights) in &self.rights {
            // With no grant at all, a user in XML would have every right.
            let rights =
                ["GRANT USAGE ON *.*"].into_iter().chain(rights.iter().map(String::as_str));
            let queries = rights.map(|right| element("query", &format!("<![CDATA[{right}]]>")));
            let grants = element("grants", &queries.collect::<String>());
            if let Some(profile) = self.profiles.get(name) {
                profiles += &element(name, profile);
                users += &user_xml(name, name, &grants);
            } else {
                roles += &element(name, &grants);
            }
        }
        let parts = [("profiles", profiles), ("roles", roles), ("users", users)];
        element("clickhouse", &parts.map(|(name, content)| element(name, &content)).concat())
    }
}

fn element(name: &str, content: &str) -> String {
    format!("<{name}>{content}</{name}>")
}

//! Reads what a login's grants let it read.

use std::collections::HashMap;

use crate::{
    catalogue::Reader,
    error::Result,
    sql::{
        definition::grants::{self, GrantRule, GrantedName, Privilege},
        quote,
    },
};

/// The rules of the user, and of each role in force. A REVOKE narrows only its own list.
pub(crate) struct Grants(Vec<List>);

/// A scope may name thousands of tables, so the rules on one table are found by its name.
struct List {
    rules: Vec<GrantRule>,
    by_table: HashMap<String, Vec<usize>>,
    general: Vec<usize>,
}

impl List {
    fn new(lines: &[impl AsRef<str>]) -> Self {
        let rules: Vec<_> = lines.iter().flat_map(|line| grants::parse(line.as_ref())).collect();
        let mut by_table = HashMap::<_, Vec<_>>::new();
        let mut general = Vec::new();
        for (at, rule) in rules.iter().enumerate() {
            match &rule.table {
                GrantedName::Exact(name) => by_table.entry(name.clone()).or_default().push(at),
                GrantedName::Prefix(_) => general.push(at),
            }
        }
        Self { rules, by_table, general }
    }

    /// The general before the particular, as ClickHouse lists and applies them.
    fn on<'a>(
        &'a self,
        database: &str,
        table: &str,
    ) -> impl DoubleEndedIterator<Item = &'a GrantRule> {
        let positions = self.general.iter().chain(self.by_table.get(table).into_iter().flatten());
        positions
            .map(|at| &self.rules[*at])
            .filter(move |rule| rule.database.covers(database) && rule.table.covers(table))
    }
}

#[derive(clickhouse::Row, serde::Deserialize)]
struct RoleRow {
    name: String,
}

impl Grants {
    pub(crate) async fn read(reader: &Reader) -> Result<Self> {
        // Read back rather than assumed, since a proxy may have dropped the role that we sent.
        let roles: Vec<RoleRow> = reader.rows("SELECT arrayJoin(enabledRoles()) AS name").await?;
        let of_roles =
            roles.iter().map(|role| format!("SHOW GRANTS FOR {}", quote::name(&role.name)));
        let mut lists = Vec::new();
        for sql in of_roles.chain(["SHOW GRANTS".to_owned()]).collect::<Vec<_>>() {
            lists.push(List::new(&reader.read(&sql).await?.lines()?));
        }
        Ok(Self(lists))
    }

    pub(crate) fn granted(&self) -> impl Iterator<Item = &GrantRule> {
        self.0.iter().flat_map(|list| &list.rules).filter(|rule| !rule.is_revoke)
    }

    /// Whether `privilege` holds on a table as a whole, whatever columns are revoked from it.
    pub(crate) fn hold(&self, privilege: &Privilege, database: &str, table: &str) -> bool {
        let last =
            |list| List::on(list, database, table).rfind(|rule| rule.privilege == *privilege);
        self.0.iter().filter_map(last).any(|rule| !rule.is_revoke)
    }

    /// The columns of a table that are granted by name.
    pub(crate) fn columns(&self, database: &str, table: &str) -> Vec<&str> {
        let rules =
            self.0.iter().flat_map(|list| list.on(database, table)).filter(|rule| !rule.is_revoke);
        let lists = rules.filter_map(|rule| match &rule.privilege {
            Privilege::SelectColumns(names) => Some(names),
            _ => None,
        });
        lists.flatten().map(String::as_str).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn grants(lists: &[&str]) -> Grants {
        Grants(lists.iter().map(|list| List::new(&list.lines().collect::<Vec<_>>())).collect())
    }

    #[test]
    fn a_revoke_narrows_only_its_own_role() {
        let narrowed = "GRANT SHOW TABLES, SELECT ON a.* TO r\nREVOKE SELECT ON a.log* FROM r\nGRANT SELECT ON a.`log x` TO r";
        let holds = |grants: &Grants| {
            ["t", "logs", "log x"].map(|table| grants.hold(&Privilege::Select, "a", table))
        };
        assert_eq!(holds(&grants(&[narrowed])), [true, false, true]);
        assert_eq!(holds(&grants(&["GRANT SELECT ON *.* TO u", narrowed])), [true; 3]);
    }
}

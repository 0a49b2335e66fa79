//! Reads what a login's grants let it read.

use std::{collections::HashMap, ops::Range};

use crate::{
    catalogue::Reader,
    error::Result,
    sql::{quote, tokens::Tokens},
};

/// Privileges that read no table's rows, by their first word. The read-only rules stop the rest
/// of what they allow. Any other privilege counts as reading, so a new one is never overlooked.
#[rustfmt::skip]
const NOT_READING: &[&str] = &[
    "USAGE", "NONE", "SHOW", "KILL", "INSERT", "ALTER", "CREATE", "DROP", "UNDROP", "TRUNCATE",
    "OPTIMIZE", "SYSTEM", "CHECK", "MOVE", "CLUSTER",
];

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Privilege {
    Select,
    SelectColumns(Vec<String>),
    DictGet,
    /// Such as URL or ALL.
    Other(String),
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum GrantedName {
    Exact(String),
    /// `*` is the empty prefix.
    Prefix(String),
}

impl GrantedName {
    fn covers(&self, name: &str) -> bool {
        match self {
            Self::Exact(exact) => exact == name,
            Self::Prefix(prefix) => name.starts_with(prefix),
        }
    }
}

#[derive(Debug, PartialEq)]
pub(crate) struct GrantRule {
    is_revoke: bool,
    pub(crate) privilege: Privilege,
    pub(crate) database: GrantedName,
    pub(crate) table: GrantedName,
}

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
        let rules: Vec<_> = lines.iter().flat_map(|line| parse(line.as_ref())).collect();
        let (mut by_table, mut general) = (HashMap::<_, Vec<_>>::new(), Vec::new());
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

impl Grants {
    pub(crate) async fn read(reader: &Reader) -> Result<Self> {
        // Read back rather than assumed, since a proxy may have dropped the role that we sent.
        let (roles,): (Vec<String>,) = reader.read("SELECT enabledRoles()").await?.first()?;
        let of_roles = roles.iter().map(|role| format!("SHOW GRANTS FOR {}", quote::name(role)));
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

fn parse(line: &str) -> Vec<GrantRule> {
    let everything = || GrantedName::Prefix(String::new());
    let unknown = || {
        vec![GrantRule {
            is_revoke: false,
            privilege: Privilege::Other(line.into()),
            database: everything(),
            table: everything(),
        }]
    };
    let Some(tokens) =
        Tokens::new(line).ok().filter(|tokens| tokens.is_any(0, &["GRANT", "REVOKE"]))
    else {
        return unknown();
    };
    // Without ON it grants roles, and those in force are read by name.
    let Some(on) = tokens.level(0..tokens.len()).find(|at| tokens.text(*at) == "ON") else {
        return Vec::new();
    };
    let (database, dot) = name(&tokens, on + 1);
    let (table, end) =
        if tokens.is(dot, ".") { name(&tokens, dot + 1) } else { (everything(), dot) };
    // A second ON would give the privileges after it another place.
    if tokens.level(end..tokens.len()).any(|at| tokens.text(at) == "ON") {
        return unknown();
    }
    let rule = |privilege| GrantRule {
        is_revoke: tokens.is(0, "REVOKE"),
        privilege,
        database: database.clone(),
        table: table.clone(),
    };
    tokens.items(1..on).into_iter().filter_map(|item| privilege(&tokens, item)).map(rule).collect()
}

/// The name at `at`, and where it ends.
fn name(tokens: &Tokens, at: usize) -> (GrantedName, usize) {
    match () {
        () if tokens.is(at, "*") => (GrantedName::Prefix(String::new()), at + 1),
        () if tokens.is(at + 1, "*") => (GrantedName::Prefix(tokens.value(at).into()), at + 2),
        () => (GrantedName::Exact(tokens.value(at).into()), at + 1),
    }
}

fn privilege(tokens: &Tokens, item: Range<usize>) -> Option<Privilege> {
    let word = item.start;
    Some(if tokens.is(word, "SELECT") && item.len() > 1 {
        let columns = tokens.items(tokens.inside(word + 1));
        Privilege::SelectColumns(
            columns.into_iter().map(|column| column.map(|at| tokens.value(at)).collect()).collect(),
        )
    } else if tokens.is(word, "SELECT") {
        Privilege::Select
    } else if tokens.is(word, "dictGet") {
        Privilege::DictGet
    } else if tokens.is_any(word, NOT_READING) {
        return None;
    } else {
        Privilege::Other(tokens.source(item).into())
    })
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

    #[test]
    fn what_is_not_understood_counts_as_reading() {
        let privileges =
            |line| parse(line).into_iter().map(|rule| rule.privilege).collect::<Vec<_>>();
        assert_eq!(privileges("GRANT r, `ON` TO u"), []);
        assert_eq!(
            privileges("GRANT INSERT(a, b), SELECT(a, `b.c`) ON d.t TO u"),
            [Privilege::SelectColumns(vec!["a".into(), "b.c".into()])]
        );
        for line in
            ["GRANT TELEPATHY ON *.* TO u", "PERMIT ALL", "GRANT SHOW ON a.*, SELECT ON b.* TO u"]
        {
            assert!(matches!(privileges(line)[..], [Privilege::Other(_)]), "{line}");
        }
    }
}

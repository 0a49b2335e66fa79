//! One line of SHOW GRANTS.

use std::ops::Range;

use crate::sql::tokens::Tokens;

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
    pub(crate) fn covers(&self, name: &str) -> bool {
        match self {
            Self::Exact(exact) => exact == name,
            Self::Prefix(prefix) => name.starts_with(prefix),
        }
    }
}

#[derive(Debug, PartialEq)]
pub(crate) struct GrantRule {
    pub(crate) is_revoke: bool,
    pub(crate) privilege: Privilege,
    pub(crate) database: GrantedName,
    pub(crate) table: GrantedName,
}

/// One rule for each privilege that can read rows. A line that is not understood grants everything.
pub(crate) fn parse(line: &str) -> Vec<GrantRule> {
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
    if tokens.is(at, "*") {
        (GrantedName::Prefix(String::new()), at + 1)
    } else if tokens.is(at + 1, "*") {
        (GrantedName::Prefix(tokens.value(at).into()), at + 2)
    } else {
        (GrantedName::Exact(tokens.value(at).into()), at + 1)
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

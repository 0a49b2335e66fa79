//! One caller's rules, as written. What they come to for a given table is in `sight`.

use crate::db::catalogue::{Tables, is_system_database};

/// `name`, `database.name` or `database.*`.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Pattern {
    pub(super) database: Option<String>,
    /// `None` for `*`.
    pub(super) table: Option<String>,
}

impl Pattern {
    /// For rules that allow: exact, and a bare name is in the default database.
    fn allows(&self, database: &str, table: &str, default_database: &str) -> bool {
        self.database.as_deref().unwrap_or(default_database) == database
            && self.table.as_deref().is_none_or(|name| name == table)
    }

    /// For rules that restrict: in any letter case, and a bare name is in every database. A slip
    /// in such a rule then hides too much rather than too little.
    fn restricts(&self, database: &str, table: &str) -> bool {
        let matches = |part: &Option<String>, name: &str| {
            part.as_ref().is_none_or(|part| {
                part.chars()
                    .flat_map(char::to_lowercase)
                    .eq(name.chars().flat_map(char::to_lowercase))
            })
        };
        matches(&self.database, database) && matches(&self.table, table)
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Credential {
    Key,
    Jwt,
}

#[derive(Default, Clone, PartialEq)]
pub(super) struct Scope {
    pub(super) allowed_tables: Option<Vec<Pattern>>,
    pub(super) denied_tables: Option<Vec<Pattern>>,
    pub(super) allowed_columns: Option<Vec<(Pattern, Vec<String>)>>,
    pub(super) max_rows: Option<usize>,
    pub(super) name: Option<String>,
    pub(super) user: Option<String>,
    pub(super) password: Option<String>,
    pub(super) role: Option<String>,
    pub(super) calls_per_minute: Option<usize>,
    pub(super) concurrent_queries: Option<usize>,
    pub(super) credential: Option<Credential>,
}

impl Scope {
    pub(super) fn is_restricted(&self) -> bool {
        self.allowed_tables.is_some()
            || self.denied_tables.is_some()
            || self.allowed_columns.is_some()
    }

    /// Whether the rules on table names let this one through, whether or not it exists.
    pub(super) fn admits(&self, database: &str, table: &str, default_database: &str) -> bool {
        let is_generator = database == "system"
            && matches!(table, "one" | "numbers" | "numbers_mt" | "zeros" | "zeros_mt");
        let allowed = match &self.allowed_tables {
            Some(patterns) => patterns.iter().any(|p| p.allows(database, table, default_database)),
            None => !is_system_database(database),
        };
        (allowed || is_generator)
            && !self.denied_tables.iter().flatten().any(|p| p.restricts(database, table))
    }

    /// Whether `allowedTables` gives this table's own name, rather than a `*` that covers it.
    pub(super) fn names(&self, database: &str, table: &str, default_database: &str) -> bool {
        let mut patterns = self.allowed_tables.iter().flatten();
        patterns.any(|p| p.table.is_some() && p.allows(database, table, default_database))
    }

    /// The restricting rules that match none of `tables`. A misspelt one hides nothing.
    pub(super) fn idle_rules(&self, tables: &Tables) -> Vec<String> {
        let narrowed = self.allowed_columns.iter().flatten().map(|(pattern, _)| pattern);
        let rules = self.denied_tables.iter().flatten().chain(narrowed);
        let idle =
            rules.filter(|rule| !tables.iter().any(|it| rule.restricts(&it.database, &it.name)));
        idle.map(|Pattern { database, table }| {
            let parts = [database.as_deref(), table.as_deref().or(Some("*"))];
            parts.into_iter().flatten().collect::<Vec<_>>().join(".")
        })
        .collect()
    }

    /// Each list of columns that applies to the table. A column must be on all of them.
    pub(super) fn column_lists(&self, database: &str, table: &str) -> Vec<&[String]> {
        let rules = self.allowed_columns.iter().flatten();
        let applying = rules.filter(|(pattern, _)| pattern.restricts(database, table));
        applying.map(|(_, columns)| columns.as_slice()).collect()
    }
}

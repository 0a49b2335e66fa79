//! What one caller can see of the catalogue. Every tool asks here.

use std::sync::Arc;

use super::{Caller, redact};
use crate::{
    db::catalogue::{Column, MAX_PROXY_DEPTH, Table, Tables},
    error::{Error, Kind, Result},
    fuzzy,
    text::{clip, list_some},
};

#[derive(Clone)]
pub(crate) struct Sight {
    pub(crate) tables: Arc<Tables>,
    pub(crate) default_database: String,
    caller: Arc<Caller>,
}

impl Sight {
    pub(crate) fn new(caller: Arc<Caller>, tables: Arc<Tables>, default_database: &str) -> Self {
        Self { tables, default_database: default_database.into(), caller }
    }

    fn admits(&self, database: &str, name: &str) -> bool {
        !self.caller.is_restricted()
            || self.caller.scope.admits(database, name, &self.default_database)
    }

    fn is_named(&self, table: &Table) -> bool {
        self.caller.scope.names(&table.database, &table.name, &self.default_database)
    }

    pub(crate) fn shows(&self, table: &Table) -> bool {
        self.shows_within(table, MAX_PROXY_DEPTH)
    }

    fn shows_within(&self, table: &Table, depth: usize) -> bool {
        let is_proxy_safe = || {
            self.is_named(table)
                || !table.is_inner() && self.shows_sources(table, depth, Self::shows_within)
        };
        !self.caller.is_restricted() || self.admits(&table.database, &table.name) && is_proxy_safe()
    }

    fn shows_sources(
        &self,
        table: &Table,
        depth: usize,
        shows: fn(&Self, &Table, usize) -> bool,
    ) -> bool {
        let is_whole = |source: &&Table| {
            depth > 0 && !self.limits_columns(source) && shows(self, source, depth - 1)
        };
        // information_schema is a set of views over the system tables.
        table.is_system()
            || self.tables.sources(table).is_some_and(|sources| sources.iter().all(is_whole))
    }

    /// Whether the caller may know how the table is made. A view that `allowedTables` names is
    /// open to read, but its definition, plan and errors could show what lies beneath it.
    pub(crate) fn is_transparent(&self, table: &Table) -> bool {
        fn within(sight: &Sight, table: &Table, depth: usize) -> bool {
            sight.shows_within(table, depth) && sight.shows_sources(table, depth, within)
        }
        !self.caller.is_restricted() || within(self, table, MAX_PROXY_DEPTH)
    }

    pub(crate) fn limits_columns(&self, table: &Table) -> bool {
        !self.caller.scope.column_lists(&table.database, &table.name).is_empty()
    }

    pub(crate) fn shows_whole(&self, table: &Table) -> bool {
        self.shows(table) && !self.limits_columns(table)
    }

    /// A Nested column's name covers its parts.
    pub(crate) fn shows_column(&self, table: &Table, column: &str) -> bool {
        let covers = |name: &String| {
            column
                .strip_prefix(name.as_str())
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        let lists = self.caller.scope.column_lists(&table.database, &table.name);
        lists.iter().all(|names| names.iter().any(covers))
    }

    /// The columns that the caller sees, redacted, and the names that no text about the table may
    /// hold: its hidden columns and `hidden_tables`.
    pub(crate) fn split_columns(
        &self,
        table: &Table,
        columns: &[Column],
        hidden_tables: &[String],
    ) -> (Vec<Column>, Vec<String>) {
        let (mut shown, hidden): (Vec<_>, Vec<_>) =
            columns.iter().cloned().partition(|c| self.shows_column(table, &c.name));
        let tables =
            hidden_tables.iter().filter(|name| shown.iter().all(|column| column.name != **name));
        let hidden: Vec<_> =
            hidden.into_iter().map(|column| column.name).chain(tables.cloned()).collect();
        for column in &mut shown {
            column.comment = redact(&column.comment, &hidden).into();
            column.default = redact(&column.default, &hidden).into();
        }
        (shown, hidden)
    }

    /// The names of hidden tables, less those that a visible table has too.
    pub(crate) fn hidden_names(&self) -> Vec<String> {
        if !self.caller.is_restricted() {
            return Vec::new();
        }
        let (shown, hidden): (Vec<_>, Vec<_>) =
            self.tables.iter().filter(|t| !t.is_system()).partition(|t| self.shows(t));
        let shown: std::collections::HashSet<_> =
            shown.iter().flat_map(|table| [&table.name, &table.database]).collect();
        hidden
            .iter()
            .map(|table| &table.name)
            .filter(|name| !shown.contains(name))
            .cloned()
            .collect()
    }

    /// The caller's tables, without the generators that are open to everyone.
    pub(crate) fn listed<'a>(
        &'a self,
        database: &str,
    ) -> impl Iterator<Item = &'a Table> + use<'a> {
        let is_given = |table: &Table| {
            let mut patterns = self.caller.scope.allowed_tables.iter().flatten();
            !self.caller.is_restricted()
                || !table.is_system()
                || self.is_named(table)
                || patterns.any(|pattern| {
                    pattern.table.is_none() && pattern.database.as_ref() == Some(&table.database)
                })
        };
        self.tables.of(database).filter(move |table| self.shows(table) && is_given(table))
    }

    pub(crate) fn databases(&self) -> impl Iterator<Item = &str> {
        let has_tables = |database: &&str| {
            !self.caller.is_restricted() || self.listed(database).next().is_some()
        };
        self.tables.databases().filter(has_tables)
    }

    /// A hidden database gets the same answer as one that does not exist.
    pub(crate) fn database(&self, name: &str) -> Result<()> {
        if self.databases().any(|database| database == name)
            || name == self.default_database && self.tables.databases().any(|d| d == name)
        {
            return Ok(());
        }
        let near = fuzzy::closest(name, self.databases().map(|database| (database, database, "")));
        let hint = match near.is_empty() {
            true => format!("The databases are: {}.", list_some(self.databases())),
            false => format!("Did you mean: {}?", near.join(", ")),
        };
        Err(match self.admits(name, "") {
            true => Kind::NotFound
                .because(format!("There is no database `{}`.", clip(name, 100)))
                .hint(hint),
            false => Kind::Forbidden
                .because("That database is outside your scope, or does not exist.")
                .hint(hint),
        })
    }

    /// A name that the rules exclude gets the same answer whether or not the table exists.
    pub(crate) fn table(&self, database: &str, name: &str) -> Result<&Table> {
        match self.tables.get(database, name) {
            Some(table) if self.shows(table) => return Ok(table),
            None if self.admits(database, name) => {}
            _ => {
                return Err(self.forbidden(
                    "A table that you named is outside your scope, or does not exist.",
                    name,
                ));
            }
        }
        if !self.caller.is_restricted() {
            self.database(database)?;
        }
        let error = Kind::NotFound.because(format!(
            "There is no table `{}` in `{}`.",
            clip(name, 100),
            clip(database, 100)
        ));
        Err(match self.near(name) {
            near if near.is_empty() => error.hint("Find it with search_schema or list_tables."),
            near => error.hint(format!("Did you mean: {}?", near.join(", "))),
        })
    }

    /// A refusal that lists what may be read instead, starting with whatever is like `name`.
    pub(super) fn forbidden(&self, message: &str, name: &str) -> Error {
        let near = self.near(name);
        let others = self
            .all_listed()
            .map(|table| self.short_name(table))
            .filter(|name| !near.contains(name));
        let names = list_some(near.iter().cloned().chain(others));
        Kind::Forbidden.because(message).hint(format!("You may read: {names}."))
    }

    fn all_listed(&self) -> impl Iterator<Item = &Table> {
        let others = self.tables.databases().filter(|database| *database != self.default_database);
        let databases = std::iter::once(self.default_database.as_str()).chain(others);
        databases.flat_map(|database| self.listed(database))
    }

    fn near(&self, name: &str) -> Vec<String> {
        let candidates = self.all_listed().filter(|table| !table.is_system() || table.name == name);
        let near = fuzzy::closest(name, candidates.map(|table| (table, table.name.as_str(), "")));
        near.into_iter().map(|table| self.short_name(table)).collect()
    }

    pub(crate) fn short_name(&self, table: &Table) -> String {
        match table.database == self.default_database {
            true => table.name.clone(),
            false => format!("{}.{}", table.database, table.name),
        }
    }
}

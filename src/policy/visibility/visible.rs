//! Which of the tables that a call has gathered its caller can see.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
};

use crate::{
    auth::rules::TableRules,
    catalogue::{
        MAX_PROXY_DEPTH, Table, Tables,
        engines::{self, Merging},
        lookups::row_policies::Filtering,
    },
    config::Declarations,
    sql::{TableName, definition::ViewQuery, quote},
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Visibility {
    Hidden,
    /// Open to read since `allowedTables` names it, but its definition, plan and errors could
    /// show what lies beneath it.
    Opaque,
    Transparent,
}

#[derive(PartialEq, Eq, Hash, Clone, Copy)]
pub(super) enum Question {
    Sources,
    Rows,
    Filters,
}

pub(in crate::policy) struct VisibleCatalogue {
    pub(in crate::policy) rules: Arc<TableRules>,
    pub(in crate::policy) tables: Tables,
    /// By database and name, for the tables that were tried.
    pub(in crate::policy) filterings: HashMap<String, HashMap<String, Arc<Filtering>>>,
    pub(in crate::policy) declared: Option<Arc<Declarations>>,
    /// By a table's address and the depth left. Proxies may share sources many times over.
    judged: Mutex<HashMap<(Question, usize, usize), Visibility>>,
}

impl VisibleCatalogue {
    pub(in crate::policy) fn new(rules: Arc<TableRules>, tables: Tables) -> Arc<Self> {
        Self::unshared(rules, tables).into()
    }

    /// One that more is still to be gathered into.
    pub(in crate::policy) fn unshared(rules: Arc<TableRules>, tables: Tables) -> Self {
        Self { rules, tables, filterings: HashMap::new(), declared: None, judged: Mutex::default() }
    }

    pub(in crate::policy) fn with_declared(self, declared: Option<Arc<Declarations>>) -> Arc<Self> {
        Self { declared, ..self }.into()
    }

    pub(super) fn forget_judgements(&mut self) {
        self.judged = Mutex::default();
    }

    pub(super) fn remembered(
        &self,
        question: Question,
        table: &Table,
        depth: usize,
        judge: impl FnOnce() -> Visibility,
    ) -> Visibility {
        let key = (question, std::ptr::from_ref(table).addr(), depth);
        let judged = || self.judged.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = judged().get(&key) {
            return *known;
        }
        let found = judge();
        judged().insert(key, found);
        found
    }

    pub(super) fn visibility(&self, table: &Table) -> Visibility {
        match self.by_names(table, MAX_PROXY_DEPTH) {
            shown if shown > Visibility::Hidden && self.rules.written.is_tenant => {
                shown.min(self.by_rows(table, MAX_PROXY_DEPTH))
            }
            other => other,
        }
    }

    /// Going only by the rules on tables and columns.
    pub(super) fn by_names(&self, table: &Table, depth: usize) -> Visibility {
        let database = &table.database;
        let name = &table.name;
        let default = &self.tables.default_database;
        if !self.rules.is_restricted() {
            return Visibility::Transparent;
        } else if !self.rules.allow(database, name, default) {
            return Visibility::Hidden;
        }
        let beneath = self.of_sources(table, depth);
        match self.rules.allow_by_name(database, name, default) {
            true => beneath.max(Visibility::Opaque),
            false if table.is_inner() => Visibility::Hidden,
            false => beneath,
        }
    }

    /// The least of what `table` reads, where a source counts as hidden if `table` would show its
    /// hidden columns.
    fn of_sources(&self, table: &Table, depth: usize) -> Visibility {
        // information_schema is a set of views over the system tables.
        if table.is_system() || engines::has_own_rows(&table.engine) {
            return Visibility::Transparent;
        }
        let of_source =
            |source: &Arc<Table>| match depth == 0 || self.shows_hidden_columns(table, source) {
                true => Visibility::Hidden,
                false => self.by_names(source, depth - 1),
            };
        self.remembered(Question::Sources, table, depth, || match self.tables.sources(table) {
            Some(sources) => {
                sources.into_iter().map(of_source).min().unwrap_or(Visibility::Transparent)
            }
            None => Visibility::Hidden,
        })
    }

    pub(in crate::policy) fn shows(&self, table: &Table) -> bool {
        self.visibility(table) > Visibility::Hidden
    }

    pub(super) fn limits_columns(&self, table: &Table) -> bool {
        self.rules.limit_columns(&table.database, &table.name)
    }

    pub(in crate::policy) fn get(
        self: &Arc<Self>,
        database: &str,
        name: &str,
    ) -> Option<VisibleTable> {
        self.visible(self.tables.get(database, name)?)
    }

    pub(in crate::policy) fn visible(self: &Arc<Self>, table: &Arc<Table>) -> Option<VisibleTable> {
        self.shows(table).then(|| VisibleTable { catalogue: self.clone(), table: table.clone() })
    }

    /// As [`Self::get`], without the generators that are open to everyone.
    pub(in crate::policy) fn get_listed(
        self: &Arc<Self>,
        database: &str,
        name: &str,
    ) -> Option<VisibleTable> {
        self.rules
            .include(database, name, &self.tables.default_database)
            .then(|| self.get(database, name))?
    }

    /// The caller's tables in a database that was listed.
    pub(in crate::policy) fn listed<'a>(
        self: &'a Arc<Self>,
        database: &str,
    ) -> impl Iterator<Item = VisibleTable> + use<'a> {
        self.tables.of(database).filter_map(|table| self.get_listed(&table.database, &table.name))
    }

    /// The same for every database that was listed, the default one first.
    pub(in crate::policy) fn all_listed(self: &Arc<Self>) -> impl Iterator<Item = VisibleTable> {
        let default = &*self.tables.default_database;
        let others = self.tables.databases().filter(move |database| *database != default);
        std::iter::once(default).chain(others).flat_map(|database| self.listed(database))
    }

    /// The names of the hidden tables that were listed, less those that a visible one has too.
    /// `others` are what another login lists.
    pub(in crate::policy) fn hidden_names<'a>(
        &'a self,
        others: Option<&'a Tables>,
    ) -> impl Iterator<Item = &'a str> {
        let (shown, hidden): (Vec<_>, Vec<_>) = self
            .tables
            .iter()
            .filter(|table| !table.is_system())
            .partition(|table| self.shows(table));
        let shown: std::collections::HashSet<_> =
            shown.iter().flat_map(|table| [&*table.name, &*table.database]).collect();
        // A denied table is not in the catalogue of a login that has no grant on it.
        let denied = self
            .rules
            .written
            .denied
            .iter()
            .flatten()
            .filter_map(|pattern| pattern.table.as_deref());
        hidden
            .into_iter()
            .chain(others.into_iter().flat_map(Tables::iter).filter(|table| !table.is_system()))
            .map(|table| &*table.name)
            .chain(denied)
            .filter(move |name| !shown.contains(name))
    }
}

/// A table that the caller may read. Its comments, keys and columns may hold hidden names, so they
/// come only with its [`TableSchema`](crate::policy::TableSchema).
#[derive(Clone)]
pub(crate) struct VisibleTable {
    pub(in crate::policy) catalogue: Arc<VisibleCatalogue>,
    pub(in crate::policy) table: Arc<Table>,
}

impl VisibleTable {
    pub(crate) fn database(&self) -> &str {
        &self.table.database
    }

    pub(crate) fn name(&self) -> &str {
        &self.table.name
    }

    pub(crate) fn full_name(&self) -> TableName {
        TableName::new(self.database(), self.name())
    }

    pub(crate) fn engine(&self) -> &str {
        &self.table.engine
    }

    /// With its database, as it goes in SQL.
    pub(crate) fn quoted(&self) -> String {
        quote::table(self.database(), self.name())
    }

    /// Without its database, if that is the default one.
    pub(crate) fn short_name(&self) -> String {
        match self.table.database == *self.catalogue.tables.default_database {
            true => self.table.name.clone(),
            false => format!("{}.{}", self.table.database, self.table.name),
        }
    }

    /// Whether it is ClickHouse's own, rather than made by a user.
    pub(crate) fn is_internal(&self) -> bool {
        self.table.is_system() || self.table.is_inner()
    }

    pub(in crate::policy) fn has_hidden_columns(&self) -> bool {
        self.catalogue.limits_columns(&self.table)
    }

    /// Whether the caller may know how the table is made.
    pub(in crate::policy) fn is_transparent(&self) -> bool {
        self.catalogue.visibility(&self.table) == Visibility::Transparent
    }

    pub(in crate::policy) fn is_wholly_open(&self) -> bool {
        self.is_transparent() && !self.has_hidden_columns()
    }

    /// Whether some of the rows that ClickHouse reads for this table are not the caller's to see.
    pub(in crate::policy) fn has_hidden_rows(&self) -> bool {
        self.catalogue.hides_rows(&self.table, MAX_PROXY_DEPTH)
    }

    /// The table that holds its rows, as far as the caller may know.
    pub(crate) fn storage(&self) -> Self {
        let storage = self.catalogue.visible(self.catalogue.tables.storage(&self.table));
        storage.filter(|_| self.is_transparent()).unwrap_or_else(|| self.clone())
    }

    pub(crate) fn is_own_storage(&self) -> bool {
        Arc::ptr_eq(self.catalogue.tables.storage(&self.table), &self.table)
    }

    pub(crate) fn merging(&self) -> Option<Merging> {
        self.catalogue.tables.merging(&self.table)
    }

    /// Tells whether a name is the sign column of the Collapsing table that holds its rows, without
    /// giving that name away.
    pub(crate) fn sign_column_test(&self) -> impl Fn(&str) -> bool {
        let sign = self.catalogue.tables.storage(&self.table).sign_column();
        move |name| sign == Some(name)
    }

    /// Whether reading it consumes messages.
    pub(crate) fn reads_stream(&self) -> bool {
        self.reads(|table| engines::is_stream(&table.engine))
    }

    /// Whether reading it goes through a Distributed table.
    pub(crate) fn is_sharded(&self) -> bool {
        self.reads(Table::is_distributed)
            || self.catalogue.tables.storage(&self.table).is_distributed()
    }

    /// Whether rows that a merge would combine may be on different shards.
    pub(crate) fn may_split_keys(&self) -> bool {
        let key = &self.catalogue.tables.storage(&self.table).sorting_key;
        self.merging().is_some() && self.reads(|it| it.is_distributed() && !it.is_sharded_by(key))
    }

    /// Whether its rows are in a shard table of which nothing could be learnt.
    pub(crate) fn has_unknown_shards(&self) -> bool {
        self.catalogue.tables.storage(&self.table).is_distributed()
    }

    pub(super) fn reads(&self, is_sought: impl Fn(&Table) -> bool) -> bool {
        let mut level = vec![&self.table];
        for _ in 0..=MAX_PROXY_DEPTH {
            if level.iter().any(|table| is_sought(table)) {
                return true;
            }
            let readers = level.into_iter().filter(|table| table.engine != "MaterializedView");
            level = readers
                .filter_map(|table| self.catalogue.tables.sources(table))
                .flatten()
                .collect();
            level.sort_by_key(|table| Arc::as_ptr(table));
            level.dedup_by_key(|table| Arc::as_ptr(table));
        }
        false
    }

    /// A view's SELECT, if the caller may know all that it names.
    pub(crate) fn query(&self) -> Option<&ViewQuery> {
        self.table.query().filter(|_| self.is_wholly_open())
    }

    /// A table that this one reads.
    pub(crate) fn source(&self, database: &str, name: &str) -> Option<Self> {
        self.catalogue.get(database, name)
    }

    /// The name and type of each parameter of a parameterised view.
    pub(crate) fn parameters(&self) -> Vec<(String, String)> {
        self.table.parameters().to_vec()
    }
}

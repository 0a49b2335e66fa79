//! As much of a catalogue as one call has gathered, and how its tables read one another.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use super::{Listing, Overview, Table, engines::Merging, shards::ShardTable, sources::Dependency};
use crate::error::Error;

/// Proxies of proxies are followed this far, which also ends any cycle.
pub(crate) const MAX_PROXY_DEPTH: usize = 6;

/// A table that another's definition names.
pub(crate) enum Input<'a> {
    Seen(&'a Arc<Table>),
    /// It does not exist, or the login has no grant on it.
    Unseen {
        database: &'a str,
        name: &'a str,
        must_exist: bool,
    },
}

/// A name that was never looked up is unknown, which is not the same as absent.
pub(crate) struct Tables {
    pub(crate) default_database: Arc<str>,
    pub(super) overview: Option<Arc<Overview>>,
    pub(super) listings: BTreeMap<String, Arc<Listing>>,
    /// By database and name. `None` is a table that does not exist.
    pub(super) looked_up: HashMap<String, HashMap<String, Option<Arc<Table>>>>,
    /// By a Distributed table's database and name, its shard table if only other nodes have that.
    pub(super) on_shards: HashMap<(String, String), ShardTable>,
    /// Why a database could not be read.
    pub(super) failures: BTreeMap<String, Error>,
}

impl Tables {
    pub(crate) fn new(default_database: Arc<str>) -> Self {
        Self {
            default_database,
            overview: None,
            listings: BTreeMap::new(),
            looked_up: HashMap::new(),
            on_shards: HashMap::new(),
            failures: BTreeMap::new(),
        }
    }

    /// `None` if it is unknown whether there is such a table.
    pub(super) fn entry(&self, database: &str, name: &str) -> Option<Option<&Arc<Table>>> {
        match self.looked_up.get(database).and_then(|tables| tables.get(name)) {
            Some(entry) => Some(entry.as_ref()),
            None => Some(self.listings.get(database)?.0.get(name)),
        }
    }

    pub(crate) fn get(&self, database: &str, name: &str) -> Option<&Arc<Table>> {
        self.entry(database, name)?
    }

    pub(crate) fn failure(&self, database: &str) -> Option<&Error> {
        self.failures.get(database)
    }

    pub(crate) fn first_failure(&self) -> Option<&Error> {
        self.failures.values().next()
    }

    /// Makes the tables of `database` unknown again.
    pub(crate) fn fail(&mut self, database: &str, error: Error) {
        self.listings.remove(database);
        self.looked_up.remove(database);
        self.failures.insert(database.into(), error);
    }

    pub(crate) fn is_listed(&self, database: &str) -> bool {
        self.listings.contains_key(database)
    }

    pub(crate) fn databases(&self) -> impl Iterator<Item = &str> {
        self.listings.keys().map(String::as_str)
    }

    /// The tables of a database that was listed, by name.
    pub(crate) fn of(&self, database: &str) -> impl Iterator<Item = &Arc<Table>> + use<'_> {
        self.listings.get(database).into_iter().flat_map(|listing| listing.0.values())
    }

    /// The tables of every database that was listed, by database and name.
    pub(crate) fn iter(&self) -> impl Iterator<Item = &Arc<Table>> {
        self.listings.values().flat_map(|listing| listing.0.values())
    }

    /// Where a source's name may be looked up.
    pub(super) fn places<'a>(
        &'a self,
        table: &'a Table,
        database: &'a Option<String>,
    ) -> Vec<&'a str> {
        match database {
            Some(database) => vec![database],
            None if table.database == *self.default_database => vec![&table.database],
            None => vec![&table.database, &self.default_database],
        }
    }

    /// The tables that `table` reads on its reader's behalf. `None` if they cannot be told.
    pub(crate) fn sources<'a>(&'a self, table: &'a Table) -> Option<Vec<&'a Arc<Table>>> {
        let mut found = Vec::new();
        for input in self.inputs(table)? {
            match input {
                Input::Seen(source) => found.push(source),
                Input::Unseen { must_exist: true, .. } => return None,
                Input::Unseen { .. } => {}
            }
        }
        Some(found)
    }

    /// What the shards said of a Distributed table, if they had to be asked.
    pub(crate) fn on_shards(&self, table: &Table) -> Option<&ShardTable> {
        let key = table.is_distributed().then(|| (table.database.clone(), table.name.clone()))?;
        self.on_shards.get(&key)
    }

    /// As [`Self::sources`], with the names that the login sees no table of.
    pub(crate) fn inputs<'a>(&'a self, table: &'a Table) -> Option<Vec<Input<'a>>> {
        if let Some(ShardTable::Known(shard)) = self.on_shards(table) {
            return Some(vec![Input::Seen(shard)]);
        }
        let sources = table.sources()?;
        let mut found = Vec::new();
        for function in &sources.functions {
            if self.overview.as_ref()?.user_functions.contains_key(function) {
                return None;
            }
        }
        for source in &sources.tables {
            match source {
                Dependency::Named { database, name, must_exist } => {
                    let known = found.len();
                    for database in self.places(table, database) {
                        found.extend(self.entry(database, name)?.map(Input::Seen));
                    }
                    // After IN, a bare name that is no table's is a column's or an alias.
                    if found.len() == known && (*must_exist || database.is_some()) {
                        let database = database.as_ref().unwrap_or(&table.database);
                        found.push(Input::Unseen { database, name, must_exist: *must_exist });
                    }
                }
                Dependency::Matching { database, pattern } => {
                    let others = self.listings.get(database)?.0.values();
                    let is_itself =
                        |other: &Table| other.name == table.name && *database == table.database;
                    let matching =
                        others.filter(|other| pattern.is_match(&other.name) && !is_itself(other));
                    found.extend(matching.map(Input::Seen));
                }
            }
        }
        Some(found)
    }

    /// `roots` and all that they are known to read, each once.
    pub(crate) fn with_sources(&self, roots: &[Arc<Table>]) -> Vec<Arc<Table>> {
        let mut pending = Vec::from_iter(roots);
        let mut seen = HashSet::new();
        let mut found = Vec::new();
        while let Some(table) = pending.pop() {
            if seen.insert(Arc::as_ptr(table)) {
                found.push(table.clone());
                let inputs = self.inputs(table).filter(|_| !table.is_system());
                pending.extend(inputs.into_iter().flatten().filter_map(|input| match input {
                    Input::Seen(source) => Some(source),
                    Input::Unseen { .. } => None,
                }));
            }
        }
        found
    }

    /// The table that holds the rows, for engines that pass a query and its FINAL on to another.
    pub(crate) fn storage<'a>(&'a self, mut table: &'a Arc<Table>) -> &'a Arc<Table> {
        for _ in 0..MAX_PROXY_DEPTH {
            let is_proxy =
                matches!(table.engine.as_str(), "Distributed" | "Buffer" | "Alias" | "Merge")
                    || table.engine == "MaterializedView" && table.inner_engine().is_none();
            match is_proxy.then(|| self.sources(table)).flatten().as_deref() {
                // A Merge table takes FINAL if any of its tables does.
                Some(all @ [first, ..]) => {
                    table =
                        all.iter().find(|it| Merging::of(&it.engine).is_some()).unwrap_or(first);
                }
                _ => break,
            }
        }
        table
    }

    /// The shard table of a Distributed table, and that one's if it is Distributed too.
    pub(crate) fn shard_names<'a>(
        &'a self,
        table: &'a Table,
    ) -> impl Iterator<Item = (&'a str, &'a str)> {
        let beneath = |table: &&'a Table| Some(&***self.sources(table)?.first()?);
        std::iter::successors(Some(table), beneath)
            .map_while(Table::shard_name)
            .take(MAX_PROXY_DEPTH)
    }

    pub(crate) fn merging(&self, table: &Arc<Table>) -> Option<Merging> {
        let table = self.storage(table);
        Merging::of(table.inner_engine().map_or(&table.engine, |inner| &inner.name))
    }
}

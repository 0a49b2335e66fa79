//! The pieces of a catalogue.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

use serde::Serialize;

use super::{
    engines,
    sources::{self, Dependencies, Shard},
};
use crate::{
    sql::{
        tokens::Tokens,
        types::{Class, Type},
    },
    store::HeapBytes,
};

/// What a map or set takes for each entry, beyond the entry's own text.
const SLOT_BYTES: usize = 64;
/// About what SQL takes once it is parsed, for each byte of its text.
const PARSED_BYTES: usize = 16;

/// What holds for a login across its databases.
pub(crate) struct Overview {
    /// Each database's engine, by its name.
    pub(crate) databases: BTreeMap<String, String>,
    /// Each one's CREATE statement, by its name. That of an executable one is empty.
    pub(crate) user_functions: BTreeMap<String, String>,
    /// Those of `final`, `join_default_strictness` and `asterisk_include_…` that the profile changes.
    pub(crate) switched_on: Vec<String>,
    /// The settings that this server has, and that keep remote databases out of the system tables.
    pub(super) switched_off: Vec<String>,
    /// The numbers of ClickHouse's version.
    pub(super) release: Vec<u32>,
}

impl Overview {
    pub(crate) fn is_at_least(&self, year: u32, month: u32) -> bool {
        self.release.as_slice() >= &[year, month]
    }

    /// Whether listing the database's tables asks nothing of another server.
    pub(crate) fn is_local(&self, database: &str) -> bool {
        self.databases
            .get(database)
            .is_some_and(|engine| engines::LOCAL_DATABASES.contains(&&**engine))
    }
}

impl HeapBytes for Overview {
    fn heap_bytes(&self) -> usize {
        let entries = self.databases.iter().chain(&self.user_functions);
        entries.map(|(name, text)| name.len() + text.len() + SLOT_BYTES).sum()
    }
}

/// Every table of one database, by name.
pub(crate) struct Listing(pub(crate) BTreeMap<String, Arc<Table>>);

impl HeapBytes for Listing {
    fn heap_bytes(&self) -> usize {
        self.0.values().map(|table| table.name.len() + SLOT_BYTES + table.heap_bytes()).sum()
    }
}

pub(crate) struct Table {
    pub(crate) database: String,
    pub(crate) name: String,
    pub(crate) engine: String,
    pub(crate) comment: String,
    pub(crate) sorting_key: String,
    pub(crate) partition_key: String,
    pub(crate) sampling_key: String,
    /// The CREATE statement. For an engine that has its own rows, at most the engine clause.
    pub(crate) definition: String,
    sources: OnceLock<Option<Dependencies>>,
}

impl Table {
    pub(super) fn new(database: &str, fields: [String; 7]) -> Self {
        let [name, engine, comment, sorting_key, partition_key, sampling_key, definition] = fields;
        let (database, sources) = (database.to_owned(), OnceLock::new());
        Self {
            database,
            name,
            engine,
            comment,
            sorting_key,
            partition_key,
            sampling_key,
            definition,
            sources,
        }
    }

    /// A table of which nothing else is known.
    pub(super) fn of_engine(
        database: &str,
        name: String,
        engine: &str,
        definition: String,
    ) -> Self {
        let none = String::new;
        Self::new(database, [name, engine.into(), none(), none(), none(), none(), definition])
    }

    pub(crate) fn is_distributed(&self) -> bool {
        self.engine == "Distributed"
    }

    pub(crate) fn shard(&self) -> Option<Shard> {
        self.is_distributed().then(|| sources::shard(&self.definition))?
    }

    /// The database and name of a Distributed table's shard table, at less cost than [`Self::shard`].
    pub(crate) fn shard_name(&self) -> Option<(&str, &str)> {
        match self.is_distributed().then(|| self.sources())??.tables.first()? {
            sources::Dependency::Named { database, name, .. } => Some((database.as_deref()?, name)),
            sources::Dependency::Matching { .. } => None,
        }
    }

    /// What this reads on its reader's behalf. `None` if that cannot be told.
    pub(super) fn sources(&self) -> Option<&Dependencies> {
        self.sources
            .get_or_init(|| sources::find(&self.database, &self.engine, &self.definition))
            .as_ref()
    }

    /// The database and name of the table that a materialized view writes to.
    pub(crate) fn target(&self) -> Option<(String, String)> {
        (self.engine == "MaterializedView").then(|| sources::target(&self.definition))?
    }

    /// The databases and names of the tables that its definition may read. Some may repeat.
    pub(crate) fn inputs(&self) -> impl Iterator<Item = (String, String)> {
        let all = self.sources().into_iter().flat_map(|sources| &sources.tables);
        all.skip(self.target().iter().count()).filter_map(|source| match source {
            sources::Dependency::Named { database, name, .. } => {
                Some((database.as_ref().unwrap_or(&self.database).clone(), name.clone()))
            }
            sources::Dependency::Matching { .. } => None,
        })
    }

    /// The engine of a materialized view that has no TO table.
    pub(super) fn inner_engine(&self) -> Option<&str> {
        let (_, rest) = self
            .definition
            .split_once(") ENGINE = ")
            .filter(|_| self.engine == "MaterializedView")?;
        rest.split(['(', ' ']).next()
    }

    /// A view's SELECT.
    pub(crate) fn query(&self) -> Option<Tokens<'_>> {
        sources::view_query(&Tokens::new(&self.definition).ok()?)
    }

    /// The sign column of a Collapsing engine: its first argument after any replication settings.
    pub(crate) fn sign_column(&self) -> Option<String> {
        let tokens = Tokens::new(&self.definition).ok()?;
        let engine =
            (0..tokens.len()).find(|at| tokens.text(*at).ends_with("CollapsingMergeTree"))?;
        tokens.inside(engine + 1).find(|at| tokens.is_name(*at)).map(|at| tokens.value(at).into())
    }

    pub(crate) fn is_system(&self) -> bool {
        is_system_database(&self.database)
    }

    /// Storage that ClickHouse keeps for a materialized view.
    pub(crate) fn is_inner(&self) -> bool {
        self.name.starts_with(".inner") || self.name.starts_with(".tmp")
    }
}

impl HeapBytes for Table {
    fn heap_bytes(&self) -> usize {
        let Self {
            database,
            name,
            engine,
            comment,
            sorting_key,
            partition_key,
            sampling_key,
            definition,
            ..
        } = self;
        // The definition counts twice, as its sources are parts of it.
        [
            database,
            name,
            engine,
            comment,
            sorting_key,
            partition_key,
            sampling_key,
            definition,
            definition,
        ]
        .map(String::len)
        .iter()
        .sum()
    }
}

pub(crate) fn is_system_database(name: &str) -> bool {
    name == "system" || name.eq_ignore_ascii_case("information_schema")
}

#[derive(Serialize, Clone)]
pub(crate) struct Column {
    pub(crate) name: String,
    #[serde(rename = "type")]
    pub(crate) type_name: String,
    pub(crate) default: String,
    pub(crate) comment: String,
    /// Parsed at first use, since a search reads every column's name and none of their types.
    #[serde(skip)]
    kind: OnceLock<Type>,
}

impl Column {
    pub(crate) fn new(name: String, type_name: String, default: String, comment: String) -> Self {
        Self { name, type_name, default, comment, kind: OnceLock::new() }
    }

    /// A column that is not in the table's definition, such as a virtual one or a tuple's field.
    pub(crate) fn derived(name: &str, type_name: &str) -> Self {
        Self::new(name.into(), type_name.into(), String::new(), String::new())
    }

    pub(crate) fn kind(&self) -> &Type {
        self.kind.get_or_init(|| Type::of(&self.type_name))
    }

    pub(crate) fn class(&self) -> &Class {
        self.kind().class()
    }

    /// Whether it exists only during an INSERT.
    pub(crate) fn is_ephemeral(&self) -> bool {
        self.default.starts_with("EPHEMERAL ")
    }
}

impl HeapBytes for Column {
    fn heap_bytes(&self) -> usize {
        let kind = self.type_name.len() * (1 + PARSED_BYTES);
        self.name.len() + kind + self.default.len() + self.comment.len()
    }
}

#[derive(Default)]
pub(crate) struct Columns {
    /// Those that the login may see, in the table's order.
    pub(crate) list: Vec<Column>,
    /// The rest of the CREATE statement's column list, which ClickHouse shows whole even to a
    /// login that may see only some columns. Their defaults and comments are left out.
    pub(crate) ungranted: Vec<Column>,
}

impl Columns {
    pub(crate) fn every(&self) -> impl Iterator<Item = &Column> {
        self.list.iter().chain(&self.ungranted)
    }
}

impl HeapBytes for Columns {
    fn heap_bytes(&self) -> usize {
        self.list.heap_bytes() + self.ungranted.heap_bytes()
    }
}

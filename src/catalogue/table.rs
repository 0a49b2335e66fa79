//! The pieces of a catalogue.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

use serde::Serialize;

use super::{
    engines,
    lookups::TableRow,
    sources::{self, Dependencies, Shard},
};
use crate::{
    sql::{
        definition::{
            Argument, Definition, Dictionary, Engine, FormulaKind, Mention, ViewQuery, mentions,
        },
        types::{Class, Type},
    },
    store::HeapBytes,
};

/// What a map or set takes for each entry, beyond the entry's own text.
const SLOT_BYTES: usize = 64;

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
    /// Both are worked out at first use, since most tables of a listing need neither.
    parsed: OnceLock<Option<Box<Definition>>>,
    sources: OnceLock<Option<Dependencies>>,
}

impl Table {
    pub(super) fn new(database: &str, row: TableRow) -> Self {
        let TableRow {
            name,
            engine,
            comment,
            sorting_key,
            partition_key,
            sampling_key,
            definition,
        } = row;
        Self {
            database: database.into(),
            name,
            engine,
            comment,
            sorting_key,
            partition_key,
            sampling_key,
            definition,
            parsed: OnceLock::new(),
            sources: OnceLock::new(),
        }
    }

    /// A table of which nothing else is known.
    pub(super) fn of_engine(
        database: &str,
        name: String,
        engine: &str,
        definition: String,
    ) -> Self {
        Self::new(
            database,
            TableRow { name, engine: engine.into(), definition, ..TableRow::default() },
        )
    }

    /// `None` if the definition cannot be read.
    pub(crate) fn parsed(&self) -> Option<&Definition> {
        self.parsed.get_or_init(|| Definition::parse(&self.definition).map(Box::new)).as_deref()
    }

    pub(crate) fn is_distributed(&self) -> bool {
        self.engine == "Distributed"
    }

    pub(crate) fn shard(&self) -> Option<Shard> {
        self.is_distributed().then(|| Shard::of(self.parsed()?.engine.as_ref()?))?
    }

    /// The database and name of a Distributed table's shard table.
    pub(crate) fn shard_name(&self) -> Option<(&str, &str)> {
        match self.is_distributed().then(|| self.sources())??.tables.first()? {
            sources::Dependency::Named { database, name, .. } => Some((database.as_deref()?, name)),
            sources::Dependency::Matching { .. } => None,
        }
    }

    /// What this reads on its reader's behalf. `None` if that cannot be told.
    pub(super) fn sources(&self) -> Option<&Dependencies> {
        self.sources.get_or_init(|| sources::find(self)).as_ref()
    }

    /// The database and name of the table that a materialized view writes to.
    pub(crate) fn target(&self) -> Option<(String, String)> {
        (self.engine == "MaterializedView").then(|| sources::target(self))?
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
    pub(super) fn inner_engine(&self) -> Option<&Engine> {
        (self.engine == "MaterializedView").then(|| self.parsed()?.engine.as_ref())?
    }

    /// A view's SELECT.
    pub(crate) fn query(&self) -> Option<&ViewQuery> {
        self.parsed()?.query.as_ref()
    }

    /// The name and type of each parameter of a parameterised view.
    pub(crate) fn parameters(&self) -> &[(String, String)] {
        self.query().map_or(&[], |query| &query.parameters)
    }

    pub(crate) fn dictionary(&self) -> Option<&Dictionary> {
        self.parsed()?.dictionary.as_deref()
    }

    /// The sign column of a Collapsing engine.
    pub(crate) fn sign_column(&self) -> Option<&str> {
        self.parsed()?.engine.as_ref()?.sign_column()
    }

    /// Whether this Distributed table sends all rows with the same `sorting_key` to one shard. Where
    /// that key is not known, any sharding key that is made of columns is taken to.
    pub(crate) fn is_sharded_by(&self, sorting_key: &str) -> bool {
        let engine = self.parsed().and_then(|definition| definition.engine.as_ref());
        let Some(Argument::Name(key) | Argument::Expression(key)) =
            engine.and_then(|engine| engine.arguments.get(3))
        else {
            return false;
        };
        let is_sorted_by = |part: &str| {
            sorting_key.is_empty() || sorting_key.split(", ").any(|it| it.trim_matches('`') == part)
        };
        let mut columns = mentions(key).unwrap_or_default();
        columns.retain(|it| matches!(it, Mention::Name(_)));
        !columns.is_empty()
            && (is_sorted_by(key) || columns.iter().all(|it| is_sorted_by(&it.parts().join("."))))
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
        let names = [&self.database, &self.name, &self.engine, &self.comment];
        let keys = [&self.sorting_key, &self.partition_key, &self.sampling_key];
        let texts: usize = names.into_iter().chain(keys).map(String::len).sum();
        // The parsed definition and the sources each hold a copy of parts of the text.
        let parsed = if self.definition.is_empty() { 0 } else { size_of::<Definition>() };
        texts + parsed + 3 * self.definition.len()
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

    /// The kind of its formula, and the expression. Only a DEFAULT is shown without its keyword.
    pub(crate) fn formula(&self) -> Option<(FormulaKind, &str)> {
        let named = self
            .default
            .split_once(' ')
            .and_then(|(keyword, expression)| Some((FormulaKind::named(keyword)?, expression)));
        named.or((!self.default.is_empty()).then_some((FormulaKind::Default, &self.default)))
    }

    /// Whether it is worked out each time that it is read.
    pub(crate) fn is_alias(&self) -> bool {
        matches!(self.formula(), Some((FormulaKind::Alias, _)))
    }

    /// Whether it exists only during an INSERT.
    pub(crate) fn is_ephemeral(&self) -> bool {
        matches!(self.formula(), Some((FormulaKind::Ephemeral, _)))
    }

    /// Whether `*` leaves it out, although it can be read.
    pub(crate) fn is_computed(&self) -> bool {
        matches!(self.formula(), Some((FormulaKind::Alias | FormulaKind::Materialized, _)))
    }
}

impl HeapBytes for Column {
    fn heap_bytes(&self) -> usize {
        let kind = self.type_name.len() * Type::BYTES_PER_CHAR;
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

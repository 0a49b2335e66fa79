//! What is declared for one connection, before any caller's scope is applied.

use std::{
    collections::BTreeMap,
    fmt,
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use crate::sql::{DeclaredSql, TableName};

pub(crate) struct Declarations {
    /// A digest of the rest.
    version: u64,
    /// By database, and then by name.
    tables: BTreeMap<String, BTreeMap<String, Arc<TableEntry>>>,
}

impl Declarations {
    pub(super) fn new(entries: Entries) -> Self {
        let mut hasher = DefaultHasher::new();
        entries.0.hash(&mut hasher);
        let mut tables = BTreeMap::<_, BTreeMap<_, _>>::new();
        for (TableName { database, name }, entry) in entries.0 {
            tables.entry(database).or_default().insert(name, Arc::new(entry));
        }
        Self { version: hasher.finish(), tables }
    }

    pub(crate) fn version(&self) -> u64 {
        self.version
    }

    pub(crate) fn table(&self, database: &str, name: &str) -> Option<&Arc<TableEntry>> {
        self.tables.get(database)?.get(name)
    }

    /// Each table's database, name and entry.
    pub(crate) fn tables(&self) -> impl Iterator<Item = (&str, &str, &TableEntry)> {
        self.tables.iter().flat_map(|(database, tables)| {
            tables.iter().map(move |(name, entry)| (&**database, &**name, &**entry))
        })
    }
}

/// One connection's entries, while they are being read.
#[derive(Default)]
pub(super) struct Entries(BTreeMap<TableName, TableEntry>);

impl Entries {
    pub(super) fn of(&mut self, table: TableName) -> &mut TableEntry {
        self.0.entry(table).or_default()
    }
}

/// The file, line and key of something in the config file. What comes from dbt has none.
#[derive(Debug, Clone)]
pub(crate) struct Place(pub(super) String);

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// To move a line changes nothing that is declared.
impl Hash for Place {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

#[derive(Default, Hash)]
pub(crate) struct TableEntry {
    /// Of its `[tables]` entry, if it has one.
    pub(crate) place: Option<Place>,
    pub(crate) description: Option<String>,
    pub(crate) synonyms: Vec<String>,
    pub(crate) current_rows: Option<(DeclaredSql, Place)>,
    pub(crate) time_column: Option<(String, Place)>,
    pub(crate) joins: Vec<JoinEntry>,
    pub(crate) columns: BTreeMap<String, ColumnEntry>,
    pub(crate) metrics: Vec<MetricEntry>,
}

#[derive(Default, Hash)]
pub(crate) struct ColumnEntry {
    pub(crate) place: Option<Place>,
    pub(crate) description: Option<String>,
    pub(crate) synonyms: Vec<String>,
    pub(crate) values: Option<Vec<String>>,
}

#[derive(Hash)]
pub(crate) struct JoinEntry {
    pub(crate) place: Option<Place>,
    pub(crate) other: TableName,
    /// Each own column, with the other table's.
    pub(crate) on: Vec<(String, String)>,
}

#[derive(Hash)]
pub(crate) struct MetricEntry {
    pub(crate) place: Place,
    pub(crate) name: String,
    pub(crate) sql: DeclaredSql,
    pub(crate) description: String,
}

//! What the team knows of its data: `instructions`, `[tables]`, `[metrics]` and dbt's manifest.

mod dbt;
mod metrics;
mod model;
mod tables;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use self::model::Entries;
pub(crate) use self::model::{Declarations, JoinEntry, Place, TableEntry};
use super::{
    connections::DEFAULT_CONNECTION,
    file::{self, Item, TomlTable},
    values,
};
use crate::sql::{DeclaredSql, TableName};

pub(super) const MANIFEST: &str = "dbt_manifest";

/// A connection, as far as the names in a declaration depend on it.
#[derive(Clone)]
pub(crate) struct ConnectionName {
    pub(crate) name: String,
    /// Where a table is that is named with no database.
    pub(crate) database: String,
}

#[derive(Default)]
pub(crate) struct DeclaredConfig {
    pub(crate) instructions: Option<String>,
    by_connection: BTreeMap<String, Arc<Declarations>>,
}

impl DeclaredConfig {
    /// `connections` start with `default`.
    pub(super) fn read(file: &TomlTable, connections: &[ConnectionName]) -> Self {
        let mut reader = Reader { connections, entries: BTreeMap::new() };
        file.section("tables").iter().for_each(|item| tables::read(item, &mut reader));
        metrics::read(&file.section("metrics"), &mut reader);
        // This comes last, and fills in only what the config file has left out.
        for_each_manifest(file, |connection, item| {
            let Some(path) = item.path() else { return };
            let entries = reader.entries.entry(connection.into()).or_default();
            if let Err(fault) = dbt::read(&path, entries) {
                item.fault(format!("names {}, which {fault}", path.display()));
            }
        });
        let declare = |(name, entries)| (name, Arc::new(Declarations::new(entries)));
        Self {
            instructions: file.get("instructions").and_then(values::prose),
            by_connection: reader.entries.into_iter().map(declare).collect(),
        }
    }

    /// `None` if nothing is declared for it.
    pub(crate) fn of(&self, connection: &str) -> Option<Arc<Declarations>> {
        self.by_connection.get(connection).cloned()
    }
}

/// The manifests that the config file names now. It blocks.
pub(crate) fn manifest_paths(config_file: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    // A reload reports the file's faults.
    let _ = file::read(config_file, |file| {
        for_each_manifest(file, |_, item| paths.extend(item.path()));
    });
    paths
}

/// Gives each `dbt_manifest` with the name of its connection.
fn for_each_manifest(file: &TomlTable, mut visit: impl FnMut(&str, &Item)) {
    let top = file.get(MANIFEST);
    top.into_iter().for_each(|item| visit(DEFAULT_CONNECTION, item));
    // What is not a table is reported where the connections are read.
    let is_table = |item: &&Item| item.value.is_table();
    let connections = file.get("connections").filter(is_table).and_then(Item::table);
    for connection in connections.unwrap_or_default().0.iter().filter(is_table) {
        match connection.table().unwrap_or_default().get(MANIFEST) {
            Some(item) if connection.key == DEFAULT_CONNECTION && top.is_some() => {
                item.fault("is also given at the top of the file; keep one");
            }
            Some(item) => visit(connection.key, item),
            None => {}
        }
    }
}

struct Reader<'a> {
    connections: &'a [ConnectionName],
    /// By the connection's name.
    entries: BTreeMap<String, Entries>,
}

impl<'a> Reader<'a> {
    /// The one that `table` names, or else `default`.
    fn connection(&self, table: &TomlTable) -> Option<&'a ConnectionName> {
        let names: Vec<_> = self.connections.iter().map(|it| &*it.name).collect();
        let name = match table.get("connection") {
            Some(item) => values::connection(item, &names)?,
            None => DEFAULT_CONNECTION,
        };
        self.connections.iter().find(|it| it.name == name)
    }

    fn entry(&mut self, connection: &ConnectionName, table: TableName) -> &mut TableEntry {
        self.entries.entry(connection.name.clone()).or_default().of(table)
    }
}

impl ConnectionName {
    /// `text` is the key or the value of `item`.
    fn table(&self, item: &Item, text: &str) -> Option<TableName> {
        let (database, name) = values::table_name(item, text)?;
        Some(TableName { database: database.unwrap_or_else(|| self.database.clone()), name })
    }
}

fn place(item: &Item) -> Place {
    Place(item.place())
}

fn sql(item: &Item) -> Option<DeclaredSql> {
    let written = values::limited_text(item)?;
    DeclaredSql::new(&written).map_err(|fault| item.fault(fault)).ok()
}

//! Which materialized views read or write each table.
//!
//! ClickHouse cannot be asked what writes to one table, so all of them are read at once.

use std::collections::HashMap;

use super::{Reader, Table, lookups::tables_of_engine};
use crate::{error::Result, store::HeapBytes};

/// A database and a table in it.
type Name = (String, String);

pub(crate) struct Flows(HashMap<Name, Vec<Name>>);

impl Flows {
    pub(crate) async fn read(reader: &dyn Reader) -> Result<Self> {
        let mut views = HashMap::<_, Vec<_>>::new();
        for view in tables_of_engine(reader, "MaterializedView", "1").await? {
            for table in view.target().into_iter().chain(view.inputs()) {
                views.entry(table).or_default().push((view.database.clone(), view.name.clone()));
            }
        }
        Ok(Self(views))
    }

    pub(crate) fn views_of(&self, table: &Table) -> &[Name] {
        self.0.get(&(table.database.clone(), table.name.clone())).map_or(&[], Vec::as_slice)
    }
}

impl HeapBytes for Flows {
    fn heap_bytes(&self) -> usize {
        let names = self.0.keys().chain(self.0.values().flatten());
        names.map(|(database, name)| size_of::<Name>() + database.len() + name.len()).sum()
    }
}

//! Which materialized views read or write each table.
//!
//! ClickHouse cannot be asked what writes to one table, so all of them are read at once.

use std::{collections::HashMap, sync::Arc};

use super::{Reader, Table, lookups::tables_of_engine};
use crate::{error::Result, store::HeapBytes};

/// A database and a table in it.
type Name = (String, String);

pub(crate) struct Flows {
    views: Vec<Arc<Table>>,
    by_table: HashMap<Name, Vec<Name>>,
}

impl Flows {
    pub(crate) async fn read(reader: &dyn Reader) -> Result<Self> {
        let views = tables_of_engine(reader, "MaterializedView", "1").await?;
        let mut by_table = HashMap::<_, Vec<_>>::new();
        for view in &views {
            for table in view.target().into_iter().chain(view.inputs()) {
                by_table.entry(table).or_default().push((view.database.clone(), view.name.clone()));
            }
        }
        Ok(Self { views: views.into_iter().map(Arc::new).collect(), by_table })
    }

    pub(crate) fn views(&self) -> &[Arc<Table>] {
        &self.views
    }

    pub(crate) fn views_of(&self, table: &Table) -> &[Name] {
        self.by_table.get(&(table.database.clone(), table.name.clone())).map_or(&[], Vec::as_slice)
    }
}

impl HeapBytes for Flows {
    fn heap_bytes(&self) -> usize {
        let names = self.by_table.keys().chain(self.by_table.values().flatten());
        let names = names.map(|(database, name)| size_of::<Name>() + database.len() + name.len());
        names.sum::<usize>() + self.views.heap_bytes()
    }
}

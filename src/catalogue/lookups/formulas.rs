//! The expressions of ALIAS, DEFAULT, MATERIALIZED and EPHEMERAL columns.

use std::{collections::HashMap, sync::Arc};

use clickhouse::Row;
use serde::Deserialize;

use super::rows_about;
use crate::{
    catalogue::{Reader, Table},
    clickhouse::lossy,
    error::Result,
    sql::quote::literal,
    store::HeapBytes,
};

pub(crate) struct Formula {
    pub(crate) column: String,
    /// A view that selects the expression, and so reads whatever that does.
    pub(crate) view: Arc<Table>,
}

#[derive(Row, Deserialize)]
struct FormulaRow {
    #[serde(deserialize_with = "lossy")]
    table: String,
    #[serde(deserialize_with = "lossy")]
    name: String,
    #[serde(deserialize_with = "lossy")]
    default_expression: String,
}

/// By the name of their table.
pub(crate) struct Formulas(HashMap<String, Vec<Formula>>);

impl Formulas {
    /// Those of one table, or of all in the database.
    pub(crate) async fn read(reader: &Reader, database: &str, table: Option<&str>) -> Result<Self> {
        let sql = format!(
            "SELECT table, name, default_expression FROM system.columns WHERE database = {}{} AND default_expression != ''",
            literal(database),
            table.map(|name| format!(" AND table = {}", literal(name))).unwrap_or_default()
        );
        let mut found = HashMap::<_, Vec<_>>::new();
        for FormulaRow { table, name: column, default_expression: expression } in
            rows_about(reader, database, &sql).await?
        {
            let definition = format!("AS SELECT {expression}");
            let view = Table::of_engine(database, String::new(), "View", definition).into();
            found.entry(table).or_default().push(Formula { column, view });
        }
        Ok(Self(found))
    }

    pub(crate) fn of(&self, table: &Table) -> &[Formula] {
        self.0.get(&table.name).map_or(&[], Vec::as_slice)
    }
}

impl HeapBytes for Formulas {
    fn heap_bytes(&self) -> usize {
        let each = |it: &Formula| size_of::<Formula>() + it.column.len() + it.view.heap_bytes();
        self.0.iter().map(|(name, all)| name.len() + all.iter().map(each).sum::<usize>()).sum()
    }
}

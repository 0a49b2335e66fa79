//! Follows a statement's names to the columns that hold their values, through views too.

use std::sync::Arc;

use crate::{
    advice::{
        mentions::{all_tables, patiently},
        traps::Lineage,
    },
    call::Call,
    catalogue::{Column, TTL},
    error::Result,
    policy::{TableSchema, discovery},
    sql::{
        Request,
        definition::expression,
        quote,
        tree::{Expr, Name},
    },
    store::Age,
};

const MAX_TABLES: usize = 16;
/// How many views of views are looked through.
const MAX_VIEWS: usize = 4;

#[derive(Clone)]
pub(super) struct Stored {
    pub(super) schema: Arc<TableSchema>,
    pub(super) column: Column,
}

impl Stored {
    /// The column of the table beneath, if this is a view's and the caller may see that table.
    /// There a LIMIT bounds what is read, whatever the view filters, joins or groups.
    pub(super) async fn beneath_views(mut self, call: &Call) -> Result<Self> {
        for _ in 0..MAX_VIEWS {
            let table = &self.schema.table;
            let is_view = table.engine() == "View" && !table.is_internal();
            let Some(view) = table.query().filter(|_| is_view) else { break };
            let sql = format!("SELECT {} FROM ({})", quote::name(&self.column.name), view.sql);
            let request = Request::plain(sql)?;
            let select = request.tree().select_query().and_then(|query| query.only_select());
            let Some((lineage, select)) = Lineage::of(&request).zip(select) else { break };
            let names = Vec::from_iter(&select.items);
            match locate(call, &request, &lineage, &names).await?.pop().flatten() {
                Some(inner) => self = inner,
                None => break,
            }
        }
        Ok(self)
    }

    pub(super) fn is_in_table_of(&self, other: &Self) -> bool {
        self.schema.table.quoted() == other.schema.table.quoted()
    }

    /// Whether the table is sorted or partitioned by it.
    pub(super) fn is_key(&self) -> bool {
        self.is_in(&self.schema.sorting_key) || self.is_in(&self.schema.partition_key)
    }

    pub(super) fn is_in(&self, key: &str) -> bool {
        let is_column = |part: &Expr| *part == Expr::Name(Name::of([&self.column.name]));
        expression(key).is_some_and(|key| key.contains(is_column))
    }
}

/// The column that each of `names` stands for, if the caller can see it.
pub(super) async fn locate(
    call: &Call,
    request: &Request,
    lineage: &Lineage<'_>,
    names: &[&Expr],
) -> Result<Vec<Option<Stored>>> {
    let catalogue = call.catalogue();
    let mut schemas = Vec::new();
    let tables = all_tables(call, request).await?;
    for table in tables.iter().filter(|it| !it.reads_stream()).take(MAX_TABLES) {
        let schema = discovery::schema(&catalogue, table, Age::AtMost(TTL));
        schemas.push(Arc::new(patiently(call, schema).await?));
    }
    let schema_of = |name: &Name| {
        let name = name.as_table(call.default_database())?;
        schemas.iter().find(|it| (it.table.database(), it.table.name()) == name)
    };
    let stored = |origin: Option<(Name, String)>| {
        let (table, column) = origin?;
        let schema = schema_of(&table)?.clone();
        Some(Stored { column: schema.column(&column).ok()?.clone(), schema })
    };
    let origins = lineage.origins(names, |name| Some(schema_of(name)?.columns.clone()));
    Ok(origins.into_iter().map(stored).collect())
}

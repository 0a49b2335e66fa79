//! How many rows lie beneath a table, and how many of them a query would read, without reading any.

use std::sync::Arc;

use crate::{
    catalogue::{TTL, Table, lookups::size},
    error::Result,
    policy::{Prepared, Review, ScopedCatalogue, VisibleTable},
    sql::{Caps, Request},
    store::Age,
};

/// Of the tables beneath a view or a Merge table, each of which takes a look-up.
const MAX_TABLES: usize = 64;

/// The rows that are stored in the table, or in all the tables that it reads, on every shard. Those
/// whose size is not known count for nothing. `None` if that is all of them, or if the figure would
/// take in hidden rows.
pub(crate) async fn stored_rows(scoped: &ScopedCatalogue, table: &VisibleTable) -> Option<u64> {
    if scoped.hides_size_of(table) {
        return None;
    }
    let key = format!("{} {}", scoped.rules.id, table.quoted());
    let load = || load_stored_rows(scoped.without_call(), table.clone());
    *scoped.memory.sizes.get(&key, Age::AtMost(TTL), load).await.ok()?.value
}

async fn load_stored_rows(scoped: ScopedCatalogue, table: VisibleTable) -> Result<Option<u64>> {
    let gathered = &table.catalogue.tables;
    let mut tables = gathered.with_sources(std::slice::from_ref(&table.table));
    // A materialized view has the size of its target, and is not read through its sources.
    if table.engine() == "MaterializedView" {
        tables = gathered.with_sources(std::slice::from_ref(gathered.storage(&table.table)));
    }
    let is_shard = |it: &Table| {
        let name = Some((&*it.database, &*it.name));
        tables.iter().any(|other| other.shard_name() == name)
    };
    let holds_rows = |it: &&Arc<Table>| !["View", "Merge"].contains(&&*it.engine) && !is_shard(it);
    let mut total = None;
    for holder in tables.iter().filter(holds_rows).take(MAX_TABLES) {
        let rows = size::on_all_shards(&scoped.reader_in(&holder.database).await?, holder).await?;
        total = rows.map_or(total, |rows| Some(rows.saturating_add(total.unwrap_or(0))));
    }
    Ok(total)
}

/// The rows that the keys of MergeTree tables leave for `sql` to read, whatever its LIMIT. That is
/// 0 where their statistics hold the answer. To find it out, ClickHouse runs the subqueries in any
/// expression, a view's too. `None` if `table` has hidden rows, or rows of another kind.
pub(crate) async fn rows_to_read(
    scoped: &ScopedCatalogue,
    table: &VisibleTable,
    sql: &str,
) -> Option<u64> {
    let tables = table.catalogue.tables.with_sources(std::slice::from_ref(&table.table));
    let is_counted = |it: &Arc<Table>| {
        it.engine.ends_with("MergeTree") || ["View", "MaterializedView"].contains(&&*it.engine)
    };
    if scoped.hides_size_of(table) || !tables.iter().all(is_counted) {
        return None;
    }
    let caps = Caps { rows: u32::MAX as usize, ..Caps::INTERNAL };
    let review = Review::under(scoped, Request::plain(sql.to_owned()).ok()?, caps);
    let Prepared::Query(query) = review.prepare().await.ok()? else { return None };
    size::estimate(&scoped.reader, query.query.sql()).await.ok()
}

/// Whether planning a read of the table would run a subquery of a view.
pub(crate) fn runs_subqueries(table: &VisibleTable) -> bool {
    let tables = table.catalogue.tables.with_sources(std::slice::from_ref(&table.table));
    let views = tables.iter().filter(|it| it.engine == "View");
    views.map(|it| it.query()?.parse()).any(|tree| tree.is_none_or(|it| it.has_value_subquery()))
}

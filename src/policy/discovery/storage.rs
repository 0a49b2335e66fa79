//! Whether ClickHouse holds a table's rows itself.

use crate::{
    catalogue::{Table, engines, lookups::size},
    error::Result,
    policy::{ScopedCatalogue, VisibleTable},
    sql::tree::Reference,
    store::Age,
};

/// Whether listing the table's database asks nothing of another server.
pub(crate) async fn is_listed_here(scoped: &ScopedCatalogue, table: &VisibleTable) -> Result<bool> {
    let is_local = async |age| Ok(scoped.catalogue.overview(age).await?.is_local(table.database()));
    // The database may be newer than what is remembered.
    if is_local(Age::Any).await? { Ok(true) } else { is_local(Age::FRESH).await }
}

/// What it takes to read a table.
#[derive(PartialEq)]
pub(crate) enum Access {
    Local,
    /// A dictionary would load from ClickHouse's own tables, and then stay in memory.
    LoadsDictionary,
    /// Another system would be asked, or that cannot be ruled out.
    Remote,
}

pub(crate) async fn access(scoped: &ScopedCatalogue, table: &VisibleTable) -> Result<Access> {
    let tables = &table.catalogue.tables;
    if table.engine() == "Dictionary" {
        // A login may have no grant on the list of dictionaries.
        let reader = scoped.reader_in(table.database()).await?;
        if size::is_in_memory(&reader, &table.table).await.unwrap_or(false) {
            return Ok(Access::Local);
        }
    }
    let is_local = |it: &Table| match &*it.engine {
        "View" => it.query().and_then(|query| query.parse()).is_some_and(|tree| {
            tree.references().iter().all(|it| !matches!(it, Reference::Function { .. }))
        }),
        "Dictionary" => it.dictionary().is_some_and(|it| it.reads_clickhouse()),
        engine => engines::may_be_at_hand(engine),
    };
    // A materialized view is read through its target, and not through the tables that feed it.
    let all = tables.with_sources(std::slice::from_ref(match table.engine() {
        "MaterializedView" => tables.storage(&table.table),
        _ => &table.table,
    }));
    Ok(if !all.iter().all(|it| !it.is_system() && is_local(it) && tables.sources(it).is_some()) {
        Access::Remote
    } else if all.iter().any(|it| it.engine == "Dictionary") {
        Access::LoadsDictionary
    } else {
        Access::Local
    })
}

//! How many rows a table has, and how many a query would read.

use super::{CountRow, total_rows};
use crate::{
    catalogue::{Reader, Table},
    error::Result,
    sql::quote::literal,
};

/// For a login that may not ask the other shards, this node's rows stand for them all.
pub(crate) async fn on_all_shards(reader: &Reader, table: &Table) -> Result<Option<u64>> {
    let Some((shard, (database, name))) = table.shard().zip(table.shard_name()) else {
        return total_rows(reader, table).await;
    };
    let sum = async |place: &str| {
        let sql = format!(
            "SELECT sum(total_rows) AS known_rows FROM {place} WHERE database = {} AND name = {}",
            literal(database),
            literal(name)
        );
        Ok(reader.rows::<CountRow>(&sql).await?.pop().and_then(|row| row.known_rows))
    };
    match sum(&format!("cluster({}, system.tables)", literal(&shard.cluster))).await {
        Ok(rows) => Ok(rows),
        Err(_) => sum("system.tables").await,
    }
}

/// Whether a dictionary has loaded, and can be read whole without asking its source.
pub(crate) async fn is_in_memory(reader: &Reader, dictionary: &Table) -> Result<bool> {
    let sql = format!(
        "SELECT toNullable(element_count) AS known_rows FROM system.dictionaries WHERE database = {} AND name = {} \
         AND toString(status) = 'LOADED' AND NOT match(type, 'Cache|Direct')",
        literal(&dictionary.database),
        literal(&dictionary.name)
    );
    Ok(!reader.rows::<CountRow>(&sql).await?.is_empty())
}

/// The rows of this node's MergeTree tables that the index analysis leaves for `sql` to read.
pub(crate) async fn estimate(reader: &Reader, sql: &str) -> Result<u64> {
    let reply = reader.read(&format!("EXPLAIN ESTIMATE {sql}")).await?;
    let tables: Vec<(String, String, u64, u64, u64)> = reply.all()?;
    Ok(tables.iter().map(|(_, _, _, rows, _)| rows).sum())
}

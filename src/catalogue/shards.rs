//! Distributed tables, and the tables that hold their rows on each shard.

use std::{sync::Arc, time::Duration};

use super::{
    Reader, Table, engines,
    lookups::{definitions, literals, select_table_from},
    sources::Shard,
};
use crate::{
    clickhouse::code,
    error::{Cause, Kind, Result},
    sql::quote::{self, literal},
    store::HeapBytes,
};

/// How long what the shards said of a table is relied on. Asking takes a connection to each.
pub(crate) const SHARD_TTL: Duration = Duration::from_secs(60);
/// Past this length of a condition on names, every Distributed table is read instead.
const MOST_FILTER_BYTES: usize = 32 << 10;

/// The Distributed tables that have one of `names` or are in one of `databases`, in any letter
/// case, and perhaps others. Both lists are in lower case.
pub(crate) async fn distributed_tables(
    reader: &Reader,
    databases: &[String],
    names: &[String],
) -> Result<Vec<Table>> {
    // ClickHouse's `lower` leaves all but ASCII alone.
    let among = |column: &str, list: &[String]| {
        format!(
            "lower({column}) IN ({}) OR length({column}) != lengthUTF8({column})",
            literals(&[list, &[String::new()]].concat())
        )
    };
    let filter = format!("{} OR {}", among("database", databases), among("name", names));
    let filter = if filter.len() > MOST_FILTER_BYTES { "1" } else { &filter };
    definitions(reader, &format!("engine = 'Distributed' AND ({filter})")).await
}

/// What the shards say of the table under a Distributed one.
#[derive(Clone)]
pub(crate) enum ShardTable {
    Known(Arc<Table>),
    /// They disagree, and on some it reads other tables.
    Mixed,
    /// They will not say, or differ only in how they store their own rows.
    Unknown,
    /// They could not be asked just now.
    Unanswered,
}

impl HeapBytes for ShardTable {
    fn heap_bytes(&self) -> usize {
        if let Self::Known(table) = self { table.heap_bytes() } else { 0 }
    }
}

pub(crate) async fn shard_table(reader: &Reader, table: &Table) -> Result<ShardTable> {
    let Some(Shard { cluster, database: Some(database), name }) = table.shard() else {
        return Ok(ShardTable::Unknown);
    };
    let place = format!("cluster({}, system.tables)", literal(&cluster));
    match reader.rows(&select_table_from(&place, &database, &name)).await {
        Ok(rows) => {
            let tables: Vec<_> =
                rows.into_iter().map(|row| Arc::new(Table::new(&database, row))).collect();
            let Some(first) = tables.first() else { return Ok(ShardTable::Unknown) };
            let is_alike = |other: &Arc<Table>| match engines::has_own_rows(&first.engine) {
                true => {
                    engines::has_own_rows(&other.engine)
                        && engines::Merging::of(&other.engine)
                            == engines::Merging::of(&first.engine)
                }
                false => other.definition == first.definition,
            };
            Ok(if tables.iter().all(is_alike) {
                ShardTable::Known(first.clone())
            } else if tables.iter().all(|it| engines::has_own_rows(&it.engine)) {
                ShardTable::Unknown
            } else {
                ShardTable::Mixed
            })
        }
        Err(error) if matches!(error.kind, Kind::Forbidden | Kind::NotReadOnly) => {
            let engine = engine_by_final(reader, table, &format!("{database}.{name}")).await?;
            Ok(engine.map_or(ShardTable::Unknown, |engine| {
                ShardTable::Known(Table::of_engine(&database, name, &engine, String::new()).into())
            }))
        }
        Err(error) => Err(error),
    }
}

/// For a login without the REMOTE grant: what the shards reveal of the engine when asked for FINAL.
async fn engine_by_final(reader: &Reader, table: &Table, shard: &str) -> Result<Option<String>> {
    let place = quote::table(&table.database, &table.name);
    match reader.read(&format!("EXPLAIN distributed = 1 SELECT 1 FROM {place} FINAL")).await {
        Ok(plan) => {
            let lines = plan.lines()?;
            let own = format!("ReadFromMergeTree ({shard})");
            let mut reads = lines
                .iter()
                .filter_map(|line| Some(&line[line.find("ReadFrom")?..]))
                .filter(|step| !step.starts_with("ReadFromRemote"))
                .peekable();
            let is_merging = reads.peek().is_some() && reads.all(|step| step == own);
            Ok(is_merging.then(|| engines::SOME_MERGING_ENGINE.into()))
        }
        // As in "Storage MergeTree doesn't support FINAL".
        Err(error) if error.code == Some(code::ILLEGAL_FINAL) => Ok(error
            .message
            .split_once("Storage ")
            .and_then(|(_, rest)| rest.split(' ').next())
            .map(String::from)),
        // That says nothing of the table, so it must not be remembered.
        Err(error) if error.cause == Cause::ShardDown => Err(error),
        Err(error) if error.code.is_some() && error.kind != Kind::Timeout => Ok(None),
        Err(error) => Err(error),
    }
}

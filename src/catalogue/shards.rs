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

/// The shard table of `table`, as the shards describe it. `None` if they will not say, or disagree.
pub(crate) async fn shard_table(reader: &Reader, table: &Table) -> Result<Option<Arc<Table>>> {
    let Some(Shard { cluster, database: Some(database), name }) = table.shard() else {
        return Ok(None);
    };
    let place = format!("cluster({}, system.tables)", literal(&cluster));
    match reader.rows(&select_table_from(&place, &database, &name)).await {
        Ok(rows) => {
            let mut tables = rows.into_iter().map(|row| Table::new(&database, row));
            let Some(first) = tables.next() else { return Ok(None) };
            let is_alike = |other: Table| match engines::has_own_rows(&first.engine) {
                true => {
                    engines::has_own_rows(&other.engine)
                        && engines::Merging::of(&other.engine)
                            == engines::Merging::of(&first.engine)
                }
                false => other.definition == first.definition,
            };
            Ok(tables.all(is_alike).then(|| first.into()))
        }
        Err(error) if matches!(error.kind, Kind::Forbidden | Kind::NotReadOnly) => {
            let engine = engine_by_final(reader, table, &format!("{database}.{name}")).await?;
            Ok(engine
                .map(|engine| Table::of_engine(&database, name, &engine, String::new()).into()))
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

//! The tables that a statement names.

use std::{collections::HashSet, time::Duration};

use crate::{
    call::Call,
    policy::VisibleTable,
    sql::{Statement, is_allowed_table_function, rules::outline::TableRef},
};

/// How long advice is worth waiting for.
pub(super) const PATIENCE: Duration = Duration::from_secs(2);
/// A query may name thousands of tables; advice covers the first so many.
const MAX_TABLES: usize = 64;

/// Each mention of a table or view, with its database and name.
pub(super) fn mentions<'a>(
    statement: &'a Statement,
    default_database: &'a str,
) -> Vec<(&'a TableRef<'a>, &'a str, &'a str)> {
    let outline = &statement.outline;
    let is_function =
        |table: &TableRef| table.is_call() && is_allowed_table_function(&table.parts.join("."));
    let tables =
        outline.tables.iter().filter(|table| !outline.names_cte(table) && !is_function(table));
    tables
        .filter_map(|table| {
            table.resolve(default_database).map(|(database, name)| (table, database, name))
        })
        .collect()
}

/// The databases and names of `mentions`, each once.
pub(super) fn distinct<'a>(mentions: &[(&TableRef, &'a str, &'a str)]) -> Vec<(&'a str, &'a str)> {
    let mut seen = HashSet::new();
    mentions
        .iter()
        .map(|(_, database, name)| (*database, *name))
        .filter(|name| seen.insert(*name))
        .take(MAX_TABLES)
        .collect()
}

/// Those of `names` that the caller can see, or none if finding out takes too long.
pub(super) async fn known(call: &Call, names: &[(&str, &str)]) -> Vec<VisibleTable> {
    let known =
        tokio::time::timeout(call.time_to_spare(PATIENCE), call.catalogue().known(names)).await;
    known.unwrap_or_default()
}

/// The statement's tables that the caller can see, each once.
pub(crate) async fn tables(call: &Call, statement: &Statement<'_>) -> Vec<VisibleTable> {
    known(call, &distinct(&mentions(statement, call.default_database()))).await
}

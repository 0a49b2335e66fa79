//! What `check` says of a scope's `clickhouseSettings` and `maxBytesToRead`.

use std::{collections::HashMap, sync::Arc, time::Duration};

use super::report::Report;
use crate::{
    access::{Caller, policy::RowSources},
    actors::{Backend, Call},
    error::Result,
    sql::quote,
    text::list_some,
};

/// How many of a scope's tables are tried for a row policy.
const MOST_TABLES: usize = 50;
/// For each of them. A table with no policy is counted from metadata, at once.
const PATIENCE: Duration = Duration::from_secs(2);
const NUMBER_BYTES: usize = 1024;

pub(super) async fn check(
    backend: &Arc<Backend>,
    caller: &Arc<Caller>,
    connection: &str,
    report: &mut Report,
) {
    if caller.imposed.is_empty() {
        return;
    }
    let call_as = |caller: &Arc<Caller>| Call::new(backend.clone(), caller.clone()).on(connection);
    let (Ok(call), name) = (call_as(caller), &caller.name) else { return };
    if let Err(error) = number(&call, "SELECT 1".into()).await {
        return report
            .fault(&format!("The scope of `{name}` is refused: {}", error.message_and_hint()));
    }
    report.ok(&format!("The settings of `{name}` take effect."));
    if let Some(account) = call.account() {
        for setting in caller.imposed.fallbacks(&account) {
            report.warn(&format!(
                "`{setting}` has a value even when none is sent, so it is read back before each query of `{name}`. A custom setting with no value in the profile spares that."
            ));
        }
    }
    if caller.imposed.is_tenant() {
        let nobody = caller.as_unknown_tenant();
        let tables = async { backend.inspect(caller.clone(), connection)?.row_sources().await };
        match tables.await {
            Ok(tables) => check_policies(name, &tables, || call_as(&nobody), report).await,
            Err(error) => {
                report.warn(&format!("The row policies of `{name}` could not be tried: {error}"))
            }
        }
    }
}

/// Counts rows as a tenant that does not exist. Unlike `system.row_policies`, that needs no grant,
/// and sees through shards. A view's own count would tell nothing: an aggregate always has a row.
async fn check_policies(
    scope: &str,
    tables: &[RowSources],
    call: impl Fn() -> Result<Call>,
    report: &Report,
) {
    let (mut open, mut uncounted, mut counts) = (Vec::new(), Vec::new(), HashMap::new());
    for RowSources { table, sources, skips_policies } in tables {
        for (database, name) in sources {
            let source = quote::table(database, name);
            if !counts.contains_key(&source) && counts.len() < MOST_TABLES {
                let sql = format!("SELECT count() FROM {source}");
                let count = async { number(&call()?.with_time_limit(PATIENCE), sql).await };
                counts.insert(source.clone(), count.await.ok());
            }
            let label = match (table.database(), table.name()) == (database, name) {
                true => table.short_name(),
                false => format!("{} (reads {database}.{name})", table.short_name()),
            };
            match counts.get(&source).copied().flatten() {
                Some(0) => {}
                Some(_) => open.push(label),
                None if *skips_policies => {}
                None => uncounted.push(label),
            }
        }
    }
    let skipping = tables.iter().filter(|it| it.skips_policies).map(|it| it.table.short_name());
    let skipping: Vec<_> = skipping.collect();
    let is_well = open.is_empty() && skipping.is_empty() && uncounted.is_empty();
    if !open.is_empty() {
        report.warn(&format!(
            "Even a tenant that does not exist can count rows of these tables of `{scope}`, so no row policy filters them by tenant: {}. Add one, or take them out of the scope, unless all tenants share them.",
            list_some(open)
        ));
    }
    if !skipping.is_empty() {
        report.warn(&format!(
            "ClickHouse can read these tables of `{scope}` without the tenant's row policy: {}. Take them out of allowedTables, unless all tenants share them.",
            list_some(skipping)
        ));
    }
    if !uncounted.is_empty() {
        report.warn(&format!(
            "These tables of `{scope}` could not be counted, or are past the first {MOST_TABLES}, so they may have no row policy: {}. See SHOW ROW POLICIES.",
            list_some(uncounted)
        ));
    }
    if is_well {
        report.ok(&format!(
            "A tenant that does not exist gets no rows from the {} table(s) of `{scope}`.",
            tables.len()
        ));
    }
}

async fn number(call: &Call, sql: String) -> Result<u64> {
    call.one_row(sql, NUMBER_BYTES).await.map(|(number,)| number)
}

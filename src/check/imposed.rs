//! What `check` says of a scope's `clickhouseSettings` and `maxBytesToRead`.

use std::{sync::Arc, time::Duration};

use crate::{
    access::Caller,
    actors::{Backend, Call},
    error::Result,
    sql::{Caps, Request, quote},
    text::list_some,
};

/// How many of a scope's tables are tried for a row policy.
const MOST_TABLES: usize = 50;
/// For each of them. A table with no policy is counted from metadata, at once.
const PATIENCE: Duration = Duration::from_secs(2);
const ONE_NUMBER: Caps = Caps { rows: 1, bytes: 1024 };

pub(super) enum Finding {
    Ok(String),
    Warning(String),
    Fault(String),
}

pub(super) async fn findings(
    backend: &Arc<Backend>,
    caller: &Arc<Caller>,
    connection: &str,
) -> Vec<Finding> {
    if caller.imposed.is_empty() {
        return Vec::new();
    }
    let call_as = |caller: &Arc<Caller>| Call::new(backend.clone(), caller.clone()).on(connection);
    let (Ok(call), name) = (call_as(caller), &caller.name) else { return Vec::new() };
    if let Err(error) = number(&call, "SELECT 1".into()).await {
        let hint = error.hint.as_deref().unwrap_or_default();
        return vec![Finding::Fault(format!("The scope of `{name}` is refused: {error} {hint}"))];
    }
    let mut findings = vec![Finding::Ok(format!("The settings of `{name}` take effect."))];
    if let Some(account) = call.account() {
        findings.extend(caller.imposed.fallbacks(&account).map(|setting| {
            Finding::Warning(format!(
                "`{setting}` has a value even when none is sent, so it is read back before each query of `{name}`. A custom setting with no value in the profile spares that."
            ))
        }));
    }
    if caller.imposed.is_tenant() {
        let nobody = caller.as_unknown_tenant();
        findings.push(match unfiltered(|| call_as(&nobody)).await {
            Ok((open, tried, all)) if open.is_empty() => Finding::Ok(format!(
                "A tenant that does not exist gets no rows from {tried} of the {all} table(s) of `{name}`, and no count from any others."
            )),
            Ok((open, ..)) => Finding::Warning(format!(
                "Even a tenant that does not exist can count rows of these tables of `{name}`, so no row policy filters them by tenant: {}. Add one, or take them out of the scope, unless all tenants share them.",
                list_some(open)
            )),
            Err(error) => Finding::Warning(format!("The row policies of `{name}` could not be tried: {error}")),
        });
    }
    findings
}

/// The tables that have rows for this caller, how many were found to have none, and how many there
/// are. Unlike `system.row_policies`, this needs no grant, and sees through views and shards.
async fn unfiltered(call: impl Fn() -> Result<Call>) -> Result<(Vec<String>, usize, usize)> {
    let tables = call()?.catalogue().tables(None).await?;
    let (mut open, mut empty) = (Vec::new(), 0);
    for table in tables.iter().filter(|table| !table.reads_stream()).take(MOST_TABLES) {
        let sql = format!("SELECT count() FROM {}", quote::table(table.database(), table.name()));
        match number(&call()?.with_time_limit(PATIENCE), sql).await {
            Ok(0) => empty += 1,
            Ok(_) => open.push(table.short_name()),
            Err(_) => {}
        }
    }
    Ok((open, empty, tables.len()))
}

async fn number(call: &Call, sql: String) -> Result<u64> {
    call.query(Request::plain(sql)?, ONE_NUMBER).await?.first().map(|(number,)| number)
}

//! What an operator should know of the tables and columns that are closed although no rule says so.

use std::{collections::BTreeMap, sync::Arc};

use crate::{
    auth::rules::Cause,
    catalogue::{TTL, Table, lookups::row_policies::Filtering},
    error::Result,
    policy::{
        ScopedCatalogue,
        visibility::{hidden_rows::RowsRoute, visible::VisibleCatalogue},
    },
    store::Age,
    text::list_some,
};

pub(crate) enum ScopeFinding {
    Fault(String),
    Warning(String),
    Sound(String),
}

pub(in crate::policy) async fn findings(
    scoped: &ScopedCatalogue,
    scope: &str,
) -> Result<Vec<ScopeFinding>> {
    let gathered = scoped.gather_reachable(Age::AtMost(TTL)).await?;
    let mut found = closures(scope, &gathered);
    let withheld = gathered.all_listed().flat_map(|table| {
        let columns = gathered.rules.withheld(table.database(), table.name());
        columns.iter().map(move |column| format!("{}.{column}", table.short_name()))
    });
    let withheld: Vec<_> = withheld.collect();
    if !withheld.is_empty() {
        found.push(ScopeFinding::Warning(format!(
            "These columns are closed to `{scope}`, as they are computed from data outside that scope: {}. To open one, list it in allowedColumns with its table's other columns.",
            list_some(withheld)
        )));
    }
    if scoped.is_for_tenant() {
        found.extend(of_tenant(scope, &gathered));
    }
    Ok(found)
}

fn closures(scope: &str, gathered: &VisibleCatalogue) -> Vec<ScopeFinding> {
    let mut by_cause = BTreeMap::<_, Vec<_>>::new();
    for (table, cause) in gathered.rules.closures() {
        by_cause.entry(cause).or_default().push(table.to_string());
    }
    let finding = |(cause, tables): (&Cause, Vec<String>)| {
        let tables = list_some(tables);
        match cause {
            Cause::Slip { rule } => ScopeFinding::Fault(format!(
                "The scope of `{scope}` restricts `{rule}`, which matches no table, so what it resembles is closed: {tables}. Correct it in deniedTables or allowedColumns, or take it out."
            )),
            Cause::Copy { view } => ScopeFinding::Warning(format!(
                "The materialized view {view} reads what `{scope}` denies or limits, so what it fills is closed: {tables}. To open that, name it in allowedTables."
            )),
            Cause::UnseenShard { of } => ScopeFinding::Warning(format!(
                "The account of `{scope}` cannot see the Distributed table {of}, so what looks like its shard table is closed: {tables}. Revoke the shard table too, and name any other table in allowedTables."
            )),
        }
    };
    by_cause.into_iter().map(finding).collect()
}

fn of_tenant(scope: &str, gathered: &Arc<VisibleCatalogue>) -> Vec<ScopeFinding> {
    let rules = &gathered.rules;
    let default = &gathered.tables.default_database;
    let mut by_reason = BTreeMap::<_, Vec<_>>::new();
    for table in gathered.tables.iter().filter(|table| gathered.lacks_policy(table)) {
        // Nobody has asked for a view or the like that only a `*` takes in.
        if RowsRoute::of(table) == RowsRoute::OwnPolicy
            || rules.allow_by_name(&table.database, &table.name, default)
        {
            let name = format!("{}.{}", table.database, table.name);
            by_reason.entry(reason(gathered, table)).or_default().push(name);
        }
    }
    let faults = by_reason.into_iter().map(|(reason, tables)| {
        ScopeFinding::Fault(format!(
            "These tables are closed to the tenants of `{scope}`, as {reason}: {}. Add a policy, take them out of the scope, or list them in sharedTables.",
            list_some(tables)
        ))
    });
    let mut found: Vec<_> = faults.collect();
    if found.is_empty() {
        found.push(ScopeFinding::Sound(format!(
            "Each of the {} table(s) of `{scope}` is filtered by tenant, or shared.",
            gathered.all_listed().count()
        )));
    }
    let unallowed = rules.written.shared.iter().filter(|it| {
        let database = it.database.as_deref().unwrap_or(default);
        match &it.table {
            Some(name) => !rules.allow(database, name, default),
            None => !rules.may_allow_in(database, default),
        }
    });
    let unallowed: Vec<_> = unallowed.map(ToString::to_string).collect();
    if !unallowed.is_empty() {
        found.push(ScopeFinding::Warning(format!(
            "These sharedTables of `{scope}` can be read only through views, as allowedTables or deniedTables closes them: {}.",
            list_some(unallowed)
        )));
    }
    found
}

/// Completes "It is closed, as ...".
fn reason(gathered: &VisibleCatalogue, table: &Table) -> String {
    match (RowsRoute::of(table), gathered.filtering(table)) {
        (RowsRoute::None, _) => "ClickHouse can read them without the tenant's row policy".into(),
        (_, Some(Filtering::Missing)) if table.is_distributed() => {
            "a shard has no row policy for this account".into()
        }
        (_, Some(Filtering::Missing)) => "they have no row policy for this account".into(),
        (_, Some(Filtering::NotByTenant)) => {
            "their row policy does not depend on the tenant".into()
        }
        (_, Some(Filtering::OpenToStrangers)) if table.is_distributed() => {
            "a shard gives rows to a tenant that does not exist".into()
        }
        (_, Some(Filtering::OpenToStrangers)) => {
            "a tenant that does not exist gets rows from them".into()
        }
        (_, Some(Filtering::Unknown(error))) => {
            format!("their row policy could not be tried ({})", error.message)
        }
        _ => "they read a table that no row policy is known to filter by tenant".into(),
    }
}

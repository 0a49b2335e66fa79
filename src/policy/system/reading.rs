//! Refuses a statement that reads a closed system table, or definitions that cannot be masked.

use std::{collections::HashSet, sync::Arc};

use super::{
    SYSTEM_DATABASES,
    contents::{DEFINITIONS, Definitions, TableContents},
    masking::Reach,
    proxies::{Inputs, find_targets},
    refusals,
};
use crate::{
    auth::scope::SystemTables,
    catalogue::{TTL, Table, is_system_database},
    error::Result,
    policy::ScopedCatalogue,
    sql::{
        ParsedStatement,
        definition::UserFunction,
        masking::url_secrets::Text,
        targets::{NamePart, Route, Target},
        vocabulary::{is_callable, is_keyword, is_table_function},
    },
    store::Age,
};

/// What the caller's statement, or one of the tables beneath it, reads and is yet to be checked.
struct PendingRead {
    targets: Vec<Target>,
    reach: Arc<Reach>,
    /// The table or function that the caller named, if this is beneath one.
    through: Option<String>,
}

/// Only the catalogue can tell a table after IN from a column, or which dictionaries there are.
fn needs_look_up(target: &Target) -> bool {
    matches!(target.route, Route::Set | Route::Dictionary)
}

/// Follows views and the like down to the system tables that they read. A scope with table
/// rules has had its views judged already.
pub(super) async fn check_targets(
    scoped: &ScopedCatalogue,
    targets: Vec<Target>,
    reach: &Reach,
    statement: &ParsedStatement,
) -> Result<()> {
    let follows_views = match scoped.system_tables {
        SystemTables::Closed => true,
        SystemTables::Open => reach.reads_plan,
        _ => false,
    };
    let reads_plan = reach.reads_plan;
    let mut pending = vec![PendingRead { targets, reach: Arc::new(reach.clone()), through: None }];
    if scoped.system_tables == SystemTables::Closed {
        pending.extend(reads_of_user_functions(scoped, statement).await?);
    }
    let mut seen = HashSet::new();
    while let Some(PendingRead { mut targets, reach, through }) = pending.pop() {
        let through = through.as_deref();
        for target in targets.iter().filter(|target| !needs_look_up(target)) {
            check_target(scoped, target, &reach, through)?;
        }
        targets.retain(|target| match target.name() {
            Some((database, _)) if is_system_database(database) => needs_look_up(target),
            _ => follows_views,
        });
        for (target, table) in find_targets(scoped, &targets).await? {
            if table.is_system() && needs_look_up(target) {
                check_target(
                    scoped,
                    &Target::new((&table.database, &table.name), Route::Set),
                    &reach,
                    through,
                )?;
            } else if reads_plan && holds_secret(&table) {
                return Err(refusals::plan_of_view());
            }
            let name = format!("{}.{}", table.database, table.name);
            let takes_in = DEFINITIONS.iter().map(|it| reach.takes_in(it)).collect::<Vec<_>>();
            if seen.insert((name.clone(), takes_in))
                && let Some(inputs) = Inputs::of(&table)
            {
                pending.push(PendingRead {
                    targets: inputs.targets,
                    reach: inputs.reach.map_or_else(|| reach.clone(), Arc::new),
                    through: Some(through.map_or(name, String::from)),
                });
            }
        }
    }
    Ok(())
}

/// What the functions that `statement` calls read, and those that they call. A view needs no such
/// search, since ClickHouse stores it with their bodies in their place.
async fn reads_of_user_functions(
    scoped: &ScopedCatalogue,
    statement: &ParsedStatement,
) -> Result<Vec<PendingRead>> {
    let is_built_in = |name: &str| is_callable(name) || is_table_function(name) || is_keyword(name);
    let called = statement.called_names();
    if called.iter().all(|name| is_built_in(name)) {
        return Ok(Vec::new());
    }
    let overview = scoped.catalogue.overview(Age::AtMost(TTL)).await?;
    let mut pending: Vec<String> = called.into_iter().map(Into::into).collect();
    let mut seen = HashSet::new();
    let mut reads = Vec::new();
    while let Some(name) = pending.pop() {
        if let Some(definition) = overview.user_functions.get(&name)
            && seen.insert(name.clone())
        {
            let function = UserFunction::parse(definition)?;
            let inputs = Inputs::of_query(&function.as_query, &scoped.default_database);
            let reach = Arc::new(inputs.reach.unwrap_or_else(Reach::of_every_column));
            reads.push(PendingRead { targets: inputs.targets, reach, through: Some(name) });
            pending.extend(function.called_names);
        }
    }
    Ok(reads)
}

fn check_target(
    scoped: &ScopedCatalogue,
    target: &Target,
    reach: &Reach,
    through: Option<&str>,
) -> Result<()> {
    let is_closed = scoped.system_tables == SystemTables::Closed;
    let is_masked = target.route == Route::Source && through.is_none();
    let is_database = target.database.test();
    let is_name = target.table.test();
    for database in SYSTEM_DATABASES.into_iter().filter(|name| is_database(name)) {
        let candidates: Vec<_> = match &target.table {
            NamePart::Is(name) => TableContents::of(database, name).into_iter().collect(),
            _ => {
                let is_meant =
                    |it: &&Definitions| is_name(it.table) || is_name(&it.table.to_uppercase());
                let definitions =
                    DEFINITIONS.iter().filter(is_meant).map(TableContents::Definitions);
                std::iter::once(TableContents::Private).chain(definitions).collect()
            }
        };
        for contents in candidates {
            match contents {
                TableContents::Private if is_closed => {
                    return Err(refusals::private_table(target, through));
                }
                TableContents::Definitions(it)
                    if !is_masked && (target.route == Route::Set || reach.takes_in(it)) =>
                {
                    return Err(refusals::unmasked_definitions());
                }
                _ => {}
            }
        }
    }
    Ok(())
}

/// A plan can show even what ClickHouse hides in the definition.
fn holds_secret(table: &Table) -> bool {
    table.query().is_some() && Text::Definition.mask(&table.definition).contains("[HIDDEN]")
}

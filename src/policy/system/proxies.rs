//! What views, dictionaries and engines such as Merge read on a caller's behalf.

use std::sync::Arc;

use super::masking::Reach;
use crate::{
    catalogue::{TTL, Table, Tables, engines, gather, is_system_database},
    error::Result,
    policy::ScopedCatalogue,
    sql::{
        definition::{Dictionary, Mention, engine_as_query, mentions},
        targets::{NamePart, Route, Target, of_view},
    },
    store::Age,
};

/// The tables that these targets stand for, whatever the scope's rules say of them.
pub(super) async fn find_targets<'t>(
    scoped: &ScopedCatalogue,
    targets: &'t [Target],
) -> Result<Vec<(&'t Target, Arc<Table>)>> {
    let mut tables = Tables::new(scoped.default_database.clone());
    let age = Age::AtMost(TTL);
    let names = |is_expected: bool| {
        // A log is made when it is first written, so its absence must not be remembered.
        let is_kind = move |target: &&Target| {
            let is_system = target.name().is_some_and(|(it, _)| is_system_database(it));
            (target.route != Route::Set || is_system) == is_expected
        };
        targets.iter().filter(is_kind).filter_map(Target::name).collect::<Vec<_>>()
    };
    gather::named(&mut tables, &scoped.catalogue, names(true), age).await?;
    gather::possible(&mut tables, &scoped.catalogue, names(false), age).await?;
    let patterns: Vec<_> = targets.iter().filter(|target| target.name().is_none()).collect();
    if !patterns.is_empty() {
        let overview = scoped.catalogue.overview(age).await?;
        let is_wanted = |name: &&String| {
            patterns.iter().any(|target| match &target.database {
                NamePart::Is(own) => own == *name,
                part => overview.is_local(name) && part.test()(name),
            })
        };
        let databases = overview.databases.keys().filter(is_wanted).cloned().collect();
        gather::listings(&mut tables, &scoped.catalogue, databases, age).await;
    }
    if let Some(error) = tables.first_failure() {
        return Err(error.clone());
    }
    let mut found = Vec::new();
    for target in targets {
        if let Some((database, name)) = target.name() {
            found.extend(tables.get(database, name).map(|table| (target, table.clone())));
            continue;
        }
        let may_be = target.test();
        let is_meant = |table: &&Arc<Table>| {
            (target.route != Route::Dictionary || table.engine == "Dictionary")
                && may_be(&table.database, &table.name)
        };
        found.extend(tables.iter().filter(is_meant).map(|table| (target, table.clone())));
    }
    Ok(found)
}

/// For the audit log, each `database.table` that the patterns among `targets` match. If that
/// cannot be learnt, it is the patterns themselves.
pub(crate) async fn names_matched(scoped: &ScopedCatalogue, targets: &[Target]) -> Vec<String> {
    let is_pattern = |target: &&Target| {
        let parts = [&target.database, &target.table];
        target.name().is_none() && !parts.contains(&&NamePart::Computed)
    };
    let patterns: Vec<_> = targets.iter().filter(is_pattern).cloned().collect();
    let name = |(_, table): (_, Arc<Table>)| format!("{}.{}", table.database, table.name);
    let mut names = match find_targets(scoped, &patterns).await {
        Ok(found) => found.into_iter().map(name).collect(),
        Err(_) => patterns.iter().map(Target::to_string).collect::<Vec<_>>(),
    };
    let is_computed =
        |target: &&Target| [&target.database, &target.table].contains(&&NamePart::Computed);
    names.extend(targets.iter().filter(is_computed).map(Target::to_string));
    names
}

/// What one table reads.
pub(super) struct Inputs {
    pub(super) targets: Vec<Target>,
    /// The columns that it reads. `None` if they are those that it is asked for.
    pub(super) reach: Option<Reach>,
}

impl Inputs {
    pub(super) fn of(table: &Table) -> Option<Self> {
        if table.is_system() || engines::has_own_rows(&table.engine) {
            None
        } else if let Some(query) = table.query() {
            Some(Self::of_query(&query.sql, &table.database))
        } else if let Some(dictionary) = table.dictionary() {
            Some(Self::of_dictionary(table, dictionary))
        } else {
            let (_, targets) = of_view(&engine_as_query(&table.definition)?, &table.database);
            Some(Self { targets, reach: None })
        }
    }

    pub(super) fn of_query(sql: &str, database: &str) -> Self {
        let (tree, targets) = of_view(sql, database);
        Self { targets, reach: Some(tree.as_ref().map_or_else(Reach::of_every_column, Reach::of)) }
    }

    fn of_dictionary(table: &Table, dictionary: &Dictionary) -> Self {
        let database = dictionary.database.as_ref().unwrap_or(&table.database);
        if let Some(query) = &dictionary.query {
            return Self::of_query(query, database);
        }
        let filter = dictionary.filter.as_deref().unwrap_or("1");
        let (_, mut targets) = of_view(&format!("SELECT {filter}"), database);
        if let Some(name) = &dictionary.table {
            targets.push(Target::new((database, name), Route::Function));
        }
        // Its attributes, and the expressions of those, name the columns that it reads.
        let reach = mentions(&table.definition).map_or_else(Reach::of_every_column, |found| {
            Reach::of_names(found.iter().flat_map(Mention::parts).cloned().collect(), false)
        });
        Self { targets, reach: Some(reach) }
    }
}

//! Closes the tables that materialized views fill from what a scope denies or limits.

use std::{collections::HashSet, sync::Arc};

use super::{computed_columns, visible::VisibleCatalogue};
use crate::{
    auth::rules::{Cause, Pattern, TableRules},
    catalogue::{Input, TTL, Table, Tables, engines, gather},
    error::Result,
    policy::{ScopedCatalogue, scoped_catalogue::REMOTE_PATIENCE},
    store::Age,
};

pub(super) async fn close_copies(scoped: &ScopedCatalogue, rules: &mut TableRules) -> Result<()> {
    let age = Age::AtMost(TTL);
    let default = &scoped.default_database;
    let flows = scoped.catalogue.flows(age).await?;
    let mut feeds: Vec<_> =
        flows.views().iter().filter_map(|view| Some((view, view.target()?))).collect();
    feeds.retain(|(_, (database, name))| !rules.allow_by_name(database, name, default));
    if feeds.is_empty() {
        return Ok(());
    }
    let views: Vec<_> = feeds.iter().map(|(view, _)| Arc::clone(view)).collect();
    let mut tables = Tables::new(default.clone());
    let patience = Some(REMOTE_PATIENCE);
    gather::sources_of(&mut tables, &scoped.catalogue, views.clone(), age, patience).await?;
    let mut gathered = VisibleCatalogue::unshared(Arc::new(rules.clone()), tables);
    computed_columns::withhold_computed_columns(scoped, &mut gathered, &views, age, patience)
        .await?;
    // A table that is closed in one round may feed another in the next.
    loop {
        let (closed, open): (Vec<_>, _) =
            feeds.into_iter().partition(|(view, _)| gathered.reads_restricted(view));
        if closed.is_empty() {
            return Ok(());
        }
        feeds = open;
        for (view, (database, name)) in closed {
            // A Buffer or Distributed table passes what it is given on to another.
            let target = gathered.tables.get(&database, &name);
            let storage = target.map(|it| gathered.tables.storage(it));
            let storage = storage.map(|it| (it.database.clone(), it.name.clone()));
            for (database, name) in [(database, name)].into_iter().chain(storage) {
                let table = Pattern { database: Some(database), table: Some(name) };
                let cause = Cause::Copy { view: format!("{}.{}", view.database, view.name) };
                Arc::make_mut(&mut gathered.rules).close(table.clone(), cause.clone());
                rules.close(table, cause);
            }
        }
    }
}

impl VisibleCatalogue {
    /// Whether `view` reads a table that the rules deny or limit, directly or through others that
    /// `allowedTables` does not name.
    fn reads_restricted(&self, view: &Table) -> bool {
        let mut pending = vec![view];
        let mut seen = HashSet::new();
        while let Some(reader) = pending.pop() {
            let Some(inputs) = self.tables.inputs(reader) else {
                if reads_this_server(reader) {
                    return true;
                }
                continue;
            };
            // Its own target comes first, and is written rather than read.
            let skipped = usize::from(std::ptr::eq(reader, view));
            for input in inputs.into_iter().skip(skipped) {
                let table = match input {
                    Input::Unseen { database, name, .. } if self.rules.restrict(database, name) => {
                        return true;
                    }
                    Input::Unseen { .. } => continue,
                    Input::Seen(table) => table,
                };
                let (database, name) = (&*table.database, &*table.name);
                if self.rules.deny(database, name) || self.shows_hidden_columns(reader, table) {
                    return true;
                }
                let is_named =
                    self.rules.allow_by_name(database, name, &self.tables.default_database);
                let has_sources = !table.is_system() && !engines::has_own_rows(&table.engine);
                if has_sources && !is_named && seen.insert((database, name)) {
                    pending.push(table);
                }
            }
        }
        false
    }
}

/// Whether a table whose sources cannot be told has them in ClickHouse, rather than in MySQL or the like.
pub(in crate::policy) fn reads_this_server(table: &Table) -> bool {
    match &*table.engine {
        "Dictionary" => {
            table.parsed().is_none() || table.dictionary().is_some_and(|it| it.reads_clickhouse())
        }
        // A table that is made AS a table function may have such an engine.
        "Proxy" | "StorageProxy" => true,
        engine => engine.ends_with("View") || engines::passes_columns_on(engine),
    }
}

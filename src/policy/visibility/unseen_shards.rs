//! Closes the shard table of a restricted Distributed table that no login here has a grant on.
//!
//! Its definition cannot be read, so the shard table is told by its name or else by its columns.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::{
    auth::rules::{Cause, Pattern, TableRules},
    catalogue::{Ungranted, lookups::NamedTable},
    error::Result,
    policy::ScopedCatalogue,
    text::words,
};

/// The words by which people tell a Distributed table from its shard table.
#[rustfmt::skip]
const AFFIXES: &[&str] = &[
    "all", "cluster", "data", "dist", "distributed", "global", "local", "replica", "replicated",
    "shard", "sharded", "shards",
];
/// How many rules are asked about although no table is named like theirs. Each takes a look-up.
const MOST_WITHOUT_NAMESAKE: usize = 32;

fn stem(name: &str) -> Vec<String> {
    let mut words = words(name);
    words.retain(|word| !AFFIXES.contains(&word.as_str()));
    words
}

/// `tables` is every table that can be listed.
pub(super) async fn close_guessed_shards(
    scoped: &ScopedCatalogue,
    rules: &mut TableRules,
    tables: &[NamedTable],
) -> Result<()> {
    let listed: HashSet<_> = tables.iter().map(|it| (&*it.database, &*it.name)).collect();
    let stored = || tables.iter().filter(|table| table.is_merge_tree());
    let mut by_stem = HashMap::<_, Vec<_>>::new();
    for table in stored() {
        by_stem.entry(stem(&table.name)).or_default().push(table);
    }
    let mut without_namesake = 0;
    for rule in scoped.rules.restricting_patterns() {
        let Some(name) = &rule.table else { continue };
        let namesakes = by_stem.get(&stem(name)).map_or(&[][..], Vec::as_slice);
        let mut databases: BTreeSet<_> = match &rule.database {
            Some(database) => [&**database].into(),
            None => namesakes
                .iter()
                .map(|it| &*it.database)
                .chain([&*scoped.default_database])
                .collect(),
        };
        let names = BTreeSet::from([name.clone(), name.to_lowercase()]);
        databases.retain(|database| names.iter().all(|it| !listed.contains(&(database, it))));
        without_namesake += usize::from(namesakes.is_empty() && !databases.is_empty());
        if namesakes.is_empty() && without_namesake > MOST_WITHOUT_NAMESAKE {
            continue;
        }
        let places: Vec<_> = databases
            .into_iter()
            .flat_map(|database| names.iter().map(move |name| (database, name.clone())))
            .collect();
        for (database, name) in places {
            let found = scoped.catalogue.ungranted(database, &name).await?;
            let Ungranted::Distributed { twins } = &*found else { continue };
            let usual = scoped.catalogue.ungranted(database, &format!("{name}_local")).await?;
            let is_twin =
                |it: &&NamedTable| twins.contains(&(it.database.clone(), it.name.clone()));
            let shards: Vec<_> = match namesakes {
                // The role has revoked that one too.
                [] if !matches!(*usual, Ungranted::Absent) => Vec::new(),
                [] => stored().filter(is_twin).collect(),
                _ => namesakes.to_vec(),
            };
            for NamedTable { database: place, name: shard, .. } in shards {
                let shard = Pattern { database: Some(place.clone()), table: Some(shard.clone()) };
                rules.close(shard, Cause::UnseenShard { of: format!("{database}.{name}") });
            }
        }
    }
    Ok(())
}

//! Extends a scope's rules to the other names that what they restrict goes by: the table that a
//! misspelt rule meant, a Distributed table's shard table, and a table that is filled from another.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use super::{copies, near_misses, unseen_shards};
use crate::{
    auth::rules::{Pattern, TableRules},
    catalogue::{MAX_PROXY_DEPTH, Shard, TTL, lookups, shards},
    error::{Kind, Result},
    policy::ScopedCatalogue,
    store::Age,
};

/// The scope's rules, with each that restricts a table covering its other names too.
pub(in crate::policy) async fn full_rules(scoped: &ScopedCatalogue) -> Result<Arc<TableRules>> {
    if scoped.rules.restricting_patterns().next().is_none() {
        return Ok(scoped.rules.clone());
    }
    let load = || extended_rules(scoped.without_call());
    Ok(scoped.memory.full_rules.get(&scoped.rules.id, Age::AtMost(TTL), load).await?.value)
}

async fn extended_rules(scoped: ScopedCatalogue) -> Result<TableRules> {
    let mut rules = scoped.rules.for_other_names(scoped.default_database.clone());
    let witnesses = witnesses(&scoped).await;
    let mut tables = Vec::new();
    for witness in &witnesses {
        tables.extend(lookups::all_tables(&witness.reader).await?);
    }
    tables.sort_unstable();
    tables.dedup();
    near_misses::close(&mut rules, &tables, &scoped.catalogue).await?;
    unseen_shards::close_guessed_shards(&scoped, &mut rules, &tables).await?;
    // Each table that is newly covered may have other names of its own.
    loop {
        let known = rules.restricting_patterns().count();
        cover_shard_tables(&mut rules, &witnesses).await?;
        let with_shards = rules.restricting_patterns().count();
        for witness in &witnesses {
            copies::close_copies(witness, &mut rules).await?;
        }
        let with_copies = rules.restricting_patterns().count();
        if with_copies == with_shards && (witnesses.len() == 1 || with_shards == known) {
            return Ok(rules);
        }
    }
}

/// The logins to ask how tables are related. A scope's own login may be blind to just the tables
/// that the scope restricts, so the connection's is asked too, if it works.
async fn witnesses(scoped: &ScopedCatalogue) -> Vec<ScopedCatalogue> {
    let mut witnesses = vec![scoped.clone()];
    if let Some(usual) = scoped.logins.usual.clone()
        && usual.overview(Age::Any).await.is_ok()
    {
        witnesses.push(ScopedCatalogue {
            reader: usual.reader(),
            catalogue: usual,
            ..scoped.clone()
        });
    }
    witnesses
}

async fn cover_shard_tables(rules: &mut TableRules, witnesses: &[ScopedCatalogue]) -> Result<()> {
    let mut patterns: Vec<_> = rules.restricting_patterns().cloned().collect();
    // A shard table may itself be Distributed, so each that is newly covered is looked up in turn.
    for _ in 0..=MAX_PROXY_DEPTH {
        let mut databases = Vec::new();
        let mut names = Vec::new();
        for pattern in &patterns {
            match pattern.in_lower_case() {
                Pattern { table: Some(name), .. } => names.push(name),
                Pattern { database, .. } => databases.extend(database),
            }
        }
        let mut covered = HashSet::new();
        let mut tables = BTreeMap::new();
        for witness in witnesses {
            for table in shards::distributed_tables(&witness.reader, &databases, &names).await? {
                // 26.11 shows no definition to a login that has a grant on only some of the columns.
                let key = (table.database.clone(), table.name.clone());
                if !table.definition.is_empty() || !tables.contains_key(&key) {
                    tables.insert(key, table);
                }
            }
        }
        for table in tables.into_values() {
            if !rules.restrict(&table.database, &table.name) {
                continue;
            }
            let Shard { database, name, .. } = table.shard().ok_or_else(unknown_shard)?;
            let shard = Pattern { database, table: Some(name) };
            if rules.cover(&table.database, &table.name, &shard) {
                covered.insert(shard);
            }
        }
        if covered.is_empty() {
            return Ok(());
        }
        patterns = covered.into_iter().collect();
    }
    Err(unknown_shard())
}

fn unknown_shard() -> crate::error::Error {
    Kind::Unavailable
        .because("Your scope restricts a Distributed table whose shard table cannot be told.")
        .hint("Ask the operator to define it as Distributed('cluster', 'database', 'table'), and to let the connection's own account see that definition.")
}

//! Fills a [`Tables`] with what one call needs. A database that fails is noted, and spoils no other.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    sync::Arc,
    time::Duration,
};

use futures_util::{StreamExt, stream};
use tokio::time::Instant;

use super::{
    Catalogue, MAX_PROXY_DEPTH, Table, Tables,
    shards::{SHARD_TTL, ShardTable},
    sources::Dependency,
};
use crate::{error::Result, store::Age};

/// Look-ups in flight for one call, which leaves most executors to queries.
pub(crate) const AT_ONCE: usize = 4;
/// Past this many names in one database, listing it is cheaper than asking for each.
pub(crate) const MOST_LOOKED_UP: usize = 16;
/// Past this many databases in one call, those that do not exist are first ruled out.
const MOST_DATABASES_TRIED: usize = 4;

type Names = BTreeMap<String, BTreeSet<String>>;

/// Gathers the tables that have these databases and names.
pub(crate) async fn named<'a>(
    tables: &mut Tables,
    catalogue: &Catalogue,
    names: impl IntoIterator<Item = (&'a str, &'a str)>,
    age: Age,
) -> Result<()> {
    by_name(tables, catalogue, names, age, true).await
}

/// As [`named`], for names that are seldom a table's, so that their absence is remembered too.
pub(crate) async fn possible<'a>(
    tables: &mut Tables,
    catalogue: &Catalogue,
    names: impl IntoIterator<Item = (&'a str, &'a str)>,
    age: Age,
) -> Result<()> {
    by_name(tables, catalogue, names, age, false).await
}

async fn by_name<'a>(
    tables: &mut Tables,
    catalogue: &Catalogue,
    names: impl IntoIterator<Item = (&'a str, &'a str)>,
    age: Age,
    are_expected: bool,
) -> Result<()> {
    let mut wanted = Names::new();
    for (database, name) in names {
        wanted.entry(database.into()).or_default().insert(name.into());
    }
    if wanted.len() > MOST_DATABASES_TRIED {
        let overview = catalogue.overview(Age::FRESH).await?;
        wanted.retain(|database, _| overview.databases.contains_key(database));
    }
    look_up(tables, catalogue, wanted, age, are_expected).await;
    Ok(())
}

pub(crate) async fn listings(
    tables: &mut Tables,
    catalogue: &Catalogue,
    databases: Vec<String>,
    age: Age,
) {
    let loads = stream::iter(databases).map(|database| async move {
        let loaded = catalogue.listing(&database, age).await;
        (database, loaded)
    });
    for (database, loaded) in loads.buffer_unordered(AT_ONCE).collect::<Vec<_>>().await {
        match loaded {
            Ok(listing) => {
                tables.listings.insert(database, listing.value);
            }
            Err(error) => {
                tables.failures.insert(database, error);
            }
        }
    }
}

async fn look_up(
    tables: &mut Tables,
    catalogue: &Catalogue,
    mut wanted: Names,
    age: Age,
    are_expected: bool,
) {
    wanted.values_mut().for_each(|names| names.retain(|name| !name.is_empty()));
    let (many, few): (Names, Names) =
        wanted.into_iter().partition(|(_, names)| names.len() > MOST_LOOKED_UP);
    listings(tables, catalogue, many.keys().cloned().collect(), age).await;
    // A name that a listing lacks may be a table made a moment ago.
    let lacking = many.iter().filter(|(database, names)| {
        are_expected
            && tables.is_listed(database)
            && names.iter().any(|name| tables.get(database, name).is_none())
    });
    let lacking = lacking.map(|(database, _)| database.clone()).collect();
    listings(tables, catalogue, lacking, Age::FRESH).await;

    let mut pairs = Vec::new();
    for (database, names) in few {
        pairs.extend(names.into_iter().map(|name| (database.clone(), name)));
    }
    let loads = stream::iter(pairs).map(|(database, name)| async move {
        let loaded = catalogue.table(&database, &name, age, are_expected).await;
        (database, name, loaded)
    });
    for (database, name, loaded) in loads.buffer_unordered(AT_ONCE).collect::<Vec<_>>().await {
        match loaded {
            Ok(table) => {
                tables.looked_up.entry(database).or_default().insert(name, table);
            }
            Err(error) => {
                tables.failures.insert(database, error);
            }
        }
    }
}

/// Gathers the tables that those of `level` read, then the tables that these read, and so on. What a
/// remote database has not told within `patience` stays unknown.
pub(crate) async fn sources_of(
    tables: &mut Tables,
    catalogue: &Catalogue,
    mut level: Vec<Arc<Table>>,
    age: Age,
    patience: Option<Duration>,
) -> Result<()> {
    let deadline = patience.map(|patience| Instant::now() + patience);
    level.retain(|table| !table.is_system());
    let mut seen = HashSet::new();
    for _ in 0..MAX_PROXY_DEPTH {
        let mut expected = Names::new();
        let mut possible = Names::new();
        let mut whole = BTreeSet::new();
        let mut calls_functions = false;
        for (table, sources) in level.iter().filter_map(|table| Some((table, table.sources()?))) {
            calls_functions |= !sources.functions.is_empty();
            for source in &sources.tables {
                match source {
                    Dependency::Named { database, name, must_exist } => {
                        let names = if *must_exist { &mut expected } else { &mut possible };
                        for database in tables.places(table, database) {
                            if tables.entry(database, name).is_none() {
                                names.entry(database.into()).or_default().insert(name.clone());
                            }
                        }
                    }
                    Dependency::Matching { database, .. } => {
                        whole.extend((!tables.is_listed(database)).then(|| database.clone()));
                    }
                }
            }
        }
        if calls_functions && tables.overview.is_none() {
            tables.overview = Some(catalogue.overview(age).await?.value);
        }
        if let Some(deadline) =
            deadline.filter(|_| whole.len() + expected.len() + possible.len() > 0)
        {
            let overview = catalogue.overview(Age::Any).await?;
            let is_remote =
                |name: &String| overview.databases.contains_key(name) && !overview.is_local(name);
            let remote_whole = whole.extract_if(.., is_remote).collect();
            let remote_expected = expected.extract_if(.., |name, _| is_remote(name)).collect();
            let remote_possible = possible.extract_if(.., |name, _| is_remote(name)).collect();
            let remote = async {
                listings(tables, catalogue, remote_whole, age).await;
                look_up(tables, catalogue, remote_expected, age, true).await;
                look_up(tables, catalogue, remote_possible, age, false).await;
            };
            let _ = tokio::time::timeout_at(deadline, remote).await;
        }
        listings(tables, catalogue, whole.into_iter().collect(), age).await;
        if age != Age::FRESH {
            listings(tables, catalogue, outdated_listings(tables, &level), Age::FRESH).await;
        }
        look_up(tables, catalogue, expected, age, true).await;
        look_up(tables, catalogue, possible, age, false).await;
        shard_tables(tables, catalogue, &level, age).await;
        let next = level.iter().filter_map(|table| tables.sources(table)).flatten();
        level = next.filter(|source| seen.insert(Arc::as_ptr(source).addr())).cloned().collect();
        if level.is_empty() {
            break;
        }
    }
    Ok(())
}

/// The databases whose listing may be older than a Merge table of `level`, and so lack its tables.
fn outdated_listings(tables: &Tables, level: &[Arc<Table>]) -> Vec<String> {
    let mut outdated = BTreeSet::new();
    for table in level {
        for source in table.sources().into_iter().flat_map(|sources| &sources.tables) {
            if let Dependency::Matching { database, .. } = source
                && let Some(listing) = tables.listings.get(database)
                && (*database == table.database && !listing.0.contains_key(&table.name)
                    || tables.sources(table).is_some_and(|found| found.is_empty()))
            {
                outdated.insert(database.clone());
            }
        }
    }
    outdated.into_iter().collect()
}

/// Asks the shards about those of `level` that are Distributed over a table which this node lacks.
async fn shard_tables(tables: &mut Tables, catalogue: &Catalogue, level: &[Arc<Table>], age: Age) {
    let is_lacking = |table: &&Arc<Table>| {
        table.shard_name().is_some_and(|(database, name)| {
            // A node in front of a cluster often gives its table the name that the shards use.
            let is_itself = database == table.database && name == table.name;
            is_itself || matches!(tables.entry(database, name), Some(None))
        })
    };
    let age = if age == Age::Any { age } else { Age::AtMost(SHARD_TTL) };
    let lacking: Vec<_> = level.iter().filter(is_lacking).cloned().collect();
    let loads = stream::iter(lacking).map(|table| async move {
        let loaded = catalogue.shard_table(&table, age).await;
        ((table.database.clone(), table.name.clone()), loaded)
    });
    for (key, loaded) in loads.buffer_unordered(AT_ONCE).collect::<Vec<_>>().await {
        tables.on_shards.insert(key, loaded.unwrap_or(ShardTable::Unanswered));
    }
}

//! Loads and remembers one connection's catalogue, for each of its logins.
//!
//! A [`RefreshedMap`] runs each load in a task of its own, and turns a panic there into an error.
//! The load's queries have their own deadline and place in the queue. So a caller who is slow,
//! limited or gone holds up nobody else who needs the same tables.

use std::{collections::HashMap, sync::Arc, time::Duration};

use super::{
    Columns, Flows, Formulas, Listing, Overview, Reader, Table, Ungranted,
    lookups::{self, grants::Grants, remote::RemoteDatabases},
    shards::{self, ShardTable},
};
use crate::{
    error::Result,
    store::{Age, Dated, HeapBytes, RefreshedMap},
};

/// How long a scope check may rely on what ClickHouse said.
pub(crate) const TTL: Duration = Duration::from_secs(10);

const OVERVIEW_BYTES: usize = 16 << 20;
const LISTING_BYTES: usize = 128 << 20;
const TABLE_BYTES: usize = 16 << 20;
const COLUMN_BYTES: usize = 32 << 20;
/// How old a listing may be before a table of any age that is taken from it is looked up again.
const LISTED_RENEWAL: Duration = Duration::from_secs(60);

/// Names one thing that a login sees. The fields that it does not need are empty.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    login: u64,
    database: String,
    table: String,
    is_limited: bool,
}

impl HeapBytes for Key {
    fn heap_bytes(&self) -> usize {
        self.database.len() + self.table.len()
    }
}

/// What is remembered of one connection. Its logins share the room, but no entry.
pub(crate) struct CatalogueMemory {
    overviews: RefreshedMap<Key, Overview>,
    flows: RefreshedMap<Key, Flows>,
    listings: RefreshedMap<Key, Listing>,
    tables: RefreshedMap<Key, Option<Arc<Table>>>,
    columns: RefreshedMap<Key, Columns>,
    formulas: RefreshedMap<Key, Formulas>,
    ungranted: RefreshedMap<Key, Ungranted>,
    shard_tables: RefreshedMap<Key, ShardTable>,
    remote: RemoteDatabases,
}

impl Default for CatalogueMemory {
    fn default() -> Self {
        Self {
            overviews: RefreshedMap::new(OVERVIEW_BYTES),
            flows: RefreshedMap::new(TABLE_BYTES),
            listings: RefreshedMap::new(LISTING_BYTES),
            tables: RefreshedMap::new(TABLE_BYTES),
            columns: RefreshedMap::new(COLUMN_BYTES),
            formulas: RefreshedMap::new(COLUMN_BYTES),
            ungranted: RefreshedMap::new(TABLE_BYTES),
            shard_tables: RefreshedMap::new(TABLE_BYTES),
            remote: RemoteDatabases::default(),
        }
    }
}

/// One login's catalogue, loaded a piece at a time, so that a database that is huge, slow or
/// broken costs only those who ask for it.
#[derive(Clone)]
pub(crate) struct Catalogue {
    memory: Arc<CatalogueMemory>,
    reader: Reader,
}

impl Catalogue {
    /// `reader` must belong to no call, and must give each query a deadline of its own.
    pub(crate) fn new(memory: Arc<CatalogueMemory>, reader: Reader) -> Self {
        Self { memory, reader }
    }

    /// Runs SQL under the catalogue's own deadline and place in the queue.
    pub(crate) fn reader(&self) -> Reader {
        self.reader.clone()
    }

    /// `reader`, fit for look-ups in `database`, which may be on another server.
    pub(crate) async fn reader_in(&self, database: &str, reader: &Reader) -> Result<Reader> {
        let overview = match self.overview(Age::Any).await {
            Ok(known) if known.databases.contains_key(database) => known,
            _ => self.overview(Age::FRESH).await?,
        };
        Ok(reader.in_database(self.memory.remote.get(&overview, database)))
    }

    pub(crate) async fn overview(&self, age: Age) -> Result<Dated<Overview>> {
        let load = || {
            let reader = self.reader();
            async move { lookups::overview(&reader).await }
        };
        self.memory.overviews.get(&self.key("", ""), age, load).await
    }

    pub(crate) async fn flows(&self, age: Age) -> Result<Dated<Flows>> {
        let load = || {
            let reader = self.reader();
            async move { Flows::read(&reader).await }
        };
        self.memory.flows.get(&self.key("", ""), age, load).await
    }

    pub(crate) async fn listing(&self, database: &str, age: Age) -> Result<Dated<Listing>> {
        let key = self.key(database, "");
        let load = || {
            self.load_in(&key, async |reader, key| lookups::listing(&reader, &key.database).await)
        };
        self.memory.listings.get(&key, age, load).await
    }

    /// If the table `is_expected`, `None` is always a fresh answer: it may have been made a moment ago.
    pub(crate) async fn table(
        &self,
        database: &str,
        name: &str,
        age: Age,
        is_expected: bool,
    ) -> Result<Option<Arc<Table>>> {
        let key = self.key(database, name);
        let load = || {
            self.load_in(&key, async |reader, key| {
                lookups::table(&reader, &key.database, &key.table).await
            })
        };
        let last = self.memory.tables.last(&key);
        let newer_listing = self.memory.listings.last(&self.key(database, "")).filter(|listing| {
            age.allows(listing) && last.as_ref().is_none_or(|last| last.as_of < listing.as_of)
        });
        if let Some(listing) = &newer_listing
            && let Some(table) = listing.0.get(name)
        {
            let after = if let Age::AtMost(max_age) = age { max_age / 2 } else { LISTED_RENEWAL };
            self.memory.tables.renew(&key, listing, after, load);
            return Ok(Some(table.clone()));
        }
        let was_absent = newer_listing.is_some() || last.is_none_or(|last| last.is_none());
        let age = if was_absent && is_expected { Age::FRESH } else { age };
        Ok((*self.memory.tables.get(&key, age, load).await?).clone())
    }

    /// What the shards say of the table under this Distributed one.
    pub(crate) async fn shard_table(&self, table: &Arc<Table>, age: Age) -> Result<ShardTable> {
        // The key holds the definition, since a table may be made again over other shards.
        let key = self.key(&table.database, &table.definition);
        let load = || {
            let reader = self.reader();
            let table = table.clone();
            async move { shards::shard_table(&reader, &table).await }
        };
        Ok((*self.memory.shard_tables.get(&key, age, load).await?).clone())
    }

    /// With `is_limited`, the names of columns that the login may not see are read too.
    pub(crate) async fn columns(
        &self,
        table: &Table,
        is_limited: bool,
        age: Age,
    ) -> Result<Dated<Columns>> {
        let key = Key { is_limited, ..self.key(&table.database, &table.name) };
        let load = || {
            self.load_in(&key, async |reader, key| {
                lookups::columns_of(&reader, &key.database, &key.table, key.is_limited).await
            })
        };
        self.memory.columns.get(&key, age, load).await
    }

    /// The formulas of one table, or of all in the database.
    pub(crate) async fn formulas(
        &self,
        database: &str,
        table: Option<&str>,
        age: Age,
    ) -> Result<Dated<Formulas>> {
        let key = self.key(database, table.unwrap_or_default());
        let load = || {
            self.load_in(&key, async |reader, key| {
                let table = Some(&*key.table).filter(|name| !name.is_empty());
                Formulas::read(&reader, &key.database, table).await
            })
        };
        self.memory.formulas.get(&key, age, load).await
    }

    /// What can be told of a name that no listing has. The answer may be a minute old.
    pub(crate) async fn ungranted(&self, database: &str, name: &str) -> Result<Dated<Ungranted>> {
        let key = self.key(database, name);
        // Every call of a scope may wait for this, so it must not wait for another server.
        let overview = self.overview(Age::Any).await?;
        let is_remote = overview.databases.contains_key(database) && !overview.is_local(database);
        let load = || {
            let reader = self.reader();
            let key = key.clone();
            async move {
                match is_remote {
                    true => Ok(Ungranted::Unknown),
                    false => Ungranted::read(&reader, &key.database, &key.table).await,
                }
            }
        };
        self.memory.ungranted.get(&key, Age::AtMost(shards::SHARD_TTL), load).await
    }

    /// See [`lookups::fingerprints`]. A remote database has none, and if one database spoils the
    /// look-up, then no other has either.
    pub(crate) async fn fingerprints(&self, databases: &[String]) -> Result<HashMap<String, u64>> {
        let overview = self.overview(Age::Any).await?;
        let local: Vec<_> = databases.iter().filter(|it| overview.is_local(it)).cloned().collect();
        Ok(match local.is_empty() {
            true => HashMap::new(),
            false => lookups::fingerprints(&self.reader, &local).await.unwrap_or_default(),
        })
    }

    /// The grants that are in force now.
    pub(crate) async fn grants(&self) -> Result<Grants> {
        Grants::read(&self.reader).await
    }

    pub(crate) fn login_id(&self) -> u64 {
        self.reader.caller_id()
    }

    fn key(&self, database: &str, table: &str) -> Key {
        Key {
            login: self.login_id(),
            database: database.into(),
            table: table.into(),
            is_limited: false,
        }
    }

    /// A load in the database of `key`. It outlives its waiter, so it gets copies of what it needs.
    fn load_in<T, F, L>(&self, key: &Key, load: L) -> impl Future<Output = Result<T>> + use<T, F, L>
    where
        L: FnOnce(Reader, Key) -> F,
        F: Future<Output = Result<T>>,
    {
        let this = self.clone();
        let key = key.clone();
        async move { load(this.reader_in(&key.database, &this.reader).await?, key).await }
    }
}

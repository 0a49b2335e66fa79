//! Loads and remembers one connection's catalogue, for each of its logins.
//!
//! Its queries have their own deadline and place in the queue, and run in tasks of their own. So a
//! caller who is slow, limited or gone holds up nobody else who needs the same tables.

use std::{collections::HashMap, sync::Arc, time::Duration};

use actix::{Actor, Addr, Context, Handler, Message};
use futures_util::{StreamExt, stream};

use super::{
    reply::{answer_in_task, ask},
    requester::Requester,
};
use crate::{
    auth::Caller,
    catalogue::{
        Catalogue, Columns, DatabaseIndex, Flows, Formulas, Listing, Loading, Overview, Reader,
        RemoteDatabases, Table, Ungranted,
        gather::AT_ONCE,
        lookups::{self, grants::Grants},
        shards,
    },
    error::Result,
    policy::Readers,
    store::{Age, Dated, HeapBytes, RefreshedMap},
};

const OVERVIEW_BYTES: usize = 16 << 20;
const LISTING_BYTES: usize = 128 << 20;
const TABLE_BYTES: usize = 16 << 20;
const COLUMN_BYTES: usize = 32 << 20;
const INDEX_BYTES: usize = 256 << 20;
/// Changed grants do not show in a fingerprint, so even an unchanged index is built again.
const INDEX_MAX_AGE: Duration = Duration::from_secs(300);
/// How old a listing may be before a table of any age that is taken from it is looked up again.
const LISTED_RENEWAL: Duration = Duration::from_secs(60);

/// A login, and as much of a database, a table and a way to read it as names one thing.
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

struct Memory {
    overviews: RefreshedMap<Key, Overview>,
    flows: RefreshedMap<Key, Flows>,
    listings: RefreshedMap<Key, Listing>,
    tables: RefreshedMap<Key, Option<Arc<Table>>>,
    columns: RefreshedMap<Key, Columns>,
    formulas: RefreshedMap<Key, Formulas>,
    ungranted: RefreshedMap<Key, Ungranted>,
    indexes: RefreshedMap<Key, DatabaseIndex>,
    shard_tables: RefreshedMap<Key, Option<Arc<Table>>>,
    remote: RemoteDatabases,
}

pub(crate) struct CatalogueActor(Arc<Memory>);

impl Default for CatalogueActor {
    fn default() -> Self {
        Self(Arc::new(Memory {
            overviews: RefreshedMap::new(OVERVIEW_BYTES),
            flows: RefreshedMap::new(TABLE_BYTES),
            listings: RefreshedMap::new(LISTING_BYTES),
            tables: RefreshedMap::new(TABLE_BYTES),
            columns: RefreshedMap::new(COLUMN_BYTES),
            formulas: RefreshedMap::new(COLUMN_BYTES),
            ungranted: RefreshedMap::new(TABLE_BYTES),
            indexes: RefreshedMap::new(INDEX_BYTES),
            shard_tables: RefreshedMap::new(TABLE_BYTES),
            remote: RemoteDatabases::default(),
        }))
    }
}

impl Actor for CatalogueActor {
    type Context = Context<Self>;
}

struct Load(Box<dyn FnOnce(Arc<Memory>) + Send>);

impl Message for Load {
    type Result = ();
}

impl Handler<Load> for CatalogueActor {
    type Result = ();

    fn handle(&mut self, Load(start): Load, _: &mut Context<Self>) {
        start(self.0.clone());
    }
}

/// One login's way to the actor.
pub(crate) struct LoginCatalogue {
    pub(crate) actor: Addr<CatalogueActor>,
    pub(crate) requester: Arc<Requester>,
}

impl LoginCatalogue {
    fn ask<T: Send + 'static, F>(
        &self,
        load: impl FnOnce(Loader) -> F + Send + 'static,
    ) -> Loading<T>
    where
        F: Future<Output = Result<T>> + 'static,
    {
        let (actor, requester) = (self.actor.clone(), self.requester.clone());
        Box::pin(ask(move |reply| {
            actor.do_send(Load(Box::new(|memory| {
                answer_in_task(reply, load(Loader { memory, requester }))
            })));
        }))
    }

    fn key(&self, database: &str, table: &str) -> Key {
        Key {
            login: self.requester.caller.id,
            database: database.into(),
            table: table.into(),
            is_limited: false,
        }
    }
}

impl Readers for LoginCatalogue {
    fn reader_as(&self, caller: Arc<Caller>) -> Arc<dyn Reader> {
        Arc::new(Requester { caller, state: Arc::default(), ..Requester::clone(&self.requester) })
    }
}

impl Catalogue for LoginCatalogue {
    fn reader(&self) -> Arc<dyn Reader> {
        self.requester.clone()
    }

    fn reader_in(&self, database: &str, reader: Arc<dyn Reader>) -> Loading<Arc<dyn Reader>> {
        let key = self.key(database, "");
        self.ask(async move |loader| loader.reader_in(&key, reader).await)
    }

    fn shard_table(&self, table: Arc<Table>, age: Age) -> Loading<Option<Arc<Table>>> {
        // By the definition, since a table may be made again over other shards.
        let key = self.key(&table.database, &table.definition);
        self.ask(async move |loader| {
            let load = || {
                let (reader, table) = (loader.requester.clone(), table.clone());
                async move { shards::shard_table(&*reader, &table).await }
            };
            Ok((*loader.memory.shard_tables.get(&key, age, load).await?).clone())
        })
    }

    fn overview(&self, age: Age) -> Loading<Dated<Overview>> {
        self.ask(async move |loader| loader.overview(age).await)
    }

    fn flows(&self, age: Age) -> Loading<Dated<Flows>> {
        let key = self.key("", "");
        self.ask(async move |loader| {
            let load = || {
                let reader = loader.requester.clone();
                async move { Flows::read(&*reader).await }
            };
            loader.memory.flows.get(&key, age, load).await
        })
    }

    fn listing(&self, database: &str, age: Age) -> Loading<Dated<Listing>> {
        let key = self.key(database, "");
        self.ask(move |loader| loader.listing(key, age))
    }

    fn table(
        &self,
        database: &str,
        name: &str,
        age: Age,
        is_expected: bool,
    ) -> Loading<Option<Arc<Table>>> {
        let key = self.key(database, name);
        self.ask(move |loader| loader.table(key, age, is_expected))
    }

    fn columns(&self, table: &Table, is_limited: bool, age: Age) -> Loading<Dated<Columns>> {
        let key = Key { is_limited, ..self.key(&table.database, &table.name) };
        self.ask(async move |loader| {
            let load = || {
                loader.with_reader(&key, async |reader, key| {
                    lookups::columns_of(&*reader, &key.database, &key.table, key.is_limited).await
                })
            };
            loader.memory.columns.get(&key, age, load).await
        })
    }

    fn formulas(&self, database: &str, table: Option<&str>, age: Age) -> Loading<Dated<Formulas>> {
        let key = self.key(database, table.unwrap_or_default());
        self.ask(async move |loader| {
            let load = || {
                loader.with_reader(&key, async |reader, key| {
                    let table = Some(&*key.table).filter(|name| !name.is_empty());
                    Formulas::read(&*reader, &key.database, table).await
                })
            };
            loader.memory.formulas.get(&key, age, load).await
        })
    }

    fn ungranted(&self, database: &str, name: &str) -> Loading<Dated<Ungranted>> {
        let key = self.key(database, name);
        self.ask(async move |loader| {
            // Every call of a scope may wait for this, so none must wait for another server.
            let overview = loader.overview(Age::Any).await?;
            let is_remote =
                overview.databases.contains_key(&key.database) && !overview.is_local(&key.database);
            let load = || {
                let (reader, key) = (loader.requester.clone(), key.clone());
                async move {
                    match is_remote {
                        true => Ok(Ungranted::Unknown),
                        false => Ungranted::read(&*reader, &key.database, &key.table).await,
                    }
                }
            };
            loader.memory.ungranted.get(&key, Age::AtMost(shards::SHARD_TTL), load).await
        })
    }

    fn indexes(&self, databases: Vec<String>) -> Loading<Vec<Result<Arc<DatabaseIndex>>>> {
        let keys: Vec<_> = databases.iter().map(|database| self.key(database, "")).collect();
        self.ask(async move |loader| {
            let (overview, mut databases) = (loader.overview(Age::Any).await?, databases);
            databases.retain(|database| overview.is_local(database));
            // If one database spoils this, each is read on its own, and only that one fails.
            let mut fingerprints = match databases.is_empty() {
                true => HashMap::new(),
                false => {
                    lookups::fingerprints(&*loader.requester, &databases).await.unwrap_or_default()
                }
            };
            let loads = stream::iter(keys)
                .map(|key| loader.clone().index(fingerprints.remove(&key.database), key));
            Ok(loads.buffered(AT_ONCE).collect().await)
        })
    }

    fn grants(&self) -> Loading<Grants> {
        self.ask(async |loader| Grants::read(&*loader.requester).await)
    }
}

#[derive(Clone)]
struct Loader {
    memory: Arc<Memory>,
    requester: Arc<Requester>,
}

impl Loader {
    async fn overview(&self, age: Age) -> Result<Dated<Overview>> {
        let login = self.requester.caller.id;
        let key = Key { login, database: String::new(), table: String::new(), is_limited: false };
        let load = || {
            let reader = self.requester.clone();
            async move { lookups::overview(&*reader).await }
        };
        self.memory.overviews.get(&key, age, load).await
    }

    async fn reader_in(&self, key: &Key, reader: Arc<dyn Reader>) -> Result<Arc<dyn Reader>> {
        let overview = match self.overview(Age::Any).await {
            Ok(known) if known.databases.contains_key(&key.database) => known,
            _ => self.overview(Age::FRESH).await?,
        };
        Ok(self.memory.remote.reader(reader, &overview, &key.database))
    }

    /// A load in the database of `key`. It outlives its waiter, so it gets copies of what it needs.
    fn with_reader<T, F, L>(
        &self,
        key: &Key,
        load: L,
    ) -> impl Future<Output = Result<T>> + use<T, F, L>
    where
        L: FnOnce(Arc<dyn Reader>, Key) -> F,
        F: Future<Output = Result<T>>,
    {
        let (this, key) = (self.clone(), key.clone());
        async move { load(this.reader_in(&key, this.requester.clone()).await?, key).await }
    }

    async fn listing(self, key: Key, age: Age) -> Result<Dated<Listing>> {
        let load = || {
            self.with_reader(&key, async |reader, key| {
                lookups::listing(&*reader, &key.database).await
            })
        };
        self.memory.listings.get(&key, age, load).await
    }

    async fn table(self, key: Key, age: Age, is_expected: bool) -> Result<Option<Arc<Table>>> {
        let load = || {
            self.with_reader(&key, async |reader, key| {
                lookups::table(&*reader, &key.database, &key.table).await
            })
        };
        let last = self.memory.tables.last(&key);
        let listing = self.memory.listings.last(&Key { table: String::new(), ..key.clone() });
        let newer = listing.filter(|listing| {
            age.allows(listing) && last.as_ref().is_none_or(|last| last.as_of < listing.as_of)
        });
        if let Some((listing, table)) =
            newer.as_ref().and_then(|listing| Some((listing, listing.0.get(&key.table)?)))
        {
            let after = if let Age::AtMost(max_age) = age { max_age / 2 } else { LISTED_RENEWAL };
            self.memory.tables.renew(&key, listing, after, load);
            return Ok(Some(table.clone()));
        }
        let was_absent = newer.is_some() || last.is_none_or(|last| last.is_none());
        let age = if was_absent && is_expected { Age::FRESH } else { age };
        Ok((*self.memory.tables.get(&key, age, load).await?).clone())
    }

    async fn index(self, fingerprint: Option<String>, key: Key) -> Result<Arc<DatabaseIndex>> {
        let last = self.memory.indexes.last(&key);
        let is_unchanged =
            fingerprint.is_some() && last.is_some_and(|last| last.fingerprint == fingerprint);
        let load = || {
            let (this, key, fingerprint) = (self.clone(), key.clone(), fingerprint.clone());
            async move {
                let listing = this.clone().listing(key.clone(), Age::FRESH).await?;
                let reader = this.reader_in(&key, this.requester.clone()).await?;
                DatabaseIndex::build(&*reader, &key.database, listing.value, fingerprint).await
            }
        };
        let age = if is_unchanged { Age::AtMost(INDEX_MAX_AGE) } else { Age::FRESH };
        Ok(self.memory.indexes.get(&key, age, load).await?.value)
    }
}

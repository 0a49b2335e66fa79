//! The result cache, which also lets identical queries in flight share one execution.

use std::{
    collections::{HashMap, VecDeque},
    hash::{BuildHasher, RandomState},
    panic::AssertUnwindSafe,
    sync::Arc,
    time::{Duration, Instant},
};

use actix::{Actor, Addr, AsyncContext, Context, Handler, Message};
use dashmap::DashMap;
use futures_util::{
    FutureExt,
    future::{LocalBoxFuture, Shared, WeakShared},
};
use serde::Serialize;

use super::{Call, Reply, ask};
use crate::{
    access::Caller,
    config::Limits,
    db::RowSet,
    error::{Error, Result},
    sql::params::Params,
    telemetry::Metrics,
    text::to_json,
};

/// Past this many callers, the figures of those with no entries start again from zero.
const MAX_TALLIES: usize = 10_000;

/// The caller is part of the key, so nothing is ever shared between two of them.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct CacheKey {
    caller: u64,
    sql: Arc<str>,
    params: Option<Arc<str>>,
}

impl CacheKey {
    pub(crate) fn new(caller: &Caller, sql: &str, params: &Params) -> Self {
        let params = (!params.is_empty())
            .then(|| to_json(&params.iter().collect::<std::collections::BTreeMap<_, _>>()).into());
        Self { caller: caller.id, sql: sql.into(), params }
    }

    pub(super) fn len(&self) -> usize {
        self.sql.len() + self.params.as_ref().map_or(0, |params| params.len())
    }
}

#[derive(Clone)]
pub(crate) struct Answer {
    pub(crate) rows: Arc<RowSet>,
    /// Set for a cache hit.
    pub(crate) age: Option<Duration>,
}

#[derive(Serialize)]
pub(crate) struct Stats {
    entries: usize,
    max_entries: usize,
    ttl_ms: u128,
    bytes: usize,
    #[serde(flatten)]
    tally: Tally,
}

#[derive(Serialize, Default, Clone, Copy)]
struct Tally {
    hits: u64,
    misses: u64,
    evictions: u64,
}

struct Entry {
    rows: Arc<RowSet>,
    stored: Instant,
    /// When its query began, so that a slower, older one cannot replace it.
    began: Instant,
}

/// What sessions may read directly. Only the actor writes to `entries`.
struct Store {
    entries: DashMap<CacheKey, Entry>,
    tallies: DashMap<u64, Tally>,
    limits: Limits,
    metrics: Arc<Metrics>,
}

impl Store {
    fn hit(&self, key: &CacheKey) -> Option<Answer> {
        let entry = self.entries.get(key)?;
        let age = Some(entry.stored.elapsed()).filter(|age| *age < self.limits.cache_ttl)?;
        self.tallies.entry(key.caller).or_default().hits += 1;
        self.metrics.cache_hits.inc();
        Some(Answer { rows: entry.rows.clone(), age: Some(age) })
    }

    /// The sizes of one caller's live entries.
    fn sizes(&self, caller: u64) -> Vec<usize> {
        let own = self.entries.iter().filter(|entry| entry.key().caller == caller);
        let live = own.filter(|entry| entry.stored.elapsed() < self.limits.cache_ttl);
        live.map(|entry| entry.key().len() + entry.rows.bytes()).collect()
    }
}

pub(crate) struct Cache {
    store: Arc<Store>,
    actor: Addr<CacheActor>,
    hasher: RandomState,
}

impl Cache {
    pub(super) fn start(limits: Limits, metrics: Arc<Metrics>) -> Self {
        let store =
            Arc::new(Store { entries: DashMap::new(), tallies: DashMap::new(), limits, metrics });
        let actor =
            CacheActor { store: store.clone(), order: VecDeque::new(), flights: HashMap::new() };
        Self { store, actor: actor.start(), hasher: RandomState::new() }
    }

    pub(crate) fn get(&self, key: &CacheKey) -> Option<Answer> {
        self.store.hit(key)
    }

    /// Runs `work` and keeps its result. Unless `fresh`, an equal query under way is joined instead.
    pub(crate) async fn fill<F>(
        &self,
        call: &Call,
        key: CacheKey,
        fresh: bool,
        work: impl FnOnce(Call) -> F + Send + 'static,
    ) -> Result<Answer>
    where
        F: Future<Output = Result<RowSet>> + 'static,
    {
        if !fresh {
            // All who share the query then look up its progress under one tag.
            call.set_tag(self.hasher.hash_one(&key));
        }
        let call = call.clone();
        let work = Box::new(|| work(call).boxed_local());
        ask(|reply| self.actor.do_send(Request::Fill { key, fresh, work, reply })).await
    }

    pub(crate) async fn clear(&self, caller: &Caller) -> Result<usize> {
        ask(|reply| self.actor.do_send(Request::Clear { caller: caller.id, reply })).await
    }

    pub(crate) fn stats(&self, caller: &Caller) -> Stats {
        let sizes = self.store.sizes(caller.id);
        Stats {
            entries: sizes.len(),
            max_entries: self.store.limits.cache_entries,
            ttl_ms: self.store.limits.cache_ttl.as_millis(),
            bytes: sizes.iter().sum(),
            tally: self.store.tallies.get(&caller.id).map(|tally| *tally).unwrap_or_default(),
        }
    }
}

type Work = Box<dyn FnOnce() -> LocalBoxFuture<'static, Result<RowSet>> + Send>;
type Execution = LocalBoxFuture<'static, Result<Arc<RowSet>>>;

enum Request {
    Fill { key: CacheKey, fresh: bool, work: Work, reply: Reply<Answer> },
    Land { key: CacheKey, began: Instant, rows: Option<Arc<RowSet>> },
    Clear { caller: u64, reply: Reply<usize> },
}

impl Message for Request {
    type Result = ();
}

/// Reports a flight's end to the actor however that comes, even by being dropped.
struct Landing {
    actor: Addr<CacheActor>,
    key: CacheKey,
    began: Instant,
    rows: Option<Arc<RowSet>>,
}

impl Drop for Landing {
    fn drop(&mut self) {
        self.actor.do_send(Request::Land {
            key: self.key.clone(),
            began: self.began,
            rows: self.rows.take(),
        });
    }
}

struct CacheActor {
    store: Arc<Store>,
    /// The keys, oldest first.
    order: VecDeque<CacheKey>,
    /// Held weakly: only waiters keep a query alive, so it stops when the last one leaves.
    flights: HashMap<CacheKey, Vec<(Instant, WeakShared<Execution>)>>,
}

impl Actor for CacheActor {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        context.run_interval(Duration::from_secs(5), |actor, _| actor.trim());
    }
}

impl Handler<Request> for CacheActor {
    type Result = ();

    fn handle(&mut self, request: Request, context: &mut Context<Self>) {
        match request {
            Request::Fill { key, fresh, work, mut reply } => {
                if let Some(answer) = (!fresh).then(|| self.store.hit(&key)).flatten() {
                    return drop(reply.send(Ok(answer)));
                }
                self.store.tallies.entry(key.caller).or_default().misses += 1;
                self.store.metrics.cache_misses.inc();
                let under_way = self.flights.get(&key).filter(|_| !fresh);
                let joined = under_way.and_then(|flights| {
                    flights.iter().rev().find_map(|(_, flight)| flight.upgrade())
                });
                let flight = joined.unwrap_or_else(|| self.take_off(key, work, context.address()));
                actix::spawn(async move {
                    tokio::select! {
                        result = flight => drop(reply.send(result.map(|rows| Answer { rows, age: None }))),
                        () = reply.closed() => {}
                    }
                });
            }
            Request::Land { key, began, rows } => self.land(key, began, rows),
            Request::Clear { caller, reply } => {
                let cleared = self.store.sizes(caller).len();
                self.store.entries.retain(|key, _| key.caller != caller);
                self.order.retain(|key| key.caller != caller);
                // A query that began before the clearing must not be joined or kept after it.
                self.flights.retain(|key, _| key.caller != caller);
                self.trim();
                let _ = reply.send(Ok(cleared));
            }
        }
    }
}

impl CacheActor {
    fn take_off(&mut self, key: CacheKey, work: Work, actor: Addr<Self>) -> Shared<Execution> {
        let began = Instant::now();
        let landing = Landing { actor, key: key.clone(), began, rows: None };
        let execution = async move {
            let mut landing = landing;
            let result = AssertUnwindSafe(async { work().await }).catch_unwind().await;
            let rows = Arc::new(result.unwrap_or_else(|_| Err(Error::internal()))?);
            Ok(landing.rows.insert(rows).clone())
        };
        let flight = execution.boxed_local().shared();
        self.flights.entry(key).or_default().extend(flight.downgrade().map(|weak| (began, weak)));
        flight
    }

    fn land(&mut self, key: CacheKey, began: Instant, rows: Option<Arc<RowSet>>) {
        let Some(flights) = self.flights.get_mut(&key) else { return };
        let Some(index) = flights.iter().position(|flight| flight.0 == began) else { return };
        flights.remove(index);
        if flights.is_empty() {
            self.flights.remove(&key);
        }
        let is_outdated = self.store.entries.get(&key).is_some_and(|entry| entry.began > began);
        let is_on = !self.store.limits.cache_ttl.is_zero() && self.store.limits.cache_entries > 0;
        if let Some(rows) = rows.filter(|_| is_on && !is_outdated) {
            if self
                .store
                .entries
                .insert(key.clone(), Entry { rows, stored: Instant::now(), began })
                .is_some()
            {
                self.order.retain(|other| *other != key);
            }
            self.order.push_back(key);
        }
        self.trim();
    }

    /// Drops what has expired, and then the oldest entries until the rest fit.
    fn trim(&mut self) {
        let Store { entries, tallies, limits, metrics } = &*self.store;
        while let Some(oldest) = self.order.front() {
            let is_live =
                entries.get(oldest).is_some_and(|entry| entry.stored.elapsed() < limits.cache_ttl);
            if is_live && self.order.len() <= limits.cache_entries {
                break;
            } else if is_live {
                tallies.entry(oldest.caller).or_default().evictions += 1;
                metrics.cache_evictions.inc();
            }
            entries.remove(oldest);
            self.order.pop_front();
        }
        metrics.cache_entries.set(self.order.len() as i64);
        if tallies.len() > MAX_TALLIES {
            let active: std::collections::HashSet<_> =
                self.order.iter().map(|key| key.caller).collect();
            tallies.retain(|caller, _| active.contains(caller));
        }
    }
}

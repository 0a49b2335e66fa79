//! The result cache, which also lets identical queries in flight share one execution.

use std::{
    collections::{HashMap, VecDeque},
    hash::{BuildHasher, RandomState},
    panic::AssertUnwindSafe,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use actix::{Actor, Addr, AsyncContext, Context, Handler, Message};
use dashmap::DashMap;
use futures_util::{
    FutureExt,
    future::{LocalBoxFuture, Shared, WeakShared},
};
use serde::Serialize;
use tokio::time::Instant;

use super::reply::{Reply, answer_in_task, ask};
use crate::{
    clickhouse::RowSet,
    config::Limits,
    error::{Error, Kind, Result},
    store::TtlMap,
    telemetry::Metrics,
};

/// What all results together may take, however many entries are allowed.
const MAX_BYTES: usize = 256 << 20;
/// Room for the figures of about 10,000 callers. Past it, the least active start again from zero.
const TALLY_BYTES: usize = 2 << 20;
const TRIM_EVERY: Duration = Duration::from_secs(5);
/// With less time left than this, a query whose shared run timed out is not worth a run of its own.
const WORTH_RETRYING: Duration = Duration::from_millis(200);

/// The caller and connection are part of the key, so nothing is ever shared between two of them.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct CacheKey {
    pub(crate) caller: u64,
    pub(crate) connection: usize,
    pub(crate) digest: [u8; 32],
}

#[derive(Clone)]
pub(crate) struct Fetched {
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
    tally: Arc<Counters>,
}

#[derive(Serialize, Default)]
struct Counters {
    hits: AtomicU64,
    misses: AtomicU64,
    evictions: AtomicU64,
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
    tallies: TtlMap<u64, Arc<Counters>>,
    limits: Limits,
    metrics: Arc<Metrics>,
}

impl Store {
    fn hit(&self, key: &CacheKey) -> Option<Fetched> {
        let entry = self.entries.get(key)?;
        let age = Some(entry.stored.elapsed()).filter(|age| *age < self.limits.cache_ttl)?;
        self.tally(key.caller).hits.fetch_add(1, Ordering::Relaxed);
        self.metrics.cache_hits.inc();
        Some(Fetched { rows: entry.rows.clone(), age: Some(age) })
    }

    fn tally(&self, caller: u64) -> Arc<Counters> {
        self.tallies.get(&caller).unwrap_or_else(|| {
            let tally = Arc::<Counters>::default();
            self.tallies.insert(caller, tally.clone(), size_of::<Counters>());
            tally
        })
    }

    /// The sizes of one caller's live entries.
    fn sizes(&self, caller: u64) -> Vec<usize> {
        let own = self.entries.iter().filter(|entry| entry.key().caller == caller);
        let live = own.filter(|entry| entry.stored.elapsed() < self.limits.cache_ttl);
        live.map(|entry| entry.rows.bytes()).collect()
    }
}

pub(crate) struct Cache {
    store: Arc<Store>,
    actor: Addr<CacheActor>,
    hasher: RandomState,
}

impl Cache {
    pub(crate) fn start(limits: Limits, metrics: Arc<Metrics>) -> Self {
        let tallies = TtlMap::new(TALLY_BYTES, Duration::MAX);
        let store = Arc::new(Store { entries: DashMap::new(), tallies, limits, metrics });
        let actor = CacheActor {
            store: store.clone(),
            order: VecDeque::new(),
            bytes: 0,
            running: HashMap::new(),
        };
        Self { store, actor: actor.start(), hasher: RandomState::new() }
    }

    pub(crate) fn get(&self, key: &CacheKey) -> Option<Fetched> {
        self.store.hit(key)
    }

    /// The same for equal keys, and never for another process's.
    pub(crate) fn tag(&self, key: &CacheKey) -> u64 {
        self.hasher.hash_one(key)
    }

    /// Runs `work` and keeps its result. Unless `is_fresh`, an equal query under way is joined instead.
    pub(crate) async fn fill<F>(
        &self,
        key: CacheKey,
        is_fresh: bool,
        deadline: Instant,
        work: impl Fn() -> F + Clone + Send + 'static,
    ) -> Result<Fetched>
    where
        F: Future<Output = Result<RowSet>> + 'static,
    {
        let mut is_retry = false;
        loop {
            let work = work.clone();
            let fill = Fill {
                key,
                is_fresh,
                is_retry,
                deadline,
                work: Box::new(move || work().boxed_local()),
            };
            let (result, its_deadline) =
                ask(|reply| self.actor.do_send(CacheMessage::Fill(fill, reply))).await?;
            // A query that was joined late ran out of its first caller's time, not of this one's.
            let now = Instant::now();
            is_retry = result.as_ref().is_err_and(|error| error.kind == Kind::Timeout)
                && now >= its_deadline
                && now + WORTH_RETRYING < deadline;
            if !is_retry {
                return result;
            }
        }
    }

    pub(crate) async fn clear(&self, caller: u64) -> Result<usize> {
        ask(|reply| self.actor.do_send(CacheMessage::Clear { caller, reply })).await
    }

    pub(crate) fn stats(&self, caller: u64) -> Stats {
        let sizes = self.store.sizes(caller);
        Stats {
            entries: sizes.len(),
            max_entries: self.store.limits.cache_entries,
            ttl_ms: self.store.limits.cache_ttl.as_millis(),
            bytes: sizes.iter().sum(),
            tally: self.store.tally(caller),
        }
    }
}

type SharedRun = LocalBoxFuture<'static, Result<Arc<RowSet>>>;

struct Fill {
    key: CacheKey,
    is_fresh: bool,
    /// Its miss has been counted already.
    is_retry: bool,
    deadline: Instant,
    work: Box<dyn FnOnce() -> LocalBoxFuture<'static, Result<RowSet>> + Send>,
}

enum CacheMessage {
    /// The reply has the deadline of the call that ran the query.
    Fill(Fill, Reply<(Result<Fetched>, Instant)>),
    Finished {
        key: CacheKey,
        began: Instant,
        rows: Option<Arc<RowSet>>,
    },
    Clear {
        caller: u64,
        reply: Reply<usize>,
    },
}

impl Message for CacheMessage {
    type Result = ();
}

/// Reports a query's end to the actor however that comes, even by being dropped.
struct FinishGuard {
    actor: Addr<CacheActor>,
    key: CacheKey,
    began: Instant,
    rows: Option<Arc<RowSet>>,
}

impl Drop for FinishGuard {
    fn drop(&mut self) {
        self.actor.do_send(CacheMessage::Finished {
            key: self.key,
            began: self.began,
            rows: self.rows.take(),
        });
    }
}

struct Running {
    began: Instant,
    deadline: Instant,
    /// Held weakly: only waiters keep a query alive, so it stops when the last one leaves.
    execution: WeakShared<SharedRun>,
}

struct CacheActor {
    store: Arc<Store>,
    /// The keys, oldest first.
    order: VecDeque<CacheKey>,
    /// Of all the entries.
    bytes: usize,
    running: HashMap<CacheKey, Vec<Running>>,
}

impl Actor for CacheActor {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        context.run_interval(TRIM_EVERY, |actor, _| actor.trim());
    }
}

impl Handler<CacheMessage> for CacheActor {
    type Result = ();

    fn handle(&mut self, request: CacheMessage, context: &mut Context<Self>) {
        match request {
            CacheMessage::Fill(fill, reply) => {
                if let Some(answer) = (!fill.is_fresh).then(|| self.store.hit(&fill.key)).flatten()
                {
                    return drop(reply.send(Ok((Ok(answer), fill.deadline))));
                }
                if !fill.is_retry {
                    self.store.tally(fill.key.caller).misses.fetch_add(1, Ordering::Relaxed);
                    self.store.metrics.cache_misses.inc();
                }
                let mut running = self
                    .running
                    .get(&fill.key)
                    .filter(|_| !fill.is_fresh)
                    .into_iter()
                    .flatten()
                    .rev();
                let joined = running.find_map(|it| Some((it.execution.upgrade()?, it.deadline)));
                let (execution, deadline) =
                    joined.unwrap_or_else(|| self.begin(fill, context.address()));
                answer_in_task(
                    reply,
                    execution.map(move |result| {
                        Ok((result.map(|rows| Fetched { rows, age: None }), deadline))
                    }),
                );
            }
            CacheMessage::Finished { key, began, rows } => self.finish(key, began, rows),
            CacheMessage::Clear { caller, reply } => {
                let cleared = self.store.sizes(caller).len();
                let (own, others) = self
                    .order
                    .iter()
                    .partition::<VecDeque<CacheKey>, _>(|key| key.caller == caller);
                own.iter().for_each(|key| self.remove(key));
                self.order = others;
                // A query that began before the clearing must not be joined or kept after it.
                self.running.retain(|key, _| key.caller != caller);
                self.trim();
                let _ = reply.send(Ok(cleared));
            }
        }
    }
}

impl CacheActor {
    fn begin(
        &mut self,
        Fill { key, deadline, work, .. }: Fill,
        actor: Addr<Self>,
    ) -> (Shared<SharedRun>, Instant) {
        let began = Instant::now();
        let guard = FinishGuard { actor, key, began, rows: None };
        let execution = async move {
            let mut guard = guard;
            let result = AssertUnwindSafe(async { work().await }).catch_unwind().await;
            let rows = Arc::new(result.unwrap_or_else(|_| Err(Error::internal()))?);
            Ok(guard.rows.insert(rows).clone())
        };
        let shared = execution.boxed_local().shared();
        self.running.entry(key).or_default().extend(shared.downgrade().map(|execution| Running {
            began,
            deadline,
            execution,
        }));
        (shared, deadline)
    }

    fn finish(&mut self, key: CacheKey, began: Instant, rows: Option<Arc<RowSet>>) {
        let Some(running) = self.running.get_mut(&key) else { return };
        let Some(index) = running.iter().position(|it| it.began == began) else { return };
        running.remove(index);
        if running.is_empty() {
            self.running.remove(&key);
        }
        let is_outdated = self.store.entries.get(&key).is_some_and(|entry| entry.began > began);
        let is_on = !self.store.limits.cache_ttl.is_zero() && self.store.limits.cache_entries > 0;
        if let Some(rows) = rows.filter(|_| is_on && !is_outdated) {
            self.bytes += rows.bytes();
            if let Some(old) =
                self.store.entries.insert(key, Entry { rows, stored: Instant::now(), began })
            {
                self.bytes -= old.rows.bytes();
                self.order.retain(|other| *other != key);
            }
            self.order.push_back(key);
        }
        self.trim();
    }

    fn remove(&mut self, key: &CacheKey) {
        self.bytes -= self.store.entries.remove(key).map_or(0, |(_, entry)| entry.rows.bytes());
    }

    /// Drops what has expired, and then the oldest entries until the rest fit.
    fn trim(&mut self) {
        let store = self.store.clone();
        while let Some(&oldest) = self.order.front() {
            let is_live = store
                .entries
                .get(&oldest)
                .is_some_and(|entry| entry.stored.elapsed() < store.limits.cache_ttl);
            if is_live && self.order.len() <= store.limits.cache_entries && self.bytes <= MAX_BYTES
            {
                break;
            } else if is_live {
                store.tally(oldest.caller).evictions.fetch_add(1, Ordering::Relaxed);
                store.metrics.cache_evictions.inc();
            }
            self.remove(&oldest);
            self.order.pop_front();
        }
        store.metrics.cache_entries.set(self.order.len() as i64);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::{Config, Variables};

    #[test]
    fn a_query_that_is_dropped_is_not_joined_later() {
        actix::System::new().block_on(async {
            let limits = Config::read(Variables::default(), None).ok().unwrap().default.limits;
            let metrics = Metrics::new(prometheus::Registry::new(), limits.timeout).unwrap();
            let cache = Cache::start(limits, metrics.into());
            let (key, deadline) = (
                CacheKey { caller: 0, connection: 0, digest: [0; 32] },
                Instant::now() + limits.timeout,
            );
            let endless = cache.fill(key, false, deadline, std::future::pending);
            assert!(tokio::time::timeout(Duration::from_millis(1), endless).await.is_err());
            cache.clear(1).await.unwrap();
            let second =
                cache.fill(key, false, deadline, async || Err(Kind::Busy.because("its own")));
            assert_eq!(second.await.err().unwrap().message, "its own");
        });
    }
}

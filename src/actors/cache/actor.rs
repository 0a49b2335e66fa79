//! The cache's actor. It owns the list of queries under way, and the order in which results go.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use actix::{Actor, Addr, AsyncContext, Context, Handler, Message};
use tokio::{sync::watch, time::Instant};

use super::{
    CacheKey, Fetched, Slot,
    store::{KeptRows, Store},
};
use crate::{
    actors::reply::Reply,
    clickhouse::{Checks, RowSet},
    error::Result,
    memory::RESULT_BYTES,
};

const TRIM_EVERY: Duration = Duration::from_secs(5);

/// `None` until the run has ended. A run that never begins closes its channel with no result.
pub(super) type RunResult = Option<Result<Arc<RowSet>>>;

pub(super) struct Find {
    pub(super) key: CacheKey,
    pub(super) may_join: bool,
    /// False for a call that asks again, whose miss has been counted already.
    pub(super) counts_miss: bool,
    pub(super) deadline: Instant,
    pub(super) reply: Reply<Found>,
}

impl Message for Find {
    type Result = ();
}

struct Finished {
    key: CacheKey,
    run: Run,
    result: RunResult,
}

impl Message for Finished {
    type Result = ();
}

pub(super) struct Clear {
    pub(super) caller: u64,
    pub(super) reply: Reply<usize>,
}

impl Message for Clear {
    type Result = ();
}

pub(super) enum Found {
    Kept(Fetched),
    /// The deadline is that of the call which runs the query.
    Running {
        result: watch::Receiver<RunResult>,
        deadline: Instant,
    },
    Nothing(Slot),
}

/// One execution of a query. Each call that waits for it holds a receiver of `result`.
#[derive(Clone)]
struct Run {
    /// Later runs have higher numbers.
    number: u64,
    deadline: Instant,
    result: watch::Sender<RunResult>,
}

/// Reports a run's end to the actor when it is dropped, so that not even a panic leaves a call waiting.
pub(super) struct Reservation {
    actor: Addr<CacheActor>,
    key: CacheKey,
    run: Run,
    result: RunResult,
}

impl Reservation {
    /// Sets what the waiting calls get once this is dropped.
    pub(super) fn set_result(&mut self, result: Result<Arc<RowSet>>) {
        self.result = Some(result);
    }

    /// Ends when no call waits for the run any more. Nobody can join it after that.
    pub(super) async fn abandoned(&self) {
        self.run.result.closed().await;
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let result = self.result.take();
        self.actor.do_send(Finished { key: self.key, run: self.run.clone(), result });
    }
}

pub(super) struct CacheActor {
    store: Arc<Store>,
    /// The keys of the kept results, oldest first.
    order: VecDeque<CacheKey>,
    /// The size of all the kept results.
    bytes: usize,
    running: HashMap<CacheKey, Vec<Run>>,
    runs_begun: u64,
}

impl Actor for CacheActor {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        context.run_interval(TRIM_EVERY, |actor, _| actor.trim());
    }
}

impl Handler<Find> for CacheActor {
    type Result = ();

    fn handle(&mut self, find: Find, context: &mut Context<Self>) {
        let Find { key, may_join, counts_miss, deadline, reply } = find;
        let found = if may_join { self.find(&key) } else { None };
        if counts_miss && !matches!(found, Some(Found::Kept(_))) {
            self.store.count_miss(&key);
        }
        let reserve = || Found::Nothing(self.reserve(key, deadline, context.address()));
        let _ = reply.send(Ok(found.unwrap_or_else(reserve)));
    }
}

impl Handler<Finished> for CacheActor {
    type Result = ();

    fn handle(&mut self, Finished { key, run, result }: Finished, _: &mut Context<Self>) {
        // The rows are kept first, so that a call's next query is sure to find them.
        if self.forget_run(&key, run.number)
            && let Some(Ok(rows)) = &result
        {
            self.keep(key, rows.clone(), run.number);
        }
        run.result.send_replace(result);
    }
}

impl Handler<Clear> for CacheActor {
    type Result = ();

    fn handle(&mut self, Clear { caller, reply }: Clear, _: &mut Context<Self>) {
        let _ = reply.send(Ok(self.clear(caller)));
    }
}

impl CacheActor {
    pub(super) fn new(store: Arc<Store>) -> Self {
        Self { store, order: VecDeque::new(), bytes: 0, running: HashMap::new(), runs_begun: 0 }
    }

    fn find(&self, key: &CacheKey) -> Option<Found> {
        if let Some(fetched) = self.store.hit(key) {
            return Some(Found::Kept(fetched));
        }
        let run = self.running.get(key)?.iter().rfind(|run| !run.result.is_closed())?;
        Some(Found::Running { result: run.result.subscribe(), deadline: run.deadline })
    }

    fn reserve(&mut self, key: CacheKey, deadline: Instant, actor: Addr<Self>) -> Slot {
        let (sender, receiver) = watch::channel(None);
        self.runs_begun += 1;
        let run = Run { number: self.runs_begun, deadline, result: sender };
        self.running.entry(key).or_default().push(run.clone());
        let reservation = Box::new(Reservation { actor, key, run, result: None });
        Slot { reservation, result: receiver }
    }

    /// Returns false if the caller has cleared their cache since the run began.
    fn forget_run(&mut self, key: &CacheKey, number: u64) -> bool {
        let Some(runs) = self.running.get_mut(key) else { return false };
        let Some(index) = runs.iter().position(|run| run.number == number) else { return false };
        runs.remove(index);
        if runs.is_empty() {
            self.running.remove(key);
        }
        true
    }

    fn keep(&mut self, key: CacheKey, rows: Arc<RowSet>, run: u64) {
        let limits = &self.store.limits;
        let is_off = limits.cache_ttl.is_zero() || limits.cache_entries == 0;
        let is_outdated = self.store.entries.get(&key).is_some_and(|entry| entry.run > run);
        if is_off
            || is_outdated
            || rows.bytes() > RESULT_BYTES
            || rows.checks == Checks::Interrupted
        {
            return;
        }
        self.bytes += rows.bytes();
        let entry = KeptRows { rows, stored: Instant::now(), run };
        if let Some(old) = self.store.entries.insert(key, entry) {
            self.bytes -= old.rows.bytes();
            self.order.retain(|other| *other != key);
        }
        self.order.push_back(key);
        self.trim();
    }

    /// Returns how many live results the caller had.
    fn clear(&mut self, caller: u64) -> usize {
        let cleared = self.store.sizes(caller).len();
        let (own, others): (VecDeque<CacheKey>, _) =
            self.order.iter().partition(|key| key.query.caller == caller);
        own.iter().for_each(|key| self.remove(key));
        self.order = others;
        // A query that began before the clearing must not be joined or kept after it.
        self.running.retain(|key, _| key.query.caller != caller);
        self.trim();
        cleared
    }

    fn remove(&mut self, key: &CacheKey) {
        self.bytes -= self.store.entries.remove(key).map_or(0, |(_, entry)| entry.rows.bytes());
    }

    /// Drops what has expired, and then the oldest entries until the rest fit.
    fn trim(&mut self) {
        while let Some(&oldest) = self.order.front() {
            let store = &self.store;
            if store.entries.get(&oldest).is_some_and(|entry| store.is_live(&entry)) {
                if self.order.len() <= store.limits.cache_entries && self.bytes <= RESULT_BYTES {
                    break;
                }
                store.count_eviction(&oldest);
            }
            self.remove(&oldest);
            self.order.pop_front();
        }
        self.store.metrics.cache_entries.set(self.order.len() as i64);
    }
}

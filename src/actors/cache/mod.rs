//! The result cache, which also lets identical queries in flight share one execution.
//!
//! A hit is read straight from the [`store`]. On a miss, the [`actor`] either points to the same
//! query under way, or reserves a [`Slot`] for the caller to fill. It runs nothing itself.

mod actor;
mod store;

use std::{
    hash::{BuildHasher, RandomState},
    sync::Arc,
    time::Duration,
};

use actix::{Actor, Addr};
use tokio::{sync::watch, time::Instant};

pub(crate) use self::store::Stats;
use self::{
    actor::{CacheActor, Clear, Find, Found, Reservation, RunResult},
    store::Store,
};
use super::reply::ask;
use crate::{
    call::Advice,
    clickhouse::RowSet,
    config::Limits,
    error::{Error, Kind, Result},
    sql::{Caps, RequestKey},
    telemetry::Metrics,
};

/// With less time left than this, a query whose shared run timed out is not worth a run of its own.
const WORTH_RETRYING: Duration = Duration::from_millis(200);

/// All that decides which SQL a request comes to. The caller and connection are part of it, so
/// nothing is ever shared between two of them.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct QueryKey {
    pub(crate) caller: u64,
    pub(crate) connection: usize,
    pub(crate) request: RequestKey,
    pub(crate) caps: Caps,
}

/// All that a kept result depends on, apart from the data.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct CacheKey {
    pub(crate) query: QueryKey,
    pub(crate) advice: Advice,
    /// The version of what the team has declared, on which notes and fixes depend.
    pub(crate) declared: Option<u64>,
}

#[derive(Clone)]
pub(crate) struct Fetched {
    pub(crate) rows: Arc<RowSet>,
    /// Set for a cache hit.
    pub(crate) age: Option<Duration>,
}

pub(crate) enum Lookup {
    /// What came of another call's run of the query.
    Shared(Result<Fetched>),
    Reserved(Slot),
}

pub(crate) struct Cache {
    store: Arc<Store>,
    actor: Addr<CacheActor>,
    hasher: RandomState,
}

impl Cache {
    pub(crate) fn start(limits: Limits, metrics: Arc<Metrics>) -> Self {
        let store = Arc::new(Store::new(limits, metrics));
        let actor = CacheActor::new(store.clone()).start();
        Self { store, actor, hasher: RandomState::new() }
    }

    pub(crate) fn get(&self, key: &CacheKey) -> Option<Fetched> {
        self.store.hit(key)
    }

    /// The same for equal keys, and never for another process's.
    pub(crate) fn tag(&self, key: &CacheKey) -> u64 {
        self.hasher.hash_one(key)
    }

    /// Waits for the same query if it is under way and `may_join`, or else reserves a slot for it.
    pub(crate) async fn join_or_reserve(
        &self,
        key: CacheKey,
        may_join: bool,
        deadline: Instant,
    ) -> Result<Lookup> {
        let mut counts_miss = true;
        loop {
            let find = |reply| Find { key, may_join, counts_miss, deadline, reply };
            match ask(|reply| self.actor.do_send(find(reply))).await? {
                Found::Kept(fetched) => return Ok(Lookup::Shared(Ok(fetched))),
                Found::Nothing(slot) => return Ok(Lookup::Reserved(slot)),
                Found::Running { result, deadline: its_deadline } => {
                    counts_miss = false;
                    // The call that reserved the slot may have left before it began the query.
                    let Some(result) = result_of(result).await else { continue };
                    // A query that was joined late ran out of its first caller's time, not of this one's.
                    let now = Instant::now();
                    let tries_again = result.as_ref().is_err_and(|it| it.kind == Kind::Timeout)
                        && now >= its_deadline
                        && now + WORTH_RETRYING < deadline;
                    if !tries_again {
                        return Ok(Lookup::Shared(result.map(|rows| Fetched { rows, age: None })));
                    }
                }
            }
        }
    }

    pub(crate) async fn clear(&self, caller: u64) -> Result<usize> {
        ask(|reply| self.actor.do_send(Clear { caller, reply })).await
    }

    pub(crate) fn stats(&self, caller: u64) -> Stats {
        self.store.stats(caller)
    }
}

/// The right to run a query for all who ask for it meanwhile.
pub(crate) struct Slot {
    reservation: Box<Reservation>,
    result: watch::Receiver<RunResult>,
}

impl Slot {
    /// Runs `work` and keeps its rows. It has a task of its own, so it goes on for as long as any
    /// call waits for it, and stops when the last one leaves.
    pub(crate) async fn fill(
        self,
        work: impl Future<Output = Result<RowSet>> + 'static,
    ) -> Result<Arc<RowSet>> {
        let Self { mut reservation, result } = self;
        // This stands if `work` panics.
        reservation.set_result(Err(Error::internal()));
        actix::spawn(async move {
            tokio::select! {
                biased;
                rows = work => reservation.set_result(rows.map(Arc::new)),
                () = reservation.abandoned() => {}
            }
        });
        result_of(result).await.ok_or_else(Error::internal)?
    }
}

async fn result_of(mut result: watch::Receiver<RunResult>) -> RunResult {
    result.wait_for(Option::is_some).await.ok()?.clone()
}

#[cfg(test)]
mod tests;

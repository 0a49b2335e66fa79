//! The kept results and each caller's figures, which any call may read without the actor.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use dashmap::DashMap;
use serde::Serialize;
use tokio::time::Instant;

use super::{CacheKey, Fetched};
use crate::{clickhouse::RowSet, config::Limits, store::TtlMap, telemetry::Metrics};

/// Room for the figures of about 10,000 callers. Past it, the least active start again from zero.
const COUNTER_BYTES: usize = 2 << 20;

#[derive(Serialize)]
pub(crate) struct Stats {
    entries: usize,
    max_entries: usize,
    ttl_ms: u128,
    bytes: usize,
    #[serde(flatten)]
    counters: Arc<Counters>,
}

#[derive(Serialize, Default)]
struct Counters {
    hits: AtomicU64,
    misses: AtomicU64,
    evictions: AtomicU64,
}

pub(super) struct KeptRows {
    pub(super) rows: Arc<RowSet>,
    pub(super) stored: Instant,
    /// The number of its run, so that a slower run which began earlier cannot replace it.
    pub(super) run: u64,
}

pub(super) struct Store {
    /// Only the actor writes to this.
    pub(super) entries: DashMap<CacheKey, KeptRows>,
    counters: TtlMap<u64, Arc<Counters>>,
    pub(super) limits: Limits,
    pub(super) metrics: Arc<Metrics>,
}

impl Store {
    pub(super) fn new(limits: Limits, metrics: Arc<Metrics>) -> Self {
        let counters = TtlMap::new(COUNTER_BYTES, std::time::Duration::MAX);
        Self { entries: DashMap::new(), counters, limits, metrics }
    }

    pub(super) fn hit(&self, key: &CacheKey) -> Option<Fetched> {
        let entry = self.entries.get(key).filter(|entry| self.is_live(entry))?;
        self.counters(key.query.caller).hits.fetch_add(1, Ordering::Relaxed);
        self.metrics.cache_hits.inc();
        Some(Fetched { rows: entry.rows.clone(), age: Some(entry.stored.elapsed()) })
    }

    pub(super) fn count_miss(&self, key: &CacheKey) {
        self.counters(key.query.caller).misses.fetch_add(1, Ordering::Relaxed);
        self.metrics.cache_misses.inc();
    }

    pub(super) fn count_eviction(&self, key: &CacheKey) {
        self.counters(key.query.caller).evictions.fetch_add(1, Ordering::Relaxed);
        self.metrics.cache_evictions.inc();
    }

    pub(super) fn is_live(&self, entry: &KeptRows) -> bool {
        entry.stored.elapsed() < self.limits.cache_ttl
    }

    /// The sizes of one caller's live entries.
    pub(super) fn sizes(&self, caller: u64) -> Vec<usize> {
        let own = self.entries.iter().filter(|entry| entry.key().query.caller == caller);
        own.filter(|entry| self.is_live(entry)).map(|entry| entry.rows.bytes()).collect()
    }

    pub(super) fn stats(&self, caller: u64) -> Stats {
        let sizes = self.sizes(caller);
        Stats {
            entries: sizes.len(),
            max_entries: self.limits.cache_entries,
            ttl_ms: self.limits.cache_ttl.as_millis(),
            bytes: sizes.iter().sum(),
            counters: self.counters(caller),
        }
    }

    fn counters(&self, caller: u64) -> Arc<Counters> {
        self.counters.get_or_default(&caller, size_of::<Counters>())
    }
}

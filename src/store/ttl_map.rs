//! A map that is bounded in bytes, and whose entries expire.

use std::{hash::Hash, time::Duration};

use quick_cache::{Equivalent, Weighter, sync::Cache};
use tokio::time::Instant;

/// What an entry takes beyond the heap bytes of its key and value: its slot, and small allocations.
const ENTRY_BYTES: usize = 200;

#[derive(Clone)]
struct Entry<V> {
    value: V,
    bytes: usize,
    stored: Instant,
}

#[derive(Clone)]
struct ByBytes;

impl<K, V> Weighter<K, Entry<V>> for ByBytes {
    fn weight(&self, _: &K, entry: &Entry<V>) -> u64 {
        (entry.bytes + ENTRY_BYTES) as u64
    }
}

/// When it is full, the entries used least make way.
pub(crate) struct TtlMap<K, V> {
    entries: Cache<K, Entry<V>, ByBytes>,
    ttl: Duration,
}

impl<K: Eq + Hash, V: Clone> TtlMap<K, V> {
    pub(crate) fn new(max_bytes: usize, ttl: Duration) -> Self {
        // So small an estimate gives one shard, whose entries may then take the whole budget.
        Self { entries: Cache::with_weighter(16, max_bytes as u64, ByBytes), ttl }
    }

    pub(crate) fn get<Q: Hash + Equivalent<K> + ?Sized>(&self, key: &Q) -> Option<V> {
        let entry = self.entries.get(key)?;
        if entry.stored.elapsed() < self.ttl {
            return Some(entry.value);
        }
        self.entries.remove(key);
        None
    }

    pub(crate) fn remove<Q: Hash + Equivalent<K> + ?Sized>(&self, key: &Q) -> Option<V> {
        let (_, entry) = self.entries.remove(key)?;
        (entry.stored.elapsed() < self.ttl).then_some(entry.value)
    }

    pub(crate) fn retain(&self, keeps: impl Fn(&K) -> bool) {
        self.entries.retain(|key, _| keeps(key));
    }

    /// `bytes` is what the key and value hold on the heap. An entry past the budget is not kept.
    pub(crate) fn insert(&self, key: K, value: V, bytes: usize) {
        self.entries.insert(key, Entry { value, bytes, stored: Instant::now() });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn entries_expire_and_stay_within_the_budget() {
        let map = TtlMap::new(100_000, Duration::from_secs(10));
        (0..1000).for_each(|key| map.insert(key, (), 10_000));
        let kept = || (0..1000).filter_map(|key| map.get(&key)).count();
        assert!((5..=10).contains(&kept()));
        tokio::time::advance(Duration::from_secs(10)).await;
        assert_eq!(kept(), 0);
    }

    #[tokio::test]
    async fn one_entry_may_take_most_of_the_budget_but_no_more() {
        let map = TtlMap::new(100_000, Duration::from_secs(10));
        map.insert("large", (), 80_000);
        map.insert("huge", (), 200_000);
        assert_eq!([map.get("large"), map.get("huge")], [Some(()), None]);
    }
}

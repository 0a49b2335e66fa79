//! A map that is bounded in bytes, and whose entries expire.

use std::{convert::Infallible, hash::Hash, sync::Arc, time::Duration};

use quick_cache::{Equivalent, Weighter, sync::Cache};
use tokio::time::Instant;

use super::upkeep::{Store, looked_after, note_added};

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

pub(super) struct Entries<K, V> {
    cache: Cache<K, Entry<V>, ByBytes>,
    max_bytes: u64,
    ttl: Duration,
}

/// When it is full, the entries used least make way. Clones share the entries.
pub(crate) struct TtlMap<K, V>(pub(super) Arc<Entries<K, V>>);

impl<K, V> Clone for TtlMap<K, V> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<K: Eq + Hash + Send + Sync + 'static, V: Clone + Send + Sync + 'static> TtlMap<K, V> {
    pub(crate) fn new(max_bytes: usize, ttl: Duration) -> Self {
        let max_bytes = max_bytes as u64;
        // So small an estimate gives one shard, whose entries may then take the whole budget.
        let cache = Cache::with_weighter(16, max_bytes, ByBytes);
        Self(looked_after(Entries { cache, max_bytes, ttl }))
    }

    pub(crate) fn get<Q: Hash + Equivalent<K> + ?Sized>(&self, key: &Q) -> Option<V> {
        self.0.cache.get(key).filter(|entry| self.0.is_live(entry)).map(|entry| entry.value)
    }

    /// Threads that ask at once get the same value. `bytes` is as for [`Self::insert`].
    pub(crate) fn get_or_default(&self, key: &K, bytes: usize) -> V
    where
        K: Clone,
        V: Default,
    {
        self.get(key).unwrap_or_else(|| {
            self.0.cache.remove_if(key, |entry| !self.0.is_live(entry));
            let new = || Entry { value: V::default(), bytes, stored: Instant::now() };
            let Ok(entry) = self.0.cache.get_or_insert_with(key, || Ok::<_, Infallible>(new()));
            note_added(bytes + ENTRY_BYTES);
            entry.value
        })
    }

    pub(crate) fn remove<Q: Hash + Equivalent<K> + ?Sized>(&self, key: &Q) -> Option<V> {
        let (_, entry) = self.0.cache.remove(key)?;
        self.0.is_live(&entry).then_some(entry.value)
    }

    pub(crate) fn retain(&self, keeps: impl Fn(&K) -> bool) {
        self.0.cache.retain(|key, _| keeps(key));
    }

    /// `bytes` is what the key and value hold on the heap. An entry past the budget is not kept.
    pub(crate) fn insert(&self, key: K, value: V, bytes: usize) {
        self.0.cache.insert(key, Entry { value, bytes, stored: Instant::now() });
        note_added(bytes + ENTRY_BYTES);
    }
}

impl<K, V> Entries<K, V> {
    fn is_live(&self, entry: &Entry<V>) -> bool {
        entry.stored.elapsed() < self.ttl
    }
}

impl<K: Eq + Hash + Send + Sync, V: Clone + Send + Sync> Store for Entries<K, V> {
    fn free_expired(&self) {
        self.cache.retain(|_, entry| self.is_live(entry));
    }

    fn bytes(&self) -> usize {
        self.cache.weight() as usize
    }

    fn shrink_to(&self, bytes: usize) {
        self.cache.set_capacity(bytes as u64);
        self.cache.set_capacity(self.max_bytes);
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

//! Frees what has expired in every store, and keeps all of them within one budget.

use std::{
    sync::{
        Arc, Mutex, PoisonError, Weak,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use crate::memory::STORE_BYTES;

const SWEEP_EVERY: Duration = Duration::from_secs(10);
/// The stores are weighed each time that so much has been added to them.
const WEIGH_EVERY_BYTES: usize = 4 << 20;

/// No store is shrunk below this for the sake of others that cannot shrink.
const LEAST_BYTES: usize = 4 << 20;

static STORES: Mutex<Vec<Weak<dyn Store>>> = Mutex::new(Vec::new());
static UNWEIGHED_BYTES: AtomicUsize = AtomicUsize::new(0);

pub(crate) trait Store: Send + Sync {
    fn free_expired(&self);

    fn bytes(&self) -> usize;

    /// Drops what is used least, as far as it may, until it has at most `bytes`.
    fn shrink_to(&self, bytes: usize);
}

/// The store is looked after for as long as it lives.
pub(crate) fn looked_after<S: Store + 'static>(store: S) -> Arc<S> {
    let store = Arc::new(store);
    let weak = Arc::downgrade(&store);
    STORES.lock().unwrap_or_else(PoisonError::into_inner).push(weak);
    store
}

fn stores() -> Vec<Arc<dyn Store>> {
    let mut stores = STORES.lock().unwrap_or_else(PoisonError::into_inner);
    stores.retain(|store| store.strong_count() > 0);
    stores.iter().filter_map(Weak::upgrade).collect()
}

/// Never ends.
pub(crate) async fn sweep_regularly() {
    loop {
        tokio::time::sleep(SWEEP_EVERY).await;
        stores().iter().for_each(|store| store.free_expired());
    }
}

pub(super) fn note_added(bytes: usize) {
    if UNWEIGHED_BYTES.fetch_add(bytes, Ordering::Relaxed) + bytes >= WEIGH_EVERY_BYTES {
        UNWEIGHED_BYTES.store(0, Ordering::Relaxed);
        fit(stores(), STORE_BYTES);
    }
}

fn fit(mut stores: Vec<Arc<dyn Store>>, budget: usize) {
    let total: usize = stores.iter().map(|store| store.bytes()).sum();
    let mut excess = total.saturating_sub(budget);
    stores.sort_by_cached_key(|store| store.bytes());
    while let Some(largest) = stores.pop().filter(|_| excess > 0) {
        let before = largest.bytes();
        largest.shrink_to(before.saturating_sub(excess).max(LEAST_BYTES));
        excess = excess.saturating_sub(before.saturating_sub(largest.bytes()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::TtlMap;

    #[tokio::test(start_paused = true)]
    async fn the_largest_store_makes_way_and_expired_entries_go_unasked() {
        let [small, large] = [10, 90].map(|count| {
            let map = TtlMap::new(100 << 20, Duration::from_secs(5));
            (0..count).for_each(|key| map.insert(key, (), 999_800));
            map.0
        });
        fit(vec![small.clone(), large.clone()], 50_000_000);
        assert_eq!([small.bytes(), large.bytes()], [10_000_000, 40_000_000]);
        tokio::time::advance(Duration::from_secs(5)).await;
        large.free_expired();
        assert_eq!(large.bytes(), 0);
    }
}

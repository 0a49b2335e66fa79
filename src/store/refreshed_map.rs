//! [`Refreshed`] values by key, in a [`TtlMap`].

use std::{hash::Hash, sync::Arc, time::Duration};

use super::{Dated, Refreshed, TtlMap};
use crate::error::{Kind, Result};

/// After this, a value that may be of any age is renewed in the background.
const RENEW_AFTER: Duration = Duration::from_secs(60);
/// How long a failed load is not tried again for a value that may be of any age.
const REST_AFTER_FAILURE: Duration = Duration::from_secs(10);
/// A value that nothing has renewed for this long is dropped.
const KEEP_FOR: Duration = Duration::from_secs(24 * 3600);

/// How old a value may be.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Age {
    AtMost(Duration),
    /// Only the first load is waited for.
    Any,
}

impl Age {
    pub(crate) const FRESH: Self = Self::AtMost(Duration::ZERO);

    pub(crate) fn allows<T>(self, value: &Dated<T>) -> bool {
        match self {
            Self::AtMost(max_age) => value.as_of.elapsed() < max_age,
            Self::Any => true,
        }
    }
}

pub(crate) trait HeapBytes {
    /// Roughly what this holds on the heap.
    fn heap_bytes(&self) -> usize;
}

impl<T: HeapBytes> HeapBytes for Option<T> {
    fn heap_bytes(&self) -> usize {
        self.as_ref().map_or(0, T::heap_bytes)
    }
}

impl<T: HeapBytes> HeapBytes for Arc<T> {
    fn heap_bytes(&self) -> usize {
        size_of::<T>() + T::heap_bytes(self)
    }
}

impl<T: HeapBytes> HeapBytes for Vec<T> {
    fn heap_bytes(&self) -> usize {
        self.iter().map(|item| size_of::<T>() + item.heap_bytes()).sum()
    }
}

impl HeapBytes for String {
    fn heap_bytes(&self) -> usize {
        self.len()
    }
}

impl HeapBytes for u64 {
    fn heap_bytes(&self) -> usize {
        0
    }
}

pub(crate) struct RefreshedMap<K, T>(TtlMap<K, Refreshed<T>>);

impl<K, T> RefreshedMap<K, T>
where
    K: Eq + Hash + Clone + HeapBytes + Send + Sync + 'static,
    T: HeapBytes + Send + Sync + 'static,
{
    pub(crate) fn new(max_bytes: usize) -> Self {
        Self(TtlMap::new(max_bytes, KEEP_FOR))
    }

    /// The value as last loaded, however long ago.
    pub(crate) fn last(&self, key: &K) -> Option<Dated<T>> {
        self.0.get(key)?.last()
    }

    pub(crate) async fn get<F>(&self, key: &K, age: Age, load: impl Fn() -> F) -> Result<Dated<T>>
    where
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let slot = self.slot(key);
        match (age, slot.last()) {
            (Age::AtMost(max_age), _) => {
                slot.get(max_age, || self.weighed(key, &slot, load())).await
            }
            (Age::Any, Some(last)) => {
                self.renew(key, &last, RENEW_AFTER, load);
                Ok(last)
            }
            (Age::Any, None) if slot.has_failed_within(REST_AFTER_FAILURE) => {
                Err(Kind::Unavailable
                    .because("A look-up in ClickHouse failed a moment ago.")
                    .hint("Try again in a few seconds."))
            }
            (Age::Any, None) => slot.get(RENEW_AFTER, || self.weighed(key, &slot, load())).await,
        }
    }

    /// Starts a load in the background if `known`, which stands in for the value, is past `after`.
    pub(crate) fn renew<U, F>(
        &self,
        key: &K,
        known: &Dated<U>,
        after: Duration,
        load: impl FnOnce() -> F,
    ) where
        F: Future<Output = Result<T>> + Send + 'static,
    {
        if known.as_of.elapsed() > after {
            let slot = self.slot(key);
            if !slot.has_failed_within(REST_AFTER_FAILURE) {
                slot.refresh(|| self.weighed(key, &slot, load()));
            }
        }
    }

    fn slot(&self, key: &K) -> Refreshed<T> {
        self.0.get_or_default(key, key.heap_bytes())
    }

    /// A value's size is known only once it has loaded, so its entry is stored again then.
    fn weighed<F>(
        &self,
        key: &K,
        slot: &Refreshed<T>,
        load: F,
    ) -> impl Future<Output = Result<T>> + use<K, T, F>
    where
        F: Future<Output = Result<T>>,
    {
        let map = self.0.clone();
        let key = key.clone();
        let slot = slot.clone();
        async move {
            let value = load.await?;
            let bytes = key.heap_bytes() + size_of::<T>() + value.heap_bytes();
            map.insert(key, slot, bytes);
            Ok(value)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn values_count_against_the_budget_once_loaded() {
        let map = RefreshedMap::new(100_000);
        for key in 0..100u64 {
            map.get(&key, Age::Any, || async { Ok("x".repeat(10_000)) }).await.unwrap();
        }
        assert!((5..10).contains(&(0..100).filter_map(|key| map.last(&key)).count()));
    }

    #[tokio::test(start_paused = true)]
    async fn a_value_of_any_age_is_given_at_once_and_renewed() {
        let map = RefreshedMap::new(1000);
        let get =
            async |value: u64| *map.get(&0, Age::Any, || async move { Ok(value) }).await.unwrap();
        assert_eq!([get(1).await, get(2).await], [1, 1]);
        tokio::time::sleep(RENEW_AFTER * 2).await;
        assert_eq!(get(3).await, 1);
        tokio::time::sleep(Duration::from_secs(1)).await;
        assert_eq!(get(4).await, 3);
    }
}

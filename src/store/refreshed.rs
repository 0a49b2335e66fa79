//! One value that is loaded again as it ages.

use std::{
    ops::Deref,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use futures_util::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use tokio::time::Instant;

use crate::error::{Error, Result};

/// A value, and when its load began: it is at least that new.
pub(crate) struct Dated<T> {
    pub(crate) value: Arc<T>,
    pub(crate) as_of: Instant,
}

impl<T> Clone for Dated<T> {
    fn clone(&self) -> Self {
        Self { value: self.value.clone(), as_of: self.as_of }
    }
}

impl<T> Deref for Dated<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

type Load<T> = Shared<BoxFuture<'static, Result<Dated<T>>>>;

struct State<T> {
    last: Option<Dated<T>>,
    /// The load under way, and when it began.
    loading: Option<(Instant, Load<T>)>,
    /// When the latest load ended, if it failed.
    failed: Option<Instant>,
}

/// One load runs at a time, in a task of its own, so a waiter who leaves costs the others nothing.
/// A load must therefore keep its own deadline. Clones share the value.
pub(crate) struct Refreshed<T>(Arc<Mutex<State<T>>>);

impl<T> Clone for Refreshed<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Default for Refreshed<T> {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(State { last: None, loading: None, failed: None })))
    }
}

impl<T: Send + Sync + 'static> Refreshed<T> {
    fn state(&self) -> MutexGuard<'_, State<T>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The value as last loaded, however long ago.
    pub(crate) fn last(&self) -> Option<Dated<T>> {
        self.state().last.clone()
    }

    /// Whether the latest load failed less than `span` ago.
    pub(crate) fn has_failed_within(&self, span: Duration) -> bool {
        self.state().failed.is_some_and(|failed| failed.elapsed() < span)
    }

    /// The value as it was no more than `max_age` ago. One that is past half that age is renewed
    /// in the background, so that steady use never waits.
    pub(crate) async fn get<F>(&self, max_age: Duration, load: impl Fn() -> F) -> Result<Dated<T>>
    where
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let asked = Instant::now();
        let age = |as_of: Instant| asked.saturating_duration_since(as_of);
        loop {
            if let Some(last) = self.last().filter(|last| age(last.as_of) <= max_age) {
                if age(last.as_of) > max_age / 2 && !self.has_failed_within(max_age / 2) {
                    self.refresh(&load);
                }
                return Ok(last);
            }
            let (began, loading) = self.load_unless_loading(&load);
            let loaded = loading.await;
            // A load that began too long ago may have missed what the waiter is looking for.
            if age(began) <= max_age {
                return loaded;
            }
        }
    }

    /// Starts a load, unless one is under way, and does not wait for it.
    pub(crate) fn refresh<F>(&self, load: impl FnOnce() -> F)
    where
        F: Future<Output = Result<T>> + Send + 'static,
    {
        drop(self.load_unless_loading(load));
    }

    /// `load` is called under the lock, so it must leave this value alone until it is polled.
    fn load_unless_loading<F>(&self, load: impl FnOnce() -> F) -> (Instant, Load<T>)
    where
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let start = || {
            let this = self.clone();
            let as_of = Instant::now();
            let loading = std::panic::AssertUnwindSafe(load()).catch_unwind();
            let task = tokio::spawn(async move {
                let loaded = loading.await.unwrap_or_else(|_| Err(Error::internal()));
                let loaded = loaded.map(|value| Dated { value: Arc::new(value), as_of });
                let mut state = this.state();
                state.loading = None;
                state.failed = loaded.is_err().then(Instant::now);
                state.last = loaded.clone().ok().or(state.last.take());
                loaded
            });
            (
                as_of,
                task.map(|ended| ended.unwrap_or_else(|_| Err(Error::internal()))).boxed().shared(),
            )
        };
        self.state().loading.get_or_insert_with(start).clone()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering};

    use tokio::time::{sleep, timeout};

    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    /// Each load takes a second, and gives its own number.
    fn counting() -> impl Fn() -> BoxFuture<'static, Result<u32>> {
        let loads = AtomicU32::new(0);
        move || {
            let number = loads.fetch_add(1, Ordering::Relaxed) + 1;
            sleep(SECOND).map(move |()| Ok(number)).boxed()
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_load_outlives_its_waiter_and_is_shared() {
        let value = Refreshed::default();
        let load = counting();
        assert!(timeout(SECOND / 2, value.get(10 * SECOND, &load)).await.is_err());
        assert_eq!(*value.get(10 * SECOND, &load).await.unwrap(), 1);
    }

    #[tokio::test(start_paused = true)]
    async fn a_load_that_began_too_early_is_not_taken_for_fresh() {
        let value = Refreshed::default();
        let load = counting();
        value.refresh(&load);
        sleep(SECOND / 2).await;
        assert_eq!(*value.get(Duration::ZERO, &load).await.unwrap(), 2);
    }

    #[tokio::test(start_paused = true)]
    async fn an_ageing_value_is_renewed_without_a_wait() {
        let value = Refreshed::default();
        let load = counting();
        value.get(10 * SECOND, &load).await.unwrap();
        sleep(5 * SECOND).await;
        assert_eq!(*value.get(10 * SECOND, &load).await.unwrap(), 1);
        sleep(2 * SECOND).await;
        assert_eq!(*value.last().unwrap(), 2);
    }

    #[tokio::test(start_paused = true)]
    async fn a_failed_load_is_an_error_and_keeps_the_last_value() {
        let value = Refreshed::default();
        value.get(SECOND, counting()).await.unwrap();
        sleep(SECOND).await;
        assert!(value.get(SECOND, || async { panic!("in a load") }).await.is_err());
        assert!(value.has_failed_within(SECOND) && *value.last().unwrap() == 1);
    }
}

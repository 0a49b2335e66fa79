//! The one budget for memory, and its parts. Together they fit in the Helm chart's 1 GiB.
//!
//! Work takes its whole share of a part at once, and takes the parts in the order below. So no two
//! pieces of work can each hold what the other waits for.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};

const MIB: usize = 1 << 20;

/// The result cache, whose oldest entries make way.
pub(crate) const RESULT_BYTES: usize = 64 * MIB;
/// All that [`crate::store`] holds, on all connections together. The largest store makes way.
pub(crate) const STORE_BYTES: usize = 256 * MIB;
/// Large HTTP bodies while they arrive.
static BODIES: Budget = Budget::new(32 * MIB);
/// Large HTTP requests, from when they are parsed until they are answered.
static REQUESTS: Budget = Budget::new(128 * MIB);
/// Large replies from ClickHouse while they arrive.
pub(crate) static REPLIES: Budget = Budget::new(64 * MIB);
/// Exports on all connections together, while they run.
pub(crate) static EXPORTS: Budget = Budget::new(8 * EXPORT_BYTES);
/// About what the buffers of a Parquet export take. The other formats take less.
pub(crate) const EXPORT_BYTES: usize = 12 * MIB;
/// The export whose rows are very long. Its buffers take about 4.5 times the longest row.
pub(crate) static LONG_ROWS: Budget = Budget::new(288 * MIB);

/// It is given back when it is dropped.
pub(crate) type Share<'a> = SemaphorePermit<'a>;

pub(crate) struct Budget {
    free: Semaphore,
    bytes: usize,
}

impl Budget {
    pub(crate) const fn new(bytes: usize) -> Self {
        Self { free: Semaphore::const_new(bytes), bytes }
    }

    /// Waits its turn for `bytes`, or for the whole budget if that is less.
    pub(crate) async fn take(&self, bytes: usize) -> Share<'_> {
        granted(self.free.acquire_many(bytes.min(self.bytes) as u32).await).await
    }
}

/// Nothing closes these semaphores.
async fn granted<T, E>(permit: Result<T, E>) -> T {
    match permit {
        Ok(permit) => permit,
        Err(_) => std::future::pending().await,
    }
}

/// What one caller may have of a budget. It is half, so that they cannot keep the others waiting.
#[derive(Clone)]
pub(crate) struct Half {
    whole: &'static Budget,
    free: Arc<Semaphore>,
}

/// It is given back when it is dropped.
pub(crate) struct CallerShare {
    _own: OwnedSemaphorePermit,
    _whole: Share<'static>,
}

impl Half {
    pub(crate) fn of(whole: &'static Budget) -> Self {
        Self { whole, free: Semaphore::new(whole.bytes / 2).into() }
    }

    /// Waits its turn for `bytes`, or for the whole half if that is less.
    pub(crate) async fn take(&self, bytes: usize) -> CallerShare {
        let bytes = bytes.min(self.whole.bytes / 2);
        let own = granted(self.free.clone().acquire_many_owned(bytes as u32).await).await;
        CallerShare { _own: own, _whole: self.whole.take(bytes).await }
    }
}

/// The parts whose use is up to a caller. Clones share them.
#[derive(Clone)]
pub(crate) struct CallerMemory {
    pub(crate) bodies: Half,
    pub(crate) requests: Half,
}

impl Default for CallerMemory {
    fn default() -> Self {
        Self { bodies: Half::of(&BODIES), requests: Half::of(&REQUESTS) }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_caller_who_has_their_half_waits_and_holds_up_nobody() {
        static BUDGET: Budget = Budget::new(100);
        let [greedy, other] = [(); 2].map(|()| Half::of(&BUDGET));
        let held = greedy.take(usize::MAX).await;
        let mut waiting = Box::pin(greedy.take(30));
        assert!((&mut waiting).now_or_never().is_none());
        assert!(other.take(50).now_or_never().is_some());
        drop(held);
        assert!(waiting.now_or_never().is_some());
    }
}

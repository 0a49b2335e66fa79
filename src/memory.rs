//! The one budget for memory, and its parts. Together they fit in the Helm chart's 1 GiB.
//!
//! Each kind of work waits only for its own part, and takes its whole share at once. So no two
//! pieces of work can each hold what the other waits for.

use tokio::sync::{Semaphore, SemaphorePermit};

const MIB: usize = 1 << 20;

/// The result cache, whose oldest entries make way.
pub(crate) const RESULT_BYTES: usize = 64 * MIB;
/// All that [`crate::store`] holds, on all connections together. The largest store makes way.
pub(crate) const STORE_BYTES: usize = 256 * MIB;
/// Large HTTP bodies while they arrive.
pub(crate) static BODIES: Budget = Budget::new(32 * MIB);
/// Large HTTP requests, from when they are parsed until they are answered.
pub(crate) static REQUESTS: Budget = Budget::new(128 * MIB);
/// Large replies from ClickHouse while they arrive.
pub(crate) static REPLIES: Budget = Budget::new(64 * MIB);
/// The export whose rows are very long. Its buffers take five times the longest row.
pub(crate) static LONG_ROWS: Budget = Budget::new(320 * MIB);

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
        match self.free.acquire_many(bytes.min(self.bytes) as u32).await {
            Ok(share) => share,
            // Nothing closes the semaphore.
            Err(_) => std::future::pending().await,
        }
    }
}

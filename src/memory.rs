//! The one budget for memory, and its parts. Together they fit in the Helm chart's 1 GiB.
//!
//! Work takes its whole share of a part at once, and takes the parts in the order below. So no two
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
pub(crate) static REQUESTS: Budget = Budget::new(2 * REQUEST_BYTES_A_CALLER);
/// Half of [`REQUESTS`], so that one caller's slow calls cannot keep the others' waiting.
pub(crate) const REQUEST_BYTES_A_CALLER: usize = 64 * MIB;
/// Large replies from ClickHouse while they arrive.
pub(crate) static REPLIES: Budget = Budget::new(64 * MIB);
/// Exports on all connections together, while they run.
pub(crate) static EXPORTS: Budget = Budget::new(8 * EXPORT_BYTES);
/// About what the buffers of a Parquet export take. The other formats take less.
pub(crate) const EXPORT_BYTES: usize = 12 * MIB;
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

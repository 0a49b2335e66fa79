//! Admits a request of over 16 KiB, once there is memory for it.

use std::{sync::Arc, time::Duration};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::{
    auth::Caller,
    mcp::message,
    memory::{REQUESTS, Share},
    store::TtlMap,
    threads::Checker,
};

const PATIENCE: Duration = Duration::from_secs(25);
/// Half of the budget, so that one caller's slow calls cannot keep the others' waiting.
const BYTES_A_CALLER: usize = 64 << 20;
const CALLERS_BYTES: usize = 1 << 20;
const CALLERS_TTL: Duration = Duration::from_secs(3600);

/// What a large request holds, in its extensions, until it is answered.
pub(super) struct Large {
    _own: OwnedSemaphorePermit,
    _memory: Share<'static>,
    _checker: Checker,
}

#[derive(Clone)]
struct Allowance(Arc<Semaphore>);

impl Default for Allowance {
    fn default() -> Self {
        Self(Semaphore::new(BYTES_A_CALLER).into())
    }
}

pub(super) struct LargeRequests(TtlMap<u64, Allowance>);

impl LargeRequests {
    pub(super) fn new() -> Self {
        Self(TtlMap::new(CALLERS_BYTES, CALLERS_TTL))
    }

    /// `None` if no memory came free in time.
    pub(super) async fn admit(&self, body: &[u8], caller: &Caller, on: Checker) -> Option<Large> {
        let bytes = message::memory_for(body).min(BYTES_A_CALLER);
        let Allowance(own) = self.0.get_or_default(&caller.id, size_of::<Semaphore>());
        let taking = async {
            let own = own.acquire_many_owned(bytes as u32).await.ok()?;
            Some(Large { _own: own, _memory: REQUESTS.take(bytes).await, _checker: on })
        };
        tokio::time::timeout(PATIENCE, taking).await.ok()?
    }
}

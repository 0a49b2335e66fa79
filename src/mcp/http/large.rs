//! Admits a request of over 16 KiB, once there is memory for it.

use std::time::Duration;

use tokio::sync::OwnedSemaphorePermit;

use crate::{
    auth::Caller,
    mcp::message,
    memory::{REQUEST_BYTES_A_CALLER, REQUESTS, Share},
    threads::Checker,
};

const PATIENCE: Duration = Duration::from_secs(25);

/// What a large request holds, in its extensions, until it is answered.
pub(super) struct Large {
    _own: OwnedSemaphorePermit,
    _memory: Share<'static>,
    _checker: Checker,
}

impl Large {
    /// `None` if no memory came free in time.
    pub(super) async fn admit(body: &[u8], caller: &Caller, on: Checker) -> Option<Self> {
        let bytes = message::memory_for(body).min(REQUEST_BYTES_A_CALLER);
        let taking = async {
            let own = caller.request_bytes().acquire_many_owned(bytes as u32).await.ok()?;
            Some(Self { _own: own, _memory: REQUESTS.take(bytes).await, _checker: on })
        };
        tokio::time::timeout(PATIENCE, taking).await.ok()?
    }
}

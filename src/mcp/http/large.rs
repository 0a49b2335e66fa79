//! Admits a request of over 16 KiB, once there is memory for it.

use std::time::Duration;

use crate::{auth::Caller, mcp::message, memory::CallerShare, threads::Checker};

const PATIENCE: Duration = Duration::from_secs(25);

/// What a large request holds, in its extensions, until it is answered.
pub(super) struct Large {
    _memory: CallerShare,
    _checker: Checker,
}

impl Large {
    /// `None` if no memory came free in time.
    pub(super) async fn admit(body: &[u8], caller: &Caller, on: Checker) -> Option<Self> {
        let taking = caller.memory().requests.take(message::memory_for(body));
        let memory = tokio::time::timeout(PATIENCE, taking).await.ok()?;
        Some(Self { _memory: memory, _checker: on })
    }
}

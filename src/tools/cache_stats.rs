//! `cache_stats`: the caller's own share of the result cache.

use super::{Output, Spec};
use crate::{actors::Call, error::Result};

pub(super) const SPEC: Spec = Spec {
    name: "cache_stats",
    title: "Cache statistics",
    description: "Show your entries, hits, misses and evictions in this server's result cache.",
    parameters: &[],
    read_only: true,
    run: |call, _| Box::pin(run(call)),
};

async fn run(call: Call) -> Result<Output> {
    Ok(Output::json(&call.backend.cache.stats(&call.caller)))
}

//! `cache_stats`: the caller's own share of the result cache.

use super::framework::tool::{Output, Spec};
use crate::{call::Call, error::Result};

pub(super) const SPEC: Spec<()> = Spec {
    name: "cache_stats",
    title: "Cache statistics",
    description: "Show your entries, hits, misses and evictions in the result cache.",
    read_only: true,
    reads_clickhouse: false,
    run: |call, ()| Box::pin(run(call)),
};

async fn run(call: Call) -> Result<Output> {
    Ok(Output::json(&call.cache_stats()))
}

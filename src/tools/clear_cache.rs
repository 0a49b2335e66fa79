//! `clear_cache`: forgets the caller's own cached results.

use super::framework::tool::{Output, Spec};
use crate::{call::Call, error::Result};

pub(super) const SPEC: Spec<()> = Spec {
    name: "clear_cache",
    title: "Clear the cache",
    description: "Forget your results in this server's cache. Changes nothing in ClickHouse.",
    read_only: false,
    reads_clickhouse: false,
    run: |call, ()| Box::pin(run(call)),
};

async fn run(call: Call) -> Result<Output> {
    let cleared = call.clear_cache().await?;
    Ok(Output::json(&serde_json::json!({ "cleared": cleared })))
}

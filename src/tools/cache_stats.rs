//! `cache_stats`: the caller's own share of the result cache.

use super::framework::tool::Spec;
use crate::{
    actors::cache::Stats,
    call::Call,
    error::Result,
    note::Notes,
    output::{Answer, Object},
};

pub(super) const SPEC: Spec<()> = Spec {
    name: "cache_stats",
    title: "Cache statistics",
    description: || "Show your entries, hits, misses and evictions in the result cache.".into(),
    read_only: true,
    reads_clickhouse: false,
    has_view: false,
    run: |call, ()| Box::pin(run(call)),
};

impl Object for Stats {}

async fn run(call: Call) -> Result<Answer> {
    Ok(Answer::object(call.cache_stats(), Notes::default()))
}

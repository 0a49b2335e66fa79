//! `clear_cache`: forgets the caller's own cached results.

use serde::Serialize;

use super::framework::tool::Spec;
use crate::{
    call::Call,
    error::Result,
    note::Notes,
    output::{Answer, Object},
};

pub(super) const SPEC: Spec<()> = Spec {
    name: "clear_cache",
    title: "Clear the cache",
    description: || {
        "Forget your results in this server's cache. Changes nothing in ClickHouse.".into()
    },
    read_only: false,
    reads_clickhouse: false,
    has_view: false,
    run: |call, ()| Box::pin(run(call)),
};

#[derive(Serialize)]
struct Cleared {
    cleared: usize,
}

impl Object for Cleared {}

async fn run(call: Call) -> Result<Answer> {
    let cleared = call.clear_cache().await?;
    Ok(Answer::object(Cleared { cleared }, Notes::default()))
}

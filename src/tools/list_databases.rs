//! `list_databases`: the names of the databases that the caller can use.

use super::framework::tool::{Output, Spec};
use crate::{
    call::Call,
    error::Result,
    store::Age,
    text::{CUT, how_many_fit},
};

pub(super) const SPEC: Spec<()> = Spec {
    name: "list_databases",
    title: "List databases",
    description: "List the databases you can read.",
    read_only: true,
    reads_clickhouse: true,
    run: |call, ()| Box::pin(run(call)),
};

/// Room for the last item, which says how many were left out.
const CLOSING_BYTES: usize = 100;

async fn run(call: Call) -> Result<Output> {
    let mut names = call.catalogue().databases(Age::FRESH).await?;
    if how_many_fit(&names, call.max_bytes()) < names.len() {
        let left_out = names.drain(how_many_fit(&names, call.max_bytes() - CLOSING_BYTES)..).len();
        names.push(format!("{CUT} {left_out} more; narrow with SHOW DATABASES LIKE in run_query"));
    }
    Ok(Output::json(&names))
}

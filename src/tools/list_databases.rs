//! `list_databases`: the names of the databases that the caller can use.

use std::time::Duration;

use super::{Output, Spec};
use crate::{
    actors::Call,
    error::Result,
    text::{CUT, how_many_fit},
};

pub(super) const SPEC: Spec = Spec {
    name: "list_databases",
    title: "List databases",
    description: "List the names of the databases you can read.",
    parameters: &[],
    read_only: true,
    run: |call, _| Box::pin(run(call)),
};

async fn run(call: Call) -> Result<Output> {
    let sight = call.sight(Duration::ZERO).await?;
    let mut names: Vec<_> = sight.databases().map(str::to_owned).collect();
    if how_many_fit(&names, call.max_bytes()) < names.len() {
        let left_out = names.drain(how_many_fit(&names, call.max_bytes() - 100)..).len();
        names.push(format!("{CUT} {left_out} more; narrow with SHOW DATABASES LIKE in run_query"));
    }
    Ok(Output::json(&names))
}

//! `list_databases`: the names of the databases that the caller can use.

use super::framework::tool::Spec;
use crate::{call::Call, error::Result, note::Note, output::Answer, store::Age};

pub(super) const SPEC: Spec<()> = Spec {
    name: "list_databases",
    title: "List databases",
    description: || "List the databases you can read.".into(),
    read_only: true,
    reads_clickhouse: true,
    has_view: false,
    run: |call, ()| Box::pin(run(call)),
};

async fn run(call: Call) -> Result<Answer> {
    Ok(Answer::Names {
        names: call.catalogue().databases(Age::FRESH).await?,
        when_cut: Note::pointer(&["run_query"], "; narrow with SHOW DATABASES LIKE in run_query"),
    })
}

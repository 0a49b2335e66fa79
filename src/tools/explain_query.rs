//! `explain_query`: what a query would read, and what would make that less.

use std::sync::Arc;

use serde::Serialize;

use super::framework::{
    arguments::{PARAMS, Sql, arguments},
    tool::Spec,
};
use crate::{
    advice,
    call::Call,
    catalogue::plan::Scan,
    error::{Kind, Result},
    note::Notes,
    output::{Answer, Object, WordedNotes},
    policy::{ScopedCatalogue, VisibleTable, discovery},
    sql::{Caps, Request, params::Params, tree::Tree},
    text::how_many_fit,
};

pub(super) const SPEC: Spec<Arguments> = Spec {
    name: "explain_query",
    title: "Estimate a query",
    description: || {
        "Without running a SELECT, show how much it would read, which keys prune, and what to filter on.".into()
    },
    read_only: true,
    reads_clickhouse: true,
    has_view: false,
    run: |call, arguments| Box::pin(run(call, arguments)),
};

arguments! {
    query: Sql = "One SELECT, without EXPLAIN.",
    params: Params = PARAMS,
}

/// Room for the field names, and the note on what did not fit.
const FRAME: usize = 80;

#[derive(Serialize, Default)]
struct Plan {
    tables: Vec<Read>,
    /// These are gathered here, and handed over to the answer.
    #[serde(skip)]
    notes: Notes,
}

impl Object for Plan {
    fn fit(&mut self, notes: &mut WordedNotes, caps: Caps) {
        notes.keep_within(caps.bytes / 2);
        let fitting = how_many_fit(&self.tables, caps.bytes / 2 - FRAME);
        if fitting < self.tables.len() {
            notes.push(format!("{} more tables did not fit.", self.tables.drain(fitting..).len()));
        }
    }
}

#[derive(Serialize)]
#[serde(untagged)]
enum Read {
    Measured(Scan),
    /// For a query that reads hidden rows.
    KeysAlone {
        database: String,
        table: String,
        keys_used: Vec<String>,
    },
}

async fn run(call: Call, arguments: Arguments) -> Result<Answer> {
    let request = Request::new(arguments.query.0, arguments.params)?;
    call.set_request(&request);
    let mut plan = match plan(&call, &request).await {
        Ok(plan) => plan,
        Err(error) => return Err(advice::next_step(&call, &request, error).await),
    };
    plan.notes.extend(advice::unmerged_rows(&call, &request).await);
    let notes = std::mem::take(&mut plan.notes);
    Ok(Answer::object(plan, notes))
}

async fn plan(call: &Call, request: &Arc<Request>) -> Result<Plan> {
    let not_a_select = || {
        Kind::InvalidArgument
            .because("Only a SELECT can be explained.")
            .hint("Send the SELECT itself, without EXPLAIN.")
    };
    if !request.checked()?.is_select() {
        return Err(not_a_select());
    }
    super::framework::raw_sql::check_subqueries(call, || request.tree().clone())?;
    let catalogue = call.catalogue();
    let visible = Box::pin(discovery::plan(&catalogue, request)).await?.ok_or_else(not_a_select)?;

    let mut plan = Plan::default();
    let tables = advice::all_tables(call, request).await.unwrap_or_default();
    if visible.reads_other_nodes || tables.iter().any(VisibleTable::is_sharded) {
        plan.notes.push("The query reads from shards. Any figures here are for the node that answered alone: what other shards would read is not counted.");
    }
    for table in tables {
        if table.is_sharded() {
            plan.notes.extend(advice::keys_to_filter_on(&catalogue, &table).await);
            continue;
        }
        let is_scanned = visible
            .scans
            .iter()
            .any(|(_, scan)| scan.database == table.database() && scan.table == table.name());
        if table.engine() != "View" && !is_scanned && table.is_own_storage() {
            let why = match table.engine().ends_with("MergeTree") {
                true => {
                    "no scan of it is planned, as when the answer comes from metadata, no part can match, or a scalar subquery has already read it"
                }
                false => "its engine has no index to estimate from",
            };
            plan.notes.push(format!("`{}` is not listed: {why}.", table.short_name()));
        }
    }
    for (table, scan) in visible.scans {
        if visible.has_figures {
            plan.add(&catalogue, &table, scan, request.tree()).await;
        } else {
            plan.notes.extend(advice::keys_to_filter_on(&catalogue, &table).await);
            let Scan { database, table, keys_used, .. } = scan;
            plan.tables.push(Read::KeysAlone { database, table, keys_used });
        }
    }
    if !visible.has_figures {
        plan.notes.push(
            "Rows, parts and granules are not shown, as they would count rows outside your scope. Only a comparison of a key's own column with constants prunes.",
        );
    }
    if visible.is_partial {
        plan.notes.push("What a view reads outside your scope is not shown.");
    }
    Ok(plan)
}

impl Plan {
    async fn add(
        &mut self,
        catalogue: &ScopedCatalogue,
        table: &VisibleTable,
        scan: Scan,
        query: &Tree,
    ) {
        let name = table.short_name();
        if scan.reads > 1 {
            self.notes.push(format!(
                "`{name}` is read {} times, and its figures are summed.",
                scan.reads
            ));
        }
        let reads_less = scan.projection.is_some() && Some(scan.rows) < scan.total_rows;
        if !reads_less
            && scan.granules >= scan.total_granules
            && scan.total_granules > 0
            && (scan.keys_used.is_empty() || scan.granules > scan.parts)
        {
            let keys = advice::keys_to_filter_on(catalogue, table).await;
            self.notes.push(format!(
                "Full scan of `{name}`, unless a LIMIT ends it early. {}",
                keys.unwrap_or("It has no key to filter on.".into())
            ));
            let shortcuts = advice::shortcuts(catalogue, table, query).await;
            self.notes.extend(shortcuts.map(|text| format!("On `{name}`: {text}")));
        }
        self.tables.push(Read::Measured(scan));
    }
}

//! `explain_query`: what a query would read, from ClickHouse's own index analysis.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use super::{
    Output, Spec, advice,
    arguments::{Arguments, PARAMS, Shape, required},
    table_argument::Subject,
};
use crate::{
    access::{Sight, redact},
    actors::Call,
    db::catalogue::{self, Reader},
    error::{Kind, Result},
    sql::{Caps, Statement, params::Params},
    text::how_many_fit,
};

pub(super) const SPEC: Spec = Spec {
    name: "explain_query",
    title: "Estimate a query",
    description: "Without running a SELECT, show how many rows, parts and granules of each table it would read, which keys prune, and what to filter on.",
    parameters: &[required("query", Shape::Sql, "One SELECT, without EXPLAIN."), PARAMS],
    read_only: true,
    run: |call, arguments| Box::pin(run(call, arguments)),
};

#[derive(Serialize, Default)]
struct Scan {
    database: String,
    table: String,
    rows: u64,
    total_rows: Option<u64>,
    parts: u64,
    total_parts: u64,
    granules: u64,
    total_granules: u64,
    keys_used: Vec<String>,
    #[serde(skip)]
    reads: u64,
}

#[derive(Serialize)]
struct Plan {
    tables: Vec<Scan>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notes: Vec<String>,
}

async fn run(call: Call, mut arguments: Arguments) -> Result<Output> {
    let params = arguments.take_object("params");
    let sql = arguments.required("query");
    let mut plan = match plan(&call, sql, &params).await {
        Ok(plan) => plan,
        Err(error) => return Err(advice::next_step(&call, sql, &params, error).await),
    };
    plan.notes.extend(advice::unmerged_rows(&call, sql, &params).await);
    plan.notes.truncate(how_many_fit(&plan.notes, call.max_bytes() / 2));
    let fitting = how_many_fit(&plan.tables, call.max_bytes() / 2 - 80);
    if fitting < plan.tables.len() {
        plan.notes.push(format!("{} more tables did not fit.", plan.tables.drain(fitting..).len()));
    }
    Ok(Output::json(&plan))
}

async fn plan(call: &Call, sql: &str, params: &Params) -> Result<Plan> {
    let mut inlined = None;
    let statement = Statement::read(sql, params, &mut inlined)?;
    if !statement.is_query() || statement.is_explain() {
        return Err(Kind::InvalidArgument
            .because("Only a SELECT can be explained.")
            .hint("Send the SELECT itself, without EXPLAIN."));
    }
    let admitted =
        call.admit(sql, params, Caps { rows: u32::MAX as usize, ..Caps::INTERNAL }).await?;
    let veil = admitted.verdict.as_ref().map(|verdict| &verdict.veil);
    let explain = async |kind| {
        let reply =
            call.read_with(&format!("EXPLAIN {kind} {}", admitted.query.sql()), params).await;
        reply.map_err(|error| veil.map_or(error.clone(), |veil| veil.error(error)))
    };
    let steps = explain("json = 1, indexes = 1").await?.lines()?.join("\n");
    let estimates: Vec<(String, String, u64, u64, u64)> = explain("ESTIMATE").await?.all()?;

    let mut scans = BTreeMap::new();
    for (database, table, parts, rows, granules) in estimates {
        scans.insert(
            format!("{database}.{table}"),
            Scan { database, table, rows, parts, granules, ..Scan::default() },
        );
    }
    add_index_analysis(&serde_json::from_str(&steps).unwrap_or_default(), &mut scans);
    let named = advice::mentions(&statement, call.default_database());
    let knows_all = |tables: &catalogue::Tables| {
        tables.has_all(named.iter().map(|(_, database, name)| (*database, *name)))
    };
    let sight = call.sight_of(catalogue::tables_with(call, knows_all).await?);

    let mut plan = Plan { tables: Vec::new(), notes: Vec::new() };
    for (_, database, name) in named {
        if let Ok(table) = sight.table(database, name)
            && table.engine != "View"
            && !scans.contains_key(&format!("{database}.{name}"))
            && std::ptr::eq(sight.tables.storage(table), table)
        {
            let why = match table.engine.ends_with("MergeTree") {
                true => {
                    "no scan of it is planned, as when the answer comes from metadata, no part can match, or a scalar subquery has already read it"
                }
                false => "its engine has no index to estimate from",
            };
            plan.notes.push(format!("`{}` is not listed: {why}.", sight.short_name(table)));
        }
    }
    plan.notes.dedup();
    for scan in scans.into_values() {
        plan.add(call, &sight, scan).await?;
    }
    if veil.is_some_and(|veil| veil.is_opaque()) {
        plan.notes.push("What a view reads outside your scope is not shown.".into());
    }
    Ok(plan)
}

impl Plan {
    async fn add(&mut self, call: &Call, sight: &Sight, mut scan: Scan) -> Result<()> {
        let Ok(table) = sight.table(&scan.database, &scan.table) else { return Ok(()) };
        scan.total_rows = table.total_rows(call).await?;
        if sight.limits_columns(table) {
            let hidden = Subject::of(call, sight, table, catalogue::TTL).await?.hidden;
            scan.keys_used.retain(|key| redact(key, &hidden) == *key);
        }
        let name = sight.short_name(table);
        if scan.reads > 1 {
            self.notes.push(format!(
                "`{name}` is read {} times, and its figures are summed.",
                scan.reads
            ));
        }
        if scan.granules >= scan.total_granules
            && scan.total_granules > 0
            && (scan.keys_used.is_empty() || scan.granules > scan.parts)
        {
            let keys = advice::keys_to_filter_on(call, sight, table).await;
            self.notes.push(format!(
                "Full scan of `{name}`, unless a LIMIT ends it early. {}",
                keys.unwrap_or("It has no key to filter on.".into())
            ));
        }
        self.tables.push(scan);
        Ok(())
    }
}

/// Walks the plan for its reads. Each lists its indexes in the order that they narrow the parts.
fn add_index_analysis(node: &Value, scans: &mut BTreeMap<String, Scan>) {
    if let (Some(indexes), Some(name)) = (node["Indexes"].as_array(), node["Description"].as_str())
        && let Some(scan) = scans.get_mut(name)
    {
        let most = |field| {
            indexes.iter().filter_map(|index| index[field].as_u64()).max().unwrap_or_default()
        };
        scan.reads += 1;
        scan.total_parts += most("Initial Parts");
        scan.total_granules += most("Initial Granules");
        for index in indexes.iter().filter(|index| index["Condition"] != "true") {
            let keys = index["Keys"].as_array().into_iter().flatten().chain(index.get("Name"));
            for key in keys.filter_map(Value::as_str) {
                scan.keys_used
                    .extend(Some(key.to_owned()).filter(|key| !scan.keys_used.contains(key)));
            }
        }
    }
    let children = node.as_array().or(node["Plans"].as_array()).into_iter().flatten();
    children.chain(node.get("Plan")).for_each(|child| add_index_analysis(child, scans));
}

//! `describe_table`: what a model needs to know before it queries a table.

mod description;
mod fit;
mod learnt;
mod profile;
mod related;
mod telemetry;
mod time_range;

use std::time::Duration;

use self::description::{Description, PATIENCE};
use super::framework::{
    arguments::{DATABASE, TABLE, arguments},
    tool::Spec,
};
use crate::{
    advice::FirstRows, call::Call, catalogue::TTL, error::Result, output::Answer,
    policy::discovery, store::Age,
};

pub(super) const SPEC: Spec<Arguments> = Spec {
    name: "describe_table",
    title: "Describe a table",
    description: || {
        "Show a table's columns, values, keys, joins, size, time range, lineage, sample rows and caveats.".into()
    },
    read_only: true,
    reads_clickhouse: true,
    has_view: false,
    run: |call, arguments| Box::pin(run(call, arguments)),
};

arguments! {
    table: String = TABLE,
    database: Option<String> = DATABASE,
    profile: bool = "Add each column's nulls, distinct count, range, common values or keys.",
}

async fn run(call: Call, arguments: Arguments) -> Result<Answer> {
    let table =
        call.catalogue().find(&arguments.table, arguments.database.as_deref(), Age::FRESH).await?;
    let schema = discovery::schema(&call.catalogue(), &table, Age::FRESH).await?;
    let mut description = Description::of(&call, &schema).await?;
    if let Some(reason) = description.why_unreadable(&table) {
        description.notes.push(format!("No sample or profile was taken: {reason}."));
    } else {
        let is_tenants = call.catalogue().is_for_tenant() && is_cheap_to_scan(table.engine());
        if (table.is_sharded() || is_tenants) && table.engine() != "View" {
            description.count_rows(&call.with_time_limit(PATIENCE), is_tenants).await;
        }
        let first_rows = FirstRows::of(&call.with_time_limit(PATIENCE), &table).await;
        let source = description.source(&table, first_rows);
        if let Some(source) = &source {
            description.add_sample(&call.with_time_limit(PATIENCE), source).await;
        }
        let is_wanted = arguments.profile || is_cheap_to_scan(table.storage().engine());
        let may_have_rows =
            !description.sample.is_empty() || source.as_ref().is_none_or(|source| source.is_start);
        if is_wanted && may_have_rows {
            description.add_time_range(&call.with_time_limit(PATIENCE), &schema).await;
        }
        if let Some(source) = source.filter(|_| arguments.profile) {
            description.add_profiles(&call.with_time_limit(Duration::MAX), &table, source).await;
        }
        // This comes last, as a profile is spread over the rows that are stored.
        if !table.is_sharded() && !is_tenants && table.storage().engine().ends_with("MergeTree") {
            description.leave_out_masked_rows(&call.with_time_limit(PATIENCE), &table).await;
        }
    }
    Box::pin(description.add_telemetry(&call.with_time_limit(PATIENCE), &schema)).await;
    Box::pin(description.add_learnt(&call, &schema)).await;
    Ok(description.into_answer())
}

/// False for engines that read files or another database, where a scan may be slow or be billed.
fn is_cheap_to_scan(engine: &str) -> bool {
    ["MergeTree", "View", "Log"].iter().any(|family| engine.ends_with(family))
        && !engine.starts_with("System")
        || ["Memory", "Distributed", "Dictionary", "Join"].contains(&engine)
}

/// The description without any data, for the table's resource.
pub(crate) async fn schema(call: &Call, database: &str, name: &str) -> Result<Answer> {
    let table = call.catalogue().table(database, name, Age::AtMost(TTL)).await?;
    let schema = discovery::schema(&call.catalogue(), &table, Age::FRESH).await?;
    Ok(Description::of(call, &schema).await?.into_answer())
}

//! `describe_table`: what a model needs to know before it queries a table.

mod fit;
mod profile;
mod spread;
mod surroundings;
mod time_range;

use std::{collections::HashMap, time::Duration};

use serde::Serialize;
use serde_json::value::RawValue;

use self::{profile::Profile, spread::Source, surroundings::Surroundings, time_range::TimeRange};
use super::{
    advice,
    arguments::{DATABASE, TABLE, arguments},
    tool::{Output, Spec},
};
use crate::{
    access::policy::{TableSchema, VisibleTable},
    actors::Call,
    db::{
        catalogue::{Column, TTL},
        engines::UNKNOWN_SHARDS,
    },
    error::Result,
    sql::{Caps, Request, quote},
    store::Age,
    text::clip,
};

pub(super) const SPEC: Spec<Arguments> = Spec {
    name: "describe_table",
    title: "Describe a table",
    description: "Show a table's columns, types, comments, keys, size, time range, indexes, projections, TTL, what feeds it and what it feeds, three sample rows, and engine caveats that affect results.",
    read_only: true,
    reads_clickhouse: true,
    run: |call, arguments| Box::pin(run(call, arguments)),
};

arguments! {
    table: String = TABLE,
    database: Option<String> = DATABASE,
    profile: bool = "Add each column's null share, distinct count, range and common values, or its Map keys or JSON paths.",
}

const SAMPLE_ROWS: usize = 3;
const SAMPLE_BYTES: usize = 1 << 20;
/// The most characters of a comment or a key.
const TEXT_CHARS: usize = 1000;
const SAMPLE_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Serialize)]
pub(super) struct Description {
    database: String,
    table: String,
    engine: String,
    comment: String,
    sorting_key: String,
    partition_key: String,
    total_rows: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    time_range: Option<TimeRange>,
    #[serde(flatten)]
    surroundings: Surroundings,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    parameters: Vec<ViewParameter>,
    columns: Vec<Described>,
    /// Each row has its values in the order of `columns`.
    sample: Vec<Vec<Box<RawValue>>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notes: Vec<String>,
}

#[derive(Serialize)]
struct ViewParameter {
    name: String,
    #[serde(rename = "type")]
    type_name: String,
}

#[derive(Serialize)]
struct Described {
    #[serde(flatten)]
    column: Column,
    #[serde(skip_serializing_if = "Option::is_none")]
    profile: Option<Profile>,
}

async fn run(call: Call, arguments: Arguments) -> Result<Output> {
    let table =
        call.catalogue().find(&arguments.table, arguments.database.as_deref(), Age::FRESH).await?;
    let schema = call.catalogue().schema(&table, Age::FRESH).await?;
    let mut description = Description::of(&call, &schema).await?;
    if let Some(reason) = description.why_unreadable(&table) {
        description.notes.push(format!("No sample or profile was taken: {reason}."));
    } else {
        let is_tenants = call.catalogue().is_for_tenant() && is_cheap_to_scan(table.engine());
        if (table.is_sharded() || is_tenants) && table.engine() != "View" {
            description.count_rows(&call.with_time_limit(SAMPLE_PATIENCE)).await;
        }
        description.add_sample(&call.with_time_limit(SAMPLE_PATIENCE)).await;
        let is_wanted = arguments.profile || is_cheap_to_scan(table.storage().engine());
        if is_wanted && !description.sample.is_empty() {
            description.add_time_range(&call.with_time_limit(SAMPLE_PATIENCE), &schema).await;
        }
        if arguments.profile {
            description.add_profiles(&call.with_time_limit(Duration::MAX), &table).await;
        }
    }
    Ok(Output::json(&description.fitted(call.max_bytes())))
}

/// False for engines that read files or another database, where a scan may be slow or be billed.
fn is_cheap_to_scan(engine: &str) -> bool {
    ["MergeTree", "View", "Log"].iter().any(|family| engine.ends_with(family))
        && !engine.starts_with("System")
        || ["Memory", "Distributed", "Dictionary", "Join"].contains(&engine)
}

/// The description without any data, for the table's resource.
pub(super) async fn schema(call: &Call, database: &str, name: &str) -> Result<Description> {
    let table = call.catalogue().table(database, name, Age::AtMost(TTL)).await?;
    let schema = call.catalogue().schema(&table, Age::FRESH).await?;
    Ok(Description::of(call, &schema).await?.fitted(call.max_bytes()))
}

impl Description {
    async fn of(call: &Call, schema: &TableSchema) -> Result<Self> {
        let catalogue = call.catalogue();
        let TableSchema { table, columns, comment, sorting_key, partition_key, .. } = schema;
        let parameters = table
            .parameters()
            .into_iter()
            .map(|(name, type_name)| ViewParameter { name, type_name });
        let mut description = Self {
            database: table.database().into(),
            table: table.name().into(),
            engine: table.engine().into(),
            comment: clip(comment, TEXT_CHARS).into(),
            sorting_key: clip(sorting_key, TEXT_CHARS).into(),
            partition_key: clip(partition_key, TEXT_CHARS).into(),
            total_rows: catalogue.total_rows(table).await?,
            time_range: None,
            surroundings: Surroundings::default(),
            parameters: parameters.collect(),
            columns: columns
                .iter()
                .map(|column| Described { column: column.clone(), profile: None })
                .collect(),
            sample: Vec::new(),
            notes: Vec::new(),
        };
        description.add_caveats(table);
        let catalogue = call.with_time_limit(SAMPLE_PATIENCE).catalogue();
        description.surroundings =
            Surroundings::of(&catalogue, schema, description.total_rows, &mut description.notes)
                .await;
        Ok(description)
    }

    fn add_caveats(&mut self, table: &VisibleTable) {
        self.notes
            .extend(table.merging().map(|merging| format!("This table {}", merging.caveat())));
        self.notes
            .extend(table.has_unknown_shards().then(|| format!("This table {UNKNOWN_SHARDS}")));
        self.notes.extend(advice::unmerged_view(table));
        if !self.parameters.is_empty() {
            let arguments: Vec<_> =
                self.parameters.iter().map(|p| format!("{} = <{}>", p.name, p.type_name)).collect();
            self.notes.push(format!(
                "This is a parameterised view. Read it as {}({}).",
                table.short_name(),
                arguments.join(", ")
            ));
        }
        let caveat = match table.engine() {
            "Distributed" => Some(
                "This table reads from every shard. Use GLOBAL IN or GLOBAL JOIN with other Distributed tables.",
            ),
            "View" => Some("A view runs its query on every read."),
            "Null" => Some("This table discards what is written to it, so it is always empty."),
            _ => None,
        };
        self.notes.extend(caveat.map(String::from));
        if self.columns.iter().any(|it| it.column.type_name.starts_with("AggregateFunction")) {
            self.notes.push("Read AggregateFunction columns with -Merge functions: uniqMerge(column) for a uniq state.".into());
        }
    }

    fn why_unreadable(&self, table: &VisibleTable) -> Option<&'static str> {
        match table.engine() {
            _ if table.reads_stream() => Some("reading this table consumes its messages"),
            "Set" => Some("a Set table can only stand on the right of IN"),
            _ if !self.parameters.is_empty() => Some("the view needs its parameters"),
            _ => self.columns.is_empty().then_some("there are no columns to show"),
        }
    }

    /// For a table whose rows are on shards, or partly another tenant's: the system tables cannot tell.
    async fn count_rows(&mut self, call: &Call) {
        let sql = format!("SELECT count() FROM {}", quote::table(&self.database, &self.table));
        let caps = Caps { rows: 1, bytes: SAMPLE_BYTES };
        let count = async { call.query(Request::plain(sql)?, caps).await?.first::<(u64,)>() }.await;
        self.total_rows = count.as_ref().ok().map(|(rows,)| *rows);
        self.notes.extend(
            count.err().map(|error| {
                format!("The rows could not be counted: {}", clip(&error.message, 200))
            }),
        );
    }

    async fn add_time_range(&mut self, call: &Call, schema: &TableSchema) {
        match time_range::of(call, schema, self.total_rows, &mut self.notes).await {
            Ok(range) => self.time_range = range,
            Err(error) => self
                .notes
                .push(format!("No time range could be taken: {}", clip(&error.message, 200))),
        }
    }

    async fn add_profiles(&mut self, call: &Call, table: &VisibleTable) {
        let (columns, limit) = profile::choose(self.columns.iter().map(|it| &it.column));
        if columns.is_empty() {
            self.notes.push("No profile was taken: it covers numbers, times, strings, Maps and JSON, and there are none.".into());
            return;
        }
        let names: Vec<_> = columns.iter().map(|column| quote::name(&column.name)).collect();
        let source = Source {
            table: quote::table(&self.database, &self.table),
            columns: names.join(", "),
            // A tenant's count says nothing of where in the parts their rows lie.
            total_rows: self.total_rows.filter(|_| !call.catalogue().is_for_tenant()),
            parts: self.surroundings.parts,
            has_parts: table.engine() == "Distributed"
                || self.surroundings.parts.is_some()
                || table.storage().engine().ends_with("MergeTree"),
            is_distributed: table.engine() == "Distributed",
            limit,
        };
        match profile::measure(call, &columns, &source).await {
            Ok(measured) => {
                let mut profiles: HashMap<_, _> = measured.profiles.into_iter().collect();
                for described in &mut self.columns {
                    described.profile = profiles.remove(&described.column.name);
                    // A sample seldom holds the very first and last row.
                    if let Some(Profile::Values { min, max, .. }) = &mut described.profile
                        && let Some(range) = &self.time_range
                        && range.column == described.column.name
                        && described.column.kind().is_time()
                    {
                        (*min, *max) = (range.min.clone(), range.max.clone());
                    }
                }
                self.notes.push(measured.note);
            }
            Err(error) => {
                self.notes.push(format!("No profile could be taken: {}", clip(&error.message, 200)))
            }
        }
    }

    async fn add_sample(&mut self, call: &Call) {
        // An EPHEMERAL column cannot be read, so a null keeps its place in the row.
        let cell = |it: &Described| match it.column.is_ephemeral() {
            true => "NULL".into(),
            false => quote::name(&it.column.name),
        };
        let names: Vec<_> = self.columns.iter().map(cell).collect();
        let caps = Caps { rows: SAMPLE_ROWS.min(call.caps().rows), bytes: SAMPLE_BYTES };
        let sql = format!(
            "SELECT {} FROM {} LIMIT {}",
            names.join(", "),
            quote::table(&self.database, &self.table),
            caps.rows
        );
        let sample =
            async { call.query(Request::plain(sql)?, caps).await?.rows().collect::<Result<_>>() };
        match sample.await {
            Ok(rows) => self.sample = rows,
            Err(error) => {
                self.notes.push(format!("No sample could be taken: {}", clip(&error.message, 200)))
            }
        }
    }
}

//! The tool's answer, and the filling in of each of its parts.

use std::{collections::HashMap, time::Duration};

use serde::Serialize;
use serde_json::value::RawValue;

use super::{
    learnt::{Few, OwnJoin},
    profile::{self, TableProfile},
    related::Related,
    time_range::{self, TimeRange},
};
use crate::{
    advice::{self, CurrentRows, FirstRows, ROWS_BENEATH_VIEW},
    call::allowance::MAX_SCANNED,
    call::{Call, MAX_OWN_ROWS},
    catalogue::Column,
    error::{Error, Result},
    knowledge::spread::{SampledRows, Source},
    note::Notes,
    output::Answer,
    policy::{TableSchema, VisibleTable, discovery},
    sql::{Caps, Request, quote, types::Class},
    text::clip,
};

const SAMPLE_ROWS: usize = 3;
const SAMPLE_BYTES: usize = 1 << 20;
/// The most characters of a comment or a key.
const TEXT_CHARS: usize = 1000;
/// Of the error in a note on what could not be read.
const ERROR_CHARS: usize = 200;
/// For each part that a description can do without.
pub(super) const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Serialize)]
pub(super) struct Description {
    database: String,
    table: String,
    engine: String,
    pub(super) comment: String,
    pub(super) sorting_key: String,
    pub(super) partition_key: String,
    total_rows: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) current_rows: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) trace_query: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) time_range: Option<TimeRange>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) joins: Vec<OwnJoin>,
    #[serde(flatten)]
    pub(super) related: Related,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) parameters: Vec<ViewParameter>,
    pub(super) columns: Vec<Described>,
    /// Each row has its values in the order of `columns`.
    pub(super) sample: Vec<Vec<Box<RawValue>>>,
    /// These are gathered here, and handed over to the answer.
    #[serde(skip)]
    pub(super) notes: Notes,
}

#[derive(Serialize)]
pub(super) struct ViewParameter {
    name: String,
    #[serde(rename = "type")]
    type_name: String,
}

#[derive(Serialize)]
pub(super) struct Described {
    #[serde(flatten)]
    pub(super) column: Column,
    #[serde(flatten)]
    pub(super) few: Option<Few>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) profile: Option<TableProfile>,
}

impl Description {
    pub(super) async fn of(call: &Call, schema: &TableSchema) -> Result<Self> {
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
            current_rows: None,
            trace_query: None,
            time_range: None,
            joins: Vec::new(),
            related: Related::default(),
            parameters: parameters.collect(),
            columns: columns
                .iter()
                .map(|column| Described { column: column.clone(), few: None, profile: None })
                .collect(),
            sample: Vec::new(),
            notes: Notes::default(),
        };
        description.add_caveats(table);
        description.add_current_rows(&call.with_time_limit(PATIENCE), schema).await;
        let catalogue = call.with_time_limit(PATIENCE).catalogue();
        description.related =
            Related::of(&catalogue, schema, description.total_rows, &mut description.notes).await;
        Ok(description)
    }

    pub(super) fn into_answer(mut self) -> Answer {
        let notes = std::mem::take(&mut self.notes);
        Answer::object(self, notes)
    }

    async fn add_current_rows(&mut self, call: &Call, schema: &TableSchema) {
        match CurrentRows::of(call, schema).await {
            Ok(rows) => {
                self.current_rows = rows.sql(schema);
                self.notes.extend(rows.caveats().iter().cloned());
            }
            // ClickHouse's message could name something hidden.
            Err(_) => self.notes.push("Which of its rows are current could not be worked out."),
        }
    }

    fn add_caveats(&mut self, table: &VisibleTable) {
        self.notes
            .extend(table.merging().map(|merging| format!("This table {}", merging.caveat())));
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
        self.notes.extend(caveat);
        if self.columns.iter().any(|it| matches!(it.column.class(), Class::State(_))) {
            self.notes.push("Read AggregateFunction columns with -Merge functions: uniqMerge(column) for a uniq state.");
        }
    }

    pub(super) fn why_unreadable(&self, table: &VisibleTable) -> Option<&'static str> {
        match table.engine() {
            _ if table.reads_stream() => Some("reading this table consumes its messages"),
            "Set" => Some("a Set table can only stand on the right of IN"),
            _ if !self.parameters.is_empty() => Some("the view needs its parameters"),
            _ => self.columns.is_empty().then_some("there are no columns to show"),
        }
    }

    /// For a table whose rows are on shards, or partly another tenant's: the system tables cannot tell.
    pub(super) async fn count_rows(&mut self, call: &Call, is_tenants: bool) {
        let table = quote::table(&self.database, &self.table);
        // Each shard knows its size, but a tenant's rows must be read to be counted.
        let sql = match is_tenants {
            true => format!("SELECT count() FROM (SELECT 1 FROM {table} LIMIT {MAX_SCANNED})"),
            false => format!("SELECT count() FROM {table}"),
        };
        match call.bounded(MAX_OWN_ROWS).one_row(sql, SAMPLE_BYTES).await {
            Ok((MAX_SCANNED,)) if is_tenants => self.notes.push(format!(
                "`total_rows` is left out, as there are {MAX_SCANNED} or more. SELECT count() gives the number."
            )),
            Ok((rows,)) => self.total_rows = Some(rows),
            Err(error) => {
                self.total_rows = None;
                self.note_failure("The rows could not be counted", &error);
            }
        }
    }

    /// The size that ClickHouse keeps takes in rows that a lightweight DELETE has masked.
    pub(super) async fn leave_out_masked_rows(&mut self, call: &Call, table: &VisibleTable) {
        let Some(stored) = self.total_rows.filter(|rows| *rows > 0) else { return };
        // A login may have no grant on the list of parts.
        let has_masked = discovery::has_masked_rows(&call.catalogue(), table).await.ok();
        if has_masked == Some(false) {
            return;
        }
        let sql = format!("SELECT count() FROM {}", table.quoted());
        if stored <= MAX_OWN_ROWS
            && let Ok((rows,)) = call.bounded(MAX_OWN_ROWS).one_row(sql, SAMPLE_BYTES).await
        {
            self.total_rows = Some(rows);
        } else if has_masked == Some(true) {
            self.notes.push("`total_rows` is too high: it takes in rows that a lightweight DELETE has removed. SELECT count() gives the exact number.");
        }
    }

    fn note_failure(&mut self, what: &str, error: &Error) {
        self.notes.push(format!("{what}: {}", clip(&error.message, ERROR_CHARS)));
    }

    pub(super) async fn add_time_range(&mut self, call: &Call, schema: &TableSchema) {
        match time_range::of(call, schema, &mut self.notes).await {
            Ok(range) => self.time_range = range,
            Err(error) => self.note_failure("No time range could be taken", &error),
        }
    }

    /// Where the sample and the profile are taken from, unless that would mean running a large view.
    pub(super) fn source(&mut self, table: &VisibleTable, first_rows: FirstRows) -> Option<Source> {
        match first_rows {
            FirstRows::Table => Some(Source { sql: table.quoted(), is_start: false }),
            FirstRows::Subquery { sql, are_real: true } => Some(Source { sql, is_start: true }),
            _ => {
                self.notes.push("No sample or profile was taken: the view may read all of a large table to give one row.");
                None
            }
        }
    }

    pub(super) async fn add_profiles(&mut self, call: &Call, table: &VisibleTable, from: Source) {
        let (columns, limit) = profile::choose(self.columns.iter().map(|it| &it.column));
        if columns.is_empty() {
            self.notes.push("No profile was taken: it covers numbers, times, strings, Maps and JSON, and there are none.");
            return;
        }
        let names: Vec<_> = columns.iter().map(|column| quote::name(&column.name)).collect();
        let source = SampledRows {
            table: from.sql,
            is_start: from.is_start,
            columns: names.join(", "),
            // A tenant's count says nothing of where in the parts their rows lie.
            total_rows: self.total_rows.filter(|_| !call.catalogue().is_for_tenant()),
            parts: self.related.parts,
            has_parts: table.engine() == "Distributed"
                || self.related.parts.is_some()
                || table.storage().engine().ends_with("MergeTree"),
            is_distributed: table.engine() == "Distributed",
            limit,
        };
        match profile::measure(call, table, &columns, &source).await {
            Ok(measured) => {
                let mut profiles: HashMap<_, _> = measured.profiles.into_iter().collect();
                for described in &mut self.columns {
                    described.profile = profiles.remove(&described.column.name);
                    // A sample seldom holds the very first and last row.
                    if let Some(TableProfile::Values { min, max, .. }) = &mut described.profile
                        && let Some(range) = &self.time_range
                        && range.column == described.column.name
                        && described.column.class().is_time()
                    {
                        (*min, *max) = (range.min.clone(), range.max.clone());
                    }
                }
                self.notes.push(measured.note);
            }
            Err(error) => self.note_failure("No profile could be taken", &error),
        }
    }

    pub(super) async fn add_sample(&mut self, call: &Call, source: &Source) {
        // An EPHEMERAL column cannot be read, so a null keeps its place in the row.
        let cell = |it: &Described| match it.column.is_ephemeral() {
            true => "NULL".into(),
            false => quote::name(&it.column.name),
        };
        let names: Vec<_> = self.columns.iter().map(cell).collect();
        let caps = Caps { rows: SAMPLE_ROWS.min(call.caps().rows), bytes: SAMPLE_BYTES };
        let sql = format!("SELECT {} FROM {} LIMIT {}", names.join(", "), source.sql, caps.rows);
        let call = call.sampling();
        let sample =
            async { call.query(Request::plain(sql)?, caps).await?.rows().collect::<Result<_>>() };
        match sample.await {
            Ok(rows) if Vec::is_empty(&rows) && source.is_start => self.notes.push(format!(
                "The sample is empty, as only the first {ROWS_BENEATH_VIEW} rows of the view's table were tried."
            )),
            Ok(rows) => self.sample = rows,
            Err(error) => self.note_failure("No sample could be taken", &error),
        }
    }
}

//! The tools, one to a file. Each file has a [`Spec`] and a `run`.

mod advice;
mod aggregate;
mod answer;
mod arguments;
mod cache_stats;
mod clear_cache;
mod describe_table;
mod explain_query;
mod list_databases;
mod list_tables;
pub(crate) mod resources;
mod run_query;
mod search_schema;
mod table_argument;

use std::{
    sync::{Arc, OnceLock},
    time::Instant,
};

use futures_util::future::LocalBoxFuture;
use rmcp::model::{JsonObject, Tool, ToolAnnotations};

use self::arguments::{Arguments, Parameter};
use crate::{
    actors::{Call, Session},
    error::{Kind, Result},
    sql::mask_strings,
    telemetry::{
        Metrics, Outcome, ToolMetrics,
        logs::{LOGGED_SQL, millis},
    },
    text::clip,
};

pub(crate) const INSTRUCTIONS: &str = "Read-only access to ClickHouse.\n\
1. Find data with search_schema (or list_databases, list_tables).\n\
2. Call describe_table before querying a table, and heed its notes.\n\
3. Use aggregate for trends over time, and run_query for anything else. Check heavy queries with explain_query.\n\
Results are capped, so aggregate in SQL rather than fetching rows. Always read `notes` and `truncated`; an error's `hint` is the next step. Decimals and integers past 2^53 arrive as exact strings.";

const SPECS: [&Spec; 9] = [
    &run_query::SPEC,
    &search_schema::SPEC,
    &list_databases::SPEC,
    &list_tables::SPEC,
    &describe_table::SPEC,
    &aggregate::SPEC,
    &explain_query::SPEC,
    &cache_stats::SPEC,
    &clear_cache::SPEC,
];

struct Spec {
    name: &'static str,
    title: &'static str,
    description: &'static str,
    parameters: &'static [Parameter],
    /// False only where a tool changes this server's own state.
    read_only: bool,
    run: fn(Call, Arguments) -> LocalBoxFuture<'static, Result<Output>>,
}

impl Spec {
    fn definition(&self) -> Tool {
        let hints = ToolAnnotations::new()
            .read_only(self.read_only)
            .destructive(false)
            .idempotent(true)
            .open_world(false);
        Tool::new(self.name, self.description, arguments::schema(self.parameters))
            .with_title(self.title)
            .with_annotations(hints)
    }
}

#[derive(Default)]
pub(crate) struct Output {
    pub(crate) text: String,
    pub(crate) png: Option<Vec<u8>>,
    row_count: Option<usize>,
    cache_hit: Option<bool>,
}

impl Output {
    fn json(value: &impl serde::Serialize) -> Self {
        Self { text: crate::text::to_json(value), ..Self::default() }
    }
}

pub(crate) struct Entry {
    spec: &'static Spec,
    metrics: ToolMetrics,
    definition: OnceLock<Tool>,
}

pub(crate) struct Toolbox(Vec<Entry>);

impl Toolbox {
    pub(crate) fn new(metrics: &Metrics) -> Self {
        let entry = |spec: &'static Spec| Entry {
            spec,
            metrics: metrics.for_tool(spec.name),
            definition: OnceLock::new(),
        };
        Self(SPECS.map(entry).into())
    }

    pub(crate) fn entries(&self) -> &[Entry] {
        &self.0
    }

    pub(crate) fn find(&self, name: &str) -> Option<&Entry> {
        self.0.iter().find(|entry| entry.spec.name == name)
    }
}

impl Entry {
    pub(crate) fn definition(&self) -> &Tool {
        self.definition.get_or_init(|| self.spec.definition())
    }

    pub(crate) async fn call(
        &self,
        session: &Session,
        call: Call,
        arguments: JsonObject,
    ) -> Result<Output> {
        let spec = self.spec;
        let mut record = Record {
            entry: self,
            caller: call.caller.clone(),
            query: arguments
                .get("query")
                .and_then(|query| query.as_str())
                .map(|sql| clip(sql, LOGGED_SQL).into()),
            started: Instant::now(),
            outcome: Outcome::Cancelled,
            figures: (None, None),
        };
        let result = session.run(call, move |call| async move {
            call.caller.count_call()?;
            (spec.run)(call, Arguments::check(arguments, spec.parameters)?).await
        });
        let result = result.await;
        match &result {
            Ok(output) => {
                (record.outcome, record.figures) =
                    (Outcome::Ok, (output.row_count, output.cache_hit))
            }
            Err(error) => record.outcome = Outcome::Failed(error.kind),
        }
        result
    }
}

/// Logs and counts a call when dropped, so that a cancelled one is recorded too.
struct Record<'a> {
    entry: &'a Entry,
    caller: Arc<crate::access::Caller>,
    query: Option<String>,
    started: Instant,
    outcome: Outcome,
    /// The row count, and whether the cache was hit.
    figures: (Option<usize>, Option<bool>),
}

impl Drop for Record<'_> {
    fn drop(&mut self) {
        let took = self.started.elapsed();
        self.entry.metrics.record(self.outcome, took);
        // `CREATE USER` and `s3(...)` carry passwords, and are just what gets refused.
        if matches!(self.outcome, Outcome::Failed(Kind::NotReadOnly | Kind::InvalidArgument)) {
            self.query =
                self.query.as_deref().map(|sql| clip(&mask_strings(sql), LOGGED_SQL).into());
        }
        tracing::info!(
            event = "tool_call",
            tool = self.entry.spec.name,
            query = self.query,
            durationMs = millis(took),
            rowCount = self.figures.0,
            cacheHit = self.figures.1,
            error = self.outcome.error(),
            caller = self.caller.name,
        );
    }
}

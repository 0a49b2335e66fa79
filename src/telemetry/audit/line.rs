//! Version 1 of the audit log's format, as docs/monitoring.md describes it.
//!
//! Every field is in every line, and has one type. A field may be added; changing or removing one
//! needs a new version.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, OnceLock},
};

use chrono::{SecondsFormat, Utc};
use serde::Serialize;

const VERSION: u32 = 1;
/// The names, punctuation and short values of a line or of one of its queries.
const FRAME_BYTES: usize = 400;

#[derive(Serialize, Default, Clone, Copy, PartialEq)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Event {
    #[default]
    ToolCall,
    ResourceRead,
    /// An export's link was used.
    Download,
    /// A genuine JWT was refused, for want of a scope or of a claim.
    TokenRefused,
    /// Stands for refusals that got no line of their own.
    Gap,
}

/// SQL with its secrets already masked.
#[derive(Debug, Default)]
pub(crate) struct StatementRecord {
    pub(crate) sql: String,
    pub(crate) params: BTreeMap<String, String>,
    pub(crate) tables: Vec<String>,
}

impl StatementRecord {
    fn bytes(&self) -> usize {
        let params = self.params.iter().flat_map(|(name, value)| [name, value]);
        FRAME_BYTES + self.sql.len() + params.chain(&self.tables).map(String::len).sum::<usize>()
    }
}

/// One query that a call wanted run.
#[derive(Debug, Default)]
pub(crate) struct QueryRecord {
    /// `None` for a look-up of the server's own.
    pub(crate) statement: Option<StatementRecord>,
    /// Set once an executor takes it.
    pub(crate) id: OnceLock<String>,
    pub(crate) rows: OnceLock<usize>,
}

impl QueryRecord {
    pub(crate) fn bytes(&self) -> usize {
        self.statement.as_ref().map_or(FRAME_BYTES, StatementRecord::bytes)
    }
}

#[derive(Clone)]
pub(crate) struct QueryUse {
    pub(crate) query: Arc<QueryRecord>,
    /// Another call ran it, and this one got its answer.
    pub(crate) is_reused: bool,
}

/// What is known of one call.
#[derive(Default)]
pub(crate) struct Line {
    pub(crate) event: Event,
    pub(crate) time: String,
    pub(crate) call_id: String,
    pub(crate) trace_id: String,
    pub(crate) caller: String,
    pub(crate) connection: String,
    pub(crate) tool: String,
    pub(crate) resource: String,
    /// The SQL that the caller sent, if any.
    pub(crate) sent: Option<StatementRecord>,
    /// The table that the call names outside any SQL.
    pub(crate) table: Option<String>,
    pub(crate) queries: Vec<QueryUse>,
    pub(crate) rows: usize,
    pub(crate) is_cached: bool,
    pub(crate) outcome: &'static str,
    pub(crate) duration_ms: f64,
    pub(crate) missing_lines: u64,
    /// The name of the file that was made or downloaded.
    pub(crate) export: String,
    /// The settings that make the caller a tenant, and their values.
    pub(crate) tenant: BTreeMap<String, String>,
    /// Why a token was refused.
    pub(crate) reason: &'static str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Json<'a> {
    version: u32,
    time: &'a str,
    event: Event,
    pid: u32,
    call_id: &'a str,
    trace_id: &'a str,
    caller: &'a str,
    connection: &'a str,
    tool: &'a str,
    resource: &'a str,
    sql: String,
    params: BTreeMap<&'a String, &'a String>,
    tables: BTreeSet<&'a String>,
    rows: usize,
    cached: bool,
    outcome: &'a str,
    duration_ms: f64,
    query_ids: Vec<&'a String>,
    queries: Vec<QueryJson<'a>>,
    missing_lines: u64,
    export: &'a str,
    tenant: &'a BTreeMap<String, String>,
    reason: &'a str,
}

#[derive(Serialize)]
struct QueryJson<'a> {
    id: &'a str,
    sql: &'a str,
    params: &'a BTreeMap<String, String>,
    rows: usize,
    reused: bool,
}

impl QueryUse {
    fn json(&self) -> Option<QueryJson<'_>> {
        let StatementRecord { sql, params, .. } = self.query.statement.as_ref()?;
        let rows = self.query.rows.get().copied().unwrap_or_default();
        Some(QueryJson { id: self.query.id.get()?, sql, params, rows, reused: self.is_reused })
    }
}

impl Line {
    pub(crate) fn new(event: Event) -> Self {
        let time = Utc::now().to_rfc3339_opts(SecondsFormat::Millis, true);
        Self { event, time, ..Self::default() }
    }

    /// The caller got an error in place of an answer, for want of this log.
    pub(crate) fn withhold(&mut self) {
        (self.outcome, self.rows) = ("audit_failed", 0);
    }

    /// About what it takes in memory.
    pub(super) fn bytes(&self) -> usize {
        let queries: usize = self.queries.iter().map(|used| used.query.bytes()).sum();
        let names = self.tool.len() + self.resource.len() + self.connection.len();
        let table = self.table.as_ref().map_or(0, String::len);
        let tenant: usize = self.tenant.iter().map(|(name, value)| name.len() + value.len()).sum();
        let sent = self.sent.as_ref().map_or(0, StatementRecord::bytes);
        FRAME_BYTES + queries + names + table + tenant + sent
    }

    /// With its line ending.
    pub(super) fn to_json(&self) -> String {
        let queries = self.queries.iter().map(|used| &used.query);
        let run: Vec<_> = queries.clone().filter_map(|query| query.statement.as_ref()).collect();
        let shown = self.sent.as_ref().map_or_else(|| run.clone(), |sent| vec![sent]);
        let tables = run.iter().copied().chain(&self.sent).flat_map(|it| &it.tables);
        let json = Json {
            version: VERSION,
            time: &self.time,
            event: self.event,
            pid: std::process::id(),
            call_id: &self.call_id,
            trace_id: &self.trace_id,
            caller: &self.caller,
            connection: &self.connection,
            tool: &self.tool,
            resource: &self.resource,
            sql: shown.iter().map(|it| &*it.sql).collect::<Vec<_>>().join(";\n"),
            params: shown.iter().flat_map(|it| &it.params).collect(),
            tables: tables.chain(&self.table).collect(),
            rows: self.rows,
            cached: self.is_cached,
            outcome: self.outcome,
            duration_ms: self.duration_ms,
            query_ids: queries.filter_map(|query| query.id.get()).collect(),
            queries: self.queries.iter().filter_map(QueryUse::json).collect(),
            missing_lines: self.missing_lines,
            export: &self.export,
            tenant: &self.tenant,
            reason: self.reason,
        };
        // JSON allows these bare, but some readers take them for the end of a line.
        let escapes = [('\u{85}', r"\u0085"), ('\u{2028}', r"\u2028"), ('\u{2029}', r"\u2029")];
        let json = crate::text::to_json(&json);
        escapes.iter().fold(json, |json, (bare, escaped)| json.replace(*bare, escaped)) + "\n"
    }
}

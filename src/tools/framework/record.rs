//! All that is recorded of one call: its log line, metrics, audit line and span.

use std::{sync::Arc, time::Instant};

use rmcp::model::JsonObject;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::{arguments::Parameter, audit_draft::AuditDraft, subject::Subject};
use crate::{
    actors::requester::CallState,
    auth::Caller,
    call::Call,
    error::Result,
    output::Summary,
    sql::{LogText, Request},
    telemetry::{
        Outcome, Recorder, ToolMetrics,
        audit::Line,
        logs::{LOGGED_SQL, millis},
        observer::Observer,
        traces::{KeyValue, Span},
    },
};

/// Whatever has not been recorded by [`Self::finish`] is when this is dropped, so that a cancelled
/// call is recorded too.
pub(crate) struct Record<'a> {
    recorder: &'a Recorder,
    subject: Subject<'a>,
    started: Instant,
    /// The caller and the log's span, unless the caller is unknown.
    call: Option<(Arc<Caller>, tracing::Span)>,
    /// Only a call that reaches its tool has metrics and a line in the log.
    metrics: Option<Arc<ToolMetrics>>,
    /// As it was sent, with any secrets still in it.
    sql: Option<String>,
    state: Option<Arc<CallState>>,
    connection: Option<Arc<str>>,
    outcome: Outcome,
    row_count: Option<usize>,
    cache_hit: Option<bool>,
    /// The JSON-RPC error that the call is answered with.
    error_code: Option<i32>,
    /// `None` once it is with the audit log.
    draft: Option<Box<AuditDraft>>,
    span: Option<Span>,
    _unfinished: Option<TaskTrackerToken>,
}

impl<'a> Record<'a> {
    /// `parameters` are those of the built-in tool that is named. `call` is `None` if the caller is unknown.
    pub(crate) fn begin(
        recorder: &'a Recorder,
        subject: Subject<'a>,
        parameters: &[Parameter],
        arguments: &JsonObject,
        mut call: Option<&mut Call>,
        span: Option<Span>,
    ) -> Self {
        let draft = recorder.audit.as_ref().map(|_| {
            Box::new(AuditDraft::new(
                subject,
                parameters,
                arguments,
                call.as_deref(),
                span.as_ref(),
            ))
        });
        if let Some(call) = &mut call {
            call.observe(Observer::new(draft.as_ref().map(|it| it.trail()), span.clone()));
            if let Some(span) = &span {
                span.set([
                    KeyValue::new("clickhouse_mcp.call_id", call.id()),
                    KeyValue::new("clickhouse_mcp.caller", call.caller().name.clone()),
                ]);
            }
        }
        Self {
            recorder,
            subject,
            started: Instant::now(),
            state: call.as_ref().map(|call| call.state.clone()),
            call: call.map(|call| (call.caller().clone(), call.span().clone())),
            metrics: None,
            sql: None,
            connection: None,
            outcome: Outcome::Cancelled,
            row_count: None,
            cache_hit: None,
            error_code: None,
            draft,
            span,
            _unfinished: recorder.hold(),
        }
    }

    pub(super) fn reaches_tool(&mut self, metrics: Arc<ToolMetrics>, sql: Option<&str>) {
        self.metrics = Some(metrics);
        self.sql = sql.map(String::from);
    }

    pub(super) fn runs_on(&mut self, call: &Call) {
        self.connection = Some(call.connection_name().into());
    }

    pub(crate) fn answers_with_code(&mut self, code: i32) {
        self.error_code = Some(code);
    }

    pub(super) fn answers_with(&mut self, summary: &Summary) {
        self.row_count = summary.row_count;
        self.cache_hit = summary.cache_hit;
        if let Some((draft, name)) = self.draft.as_mut().zip(summary.export.clone()) {
            draft.note_export(name);
        }
    }

    /// Refuses the call if the audit log cannot be written. It is then recorded already.
    pub(crate) fn admit(&mut self) -> Result<()> {
        let Some(audit) = &self.recorder.audit else { return Ok(()) };
        audit.admit().inspect_err(|error| {
            self.outcome = Outcome::Failed(error.kind);
            self.take_line().into_iter().for_each(|line| audit.write_refusal(line));
        })
    }

    /// On an error, the caller must get that in place of the call's own answer.
    pub(crate) async fn finish(&mut self, outcome: Outcome) -> Result<()> {
        self.outcome = outcome;
        let Some((audit, line)) = self.recorder.audit.as_ref().zip(self.take_line()) else {
            return Ok(());
        };
        if outcome == Outcome::Cancelled {
            audit.write_later(line);
            return Ok(());
        }
        Box::pin(audit.write(line)).await.inspect_err(|error| {
            self.outcome = Outcome::Failed(error.kind);
            self.row_count = None;
        })
    }

    /// `None` if the call was refused before its tool made a request, or if it takes no SQL.
    fn request(&self) -> Option<&Request> {
        self.state.as_ref()?.request.get().map(Arc::as_ref)
    }

    fn logged_sql(&self) -> Option<String> {
        let text = match self.request() {
            Some(request) => LogText::of(request),
            None => LogText::of_text(self.sql.as_ref()?),
        };
        Some(text.sql(LOGGED_SQL))
    }

    fn take_line(&mut self) -> Option<Line> {
        let mut line = self.draft.take()?.into_line(self.request());
        let returned = || line.queries.iter().filter_map(|used| used.query.rows.get()).sum();
        if self.outcome == Outcome::Ok {
            line.rows = self.row_count.unwrap_or_else(returned);
        }
        line.is_cached = self.cache_hit == Some(true);
        line.outcome = self.outcome.as_str();
        line.duration_ms = millis(self.started.elapsed());
        Some(line)
    }

    /// By OpenTelemetry's conventions for MCP.
    fn end_span(&self, span: &Span) {
        match self.subject {
            Subject::Tool(name) => {
                // A span's name must not be a caller's to choose.
                if self.metrics.is_some() {
                    span.rename(format!("{} {name}", self.subject.method()));
                }
                span.set([
                    KeyValue::new("gen_ai.operation.name", "execute_tool"),
                    KeyValue::new("gen_ai.tool.name", self.subject.name()),
                ]);
            }
            Subject::Resource(_) => {
                span.set([KeyValue::new("mcp.resource.uri", self.subject.name())])
            }
        }
        span.set([KeyValue::new("clickhouse_mcp.outcome", self.outcome.as_str())]);
        span.set(self.cache_hit.map(|hit| KeyValue::new("clickhouse_mcp.cache_hit", hit)));
        let code = self.error_code.map(|code| code.to_string());
        span.set(code.clone().map(|code| KeyValue::new("rpc.response.status_code", code)));
        span.end(match self.outcome {
            Outcome::Failed(_) => code.as_deref().or(Some("tool_error")),
            outcome => outcome.error(),
        });
    }
}

impl Drop for Record<'_> {
    fn drop(&mut self) {
        if let Some((audit, line)) = self.recorder.audit.as_ref().zip(self.take_line()) {
            audit.write_later(line);
        }
        if let Some(span) = &self.span {
            self.end_span(span);
        }
        let (Subject::Tool(tool), Some(metrics), Some((caller, span))) =
            (self.subject, &self.metrics, &self.call)
        else {
            return;
        };
        let took = self.started.elapsed();
        let _entered = span.enter();
        metrics.record(self.outcome, took);
        tracing::info!(
            event = "tool_call",
            tool,
            query = self.logged_sql(),
            durationMs = millis(took),
            rowCount = self.row_count,
            cacheHit = self.cache_hit,
            error = self.outcome.error(),
            caller = caller.name,
            connection = self.connection.as_deref(),
        );
    }
}

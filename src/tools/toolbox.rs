//! A tool on offer, and the log line and metrics of each call to it.

use std::{sync::Arc, time::Instant};

use rmcp::model::JsonObject;

use super::{
    connection_argument, guidance,
    tool::{Output, Tool},
};
use crate::{
    access::Caller,
    actors::{Call, Session},
    error::Result,
    sql::for_log,
    telemetry::{
        Outcome, ToolMetrics,
        logs::{LOGGED_SQL, millis},
    },
};

#[derive(Clone)]
pub(crate) struct Entry {
    pub(super) tool: Arc<dyn Tool>,
    pub(super) metrics: Arc<ToolMetrics>,
}

impl Entry {
    pub(crate) async fn call(
        &self,
        session: &Session,
        call: Call,
        mut arguments: JsonObject,
    ) -> Result<Output> {
        let placed = match self.tool.takes_connection() {
            true => connection_argument::take(&call, &mut arguments),
            false => self.tool.own_connection().map_or(Ok(call.clone()), |name| call.on(name)),
        };
        let query = match self.tool.own_connection() {
            Some(_) => self.tool.own_sql(),
            None => arguments.get("query").and_then(|query| query.as_str()),
        };
        let mut record = Record {
            entry: self,
            caller: call.caller().clone(),
            span: call.span().clone(),
            query: query.map(|sql| for_log(sql, LOGGED_SQL)),
            started: Instant::now(),
            outcome: Outcome::Cancelled,
            row_count: None,
            cache_hit: None,
        };
        let tool = self.tool.clone();
        let result = session.run(call, async move |call| {
            call.caller().count_call()?;
            tool.run(placed?, arguments).await
        });
        let result = guidance::in_result(&record.caller, result.await);
        match &result {
            Ok(output) => {
                (record.outcome, record.row_count, record.cache_hit) =
                    (Outcome::Ok, output.row_count, output.cache_hit)
            }
            Err(error) => record.outcome = Outcome::Failed(error.kind),
        }
        result
    }
}

/// Logs and counts a call when dropped, so that a cancelled one is recorded too.
struct Record<'a> {
    entry: &'a Entry,
    caller: Arc<Caller>,
    span: tracing::Span,
    query: Option<String>,
    started: Instant,
    outcome: Outcome,
    row_count: Option<usize>,
    cache_hit: Option<bool>,
}

impl Drop for Record<'_> {
    fn drop(&mut self) {
        let (took, _entered) = (self.started.elapsed(), self.span.enter());
        self.entry.metrics.record(self.outcome, took);
        tracing::info!(
            event = "tool_call",
            tool = self.entry.tool.name(),
            query = self.query,
            durationMs = millis(took),
            rowCount = self.row_count,
            cacheHit = self.cache_hit,
            error = self.outcome.error(),
            caller = self.caller.name,
        );
    }
}

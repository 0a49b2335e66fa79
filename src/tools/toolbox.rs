//! The tools on offer, and the log line and metrics of each call to one.

use std::{sync::Arc, time::Instant};

use rmcp::model::{self, JsonObject};

use super::{
    connection_argument,
    tool::{Output, Tool},
};
use crate::{
    access::Caller,
    actors::{Call, Session},
    error::Result,
    sql::for_log,
    telemetry::{
        Metrics, Outcome, ToolMetrics,
        logs::{LOGGED_SQL, millis},
    },
};

pub(crate) struct Entry {
    tool: Arc<dyn Tool>,
    metrics: ToolMetrics,
}

pub(crate) struct Toolbox(Vec<Entry>);

impl Toolbox {
    pub(super) fn new(tools: impl IntoIterator<Item = Box<dyn Tool>>, metrics: &Metrics) -> Self {
        let entry = |tool: Box<dyn Tool>| Entry {
            metrics: metrics.for_tool(tool.name()),
            tool: tool.into(),
        };
        Self(tools.into_iter().map(entry).collect())
    }

    /// The tools as this caller sees them.
    pub(crate) fn list(&self, call: &Call) -> Vec<model::Tool> {
        let mut listed: Vec<_> =
            self.0.iter().map(|entry| (&entry.tool, entry.definition().clone())).collect();
        let placed = listed.iter_mut().filter(|(tool, _)| tool.takes_connection());
        connection_argument::offer(call, placed.map(|(_, definition)| definition));
        listed.into_iter().map(|(_, definition)| definition).collect()
    }

    pub(crate) fn find(&self, name: &str) -> Option<&Entry> {
        self.0.iter().find(|entry| entry.tool.name() == name)
    }
}

impl Entry {
    pub(crate) fn definition(&self) -> &model::Tool {
        self.tool.definition()
    }

    pub(crate) async fn call(
        &self,
        session: &Session,
        call: Call,
        mut arguments: JsonObject,
    ) -> Result<Output> {
        let placed = match self.tool.takes_connection() {
            true => connection_argument::take(&call, &mut arguments),
            false => Ok(call.clone()),
        };
        let query = arguments.get("query").and_then(|query| query.as_str());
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
        let result = result.await;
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

//! Runs one query at a time, and is not free again until ClickHouse has let go of it.

use std::{sync::Arc, time::Duration};

use actix::{Actor, AtomicResponse, Context, Handler, WrapFuture};
use tokio::time::{Instant, sleep_until};

use super::job::{Job, Output, Work, id_prefix, waited_too_long};
use crate::{
    clickhouse::{Execution, RowSink, Run, ScopeSettings},
    config::for_connection,
    error::{Error, Result},
    memory::{EXPORT_BYTES, EXPORTS},
    output::export::FileSink,
    sql::LogText,
    telemetry::{
        ConnectionMetrics, Outcome,
        logs::{LOGGED_SQL, millis},
        traces::Span,
    },
};

/// It owns the query that it has sent, until that has ended or been stopped. So a caller who leaves
/// need not wait for the KILL, and the pool's size bounds what runs in ClickHouse.
#[derive(Clone)]
pub(crate) struct Executor {
    /// The connection's name.
    pub(crate) connection: Arc<str>,
    metrics: Arc<ConnectionMetrics>,
}

impl Actor for Executor {
    type Context = Context<Self>;
}

impl Handler<Job> for Executor {
    type Result = AtomicResponse<Self, ()>;

    fn handle(&mut self, job: Job, _: &mut Context<Self>) -> Self::Result {
        AtomicResponse::new(Box::pin(self.clone().run(job).into_actor(self)))
    }
}

impl Executor {
    pub(crate) fn new(connection: Arc<str>, metrics: Arc<ConnectionMetrics>) -> Self {
        Self { connection, metrics }
    }

    async fn run(self, job: Job) {
        let Job {
            query: work,
            caller,
            client,
            tag,
            span,
            observer,
            deadline,
            timeout,
            time_limit,
            read_limit,
            mut reply,
            ..
        } = job;
        let query = work.validated();
        let started = Instant::now();
        if started >= deadline {
            let _ = reply.send(Err(waited_too_long()));
            return;
        }
        let id = format!("{}{:016x}", id_prefix(tag), fastrand::u64(..));
        let traced = observer.query_begins(&id, query, &client.database);
        let trace_headers = traced.as_ref().map(Span::headers);
        let run = Run {
            trace_headers: trace_headers.as_ref(),
            query,
            id: &id,
            caller: &caller.name,
            scope_settings: &caller.scope_settings,
            deadline,
            timeout,
            read_limit,
            is_background: caller.is_background,
        };
        let mut execution = Execution::new(&client, run);
        let result = tokio::select! {
            biased;
            result = read(&mut execution, &work, &caller.scope_settings) => Some(result),
            () = reply.closed() => None,
            () = sleep_until(deadline) => Some(Err(execution.timed_out(time_limit.unwrap_or(timeout)))),
        };
        let (outcome, row_count) = self.record(result.as_ref(), started.elapsed());
        observer.query_ends(traced.as_ref(), outcome, row_count);
        macro_rules! log {
            ($level:ident) => {
                tracing::$level!(
                    event = "query_exec",
                    query = LogText::of_query(query).sql(LOGGED_SQL),
                    durationMs = millis(started.elapsed()),
                    rowCount = row_count,
                    error = outcome.error(),
                    caller = caller.name,
                    queryId = id,
                    connection = &*self.connection,
                )
            };
        }
        let is_asked_for = work.is_callers() && !caller.is_background;
        span.in_scope(|| if is_asked_for { log!(info) } else { log!(debug) });
        if let Some(result) = result {
            let _ = reply.send(result.map(|(rows, _)| rows).map_err(|error| Error {
                hint: error.hint.map(|hint| for_connection(&self.connection, *hint).into()),
                ..error
            }));
        }
        execution.stop().await;
    }

    fn record(
        &self,
        result: Option<&Result<(Output, usize)>>,
        took: Duration,
    ) -> (Outcome, Option<usize>) {
        let (outcome, rows) = match result {
            Some(Ok(rows)) => (Outcome::Ok, Some(rows)),
            Some(Err(error)) => (Outcome::Failed(error.kind), None),
            None => (Outcome::Cancelled, None),
        };
        let (read, bytes) = match rows {
            Some((Output::Text(rows), _)) => (rows.rows_read, rows.bytes_read),
            Some((Output::Typed(rows), _)) => (rows.rows_read, rows.bytes_read),
            None => (0, 0),
        };
        self.metrics.record_query(outcome, took, read, bytes);
        (outcome, rows.map(|(_, count)| *count))
    }
}

/// The rows for the reply, and how many the query gave.
async fn read(
    execution: &mut Execution<'_>,
    query: &Work,
    scope_settings: &ScopeSettings,
) -> Result<(Output, usize)> {
    if let Work::Export(query, order) = query {
        let _memory = EXPORTS.take(EXPORT_BYTES).await;
        // Boxed, so that other queries' futures are no larger for it.
        let (rows, file) =
            Box::pin(execution.read(FileSink::new(order, query, scope_settings))).await??;
        return Ok((Output::Text(rows), order.fill(file)));
    }
    if let Work::Lookup(_, fetch) = query {
        let rows = Box::pin(execution.fetch(*fetch)).await?;
        let count = rows.count;
        return Ok((Output::Typed(rows), count));
    }
    let mask = || match query {
        Work::Caller(query) => query.row_mask(),
        _ => None,
    };
    let rows = execution.read(RowSink::new(query.validated(), scope_settings, &mask)).await?;
    let count = rows.len();
    Ok((Output::Text(rows), count))
}

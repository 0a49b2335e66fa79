//! One query on its way to an executor.

use std::{sync::Arc, thread::ThreadId, time::Duration};

use actix::Message;
use tokio::time::Instant;

use super::reply::Reply;
use crate::{
    auth::Caller,
    clickhouse::{Fetch, LoginClient, RowSet, TypedRows},
    error::{Cause, Error, Kind},
    output::export::ExportOrder,
    policy::ScopedQuery,
    sql::ValidatedQuery,
    telemetry::observer::Observer,
};

pub(crate) enum Work {
    /// A caller's query. Only the policy can make a [`ScopedQuery`].
    Caller(Arc<ScopedQuery>),
    /// The same, with its rows going to a file. The reply has only the first few.
    Export(Arc<ScopedQuery>, Arc<ExportOrder>),
    /// The server's own SELECT from system tables, whose rows have a type that we know.
    Lookup(ValidatedQuery, Fetch),
    /// Any other statement of the server's own, such as a plan or a trial of a row policy.
    Inspection(ValidatedQuery),
    /// A look at another query's progress, which runs only if an executor is idle.
    Progress(ValidatedQuery),
}

impl Work {
    pub(super) fn is_callers(&self) -> bool {
        matches!(self, Self::Caller(_) | Self::Export(..))
    }

    pub(super) fn validated(&self) -> &ValidatedQuery {
        match self {
            Self::Caller(query) | Self::Export(query, _) => query.validated(),
            Self::Lookup(query, _) | Self::Inspection(query) | Self::Progress(query) => query,
        }
    }
}

/// What an executor answers with.
pub(super) enum Output {
    /// For a [`Work::Lookup`].
    Typed(TypedRows),
    Text(RowSet),
}

pub(super) struct Job {
    pub(crate) query: Work,
    /// The caller whose share of the pool it counts against.
    pub(crate) caller: Arc<Caller>,
    pub(crate) client: Arc<LoginClient>,
    /// Starts the query's id, so that its progress can be looked up.
    pub(crate) tag: u64,
    /// The call's span, which puts the call's id in the query's log line.
    pub(crate) span: tracing::Span,
    pub(crate) observer: Observer,
    /// The thread that waits for it. An executor there need not wake another to answer.
    pub(super) thread: ThreadId,
    pub(super) queued: Instant,
    pub(crate) deadline: Instant,
    /// The time that its whole call was given.
    pub(crate) timeout: Duration,
    /// The shorter time that was given to this part of the call, if any.
    pub(crate) time_limit: Option<Duration>,
    /// As given to `Call::bounded`.
    pub(crate) read_limit: Option<u64>,
    pub(crate) reply: Reply<Output>,
}

impl Job {
    /// As [`Caller::query_limit`]. The server's own look-ups do not count.
    pub(super) fn limit(&self) -> Option<(u64, usize)> {
        self.caller.query_limit().filter(|_| self.query.is_callers())
    }

    /// Whether it may hold an executor for longer than a `usual` call can, or is apt to.
    pub(super) fn is_long(&self, usual: Duration) -> bool {
        matches!(self.query, Work::Export(..)) || self.deadline - self.queued > usual
    }
}

impl Message for Job {
    type Result = ();
}

pub(crate) fn id_prefix(tag: u64) -> String {
    format!("mcp-{tag:016x}-")
}

pub(super) fn waited_too_long() -> Error {
    Kind::Timeout
        .because("The time ran out while the query waited behind others.")
        .hint("Try again in a moment.")
        .caused_by(Cause::Queued)
}

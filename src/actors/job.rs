//! One query on its way to an executor.

use std::{sync::Arc, time::Duration};

use actix::Message;
use tokio::time::Instant;

use super::{observer::Observer, reply::Reply};
use crate::{
    access::{Caller, policy::ScopedQuery},
    db::{Connection, RowSet},
    error::{Error, Kind},
    results::export::Order,
    sql::ValidatedQuery,
};

pub(super) enum Query {
    /// Only the policy makes one.
    Caller(Arc<ScopedQuery>),
    /// The same, with its rows going to a file. The reply has only the first few.
    Export(Arc<ScopedQuery>, Arc<Order>),
    /// The server's own: the catalogue, a scope check or a plan.
    Lookup(ValidatedQuery),
    /// Runs only if an executor is idle.
    Progress(ValidatedQuery),
}

impl Query {
    pub(super) fn is_callers(&self) -> bool {
        matches!(self, Self::Caller(_) | Self::Export(..))
    }

    pub(super) fn validated(&self) -> &ValidatedQuery {
        match self {
            Self::Caller(query) | Self::Export(query, _) => query.validated(),
            Self::Lookup(query) | Self::Progress(query) => query,
        }
    }
}

pub(super) struct Job {
    pub(super) query: Query,
    /// Whose place in the queue it takes.
    pub(super) caller: Arc<Caller>,
    pub(super) connection: Arc<Connection>,
    /// Starts the query's id, so that its progress can be looked up.
    pub(super) tag: u64,
    /// The call's, which puts its id in the query's log line.
    pub(super) span: tracing::Span,
    pub(super) observer: Observer,
    pub(super) queued: Instant,
    pub(super) deadline: Instant,
    /// What its whole call was given.
    pub(super) timeout: Duration,
    pub(super) reply: Reply<RowSet>,
}

impl Job {
    /// Whether it may hold an executor for longer than a `usual` call can, or is apt to.
    pub(super) fn is_long(&self, usual: Duration) -> bool {
        matches!(self.query, Query::Export(..)) || self.deadline - self.queued > usual
    }
}

impl Message for Job {
    type Result = ();
}

pub(super) fn id_prefix(tag: u64) -> String {
    format!("mcp-{tag:016x}-")
}

pub(super) fn waited_too_long() -> Error {
    Kind::Timeout
        .because("The time ran out while the query waited behind others.")
        .hint("Try again in a moment.")
}

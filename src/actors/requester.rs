//! Puts queries in a pool's queue, in one caller's name.

use std::{
    sync::{
        Arc, Mutex, OnceLock, PoisonError,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use actix::Addr;
use tokio::time::Instant;

use super::{
    job::{Job, Output, Work, waited_too_long},
    pool::Pool,
    reply::ask,
};
use crate::{
    auth::{Caller, Permit},
    clickhouse::{Fetch, LoginClient, RowSet, TypedRows},
    error::{Error, Result},
    sql::{Request, ValidatedQuery},
    telemetry::observer::Observer,
};

/// An executor keeps the deadline itself and says more, so its answer gets this long to arrive.
const GRACE: Duration = Duration::from_millis(50);

/// What all the queries of one call share.
#[derive(Default)]
pub(crate) struct CallState {
    /// Taken on first use: a cache hit needs none. A job does not hold it, so that the caller's
    /// next call need not wait for a query to be tidied away.
    permit: Mutex<Option<Permit>>,
    pub(crate) tag: AtomicU64,
    /// Set if the call asked for a timeout of its own.
    pub(crate) own_deadline: OnceLock<Instant>,
    /// The SQL that the call was given, once its tool has made a request of it.
    pub(crate) request: OnceLock<Arc<Request>>,
}

#[derive(Clone)]
pub(crate) enum Deadline {
    At(Instant),
    /// Each query gets this long.
    Each(Duration),
}

#[derive(Clone)]
pub(crate) struct Requester {
    pub(crate) pool: Addr<Pool>,
    pub(crate) client: Arc<LoginClient>,
    pub(crate) caller: Arc<Caller>,
    pub(crate) deadline: Deadline,
    pub(crate) timeout: Duration,
    /// The shorter time that was given to this part of the call, if any.
    pub(crate) time_limit: Option<Duration>,
    /// As given to `Call::bounded`.
    pub(crate) read_limit: Option<u64>,
    pub(crate) state: Arc<CallState>,
    pub(crate) span: tracing::Span,
    pub(crate) observer: Observer,
}

impl Requester {
    pub(crate) async fn run(&self, query: Work) -> Result<RowSet> {
        match self.queue(query).await? {
            Output::Text(rows) => Ok(rows),
            Output::Typed(_) => Err(Error::internal()),
        }
    }

    pub(crate) async fn look_up(&self, query: ValidatedQuery, fetch: Fetch) -> Result<TypedRows> {
        match self.queue(Work::Lookup(query, fetch)).await? {
            Output::Typed(rows) => Ok(rows),
            Output::Text(_) => Err(Error::internal()),
        }
    }

    async fn queue(&self, query: Work) -> Result<Output> {
        if !matches!(query, Work::Progress(_)) {
            let mut permit = self.state.permit.lock().unwrap_or_else(PoisonError::into_inner);
            if permit.is_none() {
                *permit = Some(self.caller.permit()?);
            }
        }
        let queued = Instant::now();
        let deadline = match self.deadline {
            Deadline::At(deadline) => deadline,
            Deadline::Each(span) => queued + span,
        };
        let job = |reply| Job {
            caller: self.caller.clone(),
            client: self.client.clone(),
            tag: if query.is_callers() { self.state.tag.load(Ordering::Relaxed) } else { 0 },
            span: self.span.clone(),
            observer: self.observer.clone(),
            query,
            thread: std::thread::current().id(),
            queued,
            deadline,
            timeout: self.timeout,
            time_limit: self.time_limit,
            read_limit: self.read_limit,
            reply,
        };
        let answer =
            tokio::time::timeout_at(deadline + GRACE, ask(|reply| self.pool.do_send(job(reply))));
        answer.await.unwrap_or_else(|_| Err(waited_too_long()))
    }
}

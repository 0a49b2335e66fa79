//! The actors, and the one path that every query takes through them.
//!
//! ```text
//! session ─┬─> cache       a hit, or a share in the same query already under way
//!          ├─> validator   SQL + scope -> ValidatedQuery
//!          └─> pool ─> executor ─> ClickHouse
//! ```
//!
//! A message carries its caller and deadline in a [`Call`], and its cancellation in its [`Reply`]:
//! whoever stops waiting drops the receiving end, and the work stops.

mod cache;
mod call;
mod executor;
mod pool;
mod session;
mod validator;

use std::sync::Arc;

use actix::{Actor, Addr, ArbiterHandle};
use tokio::sync::oneshot;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use self::{cache::Cache, pool::Pool, validator::Validator};
pub(crate) use self::{
    cache::{Answer, CacheKey},
    call::Call,
    session::Session,
};
use crate::{
    config::Limits,
    db::Database,
    error::{Error, Result},
    telemetry::Metrics,
};

type Reply<T> = oneshot::Sender<Result<T>>;

/// Sends a message made round a [`Reply`], and waits. A panic drops the reply, and so is `internal`.
async fn ask<T>(send: impl FnOnce(Reply<T>)) -> Result<T> {
    let (reply, answer) = oneshot::channel();
    send(reply);
    answer.await.unwrap_or_else(|_| Err(Error::internal()))
}

/// What all sessions share.
pub(crate) struct Backend {
    pub(crate) database: Arc<Database>,
    pub(crate) metrics: Arc<Metrics>,
    pub(crate) limits: Limits,
    pub(crate) cache: Cache,
    validator: Addr<Validator>,
    pool: Addr<Pool>,
    arbiter: ArbiterHandle,
    /// Closed once shutdown begins.
    calls: TaskTracker,
    queries: TaskTracker,
    /// Fires when shutdown stops waiting for calls.
    closing: CancellationToken,
}

impl Backend {
    /// Must be called inside an actix system.
    pub(crate) fn start(
        database: Arc<Database>,
        metrics: Arc<Metrics>,
        limits: Limits,
    ) -> Arc<Self> {
        let queries = TaskTracker::new();
        Arc::new(Self {
            cache: Cache::start(limits, metrics.clone()),
            validator: Validator::default().start(),
            pool: Pool::new(limits, metrics.clone(), queries.clone()).start(),
            arbiter: actix::Arbiter::current(),
            calls: TaskTracker::new(),
            closing: CancellationToken::new(),
            queries,
            database,
            metrics,
            limits,
        })
    }

    /// Takes no new calls, gives those in flight `patience` to finish, and stops the rest.
    pub(crate) async fn drain(&self, patience: std::time::Duration) {
        self.calls.close();
        let _ = tokio::time::timeout(patience, self.calls.wait()).await;
        self.closing.cancel();
        self.calls.wait().await;
        // Each executor has its own bound on stopping a query.
        self.queries.close();
        self.queries.wait().await;
    }

    pub(crate) fn is_draining(&self) -> bool {
        self.calls.is_closed()
    }
}

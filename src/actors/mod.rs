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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        access::Caller,
        config::{Config, Variables},
        error::Kind,
        sql::params::Params,
    };

    /// A panic cannot be caused from outside, so this goes round the transports. The database is
    /// never found: `unavailable` shows that a live executor took the query.
    #[test]
    fn a_panic_anywhere_answers_internal_and_costs_no_executor() {
        actix::System::new().block_on(async {
            let Config { clickhouse, limits, .. } =
                Config::read(Variables::default(), None).ok().unwrap();
            let caller = Caller::unrestricted("test", &clickhouse.login);
            let database = Database::new(clickhouse).unwrap();
            database.locate(Err(Kind::Unavailable.because("nowhere")));
            let metrics = Metrics::new(prometheus::Registry::new(), limits.timeout).unwrap();
            let backend =
                Backend::start(database.into(), metrics.into(), Limits { workers: 2, ..limits });
            let (session, call) =
                (Session::start(&backend), || Call::new(backend.clone(), caller.clone()));
            let query = async |sql| {
                call().query(sql, &Params::new(), call().caps()).await.unwrap_err().kind
            };

            let in_session = session.run::<(), _>(call(), async |_| panic!("in a tool")).await;
            let key = CacheKey::new(&caller, "", &Params::new());
            let in_cache = backend
                .cache
                .fill(&call(), key, false, async |_| panic!("in a shared query"))
                .await;
            assert_eq!(
                [in_session.err(), in_cache.err()].map(|error| error.unwrap().kind),
                [Kind::Internal; 2]
            );
            for _ in 0..5 {
                assert_eq!(query("SELECT executor_panic").await, Kind::Internal);
            }
            assert_eq!(
                tokio::join!(query("SELECT 1"), query("SELECT 2")),
                (Kind::Unavailable, Kind::Unavailable)
            );
            assert!(session.run(call(), async |_| Ok(())).await.is_ok());
            backend.drain(limits.shutdown).await;
            assert_eq!(backend.metrics.executors_busy.get(), 0);
        });
    }
}

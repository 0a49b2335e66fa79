//! The actors. `call::pipeline` takes a query through them.
//!
//! ```text
//! session ─┬─> cache       a hit, or a share in the same query already under way
//!          ├─> validator   SQL + scope -> a query that may run
//!          └─> per connection: pool ─> executor ─> ClickHouse
//! ```

pub(crate) mod cache;
pub(crate) mod executor;
pub(crate) mod job;
pub(crate) mod pool;
pub(crate) mod reply;
pub(crate) mod requester;
mod session;
pub(crate) mod validator;

pub(crate) use self::{cache::Fetched, session::Session};

#[cfg(test)]
mod tests {
    use tracing_subscriber::{Layer, layer::SubscriberExt};

    use super::*;
    use crate::{
        auth::Caller,
        call::{Backend, Call},
        config::{Config, Variables},
        error::Kind,
        sql::Request,
    };

    /// Makes an executor panic as it logs a query, before it has answered.
    struct PanickingLog;

    impl<S: tracing::Subscriber> Layer<S> for PanickingLog {
        fn on_event(&self, event: &tracing::Event, _: tracing_subscriber::layer::Context<S>) {
            assert!(event.metadata().fields().field("queryId").is_none(), "in an executor");
        }
    }

    /// A panic cannot be caused from outside, so this goes round the transports. The database is
    /// never found: `unavailable` shows that a live executor took the query.
    #[test]
    fn a_panic_anywhere_answers_internal_and_costs_no_executor() {
        actix::System::new().block_on(async {
            let mut config = Config::read(Variables::default(), None).ok().unwrap();
            config.default.limits.workers = 2;
            config.default.clickhouse.urls.clear();
            let caller = Caller::unrestricted("test");
            let backend = Backend::start(&config).unwrap();
            backend.locate(Err(Kind::Unavailable.because("nowhere")));
            let session = Session::start();
            let call = || Call::new(backend.clone(), caller.clone());
            let request = |sql: &str| Request::plain(sql.into()).unwrap();
            let query =
                async |sql| call().query(request(sql), call().caps()).await.unwrap_err().kind;

            let in_session = session.run::<(), _>(call(), async |_| panic!("in a tool")).await;
            assert_eq!(in_session.unwrap_err().kind, Kind::Internal);
            let log = tracing_subscriber::registry().with(PanickingLog);
            let panicking = tracing::subscriber::set_default(log);
            for _ in 0..5 {
                assert_eq!(query("SELECT 0").await, Kind::Internal);
            }
            drop(panicking);
            assert_eq!(
                tokio::join!(query("SELECT 1"), query("SELECT 2")),
                (Kind::Unavailable, Kind::Unavailable)
            );
            assert!(session.run(call(), async |_| Ok(())).await.is_ok());
            backend.drain(backend.limits.shutdown).await;
            let metrics = backend.metrics.render().unwrap();
            assert!(metrics.contains("executors_busy{connection=\"default\"} 0\n"));
        });
    }
}

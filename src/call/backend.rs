//! What all sessions share.

use std::{sync::Arc, time::Duration};

use actix::{Actor, Addr};
use arc_swap::ArcSwapOption;
use prometheus::Registry;
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use url::Url;

use super::{connection::Connection, figures::KeptFigures};
use crate::{
    actors::{cache::Cache, requester::Deadline, validator::Validator},
    auth::Caller,
    clickhouse::STOP_TIMEOUT,
    config::{Config, ConnectionConfig, DeclaredConfig, Limits},
    error::{Kind, Result},
    output::export::Exports,
    policy::ScopeInspector,
    telemetry::Metrics,
    text::{QUOTED_CHARS, clip, list_some},
    threads::Threads,
};

pub(crate) struct Backend {
    pub(crate) metrics: Arc<Metrics>,
    pub(crate) limits: Limits,
    /// `None` if they are off.
    pub(crate) exports: Option<Exports>,
    /// Never empty. `default` comes first.
    pub(super) connections: Vec<Arc<Connection>>,
    /// The team's own, which follow the server's.
    pub(crate) instructions: ArcSwapOption<String>,
    pub(crate) cache: Cache,
    pub(super) figures: KeptFigures,
    /// One for each checking thread.
    pub(super) validators: Vec<Addr<Validator>>,
    pub(crate) threads: Arc<Threads>,
    /// Closed once shutdown begins.
    pub(crate) calls: TaskTracker,
    queries: TaskTracker,
    /// Fires when shutdown stops waiting for calls.
    pub(crate) closing: CancellationToken,
}

impl Backend {
    /// Must be called inside an actix system. A connection that has no URL yet makes its queries
    /// wait until [`Self::locate`] is called.
    pub(crate) fn start(config: &Config) -> Result<Arc<Self>, String> {
        Self::on_threads(config, 1)
    }

    /// As [`Self::start`], with so many serving threads.
    pub(crate) fn on_threads(config: &Config, threads: usize) -> Result<Arc<Self>, String> {
        let connections: Vec<_> = config.connections().collect();
        let backend = Self::of(&connections, config.default.limits, threads)?;
        backend.declare(&config.declared);
        Ok(Arc::new(Self { exports: Exports::new(config, backend.metrics.clone()), ..backend }))
    }

    /// For `check`, which must not let one replica stand in for another.
    pub(crate) fn of_replica(config: &ConnectionConfig, url: &Url) -> Result<Arc<Self>, String> {
        let mut config = config.clone();
        config.clickhouse.urls = vec![url.clone()];
        Self::of(&[&config], config.limits, 1).map(Arc::new)
    }

    fn of(configs: &[&ConnectionConfig], limits: Limits, threads: usize) -> Result<Self, String> {
        let threads = Threads::start(threads).map(Arc::new).map_err(|error| {
            format!("A thread cannot be started: {error}. Lower CLICKHOUSE_MCP_THREADS.")
        })?;
        let validator = Validator::default();
        let validators = threads.checking().map(|thread| {
            let validator = validator.clone();
            Validator::start_in_arbiter(thread, |_| validator)
        });
        let metrics = Arc::new(
            Metrics::new(Registry::new(), limits.longest_timeout)
                .map_err(|error| error.to_string())?,
        );
        let queries = TaskTracker::new();
        let start = |(id, config): (_, &ConnectionConfig)| {
            let connection =
                Connection::start(id, config, metrics.clone(), queries.clone(), threads.clone())?;
            if !config.clickhouse.urls.is_empty() {
                connection.clients.locate(Ok(config.clickhouse.urls.clone()));
            }
            Ok(Arc::new(connection))
        };
        let connections = configs.iter().copied().enumerate().map(start);
        Ok(Self {
            exports: None,
            instructions: ArcSwapOption::empty(),
            connections: connections.collect::<Result<_, String>>()?,
            cache: Cache::start(limits, metrics.clone()),
            figures: KeptFigures::default(),
            validators: validators.collect(),
            threads,
            calls: TaskTracker::new(),
            closing: CancellationToken::new(),
            queries,
            metrics,
            limits,
        })
    }

    /// A call under way keeps the declarations that it began with.
    pub(crate) fn declare(&self, declared: &DeclaredConfig) {
        self.instructions.store(declared.instructions.clone().map(Arc::new));
        for connection in &self.connections {
            connection.declared.store(declared.of(&connection.name));
        }
    }

    /// How many queries can be running or waiting, on all connections together.
    pub(crate) fn query_capacity(&self) -> usize {
        self.connections.iter().map(|it| it.limits.workers + it.limits.queue_depth).sum()
    }

    /// Says where `default` is.
    pub(crate) fn locate(&self, urls: Result<Vec<Url>>) {
        self.connections[0].clients.locate(urls);
    }

    /// For operators' commands and the log. Tools have no `Backend`.
    pub(crate) fn inspect(&self, caller: Arc<Caller>, connection: &str) -> Result<ScopeInspector> {
        let deadline = Deadline::Each(self.limits.timeout);
        let span = tracing::Span::none();
        let connection = self.connection_for(&caller, connection)?;
        Ok(connection.inspector(connection.requester(caller, deadline, Arc::default(), span)))
    }

    /// `None` if there is no such connection.
    pub(crate) async fn is_healthy(&self, connection: &str) -> Option<bool> {
        let connection = self.connections.iter().find(|it| &*it.name == connection)?;
        Some(!self.is_draining() && connection.is_healthy().await)
    }

    /// Renews `connection_up` in the background. A connection whose last query succeeded is left
    /// alone, since a ping would keep an idle ClickHouse Cloud service awake.
    pub(crate) fn renew_health(&self) {
        for connection in self.connections.iter().filter(|it| !it.metrics.is_known_up()) {
            let connection = connection.clone();
            tokio::spawn(async move { connection.is_healthy().await });
        }
    }

    pub(super) fn connections_for(
        &self,
        caller: &Caller,
    ) -> impl Iterator<Item = &Arc<Connection>> {
        self.connections.iter().filter(|connection| caller.may_use(&connection.name))
    }

    /// One that is not the caller's is answered like one that does not exist.
    pub(super) fn connection_for(&self, caller: &Caller, name: &str) -> Result<&Arc<Connection>> {
        self.connections_for(caller).find(|it| it.name.eq_ignore_ascii_case(name)).ok_or_else(
            || {
                let own = self.connections_for(caller).map(|connection| &connection.name);
                Kind::InvalidArgument
                    .because(format!("You have no connection `{}`.", clip(name, QUOTED_CHARS)))
                    .hint(format!("Your connections: {}.", list_some(own)))
            },
        )
    }

    /// Takes no new calls, gives those in flight `patience` to finish, and stops the rest.
    pub(crate) async fn drain(&self, patience: Duration) {
        self.calls.close();
        let _ = tokio::time::timeout(patience, self.calls.wait()).await;
        self.closing.cancel();
        let _ = tokio::time::timeout(STOP_TIMEOUT, self.calls.wait()).await;
        self.queries.close();
        let _ = tokio::time::timeout(STOP_TIMEOUT, self.queries.wait()).await;
    }

    /// Ends when shutdown has stopped waiting for calls.
    pub(crate) async fn closed(&self) {
        self.closing.cancelled().await;
    }

    pub(crate) fn is_draining(&self) -> bool {
        self.calls.is_closed()
    }
}

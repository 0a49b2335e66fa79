//! One ClickHouse, with the pool and the catalogue that serve it.

use std::sync::Arc;

use actix::{Actor, Addr};
use arc_swap::ArcSwapOption;
use dashmap::DashMap;
use tokio_util::task::TaskTracker;

use crate::{
    actors::{
        executor::Executor,
        pool::Pool,
        requester::{CallState, Deadline, Requester},
    },
    auth::Caller,
    catalogue::{Catalogue, CatalogueMemory, Reader},
    clickhouse::{Clients, LoginClient},
    config::{ConnectionConfig, Declarations, Limits, Login, for_connection},
    knowledge,
    policy::{Logins, ScopeInspector, ScopeMemory, ScopedCatalogue},
    telemetry::{ConnectionMetrics, Metrics},
    threads::Threads,
};

/// Nothing that is remembered or in flight here belongs to another connection.
pub(crate) struct Connection {
    /// Tells this connection's results from another's in the cache.
    pub(crate) id: usize,
    pub(crate) name: Arc<str>,
    pub(super) description: Option<String>,
    pub(crate) clients: Clients,
    pub(crate) default_database: Arc<str>,
    pub(crate) metrics: Arc<ConnectionMetrics>,
    /// `None` if nothing is declared for it.
    pub(super) declared: ArcSwapOption<Declarations>,
    pool: Addr<Pool>,
    catalogue_memory: Arc<CatalogueMemory>,
    /// There are only as many logins as the configuration has named.
    catalogues: DashMap<Login, Catalogue>,
    /// Logs in as the connection itself does.
    usual_caller: Arc<Caller>,
    scopes: Arc<ScopeMemory>,
    pub(super) knowledge: knowledge::Memory,
    pub(crate) limits: Limits,
}

impl Connection {
    pub(crate) fn start(
        id: usize,
        config: &ConnectionConfig,
        metrics: Arc<Metrics>,
        queries: TaskTracker,
        threads: Arc<Threads>,
    ) -> Result<Self, String> {
        let ConnectionConfig { name, description, clickhouse, limits } = config.clone();
        let metrics = Arc::new(ConnectionMetrics::new(&metrics, &name));
        let executor = Executor::new(name.as_str().into(), metrics.clone());
        Ok(Self {
            id,
            default_database: clickhouse.database.as_str().into(),
            clients: Clients::new(clickhouse)
                .map_err(|fault| for_connection(&name, fault.into()).to_string())?,
            name: name.into(),
            description,
            declared: ArcSwapOption::empty(),
            pool: Pool::new(limits, executor, metrics.clone(), queries, threads).start(),
            metrics,
            catalogue_memory: Arc::default(),
            catalogues: DashMap::new(),
            usual_caller: Caller::unrestricted("catalogue"),
            scopes: Arc::default(),
            knowledge: knowledge::Memory::default(),
            limits,
        })
    }

    pub(super) async fn is_healthy(&self) -> bool {
        let is_healthy = self.clients.is_healthy().await;
        self.metrics.record_health(is_healthy);
        is_healthy
    }

    pub(super) fn logged_in(&self, caller: &Caller) -> Arc<LoginClient> {
        self.clients.of_login(&caller.login(self.clients.default_login()))
    }

    pub(crate) fn requester(
        &self,
        caller: Arc<Caller>,
        deadline: Deadline,
        state: Arc<CallState>,
        span: tracing::Span,
    ) -> Requester {
        Requester {
            pool: self.pool.clone(),
            client: self.logged_in(&caller),
            caller,
            deadline,
            timeout: self.limits.timeout,
            time_limit: None,
            read_limit: None,
            state,
            span,
            observer: Default::default(),
        }
    }

    /// What the caller behind `requester` may see.
    pub(crate) fn catalogue(&self, requester: Requester) -> ScopedCatalogue {
        let caller = requester.caller.clone();
        let default = self.default_database.clone();
        let logins = self.logins_for(&caller);
        ScopedCatalogue::new(caller, default, logins, Reader::new(requester), self.scopes.clone())
    }

    pub(super) fn inspector(&self, requester: Requester) -> ScopeInspector {
        let caller = requester.caller.clone();
        let default = self.default_database.clone();
        let logins = self.logins_for(&caller);
        ScopeInspector::new(caller, default, logins, Reader::new(requester), self.scopes.clone())
    }

    fn logins_for(&self, caller: &Caller) -> Logins {
        let default = self.clients.default_login();
        let needs_usual = caller.is_restricted() && *caller.login(default) != *default;
        Logins {
            own: self.login_catalogue(caller),
            usual: needs_usual.then(|| self.login_catalogue(&self.usual_caller)),
        }
    }

    fn login_catalogue(&self, caller: &Caller) -> Catalogue {
        let new = || {
            let own = caller.login_alone("catalogue");
            let requester = self.requester(
                own,
                Deadline::Each(self.limits.timeout),
                Arc::default(),
                tracing::Span::none(),
            );
            Catalogue::new(self.catalogue_memory.clone(), Reader::new(requester))
        };
        let login = caller.login(self.clients.default_login());
        let known = self.catalogues.get(&*login).map(|known| known.clone());
        known.unwrap_or_else(|| {
            self.catalogues.entry(login.into_owned()).or_insert_with(new).clone()
        })
    }
}

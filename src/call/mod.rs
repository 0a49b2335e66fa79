//! One call in progress: a caller on a connection, and a tool's only way to ClickHouse.
//!
//! [`Call::fetch`] is the path that each of its queries takes. The actors' addresses are private to
//! this module, so no tool can go round a scope.

pub(crate) mod allowance;
mod backend;
mod connection;
mod export;
mod figures;
mod options;
mod pipeline;

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use tokio::time::Instant;

use self::connection::Connection;
pub(crate) use self::{
    backend::Backend,
    figures::Viewer,
    options::{Advice, CacheUse, QueryOptions},
};
use crate::{
    actors::{
        cache::{Fetched, QueryKey, Stats},
        job::{Work, id_prefix},
        reply::ask,
        requester::{CallState, Deadline, Requester},
        validator::Validate,
    },
    auth::Caller,
    clickhouse::{Account, RowSet},
    config::Declarations,
    error::{Kind, Result},
    knowledge,
    output::export::ExportOrder,
    policy::{Prepared, Review, ScopedCatalogue, ScopedQuery, names_matched, shown_error},
    sql::{Caps, LogText, Request, params::Params, validate},
    telemetry::{
        audit::{
            self,
            trail::{Trail, statement},
        },
        observer::Observer,
    },
};

/// How long a look at a query's progress may take.
const PROGRESS_TIMEOUT: Duration = Duration::from_secs(1);

/// The most rows that any query reads which the server runs for its own purposes.
pub(crate) const MAX_OWN_ROWS: u64 = 5_000_000;

/// Everything that this offers is within the caller's scope.
#[derive(Clone)]
pub(crate) struct Call {
    pub(crate) caller: Arc<Caller>,
    pub(crate) backend: Arc<Backend>,
    deadline: Instant,
    timeout: Duration,
    /// The shorter time that was given to this part of the call, if any.
    time_limit: Option<Duration>,
    /// The most rows that each query of this part of the call may read, if there is such a limit.
    read_limit: Option<u64>,
    /// The address that the request came to, if it came by HTTP and exports are on.
    pub(crate) origin: Option<Arc<str>>,
    pub(crate) viewer: Viewer,
    connection: Arc<Connection>,
    /// The connection's, as they were when the call came to it.
    declared: Option<Arc<Declarations>>,
    pub(crate) state: Arc<CallState>,
    id: u64,
    span: tracing::Span,
    observer: Observer,
}

impl Call {
    /// On the first of the caller's connections. The deadline counts from now.
    pub(crate) fn new(backend: Arc<Backend>, caller: Arc<Caller>) -> Self {
        let id = fastrand::u64(..);
        let state = Arc::new(CallState::default());
        state.tag.store(id, Ordering::Relaxed);
        // A scope is refused unless it names a connection, and only ones that exist.
        let connection = backend.connections_for(&caller).next().unwrap_or(&backend.connections[0]);
        let connection = connection.clone();
        Self {
            deadline: Instant::now() + backend.limits.timeout,
            timeout: backend.limits.timeout,
            time_limit: None,
            read_limit: None,
            declared: connection.declared.load_full(),
            connection,
            span: tracing::info_span!("call", callId = %format_args!("{id:016x}")),
            observer: Observer::default(),
            origin: None,
            viewer: Viewer::Model,
            id,
            state,
            caller,
            backend,
        }
    }

    /// The same call, on another of the caller's connections.
    pub(crate) fn on(&self, connection: &str) -> Result<Self> {
        let connection = self.backend.connection_for(&self.caller, connection)?.clone();
        if let Some(trail) = &self.observer.trail {
            trail.move_to(&connection.name, &connection.default_database);
        }
        Ok(Self { declared: connection.declared.load_full(), connection, ..self.clone() })
    }

    /// A new call on the same connection, for work that nobody asked for and that outlives this one.
    pub(crate) fn in_background(&self) -> Self {
        Self {
            connection: self.connection.clone(),
            declared: self.declared.clone(),
            observer: Observer::new(self.observer.trail.as_ref().map(|_| Arc::default()), None),
            ..Self::new(self.backend.clone(), self.caller.in_background())
        }
    }

    pub(crate) fn knowledge(&self) -> &knowledge::Memory {
        &self.connection.knowledge
    }

    /// `callId` in the logs.
    pub(crate) fn id(&self) -> String {
        format!("{:016x}", self.id)
    }

    pub(crate) fn observe(&mut self, observer: Observer) {
        self.observer = observer;
    }

    pub(crate) fn connection_name(&self) -> &str {
        &self.connection.name
    }

    /// The name and description of each connection that the caller may use.
    pub(crate) fn connections(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        let own = self.backend.connections_for(&self.caller);
        own.map(|connection| (&*connection.name, connection.description.as_deref()))
    }

    pub(crate) fn deadline(&self) -> Instant {
        self.deadline
    }

    pub(crate) fn timeout(&self) -> Duration {
        self.timeout
    }

    /// A long call must not take a connection's only executor.
    pub(crate) fn longest_timeout(&self) -> Duration {
        let limits = &self.connection.limits;
        if limits.workers > 1 { limits.longest_timeout } else { limits.timeout }
    }

    /// The same call, with `timeout` from its start. A tool does this before it first waits.
    pub(crate) fn with_timeout(self, timeout: Duration) -> Result<Self> {
        let longest = self.longest_timeout();
        if timeout > longest {
            return Err(Kind::InvalidArgument
                .because(format!("`timeout` may be at most {} s.", longest.as_secs_f64()))
                .hint("Ask for less. For more, the operator sets CLICKHOUSE_MCP_MAX_QUERY_TIMEOUT, with two or more workers."));
        }
        let deadline = self.deadline - self.timeout + timeout;
        let _ = self.state.own_deadline.set(deadline);
        Ok(Self { deadline, timeout, ..self })
    }

    /// The same call, for a part that can be done without, and so gets at most half the time left.
    pub(crate) fn with_time_limit(&self, at_most: Duration) -> Self {
        let limit = self.time_to_spare(at_most);
        Self { deadline: Instant::now() + limit, time_limit: Some(limit), ..self.clone() }
    }

    /// The same call, for queries that nobody asked for. ClickHouse stops one that takes over 100 MB
    /// or reads over `rows` rows, and refuses one whose keys leave more to read, whatever its LIMIT.
    ///
    /// An account that takes no settings has neither limit, and a query that reads hidden rows has
    /// only the first. So the SQL should be bounded by its own shape as well.
    pub(crate) fn bounded(&self, rows: u64) -> Self {
        Self { read_limit: Some(rows), ..self.clone() }
    }

    /// Whether the account takes the limit on rows that [`Self::bounded`] sends.
    pub(crate) fn can_bound_reads(&self) -> bool {
        self.account().is_some_and(|account| account.can_bound_reads())
    }

    /// As [`Self::bounded`], for a query whose LIMIT bounds its rows. It gets only the limit on memory,
    /// as ClickHouse would refuse it for the rows that it could read without the LIMIT.
    pub(crate) fn sampling(&self) -> Self {
        self.bounded(i64::MAX as u64)
    }

    pub(crate) fn time_to_spare(&self, at_most: Duration) -> Duration {
        at_most.min((self.deadline - Instant::now()) / 2)
    }

    pub(crate) fn caller(&self) -> &Arc<Caller> {
        &self.caller
    }

    /// Gives its id to the log lines made inside it.
    pub(crate) fn span(&self) -> &tracing::Span {
        &self.span
    }

    pub(crate) fn max_bytes(&self) -> usize {
        self.backend.limits.result_bytes
    }

    pub(crate) fn caps(&self) -> Caps {
        Caps { rows: self.caller.max_rows(), bytes: self.max_bytes() }
    }

    pub(crate) fn default_database(&self) -> &str {
        &self.connection.default_database
    }

    /// `None` until a query has run under the caller's login.
    pub(crate) fn account(&self) -> Option<Arc<Account>> {
        self.connection.logged_in(&self.caller).account()
    }

    /// Whether the scope, or else the account's profile, turns on a setting that is off by default.
    pub(crate) fn is_on(&self, setting: &str) -> bool {
        match self.caller.scope_settings.fixed.iter().find(|(name, _)| name == setting) {
            Some((_, value)) => value == "1",
            None => self.account().is_some_and(|account| account.is_on(setting)),
        }
    }

    fn requester(&self, deadline: Deadline) -> Requester {
        let caller = self.caller.clone();
        let state = self.state.clone();
        let requester = self.connection.requester(caller, deadline, state, self.span.clone());
        Requester {
            observer: self.observer.clone(),
            timeout: self.timeout,
            time_limit: self.time_limit,
            read_limit: self.read_limit,
            ..requester
        }
    }

    /// Says that `request` holds the call's own SQL, so that its log and audit lines read the same
    /// tree as the checks do.
    pub(crate) fn set_request(&self, request: &Arc<Request>) {
        let _ = self.state.request.set(request.clone());
    }

    /// Puts `request` in the audit line, whether or not it comes to run.
    async fn add_to_audit(&self, request: &Request) -> Option<Arc<audit::QueryRecord>> {
        let trail = self.observer.trail.as_ref()?;
        let targets = request.targets(self.default_database());
        let mut statement = statement(&LogText::of(request), &request.params, &targets);
        if targets.iter().any(|target| target.name().is_none()) {
            statement.tables.extend(Box::pin(names_matched(&self.catalogue(), &targets)).await);
        }
        Some(trail.add(Some(statement)))
    }

    /// The same call, for work whose answer other calls may get, with its queries listed apart.
    fn with_own_trail(&self) -> Self {
        let mut call = self.clone();
        call.observer.trail = self.observer.trail.as_ref().map(Trail::part);
        call
    }

    pub(crate) fn audited_queries(&self) -> Vec<Arc<audit::QueryRecord>> {
        self.observer.trail.as_ref().map(|trail| trail.queries()).unwrap_or_default()
    }

    fn key(&self, request: &Request, caps: Caps) -> QueryKey {
        QueryKey {
            caller: self.caller.id,
            connection: self.connection.id,
            request: request.key(),
            caps,
        }
    }

    pub(crate) fn catalogue(&self) -> ScopedCatalogue {
        let requester = self.requester(Deadline::At(self.deadline));
        self.connection.catalogue(requester).with_declared(self.declared.clone())
    }

    /// Holds the caller's SQL to the read-only rules and to their scope.
    pub(crate) async fn prepare(&self, request: Arc<Request>, caps: Caps) -> Result<Prepared> {
        let key = self.key(&request, caps);
        let catalogue = || self.catalogue();
        let review = Review::new(request, caps, &self.caller, self.default_database(), catalogue);
        let checker = self.backend.threads.checker();
        let validator = &self.backend.validators[checker.index];
        ask(|reply| validator.do_send(Validate { review, key, reply })).await
    }

    /// Has an executor run `query`, and gives what the caller may see of its rows or its error.
    async fn run(
        &self,
        query: Arc<ScopedQuery>,
        export: Option<Arc<ExportOrder>>,
        audited: Option<Arc<audit::QueryRecord>>,
    ) -> Result<RowSet> {
        let work = match export {
            Some(order) => Work::Export(query.clone(), order),
            None => Work::Caller(query.clone()),
        };
        let mut requester = self.requester(Deadline::At(self.deadline));
        requester.observer.query = audited;
        match requester.run(work).await {
            Ok(rows) => query.redact(rows),
            Err(error) => Err(Box::pin(shown_error(&self.catalogue(), &query, error)).await),
        }
    }

    /// Puts the queries behind what another call read in this call's audit line.
    pub(crate) fn audit_reuse(&self, queries: &[Arc<audit::QueryRecord>]) {
        if let Some(trail) = &self.observer.trail {
            trail.reuse(queries);
        }
    }

    fn reused(&self, fetched: Fetched) -> Fetched {
        self.audit_reuse(&fetched.rows.origin);
        fetched
    }

    pub(crate) fn cache_stats(&self) -> Stats {
        self.backend.cache.stats(self.caller.id)
    }

    pub(crate) async fn clear_cache(&self) -> Result<usize> {
        knowledge::forget(self);
        self.forget_figures();
        self.backend.cache.clear(self.caller.id).await
    }

    /// Rows read so far, and ClickHouse's estimate of all there are, if it will tell us now.
    pub(crate) async fn progress(&self) -> Option<(u64, u64)> {
        // A tenant's query reads the rows of other tenants too.
        self.account()
            .filter(|account| account.can_kill && !self.caller.scope_settings.is_tenant())?;
        let sql = format!(
            "SELECT read_rows, total_rows_approx FROM system.processes WHERE startsWith(query_id, '{}')",
            id_prefix(self.state.tag.load(Ordering::Relaxed))
        );
        let query =
            Work::Progress(validate(&sql, &Params::new(), Caps::INTERNAL).ok()?.into_lookup());
        let mut requester = self.requester(Deadline::Each(PROGRESS_TIMEOUT));
        // It has no part in the answer.
        requester.observer.trail = None;
        requester.run(query).await.ok()?.first().ok()
    }
}

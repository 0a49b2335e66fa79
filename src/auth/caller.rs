//! One authenticated caller, and their own limits.

use std::{
    borrow::Cow,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicU64, Ordering},
    },
    time::Instant,
};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

use super::{
    scope::{Connections, ExportRows, Scope},
    settings::{NOBODIES, Values},
};
use crate::{
    clickhouse::ScopeSettings,
    config::{HIGHEST_EXPORT_LIMIT, Login, MAX_CHART_ROWS, MAX_ROWS},
    error::{Kind, Result},
    memory::CallerMemory,
};

/// Held by a call for as long as it uses ClickHouse. `None` if the caller has no limit.
pub(crate) type Permit = Option<OwnedSemaphorePermit>;

pub(crate) struct Caller {
    /// New whenever the rules change, so that nothing cached under the old ones is reused.
    pub(crate) id: u64,
    /// The same for as long as the key or the token's subject and its settings are. Sessions belong to this.
    pub(crate) identity: [u8; 32],
    pub(crate) name: String,
    /// Fires when a reload removes or changes this caller's scope.
    pub(crate) revoked: CancellationToken,
    pub(crate) scope_settings: ScopeSettings,
    pub(crate) scope: Scope,
    /// Whether its queries are ones that nobody asked for, and so give way to all others.
    pub(crate) is_background: bool,
    /// Whose limits this caller's calls count against, if not its own.
    subject: Option<Arc<Self>>,
    /// Calls left in the bucket, as of when.
    allowance: Mutex<(f64, Instant)>,
    slots: Option<Arc<Semaphore>>,
    memory: CallerMemory,
}

impl Caller {
    pub(crate) fn new(
        identity: [u8; 32],
        name: String,
        scope: Scope,
        revoked: CancellationToken,
    ) -> Arc<Self> {
        let values = scope.settings.without_token();
        Self::build(identity, name, scope, revoked, values).into()
    }

    /// This subject with the settings of one token. Nothing but the limits is shared between them.
    pub(super) fn with_values(self: &Arc<Self>, identity: [u8; 32], values: Values) -> Arc<Self> {
        let Self { name, scope, revoked, .. } = &**self;
        let caller = Self::build(identity, name.clone(), scope.clone(), revoked.clone(), values);
        Arc::new(Self { subject: Some(self.clone()), ..caller })
    }

    /// This caller, for work that outlives their call. It takes none of their `maxConcurrentQueries`.
    pub(crate) fn in_background(&self) -> Arc<Self> {
        Arc::new(Self {
            id: self.id,
            identity: self.identity,
            name: self.name.clone(),
            revoked: self.revoked.clone(),
            scope_settings: self.scope_settings.clone(),
            scope: self.scope.clone(),
            is_background: true,
            subject: None,
            allowance: Mutex::new((0.0, Instant::now())),
            slots: None,
            memory: self.memory().clone(),
        })
    }

    /// A tenant that does not exist, under this scope's login. It has no budget and no rule on
    /// tables, so only ClickHouse keeps anything from it.
    pub(crate) fn as_unknown_tenant(&self) -> Arc<Self> {
        self.as_tenant(Some(NOBODIES[0]))
    }

    /// As [`Self::as_unknown_tenant`], for any tenant or for none.
    pub(crate) fn as_tenant(&self, tenant: Option<&str>) -> Arc<Self> {
        let scope = Scope { max_bytes_to_read: None, tables: Arc::default(), ..self.scope.clone() };
        let values = scope.settings.for_policies(tenant);
        Self::build([0; 32], self.name.clone(), scope, CancellationToken::new(), values).into()
    }

    fn build(
        identity: [u8; 32],
        name: String,
        scope: Scope,
        revoked: CancellationToken,
        values: Values,
    ) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self {
            scope_settings: scope.settings.for_caller(values, scope.max_bytes_to_read),
            is_background: false,
            subject: None,
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            allowance: Mutex::new((f64::MAX, Instant::now())),
            slots: scope
                .concurrent_queries
                .map(|count| Arc::new(Semaphore::new(count.min(Semaphore::MAX_PERMITS)))),
            memory: CallerMemory::default(),
            identity,
            name,
            revoked,
            scope,
        }
    }

    /// A caller with full read access, on every connection.
    pub(crate) fn unrestricted(name: &str) -> Arc<Self> {
        Self::internal(name, Scope { export_rows: ExportRows::Usual, ..Scope::default() })
    }

    /// An unrestricted caller who logs in as this one does.
    pub(crate) fn login_alone(&self, name: &str) -> Arc<Self> {
        let Scope { user, password, role, .. } = self.scope.clone();
        Self::internal(name, Scope { user, password, role, ..Scope::default() })
    }

    /// A caller with this one's rules on tables, under each connection's own login.
    pub(crate) fn rules_alone(&self) -> Arc<Self> {
        let Scope { tables, settings, .. } = self.scope.clone();
        let values = settings.for_policies(None);
        let scope = Scope { tables, settings, connections: Connections::All, ..Scope::default() };
        Self::build([0; 32], self.name.clone(), scope, CancellationToken::new(), values).into()
    }

    fn internal(name: &str, scope: Scope) -> Arc<Self> {
        let scope = Scope { connections: Connections::All, ..scope };
        Self::new([0; 32], name.into(), scope, CancellationToken::new())
    }

    /// The scope's `allowedTools`.
    pub(crate) fn allowed_tools(&self) -> Option<&std::collections::BTreeSet<String>> {
        self.scope.tools.as_deref()
    }

    pub(crate) fn may_call(&self, tool: &str) -> bool {
        self.allowed_tools().is_none_or(|tools| tools.contains(tool))
    }

    /// Whether the caller may run SQL of their own, and so see what ClickHouse says of it.
    pub(crate) fn has_raw_sql(&self) -> bool {
        self.may_call("run_query")
    }

    pub(crate) fn has_own_login(&self) -> bool {
        self.scope.has_own_login()
    }

    pub(crate) fn may_use(&self, connection: &str) -> bool {
        self.scope.connections.contains(connection)
    }

    /// A scope's own user and role hold on every connection, whose `usual` login may see more.
    pub(crate) fn login<'a>(&self, usual: &'a Login) -> Cow<'a, Login> {
        let Scope { user, password, role, .. } = &self.scope;
        match (user, role) {
            (None, None) => Cow::Borrowed(usual),
            (None, role) => Cow::Owned(Login { role: role.clone(), ..usual.clone() }),
            (Some(user), role) => Cow::Owned(Login {
                user: user.clone(),
                password: password.clone().unwrap_or_default(),
                role: role.clone(),
            }),
        }
    }

    /// The scope's `clickhouseUser`.
    pub(crate) fn own_user(&self) -> Option<&str> {
        self.scope.user.as_deref()
    }

    pub(crate) fn is_restricted(&self) -> bool {
        self.scope.is_restricted()
    }

    pub(crate) fn has_allowed_tables(&self) -> bool {
        self.scope.tables.written.allowed.is_some()
    }

    pub(crate) fn max_rows(&self) -> usize {
        self.scope.max_rows.map_or(MAX_ROWS, |rows| rows.min(MAX_ROWS))
    }

    /// The most rows that a chart is drawn from.
    pub(crate) fn max_chart_rows(&self) -> usize {
        self.scope.max_rows.map_or(MAX_CHART_ROWS, |rows| rows.min(MAX_CHART_ROWS))
    }

    /// `None` if the caller may not export.
    pub(crate) fn max_export_rows(&self, usual: usize) -> Option<usize> {
        match self.scope.export_rows {
            ExportRows::None => None,
            ExportRows::UpTo(rows) => Some(rows.min(HIGHEST_EXPORT_LIMIT)),
            ExportRows::Usual => Some(usual),
        }
    }

    /// The same in every process, for as long as the key and its scope are.
    pub(crate) fn scope_fingerprint(&self) -> [u8; 32] {
        self.scope.fingerprint.0
    }

    fn limited(&self) -> &Self {
        self.subject.as_deref().unwrap_or(self)
    }

    /// Takes one call from a bucket that holds a minute's worth and refills evenly.
    pub(crate) fn count_call(&self) -> Result<()> {
        let Some(limit) = self.scope.calls_per_minute else {
            return Ok(());
        };
        let mut allowance = self.limited().allowance.lock().unwrap_or_else(PoisonError::into_inner);
        let per_second = limit as f64 / 60.0;
        let left =
            (allowance.0 + allowance.1.elapsed().as_secs_f64() * per_second).min(limit as f64);
        if left < 1.0 {
            return Err(Kind::RateLimited
                .because(format!("You are limited to {limit} calls a minute."))
                .hint(format!("Try again in {} s.", ((1.0 - left) / per_second).ceil())));
        }
        *allowance = (left - 1.0, Instant::now());
        Ok(())
    }

    pub(crate) fn memory(&self) -> &CallerMemory {
        &self.limited().memory
    }

    /// Whose `maxConcurrentQueries` this caller's queries count against, and what that is.
    pub(crate) fn query_limit(&self) -> Option<(u64, usize)> {
        let limit = self.scope.concurrent_queries.filter(|_| !self.is_background)?;
        Some((self.limited().id, limit))
    }

    pub(crate) fn permit(&self) -> Result<Permit> {
        let permit = self.limited().slots.clone().map(Semaphore::try_acquire_owned).transpose();
        permit.map_err(|_| {
            Kind::RateLimited
                .because(format!(
                    "You are limited to {} queries at once.",
                    self.scope.concurrent_queries.unwrap_or_default()
                ))
                .hint("Wait for a running call to finish, or cancel one.")
        })
    }
}

//! One call in progress: a tool's only way to ClickHouse.

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use tokio::time::Instant;

use super::{
    Backend, ask,
    pool::{Job, Purpose},
    validator::{Admitted, Validate},
};
use crate::{
    access::{Caller, Permit, Sight},
    db::{
        Connection, RowSet,
        catalogue::{self, Catalogue, Reader, Tables},
    },
    error::{Error, Result},
    sql::{Caps, ValidatedQuery, params::Params, validate},
};

/// How stale the tables behind a result's notes may be before they are read again.
const ADVICE_REFRESH: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub(crate) struct Call {
    pub(crate) caller: Arc<Caller>,
    pub(crate) backend: Arc<Backend>,
    pub(super) deadline: Instant,
    shared: Arc<Shared>,
    /// Starts the ids of this call's queries, so that their progress can be looked up.
    tag: Arc<AtomicU64>,
}

#[derive(Default)]
struct Shared {
    /// Found on first use, as is the permit: a cache hit needs neither.
    connection: OnceLock<Arc<Connection>>,
    permit: OnceLock<Permit>,
}

impl Call {
    /// The deadline counts from now.
    pub(crate) fn new(backend: Arc<Backend>, caller: Arc<Caller>) -> Self {
        let tag = Arc::new(fastrand::u64(..).into());
        Self {
            deadline: Instant::now() + backend.limits.timeout,
            shared: Arc::default(),
            tag,
            caller,
            backend,
        }
    }

    /// The same call, for a part that can be done without and so gets only some of the time.
    pub(crate) fn hurried(&self, at_most: Duration) -> Self {
        let now = Instant::now();
        Self { deadline: now + at_most.min((self.deadline - now) / 2), ..self.clone() }
    }

    /// A call for the server's own look-ups, with a new deadline and outside the caller's limit.
    pub(crate) fn aside(&self) -> Self {
        let aside = Self::new(self.backend.clone(), self.caller.clone());
        let _ = aside.shared.permit.set(None);
        aside
    }

    /// A call from which to watch this one's [`Self::progress`].
    pub(crate) fn observer(&self) -> Self {
        Self { tag: self.tag.clone(), ..self.aside() }
    }

    pub(crate) fn max_bytes(&self) -> usize {
        self.backend.limits.result_bytes
    }

    pub(crate) fn caps(&self) -> Caps {
        Caps { rows: self.caller.max_rows(), bytes: self.max_bytes() }
    }

    pub(crate) fn default_database(&self) -> &str {
        self.backend.database.default_database()
    }

    pub(crate) fn connection(&self) -> &Arc<Connection> {
        self.shared.connection.get_or_init(|| self.backend.database.connection(&self.caller.login))
    }

    /// Holds the caller's SQL to the read-only rules and to their scope.
    pub(crate) async fn admit(&self, sql: &str, params: &Params, caps: Caps) -> Result<Admitted> {
        let (call, sql, params) = (self.clone(), sql.to_owned(), params.clone());
        ask(|reply| self.backend.validator.do_send(Validate { call, sql, params, caps, reply }))
            .await
    }

    /// Runs SQL on the caller's behalf.
    pub(crate) async fn query(&self, sql: &str, params: &Params, caps: Caps) -> Result<RowSet> {
        let Admitted { query, verdict } = self.admit(sql, params, caps).await?;
        // ClickHouse quotes the query in its errors. A model that copied our LIMIT would be refused.
        let result = self.execute(query, Purpose::Caller).await.map_err(|error| Error {
            message: error.message.replace(&format!(" LIMIT {}.", caps.rows + 1), "."),
            ..error
        });
        match verdict {
            Some(verdict) => {
                verdict.veil.result(result.map_err(|error| verdict.veil.error(error))?)
            }
            None => result,
        }
    }

    async fn execute(&self, query: ValidatedQuery, purpose: Purpose) -> Result<RowSet> {
        if self.shared.permit.get().is_none() {
            let _ = self.shared.permit.set(self.caller.permit()?);
        }
        // The job has no permit, so that the caller's next call need not wait for it to be tidied away.
        let job = |reply| Job {
            caller: self.caller.clone(),
            connection: self.connection().clone(),
            deadline: self.deadline,
            admitted: Instant::now(),
            tag: if purpose == Purpose::Caller { self.tag() } else { 0 },
            query,
            purpose,
            reply,
        };
        // The executor keeps the deadline; this is for a job that is still in the queue by then.
        let answer = ask(|reply| self.backend.pool.do_send(job(reply)));
        let answer =
            tokio::time::timeout_at(self.deadline + Duration::from_millis(50), answer).await;
        answer.unwrap_or_else(|_| Err(super::pool::waited_too_long()))
    }

    pub(super) fn tag(&self) -> u64 {
        self.tag.load(Ordering::Relaxed)
    }

    pub(super) fn set_tag(&self, tag: u64) {
        self.tag.store(tag, Ordering::Relaxed);
    }

    /// Rows read so far, and ClickHouse's estimate of all there are, if it will tell us now.
    pub(crate) async fn progress(&self) -> Option<(u64, u64)> {
        self.connection().account().filter(|account| account.can_kill)?;
        let sql = format!(
            "SELECT read_rows, total_rows_approx FROM system.processes WHERE startsWith(query_id, '{}')",
            super::executor::id_prefix(self.tag())
        );
        let query = validate(&sql, &Params::new(), Caps::INTERNAL).ok()?;
        self.hurried(Duration::from_secs(1))
            .execute(query, Purpose::Progress)
            .await
            .ok()?
            .first()
            .ok()
    }

    pub(crate) fn sight_of(&self, tables: Arc<Tables>) -> Sight {
        Sight::new(self.caller.clone(), tables, self.default_database())
    }

    /// What the caller sees of the tables as they were no more than `max_age` ago.
    pub(crate) async fn sight(&self, max_age: Duration) -> Result<Sight> {
        Ok(self.sight_of(catalogue::tables(self, max_age).await?))
    }

    /// Tables to base advice on, usually at no cost: stale ones are refreshed in the background,
    /// and only a table that they lack is waited for.
    pub(crate) async fn sight_for_advice(&self, enough: impl Fn(&Tables) -> bool) -> Option<Sight> {
        let known = self.catalogue().last_known();
        let is_enough = known.as_deref().is_some_and(enough);
        let is_current =
            is_enough && known.is_some_and(|known| known.as_of.elapsed() < ADVICE_REFRESH);
        if !is_current && !self.catalogue().is_struggling() {
            // A call of its own, so that the tables arrive even if this one stops waiting.
            let background = self.aside();
            let max_age = if is_enough { ADVICE_REFRESH } else { Duration::ZERO };
            let refresh =
                actix::spawn(
                    async move { catalogue::tables(&background, max_age).await.map(drop) },
                );
            if !is_enough {
                let _ =
                    tokio::time::timeout_at(self.hurried(catalogue::SLOW).deadline, refresh).await;
            }
        }
        self.catalogue().last_known().map(|tables| self.sight_of(tables))
    }
}

impl Reader for Call {
    fn catalogue(&self) -> &Catalogue {
        &self.connection().catalogue
    }

    async fn read_with(&self, sql: &str, params: &Params) -> Result<RowSet> {
        self.execute(validate(sql, params, Caps::INTERNAL)?, Purpose::Lookup).await
    }
}

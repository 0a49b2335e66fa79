//! The way in which the server runs SQL of its own.

use std::{sync::Arc, time::Duration};

use tokio::sync::MutexGuard;

use super::lookups::remote::RemoteDatabase;
use crate::{
    actors::{job::Work, requester::Requester},
    auth::Caller,
    clickhouse::{LookupRow, ROWS_A_BATCH, RowSet, TypedRows, code, in_batches},
    error::{Kind, Result},
    sql::{Caps, params::Params, validate},
};

/// Runs read-only SQL under a login but no scope, so no tool is ever given one.
///
/// A reply that the account's limits may have cut short is an error.
#[derive(Clone)]
pub(crate) struct Reader {
    requester: Arc<Requester>,
    /// Set if the look-ups are in a database on another server.
    remote: Option<Arc<RemoteDatabase>>,
}

impl Reader {
    pub(crate) fn new(requester: Requester) -> Self {
        Self { requester: requester.into(), remote: None }
    }

    /// A reader under the same login and deadline, with the settings of `caller`.
    pub(crate) fn as_caller(&self, caller: Arc<Caller>) -> Self {
        Self::new(Requester { caller, state: Arc::default(), ..Requester::clone(&self.requester) })
    }

    pub(super) fn in_database(&self, remote: Option<RemoteDatabase>) -> Self {
        Self { requester: self.requester.clone(), remote: remote.map(Arc::new) }
    }

    pub(super) fn caller_id(&self) -> u64 {
        self.requester.caller.id
    }

    /// The rows of a SELECT from system tables. The fields of `T` name its columns.
    pub(crate) async fn rows<T: LookupRow>(&self, select: &str) -> Result<Vec<T>> {
        self.rows_from(&format!("({select})")).await
    }

    /// The same, given only what follows FROM. This is for a look-up with a subquery of its own, as
    /// a profile may allow only one level of them.
    pub(super) async fn rows_from<T: LookupRow>(&self, source: &str) -> Result<Vec<T>> {
        let _turn = self.turn().await?;
        let mut reply = self.fetch::<T>(source, ROWS_A_BATCH).await;
        let has_met_limit = match &reply {
            Ok(rows) => rows.lacks_batches(),
            Err(error) => error.code == Some(code::TOO_MANY_ROWS_OR_BYTES),
        };
        // However few rows a profile allows in a result, it allows one, and so one batch.
        if has_met_limit {
            reply = self.fetch::<T>(source, usize::MAX).await;
        }
        let rows = reply?;
        self.refuse_if_cut(rows.rows_read, rows.bytes_read, rows.elapsed)?;
        rows.all()
    }

    pub(crate) async fn read(&self, sql: &str) -> Result<RowSet> {
        self.read_with(sql, &Params::new()).await
    }

    /// Runs a statement as a caller's query is run, and so gives text.
    ///
    /// This is for what cannot be typed rows. EXPLAIN, DESCRIBE and SHOW cannot be put in batches
    /// on every version, and their columns vary. They and the trials of row policies may also hold
    /// a caller's SQL and parameters, or read a caller's tables, and the clickhouse crate would take
    /// some such replies for errors.
    pub(crate) async fn read_with(&self, sql: &str, params: &Params) -> Result<RowSet> {
        let _turn = self.turn().await?;
        let rows = self.inspect(sql, params).await?;
        // EXPLAIN, DESCRIBE and the like scan no table, so no limit on reading can cut them.
        if sql.starts_with("SELECT") {
            self.refuse_if_cut(rows.rows_read, rows.bytes_read, rows.elapsed)?;
        }
        Ok(rows)
    }

    /// In a remote database, waits for the look-up ahead, and fails if its server is down.
    async fn turn(&self) -> Result<Option<MutexGuard<'_, ()>>> {
        let Some(remote) = &self.remote else { return Ok(None) };
        let turn = remote.turn().await?;
        if let Some(probe) = remote.probe()
            && let Err(error) = self.inspect(&probe, &Params::new()).await
            && error.kind != Kind::Forbidden
        {
            return Err(error);
        }
        Ok(Some(turn))
    }

    async fn inspect(&self, sql: &str, params: &Params) -> Result<RowSet> {
        let query = validate(sql, params, Caps::INTERNAL)?.into_lookup();
        Box::pin(self.requester.run(Work::Inspection(query))).await
    }

    async fn fetch<T: LookupRow>(&self, source: &str, batch_size: usize) -> Result<TypedRows> {
        let sql = in_batches::<T>(source, batch_size);
        let switch = self.remote.as_ref().and_then(|remote| remote.switch);
        let query =
            validate(&sql, &Params::new(), Caps::INTERNAL)?.with_switch(switch).into_lookup();
        let reply = Box::pin(self.requester.look_up(query, TypedRows::fetch::<T>)).await;
        match &self.remote {
            Some(remote) => reply.map_err(|error| remote.explained(error)),
            None => reply,
        }
    }

    fn refuse_if_cut(&self, rows_read: u64, bytes_read: u64, elapsed: Duration) -> Result<()> {
        let account = self.requester.client.account();
        match account.and_then(|account| account.may_have_cut(rows_read, bytes_read, elapsed)) {
            None => Ok(()),
            Some(limit) => Err(Kind::Unavailable
                .because(format!("The catalogue may be incomplete: this ClickHouse account's {limit} can end a look-up early without an error."))
                .hint("In its profile, set the overflow modes, such as read_overflow_mode, to 'throw', or raise the limit.")),
        }
    }
}

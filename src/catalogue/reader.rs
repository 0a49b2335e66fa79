//! The way in which the server runs SQL of its own.

use std::sync::Arc;

use super::lookups::remote::RemoteDatabase;
use crate::{
    actors::{job::Work, requester::Requester},
    auth::Caller,
    clickhouse::RowSet,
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

    pub(crate) async fn read(&self, sql: &str) -> Result<RowSet> {
        self.read_with(sql, &Params::new()).await
    }

    pub(crate) async fn read_with(&self, sql: &str, params: &Params) -> Result<RowSet> {
        let Some(remote) = &self.remote else {
            return Box::pin(self.send(sql, params, None)).await;
        };
        let _turn = Box::pin(remote.turn(self)).await?;
        let switch = remote.switch.filter(|_| sql.starts_with("SELECT"));
        let reply = Box::pin(self.send(sql, params, switch)).await;
        reply.map_err(|error| if switch.is_some() { remote.explained(error) } else { error })
    }

    pub(super) async fn send(
        &self,
        sql: &str,
        params: &Params,
        switch: Option<&'static str>,
    ) -> Result<RowSet> {
        let query = validate(sql, params, Caps::INTERNAL)?.with_switch(switch).into_lookup();
        let rows = self.requester.run(Work::Lookup(query)).await?;
        // EXPLAIN, DESCRIBE and the like scan no table, so no limit on reading can cut them.
        if sql.starts_with("SELECT")
            && let Some(limit) =
                self.requester.client.account().and_then(|account| account.may_have_cut(&rows))
        {
            return Err(Kind::Unavailable
                .because(format!("The catalogue may be incomplete: this ClickHouse account's {limit} can end a look-up early without an error."))
                .hint("In its profile, set the overflow modes, such as read_overflow_mode, to 'throw', or raise the limit."));
        }
        Ok(rows)
    }
}

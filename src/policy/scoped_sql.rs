//! SQL that has been held to its caller's scope.

use std::sync::Arc;

use super::redactor::Redactor;
use crate::{
    auth::Caller,
    clickhouse::{
        RowSet,
        decode::{decoder::Decoder, sink::Flow},
    },
    error::Result,
    sql::{Caps, Request, ValidatedQuery, quote, validate_cutting},
    store::HeapBytes,
};

pub(super) enum Action {
    RunAsWritten,
    Run(String),
    /// The answer to a SHOW, which is known without running it.
    List(Vec<String>),
}

/// What a request comes to under a scope. Only the policy makes one.
pub(crate) struct ScopedSql {
    pub(super) request: Arc<Request>,
    pub(super) action: Action,
    pub(super) redactor: Option<Arc<Redactor>>,
}

pub(crate) enum Prepared {
    Query(ScopedQuery),
    Rows(RowSet),
}

impl ScopedSql {
    /// `None` if the caller's scope has to be consulted.
    pub(crate) fn unrestricted(caller: &Caller, request: &Arc<Request>) -> Option<Self> {
        (!caller.is_restricted()).then(|| Self::as_written(request, caller.has_raw_sql()))
    }

    /// A defined tool words its own errors.
    pub(super) fn as_written(request: &Arc<Request>, has_raw_sql: bool) -> Self {
        let redactor = (!has_raw_sql && !request.is_defined()).then(Arc::default);
        Self { request: request.clone(), action: Action::RunAsWritten, redactor }
    }

    /// A list of names can change at any moment.
    pub(crate) fn is_reusable(&self) -> bool {
        matches!(self.action, Action::Run(_))
    }

    pub(crate) fn prepare(&self, caps: Caps) -> Result<Prepared> {
        let sql = match &self.action {
            Action::RunAsWritten => &self.request.sql,
            Action::Run(sql) => sql,
            Action::List(names) => return rows_of(names, caps).map(Prepared::Rows),
        };
        let query =
            validate_cutting(sql, &self.request.params, caps, self.request.cuts_large_limit())?;
        Ok(Prepared::Query(ScopedQuery {
            query: query.with_hidden_rows(self.redactor.as_ref().is_some_and(|it| it.hides_rows)),
            request: self.request.clone(),
            redactor: self.redactor.clone(),
        }))
    }
}

/// As ClickHouse would have sent them, so that the caps apply as usual.
fn rows_of(names: &[String], caps: Caps) -> Result<RowSet> {
    let mut decoder = Decoder::new(caps, false);
    let mut lines = ["name", "String"].into_iter().chain(names.iter().map(String::as_str));
    let _ = lines
        .find(|line| decoder.feed(format!("{}\n", quote::escape(line)).as_bytes()) == Flow::Enough);
    decoder.finish(None)
}

impl HeapBytes for ScopedSql {
    fn heap_bytes(&self) -> usize {
        let action = match &self.action {
            Action::RunAsWritten => 0,
            Action::Run(sql) => sql.len(),
            Action::List(names) => names.heap_bytes(),
        };
        self.request.heap_bytes() + action + self.redactor.heap_bytes()
    }
}

/// A read-only query within its caller's scope: all that an executor will run for a caller.
pub(crate) struct ScopedQuery {
    pub(super) query: ValidatedQuery,
    pub(super) request: Arc<Request>,
    pub(super) redactor: Option<Arc<Redactor>>,
}

impl ScopedQuery {
    pub(crate) fn validated(&self) -> &ValidatedQuery {
        &self.query
    }

    /// Whether [`Self::redact`] must see every row.
    pub(crate) fn checks_rows(&self) -> bool {
        self.redactor.as_ref().is_some_and(|redactor| redactor.is_plan)
    }

    /// Gives the columns the names that the caller's own SQL would have.
    pub(crate) fn restore_names(&self, names: &mut [String]) {
        self.redactor.iter().for_each(|redactor| redactor.restore_names(names));
    }

    /// The rows, as the caller may see them.
    pub(crate) fn redact(&self, rows: RowSet) -> Result<RowSet> {
        match &self.redactor {
            Some(redactor) => redactor.result(rows),
            None => Ok(rows),
        }
    }
}

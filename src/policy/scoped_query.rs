//! SQL that has been held to its caller's scope.

use std::sync::Arc;

use super::{redactor::Redactor, shown_definitions};
use crate::{
    clickhouse::{RowMask, RowSet},
    error::Result,
    sql::{Request, ValidatedQuery},
    store::HeapBytes,
};

/// What a request comes to under a scope.
pub(crate) enum Prepared {
    Query(Arc<ScopedQuery>),
    /// The answer to a SHOW, which is known without running it.
    Rows(Box<RowSet>),
}

/// A read-only query within its caller's scope: all that an executor will run for a caller.
/// Only the policy makes one.
pub(crate) struct ScopedQuery {
    pub(super) query: ValidatedQuery,
    pub(super) request: Arc<Request>,
    pub(super) redactor: Option<Redactor>,
}

impl ScopedQuery {
    pub(crate) fn validated(&self) -> &ValidatedQuery {
        &self.query
    }

    /// What must be done to the reply as it is read.
    pub(crate) fn row_mask(&self) -> Option<RowMask> {
        shown_definitions::row_mask(self)
    }

    /// Whether [`Self::redact`] must see every row.
    pub(crate) fn checks_rows(&self) -> bool {
        self.redactor.as_ref().is_some_and(|redactor| redactor.is_plan)
    }

    /// Gives the columns the names that the caller's own SQL would have.
    pub(crate) fn restore_names(&self, names: &mut [String]) {
        if let Some(redactor) = &self.redactor {
            redactor.restore_names(names);
        }
    }

    /// The rows, as the caller may see them.
    pub(crate) fn redact(&self, rows: RowSet) -> Result<RowSet> {
        match &self.redactor {
            Some(redactor) => redactor.result(rows),
            None => Ok(rows),
        }
    }
}

impl HeapBytes for ScopedQuery {
    fn heap_bytes(&self) -> usize {
        self.query.heap_bytes() + self.request.heap_bytes() + self.redactor.heap_bytes()
    }
}

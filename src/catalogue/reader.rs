//! The way in which the server runs SQL of its own.

use futures_util::future::BoxFuture;

use crate::{clickhouse::RowSet, error::Result, sql::params::Params};

pub(crate) type Loading<T> = BoxFuture<'static, Result<T>>;

/// Runs read-only SQL under a login but no scope, so no tool is ever given one.
pub(crate) trait Reader: Send + Sync {
    /// A reply that the account's limits may have cut short is an error.
    /// `switch` is a setting to turn on for a SELECT, which callers themselves need not be allowed.
    fn read_switched(
        &self,
        sql: &str,
        params: &Params,
        switch: Option<&'static str>,
    ) -> Loading<RowSet>;

    fn read_with(&self, sql: &str, params: &Params) -> Loading<RowSet> {
        self.read_switched(sql, params, None)
    }

    fn read(&self, sql: &str) -> Loading<RowSet> {
        self.read_with(sql, &Params::new())
    }
}

//! What the catalogue actor offers.

use std::{sync::Arc, time::Duration};

use super::{
    Columns, DatabaseIndex, Flows, Formulas, Listing, Loading, Overview, Reader, Table, Ungranted,
    lookups::grants::Grants,
};
use crate::{
    error::Result,
    store::{Age, Dated},
};

/// How long a scope check may rely on what ClickHouse said.
pub(crate) const TTL: Duration = Duration::from_secs(10);

/// One login's catalogue, loaded a piece at a time, so that a database that is huge, slow or
/// broken costs only those who ask for it.
pub(crate) trait Catalogue: Send + Sync {
    /// Runs SQL under the catalogue's own deadline and place in the queue.
    fn reader(&self) -> Arc<dyn Reader>;

    /// `reader`, fit for look-ups in `database`, which may be on another server.
    fn reader_in(&self, database: &str, reader: Arc<dyn Reader>) -> Loading<Arc<dyn Reader>>;

    /// What the shards say of the table under this Distributed one.
    fn shard_table(&self, table: Arc<Table>, age: Age) -> Loading<Option<Arc<Table>>>;

    fn overview(&self, age: Age) -> Loading<Dated<Overview>>;

    fn flows(&self, age: Age) -> Loading<Dated<Flows>>;

    fn listing(&self, database: &str, age: Age) -> Loading<Dated<Listing>>;

    /// `None` is always a fresh answer if `is_expected`: the table may have been made a moment ago.
    fn table(
        &self,
        database: &str,
        name: &str,
        age: Age,
        is_expected: bool,
    ) -> Loading<Option<Arc<Table>>>;

    /// With `is_limited`, the names of columns that the login may not see are read too.
    fn columns(&self, table: &Table, is_limited: bool, age: Age) -> Loading<Dated<Columns>>;

    /// Those of one table, or of all in the database.
    fn formulas(&self, database: &str, table: Option<&str>, age: Age) -> Loading<Dated<Formulas>>;

    /// For a name that no listing has. The answer may be a minute old.
    fn ungranted(&self, database: &str, name: &str) -> Loading<Dated<Ungranted>>;

    /// Each database's search index, as it is now.
    fn indexes(&self, databases: Vec<String>) -> Loading<Vec<Result<Arc<DatabaseIndex>>>>;

    /// The grants that are in force now.
    fn grants(&self) -> Loading<Grants>;
}

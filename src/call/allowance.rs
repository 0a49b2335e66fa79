//! What the server may read of a table unasked, whatever its size.

use super::{Call, MAX_OWN_ROWS};
use crate::policy::{VisibleTable, discovery};

/// The LIMIT of a read that nothing else bounds. Each thread reads on to the end of its block.
pub(crate) const MAX_SCANNED: u64 = MAX_OWN_ROWS / 5 * 4;

/// Whether `sql`, which reads `table`, may be run unasked. Where the table's size is hidden or not
/// known it may, and so it should have a LIMIT as well.
pub(crate) async fn affords(call: &Call, table: &VisibleTable, sql: &str) -> bool {
    !is_large(call, table).await
        || rows_to_read(call, table, sql).await.is_some_and(|rows| rows <= MAX_OWN_ROWS)
}

/// `None` if that cannot be told without reading any.
pub(crate) async fn rows_to_read(call: &Call, table: &VisibleTable, sql: &str) -> Option<u64> {
    if discovery::runs_subqueries(table) {
        return None;
    }
    discovery::rows_to_read(&call.sampling().catalogue(), table, sql).await
}

/// Whether a read of all of it would be more than the server may do unasked.
pub(crate) async fn is_large(call: &Call, table: &VisibleTable) -> bool {
    discovery::stored_rows(&call.catalogue(), table).await > Some(MAX_OWN_ROWS)
}

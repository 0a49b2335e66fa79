//! Whether a corrected query is cheap enough to run unasked.

use std::time::Duration;

use crate::{
    advice::mentions,
    call::{Call, MAX_OWN_ROWS},
    clickhouse::RowSet,
    policy::{VisibleTable, discovery},
    sql::{Caps, Request},
};

const MAX_ELAPSED: Duration = Duration::from_secs(2);
const ESTIMATE_CAPS: Caps = Caps { rows: 100, bytes: 64 << 10 };

/// Whether a correction of the query that gave `rows` is likely to be run.
pub(in crate::advice) fn may_be_cheap(rows: &RowSet) -> bool {
    rows.elapsed <= MAX_ELAPSED && rows.shown_rows_read().is_none_or(|read| read <= MAX_OWN_ROWS)
}

/// `rows` are those of the query as it was written. Its correction can read far more than it did:
/// a count comes from a table's metadata, but a count under FINAL does not.
pub(super) async fn is_cheap(call: &Call, fixed: &Request, rows: &RowSet) -> bool {
    if rows.elapsed > MAX_ELAPSED {
        return false;
    }
    // Where some rows are hidden, a limit on the rows read would tell their number.
    let Some(rows_read) = rows.shown_rows_read() else { return true };
    if rows_read > MAX_OWN_ROWS {
        return false;
    } else if call.can_bound_reads() {
        return true;
    }
    let Ok(tables) = mentions::all_tables(call, fixed).await else { return false };
    are_small(call, &tables).await || has_small_estimate(call, fixed, &tables).await
}

async fn are_small(call: &Call, tables: &[VisibleTable]) -> bool {
    let mut rows_left = MAX_OWN_ROWS;
    for table in tables {
        let size = discovery::stored_rows(&call.catalogue(), table).await;
        let Some(left) = size.and_then(|size| rows_left.checked_sub(size)) else { return false };
        rows_left = left;
    }
    true
}

/// ClickHouse runs a statement's scalar subqueries and sets to plan it, and does not estimate what
/// other shards read.
async fn has_small_estimate(call: &Call, fixed: &Request, tables: &[VisibleTable]) -> bool {
    !fixed.tree().has_value_subquery()
        && !tables.iter().any(VisibleTable::is_sharded)
        && estimated_rows(call, &fixed.sql, fixed).await.is_some_and(|rows| rows <= MAX_OWN_ROWS)
}

/// The rows that the tables' indexes leave for `sql` to read, with the parameters of `request`.
pub(in crate::advice) async fn estimated_rows(
    call: &Call,
    sql: &str,
    request: &Request,
) -> Option<u64> {
    let request = Request::new(format!("EXPLAIN ESTIMATE {sql}"), request.params.clone()).ok()?;
    let reply = call.query(request, ESTIMATE_CAPS).await.ok()?;
    // The columns are the database, the table, and its parts, rows and marks.
    let reads = reply.all::<(String, String, u64, u64, u64)>().ok()?;
    Some(reads.iter().map(|read| read.3).sum())
}

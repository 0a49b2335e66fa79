//! All the notes on a query that ran.

use super::{empty, traps, unmerged::unmerged_rows};
use crate::{call::Call, clickhouse::RowSet, note::Note, sql::Request};

pub(crate) async fn on_result(call: &Call, request: &Request, rows: &RowSet) -> Vec<Note> {
    let mut notes = Vec::from_iter(unmerged_rows(call, request).await.into_iter().map(Note::from));
    notes.extend(traps::notes(call, request).await);
    notes.extend(empty::notes(call, request, rows).await);
    notes
}

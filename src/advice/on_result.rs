//! All the notes on a query that ran, from one reading of its SQL.

use super::{empty, traps::traps, unmerged};
use crate::{
    call::Call,
    clickhouse::RowSet,
    output::Note,
    sql::{Request, Statement},
};

pub(crate) async fn on_result(call: &Call, request: &Request, rows: &RowSet) -> Vec<Note> {
    let mut inlined = None;
    let Ok(statement) = Statement::read(&request.sql, &request.params, &mut inlined) else {
        return Vec::new();
    };
    let mut notes = unmerged::notes(call, &statement).await;
    notes.extend(traps(call, request, &statement).await);
    let on_empty = empty::notes(call, request, &statement, rows).await;
    notes.into_iter().map(Note::from).chain(on_empty).collect()
}

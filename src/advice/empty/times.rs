//! The range of a time that a filter may have missed.

use super::{
    columns::Stored,
    samples::{self, MAX_ROWS},
};
use crate::{
    call::{Call, MAX_OWN_ROWS},
    error::Result,
    sql::{Request, quote},
    tools::measure::time_span::{self, TimeSpan},
};

/// `None` if that would take a scan of a large table.
pub(super) async fn range_note(call: &Call, time: &Stored) -> Result<Option<String>> {
    let table = &time.schema.table;
    let column = &time.column.name;
    let ends = ["min", "max"].map(|function| format!("{function}(src.{})", quote::name(column)));
    let sql = time_span::sql(ends, &format!("{} AS src", table.quoted()));
    if !table.stops_at_limit() {
        return Ok(None);
    }
    let call = match samples::size(call, table).await? {
        ..=MAX_ROWS => call,
        _ if is_in_statistics(call, time, &sql).await? => &call.bounded(MAX_OWN_ROWS),
        _ => return Ok(None),
    };
    let span: TimeSpan<String> = call.one_row(sql, time_span::REPLY_BYTES).await?;
    let table = table.short_name();
    if span.rows == 0 {
        return Ok(Some(format!("`{table}` has no rows.")));
    }
    let note = |(first, last)| format!("`{column}` in `{table}` runs from {first} to {last}.");
    Ok(span.ends().map(note))
}

/// Whether ClickHouse answers `sql` from what each part records of its keys. A row policy or a
/// lightweight DELETE stops it, so its plan is asked.
async fn is_in_statistics(call: &Call, time: &Stored, sql: &str) -> Result<bool> {
    let table = &time.schema.table;
    // Only a limit stops a scan on other nodes, which the plan does not cover.
    let is_bounded = call.can_bound_reads();
    let storage = if is_bounded { table.storage() } else { table.clone() };
    let has_parts = storage.engine().ends_with("MergeTree");
    if !time.is_key() || !has_parts || call.catalogue().hides_size_of(table) {
        return Ok(false);
    }
    let scans = call.query(Request::plain(format!("EXPLAIN ESTIMATE {sql}"))?, call.caps()).await?;
    Ok(scans.len() == 0)
}

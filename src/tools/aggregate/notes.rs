//! What must be said of a result for it to be read rightly.

use serde_json::Value;

use super::plan::{AggregatePlan, Time};
use crate::{
    actors::Fetched,
    advice,
    call::Call,
    clickhouse::RowSet,
    text::{find_word, list_some},
    tools::measure::{Reads, Subject, count_note},
};

/// Below this many rows, a full scan is not worth a note.
const LARGE_TABLE: u64 = 100_000;
/// A window has pruned if less than so many tenths of the table was read.
const PRUNED_TENTHS: u64 = 9;

/// Whether the result looks as it would if no row matched.
pub(super) fn is_blank(rows: &RowSet, plan: &AggregatePlan) -> bool {
    rows.rows::<Vec<Value>>().flatten().all(|row| is_blank_row(&row, plan))
}

/// Whether the row looks like that of an empty bucket.
pub(super) fn is_blank_row(row: &[Value], plan: &AggregatePlan) -> bool {
    let mut metrics = row.iter().rev().zip(plan.metrics.iter().rev());
    metrics.all(|(cell, metric)| match cell {
        // These cannot be null.
        Value::Array(_) | Value::Object(_) => is_default(cell),
        _ => cell.is_null() || metric.is_total() && is_default(cell),
    })
}

fn is_default(cell: &Value) -> bool {
    match cell {
        Value::Array(items) => items.iter().all(is_default),
        Value::Object(fields) => fields.values().all(is_default),
        Value::String(text) => text.is_empty() || text.parse() == Ok(0.0),
        _ => cell.is_null() || cell == 0.0,
    }
}

/// Whether a group that has rows is null in a joined column.
pub(super) fn shows_joined_null(rows: &RowSet, plan: &AggregatePlan) -> bool {
    let has_buckets = plan.buckets.is_some();
    let rows = rows.rows::<Vec<Value>>().flatten();
    rows.filter(|row| !(has_buckets && is_blank_row(row, plan))).any(|row| {
        let mut groups = row.iter().skip(has_buckets.into()).zip(&plan.groups);
        groups.any(|(cell, group)| cell.is_null() && group.reads != Reads::Own)
    })
}

pub(super) fn on_partial(partial: &[Value]) -> Option<String> {
    (!partial.is_empty()).then(|| {
        format!(
            "These buckets are partial, cut short by the window, the present time or where the data begins or ends, so do not compare their totals with the others': {}.",
            list_some(partial.iter().filter_map(Value::as_str))
        )
    })
}

/// What must be known to read the rows rightly.
pub(super) fn on_reading(subject: Subject<'_>, plan: &AggregatePlan) -> Vec<String> {
    let notes = [
        (
            !plan.groups.is_empty() && plan.buckets.is_some(),
            "A group with no row in a bucket had no data there. A bucket with no data at all is one row with null groups.",
        ),
        (
            plan.groups.iter().any(|group| group.repeats_rows),
            "With arrayJoin a row counts once for each item, so the groups do not add up to the total.",
        ),
    ];
    let mut notes: Vec<_> = notes.into_iter().filter(|it| it.0).map(|it| it.1.to_owned()).collect();
    let counts = plan.metrics.iter().any(|metric| metric.counts_rows);
    notes.extend(subject.table().and_then(count_note).filter(|_| counts));
    notes.extend(plan.metrics.iter().flat_map(|metric| metric.notes.clone()));
    notes.dedup();
    notes
}

pub(super) async fn on_pruning(
    call: &Call,
    subject: Subject<'_>,
    time: &Time,
    answer: &Fetched,
) -> Option<String> {
    let subject = subject.table_of(&time.clock)?;
    let rows_read = answer.rows.shown_rows_read()?;
    let storage = subject.table.storage();
    let name = &time.clock.name;
    let leads_sorting = find_word(subject.sorting_key.split(',').next()?, name).is_some();
    let prunes = leads_sorting
        || time.clock.date_key.is_some()
        || find_word(&subject.partition_key, name).is_some();
    if prunes || rows_read < LARGE_TABLE || !storage.engine().ends_with("MergeTree") {
        return None;
    }
    // Later in the sorting key, or with a skipping index, it may prune after all: go by what was read.
    let may_prune = find_word(&subject.sorting_key, name).is_some();
    // One node's count of rows says nothing of what all the shards hold.
    let has_pruned = if time.window.is_bounded() && !subject.table.is_sharded() {
        rows_read < call.catalogue().total_rows(&storage).await.ok()?? / 10 * PRUNED_TENTHS
    } else {
        may_prune
    };
    let keys =
        advice::keys_to_filter_on(&call.catalogue(), &subject.table).await.unwrap_or_default();
    (!has_pruned).then(|| {
        format!("`{name}` prunes nothing in this table, so {rows_read} rows were read. {keys}")
            .trim_end()
            .into()
    })
}

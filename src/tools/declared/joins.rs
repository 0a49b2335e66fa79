//! Verifies a declared join: its columns exist and compare, and it finds one row at most.

use super::{Findings, SMALL_ANSWER, is_missing, schema_of};
use crate::{
    advice::{CurrentRows, Uses},
    call::{Call, MAX_OWN_ROWS},
    config::JoinEntry,
    error::Result,
    policy::TableSchema,
    sql::{Request, quote},
    tools::measure::ALIAS,
};

const SAMPLE_ROWS: u64 = MAX_OWN_ROWS / 50;

pub(super) async fn verify(call: &Call, own: &TableSchema, join: &JoinEntry, found: &mut Findings) {
    let from_dbt = || format!("dbt's join of `{}` to `{}`", own.table.short_name(), join.other);
    let other = schema_of(call, &join.other.database, &join.other.name).await;
    let repeats = match other {
        Ok(other) => key_repeats(call, own, &other, join).await,
        Err(error) if is_missing(&error) && join.place.is_none() => {
            return found.missing_tables.push(join.other.to_string());
        }
        Err(error) => Err(error),
    };
    match (repeats, &join.place) {
        (Ok(false), _) => {}
        (Ok(true), place) => found.warn(format!(
            "{}: The key repeats in `{}`, so the join repeats rows. Declare a join on the table that has many rows for one.",
            place.as_ref().map_or_else(from_dbt, ToString::to_string),
            join.other
        )),
        (Err(error), Some(place)) => found.fault(place, &error),
        (Err(error), None) => found.warn(format!("{}: {}", from_dbt(), error.message_and_hint())),
    }
}

/// The error says why the join cannot be made at all.
async fn key_repeats(
    call: &Call,
    own: &TableSchema,
    other: &TableSchema,
    join: &JoinEntry,
) -> Result<bool> {
    let mut keys = Vec::new();
    let mut equalities = Vec::new();
    for (left, right) in &join.on {
        let (left, right) = (own.column(left)?, other.column(right)?);
        let [left, right] = [left, right].map(|column| quote::name(&column.name));
        equalities.push(format!("own.{left} = other.{right}"));
        keys.push([left, right]);
    }
    if other.table.reads_stream() {
        return Ok(false);
    }
    let side = |schema: &TableSchema, at: usize| {
        let columns: Vec<_> = keys.iter().map(|pair| &*pair[at]).collect();
        format!("(SELECT {} FROM {} LIMIT 0)", columns.join(", "), schema.table.quoted())
    };
    let trial = format!(
        "SELECT count() FROM {} AS own ALL INNER JOIN {} AS other ON {}",
        side(own, 0),
        side(other, 1),
        equalities.join(" AND ")
    );
    call.sampling().query(Request::plain(trial)?, SMALL_ANSWER).await?;

    let key: Vec<_> = keys.iter().map(|[_, column]| format!("{ALIAS}.{column}")).collect();
    let uses =
        Uses { groups: Vec::new(), filters: Vec::new(), metrics: Vec::new(), only_sums: false };
    let mut rows = CurrentRows::of(call, other).await?.reading(other, ALIAS, &uses);
    rows.conditions.extend(key.iter().map(|column| format!("isNotNull({column})")));
    let sample = format!(
        "SELECT toUInt8(count() > uniqExact(joined_key)) FROM (SELECT tuple({}) AS joined_key FROM {} WHERE {} LIMIT {SAMPLE_ROWS})",
        key.join(", "),
        rows.from,
        rows.conditions.join(" AND ")
    );
    let (repeats,): (u8,) = call.sampling().one_row(sample, SMALL_ANSWER.bytes).await?;
    Ok(repeats == 1)
}

//! Verifies a declared join: its columns exist and compare, and it finds one row at most.

use super::{Findings, SMALL_ANSWER, is_missing, schema_of};
use crate::{
    advice::{CurrentRows, Uses},
    call::Call,
    config::JoinEntry,
    error::Result,
    policy::TableSchema,
    sql::{Request, quote},
    tools::measure::ALIAS,
};

const SAMPLE_ROWS: u64 = 100_000;

pub(super) async fn verify(call: &Call, own: &TableSchema, join: &JoinEntry, found: &mut Findings) {
    let from_dbt = || format!("dbt's join of `{}` to `{}`", own.table.short_name(), join.other);
    let name = join.place.as_ref().map_or_else(from_dbt, ToString::to_string);
    let other = match schema_of(call, &join.other.database, &join.other.name).await {
        Ok(other) => try_join(call, own, &other, join).await.map(|()| other),
        Err(error) if is_missing(&error) && join.place.is_none() => {
            return found.missing_tables.push(join.other.to_string());
        }
        Err(error) => Err(error),
    };
    match (other, &join.place) {
        (Ok(other), _) if other.table.reads_stream() => {}
        (Ok(other), _) => match key_repeats(call, &other, join).await {
            Ok(false) => {}
            Ok(true) => found.warn(format!(
                "{name}: The key repeats in `{}`, so the join repeats rows. Declare a join on the table that has many rows for one.",
                join.other
            )),
            Err(error) => found.warn(format!("{name}: The key could not be sampled. {error}")),
        },
        (Err(error), Some(place)) => found.fault(place, &error),
        (Err(error), None) => found.warn(format!("{name}: {}", error.message_and_hint())),
    }
}

/// Joins none of one table's rows to none of the other's.
async fn try_join(
    call: &Call,
    own: &TableSchema,
    other: &TableSchema,
    join: &JoinEntry,
) -> Result<()> {
    let mut keys = Vec::new();
    let mut equalities = Vec::new();
    for (left, right) in &join.on {
        let (left, right) = (own.column(left)?, other.column(right)?);
        let [left, right] = [left, right].map(|column| quote::name(&column.name));
        equalities.push(format!("own.{left} = other.{right}"));
        keys.push([left, right]);
    }
    if other.table.reads_stream() {
        return Ok(());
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
    Ok(())
}

/// Among the first of the rows that count.
async fn key_repeats(call: &Call, other: &TableSchema, join: &JoinEntry) -> Result<bool> {
    let key: Vec<_> =
        join.on.iter().map(|(_, name)| format!("{ALIAS}.{}", quote::name(name))).collect();
    let uses = Uses::default();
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

//! Finds the buckets that the window or the clock cuts short.

use std::time::Duration;

use chrono::{NaiveDate, Utc};
use serde_json::Value;

use super::{buckets::Buckets, plan::Time};
use crate::{call::Call, tools::measure::probe};

/// Those of `labels`, which are in order, that are partial. `reaches_end` says that the last label
/// is the window's last, and `age` how long ago they were read. `None` if it cannot be learnt.
pub(super) async fn find(
    call: &Call,
    (Time { clock, window }, buckets): (&Time, &Buckets<'_>),
    labels: &[Value],
    reaches_end: bool,
    age: Duration,
) -> Option<Vec<Value>> {
    let Some(newest) = labels.last() else { return Some(Vec::new()) };
    let read_at = Utc::now() - age;
    let day = newest
        .as_str()
        .and_then(|label| label.get(.."2026-01-01".len())?.parse::<NaiveDate>().ok());
    // Two days allow for any time zone.
    let is_past =
        day.is_some_and(|day| (read_at.date_naive() - day).num_days() > buckets.days() + 2);
    let runs_to_now = window.last.is_some() && window.end.is_none();

    let (cuts_first, cuts_last, current) = if runs_to_now && !clock.is_date {
        (true, true, Value::Null)
    } else if is_past && !window.is_bounded() {
        (false, false, Value::Null)
    } else {
        // Only ClickHouse knows the time zones.
        let zone = &clock.zone;
        let shares_bucket = |edge: &Option<String>, sign: char| {
            let Some(edge) = edge else { return "0".to_owned() };
            let outside = match clock.is_date {
                true => format!("{edge} {sign} 1"),
                false => format!("toDateTime64({edge}, 6{zone}) {sign} INTERVAL 1 MICROSECOND"),
            };
            format!("{} = {}", buckets.key(edge), buckets.key(&outside))
        };
        let now = format!("toDateTime({}{zone})", read_at.timestamp());
        let now = if clock.is_date { format!("toDate32({now})") } else { now };
        let sql = format!(
            "SELECT {}, {}, {}",
            shares_bucket(&window.first, '-'),
            shares_bucket(&window.last, '+'),
            if is_past { "0".into() } else { buckets.label(&buckets.key(&now)) }
        );
        let (first, last, current): (u8, u8, Value) = probe(call, sql).await?;
        (first == 1, last == 1, current)
    };
    let is_partial = |(index, label): &(usize, &Value)| {
        *index == 0 && cuts_first
            || index + 1 == labels.len() && reaches_end && cuts_last
            || **label == current
    };
    Some(labels.iter().enumerate().filter(is_partial).map(|(_, label)| label.clone()).collect())
}

//! Finds the buckets that the window or the clock cuts short.

use std::time::Duration;

use chrono::{DateTime, NaiveDate, Utc};
use serde_json::Value;

use super::{
    buckets::Buckets,
    data_ends,
    fit::Fitted,
    plan::{AggregatePlan, Time},
};
use crate::{
    call::Call,
    tools::measure::{Subject, probe},
};

/// Which buckets are cut short.
#[derive(Debug, PartialEq)]
struct Cuts {
    first: bool,
    last: bool,
    /// The label of the bucket that was still running, or null.
    current: Value,
}

/// The buckets of a result that are partial.
pub(super) struct Partial {
    pub(super) labels: Vec<Value>,
    /// Whether it is known which ones the window cuts, and in which the data begins or ends.
    pub(super) knows_window: bool,
    pub(super) knows_data: bool,
}

/// `None` if the plan has no buckets.
pub(super) async fn of_result(
    call: &Call,
    subject: Subject<'_>,
    plan: &AggregatePlan<'_>,
    time: &Time,
    Fitted { answer, extent, .. }: &Fitted,
) -> Option<Partial> {
    let buckets = plan.buckets.as_ref()?;
    let rows = answer.rows.rows::<Vec<Value>>().flatten();
    let mut labels: Vec<_> = rows.filter_map(|row| row.into_iter().next()).collect();
    labels.dedup();
    let reaches =
        extent.as_ref().map_or([true, !answer.rows.is_partial()], |extent| extent.reaches);
    let cut = find(call, (time, buckets), &labels, reaches, answer.age.unwrap_or_default()).await;
    let known = cut.as_deref().unwrap_or_default();
    let short =
        data_ends::find(call, subject, (plan, buckets, &time.clock), &answer.rows, known).await;
    labels.retain(|label| cut.iter().chain(&short).any(|found| found.contains(label)));
    Some(Partial { labels, knows_window: cut.is_some(), knows_data: short.is_some() })
}

/// Those of `labels`, which are in order, that are partial. `reaches` says whether they include
/// the window's first and last, and `age` how long ago they were read. `None` if it cannot be learnt.
async fn find(
    call: &Call,
    (time, buckets): (&Time, &Buckets<'_>),
    labels: &[Value],
    reaches: [bool; 2],
    age: Duration,
) -> Option<Vec<Value>> {
    let Some(newest) = labels.last() else { return Some(Vec::new()) };
    let read_at = Utc::now() - age;
    let is_past = is_past(newest, buckets.days(), read_at);
    let cuts = match evident_cuts(time, is_past) {
        Some(cuts) => cuts,
        None => {
            let sql = cuts_query(time, buckets, (!is_past).then_some(read_at));
            let (first, last, current): (u8, u8, Value) = probe(call, sql).await?;
            Cuts { first: first == 1, last: last == 1, current }
        }
    };
    Some(cuts.among(labels, reaches))
}

/// Whether the bucket that starts at `label`, and spans at most `days`, had surely ended by `now`.
fn is_past(label: &Value, days: i64, now: DateTime<Utc>) -> bool {
    let day =
        label.as_str().and_then(|label| label.get(.."2026-01-01".len())?.parse::<NaiveDate>().ok());
    // Two days allow for any time zone.
    day.is_some_and(|day| (now.date_naive() - day).num_days() > days + 2)
}

/// `None` if it depends on a time zone, which only ClickHouse knows.
fn evident_cuts(Time { clock, window }: &Time, is_past: bool) -> Option<Cuts> {
    let runs_to_now = window.last.is_some() && window.end.is_none();
    if runs_to_now && !clock.is_date {
        Some(Cuts { first: true, last: true, current: Value::Null })
    } else if is_past && !window.is_bounded() {
        Some(Cuts { first: false, last: false, current: Value::Null })
    } else {
        None
    }
}

/// Asks whether each end of the window shares its bucket with a time outside, and for the bucket of `now`.
fn cuts_query(
    Time { clock, window }: &Time,
    buckets: &Buckets,
    now: Option<DateTime<Utc>>,
) -> String {
    let zone = &clock.zone;
    let shares_bucket = |edge: &Option<String>, sign: char| {
        let Some(edge) = edge else { return "0".to_owned() };
        let outside = match clock.is_date {
            true => format!("{edge} {sign} 1"),
            false => format!("toDateTime64({edge}, 6{zone}) {sign} INTERVAL 1 MICROSECOND"),
        };
        format!("{} = {}", buckets.key(edge), buckets.key(&outside))
    };
    let current = now.map_or("0".into(), |now| {
        let now = format!("toDateTime({}{zone})", now.timestamp());
        let now = if clock.is_date { format!("toDate32({now})") } else { now };
        buckets.label(&buckets.key(&now))
    });
    format!(
        "SELECT {}, {}, {current}",
        shares_bucket(&window.first, '-'),
        shares_bucket(&window.last, '+')
    )
}

impl Cuts {
    fn among(&self, labels: &[Value], [reaches_start, reaches_end]: [bool; 2]) -> Vec<Value> {
        let is_partial = |(index, label): &(usize, &Value)| {
            *index == 0 && reaches_start && self.first
                || index + 1 == labels.len() && reaches_end && self.last
                || **label == self.current
        };
        labels.iter().enumerate().filter(is_partial).map(|(_, label)| label.clone()).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::tools::measure::{Clock, Window};

    #[test]
    fn the_partial_buckets_are_the_cut_ends_and_the_running_one() {
        let labels = [json!("mon"), json!("tue"), json!("wed")];
        let partial = |first, last, current, reaches_end| {
            Cuts { first, last, current }.among(&labels, [true, reaches_end])
        };
        assert!(partial(false, false, Value::Null, true).is_empty());
        assert_eq!(partial(true, true, Value::Null, true), ["mon", "wed"]);
        assert_eq!(partial(false, false, json!("tue"), true), ["tue"]);
        assert_eq!(partial(false, true, json!("wed"), true), ["wed"]);
        // The caps cut the result, so its last bucket is not the window's.
        assert_eq!(partial(true, true, Value::Null, false), ["mon"]);
    }

    #[test]
    fn a_bucket_is_past_once_it_has_ended_in_every_zone() {
        let now = "2026-03-10T00:00:00Z".parse().unwrap();
        assert!(is_past(&json!("2026-03-06 23:00:00"), 1, now));
        // At that instant it is still 9 March in Honolulu.
        assert!(!is_past(&json!("2026-03-09"), 1, now));
        assert!(!is_past(&json!("2026-03-01"), 31, now));
        assert!(is_past(&json!("2026-02-01"), 31, now));
        assert!(!is_past(&Value::Null, 1, now));
    }

    #[test]
    fn clickhouse_is_asked_only_where_a_zone_decides() {
        let ends = |from, last, is_date, is_past| {
            let clock = Clock::example(is_date);
            let window = Window::new(from, None, last, &clock).unwrap();
            evident_cuts(&Time { clock, window }, is_past).map(|cuts| (cuts.first, cuts.last))
        };
        assert_eq!(ends(None, Some("24h"), false, false), Some((true, true)));
        assert_eq!(ends(None, None, false, true), Some((false, false)));
        assert_eq!(ends(None, None, false, false), None);
        assert_eq!(ends(None, Some("7d"), true, false), None);
        assert_eq!(ends(Some("2020-01-01"), None, false, true), None);
    }
}

//! The metric through both periods, for the first drivers and for the other rows.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{
    figure::MAX_LINES,
    periods::{DAY, HOUR, MICROS, Period, in_words},
    scans::{Scans, SegmentTests},
};
use crate::{
    call::Call,
    output::chart::Bucket,
    tools::measure::{Clock, Queries},
};

const MINUTE: i64 = 60 * MICROS;
#[rustfmt::skip]
const STEPS: [i64; 14] = [
    MICROS, 10 * MICROS, MINUTE, 5 * MINUTE, 15 * MINUTE, 30 * MINUTE, HOUR, 2 * HOUR, 6 * HOUR, DAY,
    2 * DAY, 7 * DAY, 28 * DAY, 364 * DAY,
];
/// In the longer period. More would leave a small driver too few rows in each.
const MAX_BUCKETS: i64 = 16;
/// Periods that are further apart than so many times their length would be two specks on one axis.
const MAX_DISTANCE: i64 = 8;

pub(super) struct Timeline {
    /// Each has the value of the other rows, and then each driver's.
    pub(super) buckets: Vec<Bucket>,
    /// A bucket's length in words.
    pub(super) step: String,
    /// The start and the end of the current period.
    pub(super) current: [String; 2],
}

/// `None` if there is none to draw. The report does not depend on it, so neither does a failure matter.
pub(super) async fn read(
    call: &Call,
    scans: &Scans<'_>,
    clock: &Clock,
    periods: &[Period; 2],
    drivers: Option<&SegmentTests>,
) -> Option<Timeline> {
    let spans = periods.each_ref().map(Period::elapsed);
    let longest = spans.iter().map(|span| span.end - span.start).max()?;
    let step = STEPS
        .into_iter()
        .find(|step| longest / step <= MAX_BUCKETS && (!clock.is_date || *step >= DAY))?;
    if longest <= step || (spans[1].start - spans[0].start).abs() > MAX_DISTANCE * longest {
        return None;
    }
    let own = drivers.map_or(&[][..], |it| &it.tests[..it.tests.len().min(MAX_LINES)]);
    let rest = if own.is_empty() { "1".into() } else { format!("NOT ({})", own.join(" OR ")) };
    let tests = [&[rest], own].concat();
    let [before, after] = spans.each_ref().map(|span| span.start / MICROS);
    let seconds = step / MICROS;
    let list = format!(
        "intDiv(toInt64(toDateTime({}, 'UTC')) - if(_current, {after}, {before}), {seconds}) AS _bucket, \
         arrayJoin(arrayFilter((_at, _is_in) -> _is_in, range({}), [{}])) AS _segment, {}",
        clock.column(),
        tests.len(),
        tests.join(", "),
        scans.metric.sql
    );
    let sql = scans.select(&list) + " GROUP BY _current, _bucket, _segment";
    let params = drivers.map_or(&scans.params, |it| &it.params);
    let call = call.with_time_limit(call.timeout());
    let rows = Queries::new(&call).rows::<(u8, i64, usize, Value)>(sql, params).await.ok()?;
    let mut values: BTreeMap<_, _> = rows
        .into_iter()
        .map(|(is_current, bucket, at, value)| ((is_current != 0, bucket, at), value))
        .collect();

    let absent = if scans.metric.is_total() { 0.into() } else { Value::Null };
    let mut order = [0, 1];
    order.sort_by_key(|at| spans[*at].start);
    let mut buckets = Vec::new();
    for at in order {
        let length = spans[at].end - spans[at].start;
        for bucket in 0..(length + step - 1) / step {
            let mut value =
                |series| values.remove(&(at == 1, bucket, series)).unwrap_or(absent.clone());
            let values = (0..tests.len()).map(&mut value).collect();
            buckets.push(Bucket {
                start: periods[at].label_after(bucket * step)?,
                is_partial: (bucket + 1) * step > length,
                values,
            });
        }
        // No line is drawn across the time between two periods.
        if at == order[0] && spans[order[1]].start - spans[at].end > step {
            let values = vec![Value::Null; tests.len()];
            buckets.push(Bucket {
                start: periods[at].label_after(length + step / 2)?,
                is_partial: false,
                values,
            });
        }
    }
    let length = spans[1].end - spans[1].start;
    Some(Timeline {
        buckets,
        step: in_words(step),
        current: [periods[1].label_after(0)?, periods[1].label_after(length)?],
    })
}

//! Buckets that lack rows or values, and the times when that is no fault.

use std::ops::Range;

use chrono::{DateTime, Datelike};

use super::{detection::DAY, period::Period, scan::Cell};

/// Rows often reach a table this many seconds late.
const USUAL_LAG: i64 = 600;
/// A bucket with fewer rows may have no value by chance.
const FEWEST_ROWS: f64 = 10.0;

/// Whether rows from this bucket on may just not be loaded yet: they are minutes old, or today's.
pub(super) fn may_be_unloaded(period: &Period, bucket: usize) -> bool {
    let start = period.edges[bucket];
    let age = period.now.unix - start.unix;
    age <= USUAL_LAG || start.wall % DAY == 0 && age < DAY
}

/// Whether the buckets are days or shorter, and every row is at the very start of a month.
pub(super) fn is_monthly(period: &Period, whole: &[Cell]) -> bool {
    let starts_month = |wall: &i64| {
        wall % DAY == 0 && DateTime::from_timestamp(*wall, 0).is_some_and(|it| it.day() == 1)
    };
    let mut filled =
        period.timeline.starts.iter().zip(whole).filter(|it| it.1.rows > 0.0).peekable();
    period.timeline.width <= DAY && filled.peek().is_some() && filled.all(|it| starts_month(it.0))
}

/// The window's first run of buckets that have rows but no value, if all before it had one.
pub(super) fn without_values(period: &Period, whole: &[Cell]) -> Option<Range<usize>> {
    let is_judged = |cell: &Cell| cell.rows >= FEWEST_ROWS;
    let lacks_value = |cell: &Cell| cell.value.is_none() || cell.weight == 0.0;
    let first = whole.iter().position(|it| is_judged(it) && lacks_value(it))?;
    let length = whole[first..].iter().take_while(|it| it.rows > 0.0 && lacks_value(it)).count();
    let usual = whole[..first].iter().filter(|it| is_judged(it));
    // A value that only a few rows of a bucket have may well be missing from one.
    let is_sure = usual.filter(|it| it.weight >= FEWEST_ROWS).count() * 2 > first.max(1);
    (is_sure && first + length > period.timeline.first_examined).then_some(first..first + length)
}

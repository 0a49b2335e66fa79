//! Wall clocks and calendars, from chrono-tz's copy of the time zone database.

use chrono::{DateTime, Datelike, Days, NaiveDate, NaiveDateTime, Offset, TimeZone};
use chrono_tz::Tz;

/// An instant is a count of nanoseconds since 1970.
pub(super) const SECOND: i128 = 1_000_000_000;
pub(super) const HOUR: i64 = 3600;
pub(super) const DAY: i64 = 24 * HOUR;

pub(super) fn instant(seconds: i64) -> i128 {
    i128::from(seconds) * SECOND
}

pub(super) fn seconds(instant: i128) -> i64 {
    instant.div_euclid(SECOND) as i64
}

/// Reads `YYYY-MM-DD hh:mm:ss`, with any fraction, as a time in UTC.
pub(super) fn parse(text: &str) -> Option<i128> {
    let time = NaiveDateTime::parse_from_str(text, "%Y-%m-%d %H:%M:%S%.f").ok()?.and_utc();
    Some(instant(time.timestamp()) + i128::from(time.timestamp_subsec_nanos()))
}

fn naive(instant: i128) -> NaiveDateTime {
    let fraction = instant.rem_euclid(SECOND) as u32;
    DateTime::from_timestamp(seconds(instant), fraction).unwrap().naive_utc()
}

fn offset(zone: Tz, at: i64) -> i64 {
    // chrono-tz has no clock changes after 2099. The only later times here are far from any.
    let at = naive(instant(at));
    let at = if at.year() > 2099 { at.with_year(2096).unwrap() } else { at };
    zone.offset_from_utc_datetime(&at).fix().local_minus_utc().into()
}

/// What the clock reads, as the instant at which one in UTC reads the same.
pub(super) fn reading(zone: Tz, at: i128) -> i128 {
    at + instant(offset(zone, seconds(at)))
}

pub(super) fn wall(zone: Tz, at: i128) -> NaiveDateTime {
    naive(reading(zone, at))
}

/// When the clock reads `time`, which may be never or twice.
pub(super) fn instants(zone: Tz, time: NaiveDateTime) -> Vec<i128> {
    let read = parse(&time.to_string()).unwrap();
    let near = [-DAY, DAY].map(|shift| read - instant(offset(zone, seconds(read) + shift)));
    let mut found: Vec<_> = near.into_iter().filter(|at| reading(zone, *at) == read).collect();
    found.dedup();
    found
}

/// The day's first instant, which is after midnight if the clock skips that.
pub(super) fn start_of_day(zone: Tz, day: NaiveDate) -> i128 {
    let times = (0..3).map(|hour| day.and_hms_opt(hour, 0, 0).unwrap());
    times.flat_map(|time| instants(zone, time)).next().unwrap()
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Interval {
    /// A part of a day. Those of less than an hour are evenly spaced, whatever the clock reads.
    Seconds(i64),
    /// So many days, counted from a day on which a bucket begins.
    Days(i64, NaiveDate),
    /// A part of a year, or whole years.
    Months(i32),
}

impl Interval {
    /// The first instant of the bucket that holds `at`.
    pub(super) fn start(self, zone: Tz, at: i128) -> i128 {
        let day = wall(zone, at).date();
        match self {
            Self::Seconds(step @ ..HOUR) => at - at.rem_euclid(instant(step)),
            Self::Seconds(step) => instant(start_by_clock(zone, step, seconds(at))),
            Self::Days(step, origin) => {
                let past = (day - origin).num_days().rem_euclid(step);
                start_of_day(zone, day - Days::new(past as u64))
            }
            Self::Months(step) => {
                let month = (day.year() * 12 + day.month0() as i32) / step * step;
                let first = NaiveDate::from_ymd_opt(month / 12, month as u32 % 12 + 1, 1);
                start_of_day(zone, first.unwrap())
            }
        }
    }

    pub(super) fn next(self, zone: Tz, start: i128) -> i128 {
        let stride = match self {
            Self::Seconds(step) => step.min(HOUR / 4),
            Self::Days(..) | Self::Months(_) => self.usual_seconds() / 2,
        };
        let later = (1..).map(|count| self.start(zone, start + instant(count * stride)));
        later.into_iter().find(|next| *next > start).unwrap()
    }

    pub(super) fn usual_seconds(self) -> i64 {
        match self {
            Self::Seconds(step) => step,
            Self::Days(step, _) => step * DAY,
            Self::Months(step) => i64::from(step) * 30 * DAY,
        }
    }

    pub(super) fn label(self, zone: Tz, start: i128) -> String {
        match self {
            Self::Seconds(_) => wall(zone, start).to_string(),
            Self::Days(..) | Self::Months(_) => wall(zone, start).date().to_string(),
        }
    }
}

/// A bucket begins when the clock comes into a new step. A repeated hour is a bucket of its own,
/// unless buckets are longer than that, but a repeated part of an hour joins the bucket before.
fn start_by_clock(zone: Tz, step: i64, at: i64) -> i64 {
    let read = |at: i64| at + offset(zone, at);
    let mut start = at - read(at).rem_euclid(step);
    while offset(zone, start) != offset(zone, at) {
        start += 60 - start.rem_euclid(60);
    }
    let is_same_step = read(start - 1).div_euclid(step) == read(start).div_euclid(step);
    let is_on_step = read(start).rem_euclid(step) == 0;
    let went_back = read(start) < read(start - 1);
    match if step > HOUR { is_same_step } else { !is_on_step && (is_same_step || went_back) } {
        true => start_by_clock(zone, step, start - 1),
        false => start,
    }
}

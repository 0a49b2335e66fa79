//! The SQL that puts a time into its bucket, and that fills in the empty ones.
//!
//! Each kind of key goes up in even steps even across a daylight-saving change, which WITH FILL needs.

use chrono::{Months, NaiveDateTime, TimeDelta};

use crate::{
    error::Result,
    tools::measure::{Clock, Window, invalid, span},
};

/// Of units in one bucket. So many hours, in seconds, are still far from overflowing.
const MAX_COUNT: u32 = 10_000;
/// WITH FILL builds a whole gap in memory, whatever the LIMIT, and cannot be stopped meanwhile. This
/// many buckets take about 30 MB, and are more than the hours that a DateTime can hold.
const MAX_FILLED: i64 = 1_200_000;

enum Width {
    /// Seconds or minutes: evenly spaced instants.
    Elapsed(u32, &'static str),
    /// An hour of the wall clock, keyed by the hour of Unix time in which it starts. The start itself
    /// would not go up evenly where the clocks change by half an hour.
    Hour,
    /// Several hours by the wall clock, keyed by their ordinal number.
    Hours(u32),
    Days(u32),
    Weeks(u32),
    Months(u32),
}

pub(in crate::tools) struct Buckets<'a> {
    width: Width,
    clock: &'a Clock,
    window: &'a Window,
}

impl<'a> Buckets<'a> {
    pub(in crate::tools) fn new(
        interval: &str,
        clock: &'a Clock,
        window: &'a Window,
    ) -> Result<Self> {
        let (count, unit) = span(interval).filter(|(count, _)| *count <= MAX_COUNT).ok_or_else(|| {
            invalid("`interval` is not a unit of time, or a multiple of one up to 10,000.", "Use minute, hour, day, week, month, quarter, year, a multiple such as \"15 minutes\", or none.")
        })?;
        let width = match (count, unit) {
            (120.., "MINUTE") if count % 60 == 0 => Width::Hours(count / 60),
            (60, "MINUTE") | (1, "HOUR") => Width::Hour,
            (_, "SECOND" | "MINUTE") => Width::Elapsed(count, unit),
            (_, "HOUR") => Width::Hours(count),
            (_, "DAY") => Width::Days(count),
            (_, "WEEK") => Width::Weeks(count),
            (_, "MONTH") => Width::Months(count),
            (_, "QUARTER") => Width::Months(count * 3),
            _ => Width::Months(count * 12),
        };
        if clock.is_date && matches!(width, Width::Elapsed(..) | Width::Hour | Width::Hours(_)) {
            return Err(invalid(
                "The time column holds dates, with no time of day.",
                "Use an interval of a day or more.",
            ));
        }
        Ok(Self { width, clock, window })
    }

    /// The most days that a bucket can span.
    pub(super) fn days(&self) -> i64 {
        i64::from(match self.width {
            Width::Elapsed(minutes_at_most, _) => minutes_at_most.div_ceil(24 * 60),
            Width::Hour => 1,
            Width::Hours(count) => count.div_ceil(24),
            Width::Days(count) => count,
            Width::Weeks(count) => count * 7,
            Width::Months(count) => count * 31,
        })
    }

    /// The length of a bucket by the wall clock, taking a month at its shortest.
    pub(in crate::tools) fn seconds(&self) -> i64 {
        let (count, each) = match self.width {
            Width::Elapsed(count, "SECOND") => (count, 1),
            Width::Elapsed(count, _) => (count, 60),
            Width::Hour => (1, 3600),
            Width::Hours(count) => (count, 3600),
            Width::Days(count) => (count, 86_400),
            Width::Weeks(count) => (count, 7 * 86_400),
            Width::Months(count) => (count, 28 * 86_400),
        };
        i64::from(count) * each
    }

    /// The wall-clock time so many buckets after `start`, or before it.
    pub(super) fn after(&self, start: NaiveDateTime, buckets: i32) -> Option<NaiveDateTime> {
        let Width::Months(count) = self.width else {
            let seconds = self.seconds() * i64::from(buckets);
            return start.checked_add_signed(TimeDelta::seconds(seconds));
        };
        let months = Months::new(count * buckets.unsigned_abs());
        if buckets < 0 {
            start.checked_sub_months(months)
        } else {
            start.checked_add_months(months)
        }
    }

    /// Whether the window is short enough to fill, wherever in it the rows lie.
    pub(super) fn is_safe_to_fill(&self) -> bool {
        self.window.most_seconds / self.seconds() <= MAX_FILLED
    }

    /// Where an open end leaves that to the data: a test of the grouped rows, which all of them fail
    /// if they lie too far apart to fill. It saves a scan to find where they lie.
    pub(super) fn fill_guard(&self) -> Option<String> {
        if self.is_safe_to_fill() || (self.window.first.is_some() && self.window.last.is_some()) {
            return None;
        }
        let end = |bound: &Option<String>, function: &str| match bound {
            Some(time) => self.number(&self.key(time)),
            None => format!("{function}({}) OVER ()", self.number("bucket")),
        };
        let (first, last) = (end(&self.window.first, "min"), end(&self.window.last, "max"));
        Some(format!("({last}) - ({first}) <= {MAX_FILLED}"))
    }

    /// A number for the bucket with this key, which goes up by one from each bucket to the next.
    pub(in crate::tools) fn number(&self, key: &str) -> String {
        let whole = format!("toInt64({key})");
        let (units, step) = match self.width {
            Width::Elapsed(..) => (whole, self.seconds()),
            Width::Hour | Width::Hours(_) | Width::Days(1) => return whole,
            Width::Days(_) | Width::Weeks(_) => (whole, self.seconds() / 86_400),
            Width::Months(count) => {
                (format!("toInt64(toYear({key})) * 12 + toMonth({key}) - 1"), count.into())
            }
        };
        rounded_down(&units, step)
    }

    /// The numbers of the window's first and last bucket, or NULL for an open end.
    pub(super) fn window_numbers(&self) -> [String; 2] {
        [&self.window.first, &self.window.last]
            .map(|end| end.as_ref().map_or("NULL".into(), |end| self.number(&self.key(end))))
    }

    pub(in crate::tools) fn of_row(&self) -> String {
        match self.width {
            Width::Elapsed(..) | Width::Hour if self.window.is_wide => {
                self.key(&self.clock.whole_seconds())
            }
            _ => self.key(&self.clock.column()),
        }
    }

    /// The bucket of `time`. Most are worked out by arithmetic, since `toStartOf*` stops at 1970.
    pub(in crate::tools) fn key(&self, time: &str) -> String {
        let zone = &self.clock.zone;
        let date =
            |function| format!("{function}({time}{})", if self.clock.is_date { "" } else { zone });
        let day = date("toDate32");
        let second = match self.window.is_wide {
            true => format!("toDateTime64(toStartOfSecond(toDateTime64({time}, 6{zone})), 0)"),
            false => format!("toDateTime({time}{zone})"),
        };
        match self.width {
            Width::Elapsed(..) if self.window.is_wide => {
                let elapsed = format!("positiveModulo(toInt64({second}), {})", self.seconds());
                format!("subtractSeconds({second}, {elapsed})")
            }
            Width::Hour => {
                rounded_down(&format!("toInt64({second}) - {}", past_the_hour(&second)), 3600)
            }
            Width::Elapsed(count, unit) => {
                format!("toStartOfInterval({second}, INTERVAL {count} {unit})")
            }
            Width::Hours(count) => {
                rounded_down(&format!("toInt64({day}) * 24 + toHour({time}{zone})"), count.into())
            }
            Width::Days(1) if !self.window.is_wide => date("toDate"),
            Width::Days(1) => day,
            Width::Days(count) => format!("{day} - positiveModulo(toInt32({day}), {count})"),
            // Day 4 of the epoch was a Monday.
            Width::Weeks(count) => {
                format!("{day} - positiveModulo(toInt32({day}) - 4, {})", count * 7)
            }
            Width::Months(1) => format!("makeDate32(toYear({day}), toMonth({day}), 1)"),
            Width::Months(count) => format!(
                "makeDate32(toYear({day}), toMonth({day}), 1) - toIntervalMonth((toYear({day}) * 12 + toMonth({day}) - 1) % {count})"
            ),
        }
    }

    /// Fills the gaps between the buckets that have rows.
    pub(super) fn fill_gaps(&self) -> String {
        format!("WITH FILL STEP {}", self.step())
    }

    fn step(&self) -> String {
        match self.width {
            Width::Elapsed(count, unit) => format!("INTERVAL {count} {unit}"),
            Width::Hour | Width::Hours(_) => "1".into(),
            Width::Days(count) => count.to_string(),
            Width::Weeks(count) => (count * 7).to_string(),
            Width::Months(count) => format!("INTERVAL {count} MONTH"),
        }
    }

    /// Fills the whole window.
    pub(super) fn fill(&self) -> String {
        let key = |time: &String| match self.width {
            Width::Elapsed(..) => self.clock.for_shards(&self.key(time)),
            _ => self.key(time),
        };
        let Window { first, last, .. } = self.window;
        let from = first.as_ref().map(|it| format!(" FROM {}", key(it))).unwrap_or_default();
        let to = last.as_ref().map(|it| format!(" TO {} + 1", key(it))).unwrap_or_default();
        format!("WITH FILL{from}{to} STEP {}", self.step())
    }

    /// Where the key is an ordinal, wraps `sql` to show each bucket's start in its place.
    pub(super) fn labelled(&self, sql: String, columns: &str, groups: &str) -> String {
        let (Width::Hour | Width::Hours(_)) = self.width else { return sql };
        self.select_from(&sql, columns, groups)
    }

    /// Each bucket's start and `columns`, from the rows of `sql`, which they call `filled`.
    pub(super) fn select_from(&self, sql: &str, columns: &str, groups: &str) -> String {
        let start = self.label("filled.bucket");
        format!(
            "SELECT {start} AS bucket, {columns} FROM ({sql}) AS filled ORDER BY filled.bucket{groups}"
        )
    }

    /// The start of the bucket with this key.
    pub(in crate::tools) fn label(&self, key: &str) -> String {
        let zone = &self.clock.zone;
        let time = |value: &str, zone: &str| match self.window.is_wide {
            true => format!("toDateTime64({value}, 0{zone})"),
            false => format!("toDateTime({value}{zone})"),
        };
        let seconds = format!("{key} * {}", self.seconds());
        match self.width {
            Width::Hour => {
                let past = past_the_hour(&format!("toDateTime64({seconds}, 0{zone})"));
                time(&format!("{seconds} + (3600 - {past}) % 3600"), zone)
            }
            Width::Hours(_) => {
                let start = time(&format!("toString({})", time(&seconds, ", 'UTC'")), zone);
                // ClickHouse reads a time that the clocks skipped as an earlier one. The bucket
                // starts as much later as the two differ.
                let read_as = time(&format!("toString({start})"), ", 'UTC'");
                format!("{start} + greatest({seconds} - toInt64({read_as}), 0)")
            }
            _ => key.into(),
        }
    }
}

/// In seconds, by the wall clock.
fn past_the_hour(time: &str) -> String {
    format!("(toMinute({time}) * 60 + toSecond({time}))")
}

/// `intDiv` rounds towards zero, which would give two buckets around 1970 the same number.
fn rounded_down(number: &str, divisor: i64) -> String {
    format!("toInt64(floor(({number}) / {divisor}))")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with<T>(interval: &str, is_date: bool, read: impl Fn(Buckets) -> T) -> Option<T> {
        let clock = Clock::example(is_date);
        let window = Window::new(None, None, None, &clock).unwrap();
        Buckets::new(interval, &clock, &window).ok().map(read)
    }

    #[test]
    fn equal_intervals_give_the_same_buckets() {
        let sql = |interval| with(interval, false, |it| (it.of_row(), it.fill())).unwrap();
        for (one, other) in
            [("60 minutes", "hour"), ("180m", "3h"), ("quarter", "3mo"), ("2y", "24mo")]
        {
            assert_eq!(sql(one), sql(other));
        }
        // Weeks start on a Monday, and runs of seven days on the first day of the epoch.
        assert_ne!(sql("week"), sql("7d"));
    }

    #[test]
    fn empty_buckets_are_filled_in_steps_of_the_key() {
        for (interval, step) in [
            ("15m", "INTERVAL 15 MINUTE"),
            ("6h", "1"),
            ("3d", "3"),
            ("2w", "14"),
            ("year", "INTERVAL 12 MONTH"),
        ] {
            assert_eq!(
                with(interval, false, |it| it.fill()).unwrap(),
                format!("WITH FILL STEP {step}")
            );
        }
    }

    #[test]
    fn no_bucket_is_longer_than_its_days() {
        for (interval, days) in
            [("15m", 1), ("1441m", 2), ("36h", 2), ("2w", 14), ("month", 31), ("quarter", 93)]
        {
            assert_eq!(with(interval, false, |it| it.days()), Some(days), "{interval}");
        }
    }

    #[test]
    fn only_buckets_of_hours_need_a_label_apart_from_their_key() {
        let label = |interval| with(interval, false, |it| it.label("k")).unwrap();
        assert_eq!([label("15m"), label("day"), label("month")], ["k", "k", "k"]);
        assert!(label("6h").contains("k * 21600"));
    }

    #[test]
    fn an_interval_must_be_one_that_the_column_can_have() {
        for (interval, is_date, is_taken) in [
            ("day", true, true),
            ("hour", true, false),
            ("48h", true, false),
            ("10000s", false, true),
            ("10001s", false, false),
            ("daily", false, false),
        ] {
            assert_eq!(with(interval, is_date, |_| ()).is_some(), is_taken, "{interval}");
        }
    }
}

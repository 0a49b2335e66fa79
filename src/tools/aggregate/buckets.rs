//! The SQL that puts a time into its bucket, and that fills in the empty ones.
//!
//! Each kind of key goes up in even steps even across a daylight-saving change, which WITH FILL needs.

use crate::{
    error::Result,
    tools::measure::{Clock, Window, invalid, span},
};

/// Of units in one bucket. So many hours, in seconds, are still far from overflowing.
const MAX_COUNT: u32 = 10_000;

enum Width {
    /// Up to an hour: evenly spaced instants.
    Elapsed(u32, &'static str),
    /// Several hours by the wall clock, keyed by their ordinal number.
    Hours(u32),
    Days(u32),
    Weeks(u32),
    Months(u32),
}

pub(super) struct Buckets<'a> {
    width: Width,
    clock: &'a Clock,
    window: &'a Window,
}

impl<'a> Buckets<'a> {
    pub(super) fn new(interval: &str, clock: &'a Clock, window: &'a Window) -> Result<Self> {
        let (count, unit) = span(interval).filter(|(count, _)| *count <= MAX_COUNT).ok_or_else(|| {
            invalid("`interval` is not a unit of time, or a multiple of one up to 10,000.", "Use minute, hour, day, week, month, quarter, year, a multiple such as \"15 minutes\", or none.")
        })?;
        let width = match (count, unit) {
            (120.., "MINUTE") if count % 60 == 0 => Width::Hours(count / 60),
            (60, "MINUTE") | (1, "HOUR") => Width::Elapsed(1, "HOUR"),
            (_, "SECOND" | "MINUTE") => Width::Elapsed(count, unit),
            (_, "HOUR") => Width::Hours(count),
            (_, "DAY") => Width::Days(count),
            (_, "WEEK") => Width::Weeks(count),
            (_, "MONTH") => Width::Months(count),
            (_, "QUARTER") => Width::Months(count * 3),
            _ => Width::Months(count * 12),
        };
        if clock.is_date && matches!(width, Width::Elapsed(..) | Width::Hours(_)) {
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
            Width::Hours(count) => count.div_ceil(24),
            Width::Days(count) => count,
            Width::Weeks(count) => count * 7,
            Width::Months(count) => count * 31,
        })
    }

    pub(super) fn of_row(&self) -> String {
        self.key(&self.clock.column())
    }

    /// The bucket of `time`. Most are worked out by arithmetic, since `toStartOf*` stops at 1970.
    pub(super) fn key(&self, time: &str) -> String {
        let zone = &self.clock.zone;
        let date =
            |function| format!("{function}({time}{})", if self.clock.is_date { "" } else { zone });
        let day = date("toDate32");
        match self.width {
            Width::Elapsed(count, unit) if self.window.is_wide => {
                let second =
                    format!("toDateTime64(toStartOfSecond(toDateTime64({time}, 6{zone})), 0)");
                let elapsed = match unit {
                    "HOUR" => format!("toMinute({second}) * 60 + toSecond({second})"),
                    "MINUTE" => format!("positiveModulo(toInt64({second}), {})", count * 60),
                    _ => format!("positiveModulo(toInt64({second}), {count})"),
                };
                format!("subtractSeconds({second}, {elapsed})")
            }
            Width::Elapsed(count, unit) => {
                format!("toStartOfInterval(toDateTime({time}{zone}), INTERVAL {count} {unit})")
            }
            Width::Hours(count) => {
                format!("intDiv(toInt64({day}) * 24 + toHour({time}{zone}), {count})")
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

    pub(super) fn fill(&self) -> String {
        let step = match self.width {
            Width::Elapsed(count, unit) => format!("INTERVAL {count} {unit}"),
            Width::Hours(_) => "1".into(),
            Width::Days(count) => count.to_string(),
            Width::Weeks(count) => (count * 7).to_string(),
            Width::Months(count) => format!("INTERVAL {count} MONTH"),
        };
        let from = self
            .window
            .first
            .as_ref()
            .map(|first| format!(" FROM {}", self.key(first)))
            .unwrap_or_default();
        let to = self
            .window
            .last
            .as_ref()
            .map(|last| format!(" TO {} + 1", self.key(last)))
            .unwrap_or_default();
        format!("WITH FILL{from}{to} STEP {step}")
    }

    /// Where the key is an ordinal, wraps `sql` to show each bucket's start in its place.
    pub(super) fn labelled(&self, sql: String, columns: &str, groups: &str) -> String {
        let Width::Hours(_) = self.width else { return sql };
        let start = self.label("filled.bucket");
        format!(
            "SELECT {start} AS bucket, {columns} FROM ({sql}) AS filled ORDER BY filled.bucket{groups}"
        )
    }

    /// The start of the bucket with this key.
    pub(super) fn label(&self, key: &str) -> String {
        let Width::Hours(count) = self.width else { return key.into() };
        let time = |value: &str, zone: &str| match self.window.is_wide {
            true => format!("toDateTime64({value}, 0{zone})"),
            false => format!("toDateTime({value}{zone})"),
        };
        let wall_clock = time(&format!("{key} * {}", count * 3600), ", 'UTC'");
        let wall_clock = format!("toString({wall_clock})");
        let start = time(&wall_clock, &self.clock.zone);
        // ClickHouse reads an hour that the clocks skipped as the hour before; the bucket starts after it.
        format!("{start} + 3600 * (toString({start}) < {wall_clock})")
    }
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
    fn only_buckets_of_several_hours_need_a_label_apart_from_their_key() {
        let label = |interval| with(interval, false, |it| it.label("k")).unwrap();
        assert_eq!([label("hour"), label("day"), label("month")], ["k", "k", "k"]);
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

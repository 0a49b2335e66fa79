//! The `from`, `to` and `last` arguments.

use std::ops::Range;

use chrono::{
    DateTime, Datelike, Months, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Timelike, Utc,
};

use super::{clock::Clock, source::invalid};
use crate::{error::Result, sql::params::instant::WIDE_YEARS};

/// What Date and DateTime can hold in any zone. Outside it they wrap round.
const NARROW_YEARS: Range<i32> = 1971..2100;
const DATETIME_YEARS: Range<i32> = 1970..2106;
const YEAR_SECONDS: i64 = 31_556_952;
/// Of units in a span. So many years, in months, still fit a `u32`.
const MAX_COUNT: u32 = 1_000_000;

/// `15 minutes`, `7d` or `week` as a count and a unit that ClickHouse knows.
pub(crate) fn span(text: &str) -> Option<(u32, &'static str)> {
    let text = text.trim();
    let (digits, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
    let count = if digits.is_empty() {
        1
    } else {
        digits.parse().ok().filter(|count| (1..=MAX_COUNT).contains(count))?
    };
    // Some mean months by a capital M.
    let unit = Some(unit.trim()).filter(|unit| *unit != "M")?.to_ascii_lowercase();
    let unit = match unit.strip_suffix('s').filter(|singular| singular.len() > 1).unwrap_or(&unit) {
        "s" | "sec" | "second" => "SECOND",
        "m" | "min" | "minute" => "MINUTE",
        "h" | "hr" | "hour" => "HOUR",
        "d" | "day" => "DAY",
        "w" | "week" => "WEEK",
        "mo" | "month" => "MONTH",
        "q" | "quarter" => "QUARTER",
        "y" | "year" => "YEAR",
        _ => return None,
    };
    Some((count, unit))
}

/// The bounds as SQL, comparable with the time column: dates for a Date column, else instants.
pub(in crate::tools) struct Window {
    pub(crate) first: Option<String>,
    /// The last value inside the window.
    pub(crate) last: Option<String>,
    /// The instant at which it starts, for a Date column too.
    pub(crate) start: Option<String>,
    /// The first instant after it. `None` also where `last` runs up to now.
    pub(crate) end: Option<String>,
    /// The comparison that ends it.
    until: Option<(&'static str, String)>,
    /// Whether a bucket may lie outside [`NARROW_YEARS`].
    pub(in crate::tools) is_wide: bool,
    /// Whether it starts before [`NARROW_YEARS`], and whether it ends after them.
    is_far: [bool; 2],
    /// Roughly its length in seconds, where an open end is as far as the column's type reaches.
    pub(in crate::tools) most_seconds: i64,
}

impl Window {
    pub(crate) fn new(
        from: Option<&str>,
        to: Option<&str>,
        last: Option<&str>,
        clock: &Clock,
    ) -> Result<Self> {
        Self::with_names(["from", "to"], [from, to], last, clock)
    }

    /// For bounds whose arguments have other names, which an error then uses.
    pub(crate) fn with_names(
        [from_name, to_name]: [&str; 2],
        [from, to]: [Option<&str>; 2],
        last: Option<&str>,
        clock: &Clock,
    ) -> Result<Self> {
        let parse =
            |name, text: Option<&str>| text.map(|text| Moment::parse(name, text)).transpose();
        let (from, to) = (parse(from_name, from)?, parse(to_name, to)?);
        let zone = &clock.zone;
        if let (Some(from), Some(to)) = (&from, &to)
            && from.is_utc == to.is_utc
            && from.time >= to.time
        {
            return Err(invalid(
                format!("`{from_name}` is not before `{to_name}`."),
                "`to` is exclusive: for one day, give the next day as `to`.",
            ));
        }
        let now = format!("now({})", zone.trim_start_matches(", "));
        let (mut start, end) =
            (from.as_ref().map(|from| from.sql(zone)), to.as_ref().map(|to| to.sql(zone)));
        let ends_a_day =
            to.as_ref().is_some_and(|to| !to.is_utc && to.time.time() == NaiveTime::MIN);
        let mut times = [from.as_ref().map(|from| from.time), to.map(|to| to.time)];
        if let Some(text) = last {
            let (count, unit) = span(text).ok_or_else(|| {
                invalid("`last` is not a span.", "Use one such as 30m, 24h, 7d, 4w or 6mo.")
            })?;
            if from.is_some() {
                return Err(invalid("`last` and `from` both set the start.", "Give one of them."));
            }
            let until = times[1].unwrap_or_else(|| Utc::now().naive_utc());
            let since = earlier(until, count, unit).ok_or_else(|| {
                invalid("`last` reaches back before 1900.", "Leave it out to cover all the data.")
            })?;
            times = [Some(since), Some(until)];
            let end = end.as_ref().unwrap_or(&now);
            let end = if clock.is_date || !NARROW_YEARS.contains(&since.year()) {
                format!("toDateTime64({end}, 0{zone})")
            } else {
                end.clone()
            };
            // Either day may begin after midnight, where the clocks skip that.
            start = Some(match ends_a_day && !["SECOND", "MINUTE", "HOUR"].contains(&unit) {
                true => Moment { time: since, is_utc: false }.sql(zone),
                false => format!("{end} - INTERVAL {count} {unit}"),
            });
        }
        Ok(Self::of(start, end, last.map(|_| now), times, clock))
    }

    /// From the instant `start` to just before `end`: SQL for times from 1971 to 2099.
    pub(crate) fn between(start: String, end: String, clock: &Clock) -> Self {
        Self::of(Some(start), Some(end), None, [None; 2], clock)
    }

    /// Between two times in the clock's zone. An end that no column could hold is left open.
    pub(in crate::tools) fn on_wall_clock(range: &Range<NaiveDateTime>, clock: &Clock) -> Self {
        let times = [range.start, range.end]
            .map(|time| Some(time).filter(|time| WIDE_YEARS.contains(&time.year())));
        let [start, end] =
            times.map(|time| Some(Moment { time: time?, is_utc: false }.sql(&clock.zone)));
        Self::of(start, end, None, times, clock)
    }

    /// `times` are roughly the bounds, where they are known.
    fn of(
        start: Option<String>,
        end: Option<String>,
        now: Option<String>,
        times: [Option<NaiveDateTime>; 2],
        clock: &Clock,
    ) -> Self {
        let zone = &clock.zone;
        let is_wide = times
            .iter()
            .any(|time| time.map_or(clock.is_wide, |time| !NARROW_YEARS.contains(&time.year())));
        let is_far = [
            times[0].is_some_and(|time| time.year() < NARROW_YEARS.start),
            times[1].is_some_and(|time| time.year() >= NARROW_YEARS.end),
        ];
        let years = if clock.is_wide { WIDE_YEARS } else { DATETIME_YEARS };
        let seconds = |time: Option<NaiveDateTime>, year: i32| {
            time.map_or(i64::from(year - 1970) * YEAR_SECONDS, |time| time.and_utc().timestamp())
        };
        let most_seconds = seconds(times[1], years.end) - seconds(times[0], years.start);
        let just_before =
            |instant: &String| format!("toDateTime64({instant}, 6{zone}) - INTERVAL 1 MICROSECOND");
        let last = end.as_ref().map(just_before).or(now);
        if clock.is_date {
            // A date counts as its midnight.
            let last = last.map(|last| format!("toDate32({last}{zone})"));
            // There is no instant before the first midnight.
            let is_first_midnight = |time: NaiveDateTime| {
                (time.year(), time.ordinal(), time.time()) == (WIDE_YEARS.start, 1, NaiveTime::MIN)
            };
            let first = start.as_ref().map(|start| match times[0].is_some_and(is_first_midnight) {
                true => format!("makeDate32({}, 1, 1)", WIDE_YEARS.start),
                false => format!("toDate32({}{zone}) + 1", just_before(start)),
            });
            let until = last.clone().map(|last| ("<=", last));
            return Self { first, last, start, end, until, is_wide, is_far, most_seconds };
        }
        let until = end.clone().or_else(|| last.as_ref().map(|now| format!("{now} + 1")));
        let until = until.map(|until| ("<", until));
        Self { first: start.clone(), last, start, end, until, is_wide, is_far, most_seconds }
    }

    pub(in crate::tools) fn is_bounded(&self) -> bool {
        self.first.is_some() || self.last.is_some()
    }

    pub(super) fn may_reach_before_1971(&self) -> bool {
        self.first.is_none() || self.is_far[0]
    }

    /// What a row inside the window meets, to be joined by AND.
    pub(crate) fn conditions(&self, clock: &Clock) -> Vec<String> {
        let since = self.first.iter().flat_map(|first| clock.compare(">=", first, self.is_far[0]));
        let until = self.until.iter().flat_map(|(op, end)| clock.compare(op, end, self.is_far[1]));
        since.chain(until).chain(clock.has_value()).collect()
    }
}

/// `time` less a [`span`], unless that is outside [`WIDE_YEARS`].
fn earlier(time: NaiveDateTime, count: u32, unit: &str) -> Option<NaiveDateTime> {
    let seconds = |each: i64| time.checked_sub_signed(TimeDelta::seconds(i64::from(count) * each));
    let months = |each: u32| time.checked_sub_months(Months::new(count * each));
    let earlier = match unit {
        "SECOND" => seconds(1),
        "MINUTE" => seconds(60),
        "HOUR" => seconds(3600),
        "DAY" => seconds(86_400),
        "WEEK" => seconds(7 * 86_400),
        "MONTH" => months(1),
        "QUARTER" => months(3),
        _ => months(12),
    };
    earlier.filter(|time| WIDE_YEARS.contains(&time.year()))
}

struct Moment {
    time: NaiveDateTime,
    /// Given with an offset; otherwise it is wall-clock time in the query's zone.
    is_utc: bool,
}

impl Moment {
    fn parse(argument: &str, text: &str) -> Result<Self> {
        let text = text.trim().to_ascii_uppercase().replacen(' ', "T", 1);
        let formats = ["%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%dT%H:%M"];
        let with_offset = formats
            .iter()
            .find_map(|format| DateTime::parse_from_str(&text, &format!("{format}%#z")).ok());
        let local =
            || formats.iter().find_map(|format| NaiveDateTime::parse_from_str(&text, format).ok());
        let date = || text.parse::<NaiveDate>().ok().map(NaiveDateTime::from);
        let time = with_offset.map(|time| time.naive_utc()).or_else(local).or_else(date);
        let time = time.filter(|time| WIDE_YEARS.contains(&time.year())).ok_or_else(|| {
            invalid(
                format!("`{argument}` is not an ISO date or time from 1900 to 2299."),
                "Write it like 2026-03-01 or 2026-03-01T09:30:00Z, or use `last`.",
            )
        })?;
        Ok(Self { time, is_utc: with_offset.is_some() })
    }

    /// Made from the parsed value, so none of the caller's text is in it.
    fn sql(&self, zone: &str) -> String {
        let written_in = if self.is_utc { ", 'UTC'" } else { zone };
        let is_narrow = self.time.nanosecond() == 0 && NARROW_YEARS.contains(&self.time.year());
        let instant = match is_narrow {
            // ClickHouse reads a midnight that the clocks skipped as a time in the day before.
            true if self.time.time() == NaiveTime::MIN && written_in != ", 'UTC'" => {
                format!("toDateTime(toDate('{}'){written_in})", self.time.date())
            }
            true => format!("toDateTime('{}'{written_in})", self.time),
            false => format!("toDateTime64('{}', 6{written_in})", self.time),
        };
        match zone {
            _ if written_in == zone => instant,
            // A number is read in the server's zone. On a Distributed table, `timezone()` is no constant.
            "" if is_narrow => format!("toDateTime(toUnixTimestamp({instant}))"),
            "" => format!("toDateTime64(toDecimal64({instant}, 6), 6)"),
            _ => format!("toTimeZone({instant}{zone})"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn window(from: Option<&str>, to: Option<&str>, last: Option<&str>) -> Result<Window> {
        Window::new(from, to, last, &Clock::example(false))
    }

    #[test]
    fn a_span_is_a_count_and_a_unit() {
        for (text, expected) in [
            ("week", (1, "WEEK")),
            (" 15 Minutes ", (15, "MINUTE")),
            ("30m", (30, "MINUTE")),
            ("6mo", (6, "MONTH")),
            ("90s", (90, "SECOND")),
            ("2 hrs", (2, "HOUR")),
        ] {
            assert_eq!(span(text), Some(expected), "{text}");
        }
        // A capital M could be months or minutes, and "ms" is not the plural of minutes.
        for text in ["", "7", "0d", "-1d", "1.5h", "6M", "5ms", "1000001s", "fortnight"] {
            assert_eq!(span(text), None, "{text}");
        }
    }

    #[test]
    fn a_span_goes_back_by_the_calendar() {
        let time = |text: &str| text.parse::<NaiveDateTime>().ok();
        let back = |count, unit| earlier(time("2024-03-31T12:00:00").unwrap(), count, unit);
        assert_eq!(back(1, "MONTH"), time("2024-02-29T12:00:00"));
        assert_eq!(back(2, "QUARTER"), time("2023-09-30T12:00:00"));
        assert_eq!(back(2, "WEEK"), time("2024-03-17T12:00:00"));
        assert_eq!(back(36, "HOUR"), time("2024-03-30T00:00:00"));
        assert_eq!(back(124, "YEAR"), time("1900-03-31T12:00:00"));
        assert_eq!(back(125, "YEAR"), None);
    }

    #[test]
    fn a_window_includes_its_start_and_not_its_end() {
        let window = window(Some("2026-03-01"), Some("2026-03-02 09:30+02:00"), None).unwrap();
        assert_eq!(
            window.conditions(&Clock::example(false)),
            [
                "t >= toDateTime('2026-03-01 00:00:00', 'UTC')",
                "t < toDateTime('2026-03-02 07:30:00', 'UTC')"
            ]
        );
        assert!(!window.is_wide);
    }

    #[test]
    fn last_counts_back_from_the_end_or_from_now() {
        let until = window(None, Some("2026-03-08"), Some("7d")).unwrap();
        assert_eq!(until.start.unwrap(), "toDateTime('2026-03-01 00:00:00', 'UTC')");
        let running = window(None, None, Some("24h")).unwrap();
        assert_eq!(
            running.conditions(&Clock::example(false)),
            ["t >= now('UTC') - INTERVAL 24 HOUR", "t < now('UTC') + 1"]
        );
        assert_eq!(running.end, None);
    }

    #[test]
    fn a_bound_that_a_datetime_cannot_hold_is_kept_from_the_index() {
        let window = window(Some("1950-01-01"), None, None).unwrap();
        assert!(window.is_wide);
        assert_eq!(
            window.conditions(&Clock::example(false)),
            ["identity(t) >= toDateTime64('1950-01-01 00:00:00', 6, 'UTC')"]
        );
    }

    #[test]
    fn a_window_that_makes_no_sense_is_refused_by_the_name_of_its_argument() {
        let day = Some("2026-03-01");
        for (from, to, last, start) in [
            (day, day, None, "`from` is not before `to`"),
            (Some("2026-02-30"), None, None, "`from` is not an ISO date"),
            (None, Some("2300-01-01"), None, "`to` is not an ISO date"),
            (day, None, Some("7d"), "`last` and `from`"),
            (None, None, Some("soon"), "`last` is not a span"),
            (None, day, Some("200y"), "`last` reaches back"),
        ] {
            assert!(window(from, to, last).err().unwrap().message.starts_with(start), "{start}");
        }
        let renamed =
            Window::with_names(["since", "until"], [day, day], None, &Clock::example(false));
        assert_eq!(renamed.err().unwrap().message, "`since` is not before `until`.");
    }
}

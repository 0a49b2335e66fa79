//! The two periods, fixed once so that every scan sees the same ones, and what makes them unlike.

use std::ops::Range;

use chrono::{Datelike, NaiveDateTime, TimeDelta, Weekday};
use serde_json::{Value, json};

use super::{queries::Queries, report::rounded};
use crate::{
    call::CacheUse,
    error::{Error, Result},
    sql::Request,
    tools::measure::{Clock, Window, invalid, of_timezone, span},
};

const MICROS: i64 = 1_000_000;
const HOUR: i64 = 3600 * MICROS;
const DAY: i64 = 24 * HOUR;
/// 1971 to 2099, which every time type can hold.
const SUPPORTED: Range<i64> = 365 * DAY..47_482 * DAY;
/// The part of a period that may lack rows at either end before that is worth a note.
const MAX_GAP: f64 = 0.1;
/// Rows that arrive at random leave a gap of this many average ones once in 20,000 times.
const UNLIKELY_GAPS: f64 = 10.0;
/// Lengths that differ by less than this part, as by a change of the clocks in a week, are alike.
const LENGTH_TOLERANCE: f64 = 0.01;
/// Significant digits of the figures in a note.
const NOTE_DIGITS: usize = 6;

/// The arguments that set the periods.
pub(super) struct Wanted<'a> {
    pub(super) from: Option<&'a str>,
    pub(super) to: Option<&'a str>,
    pub(super) last: Option<&'a str>,
    pub(super) baseline_from: Option<&'a str>,
    pub(super) baseline_to: Option<&'a str>,
}

pub(super) struct Period {
    name: &'static str,
    /// Unix microseconds. A date is its midnight in UTC.
    span: Range<i64>,
    /// The bounds on the clocks of the query's zone.
    labels: [String; 2],
    /// What its rows meet.
    pub(super) condition: String,
    is_dates: bool,
    now: i64,
}

/// The baseline, and the current period.
pub(super) async fn resolve(
    queries: &mut Queries<'_>,
    wanted: &Wanted<'_>,
    clock: &Clock,
) -> Result<[Period; 2]> {
    let sql = bounds_query(wanted, clock)?;
    // Kept although it reads the clock, so that a repeated `last` finds its scans in the cache.
    let cache = CacheUse::ReuseEvenIfVolatile;
    let rows = queries.rows_with::<([(i64, String); 4], i64)>(Request::plain(sql)?, cache).await;
    let rows = rows.map_err(of_timezone)?;
    let ([first, second, third, fourth], now) =
        rows.into_iter().next().ok_or_else(Error::internal)?;
    let mut in_utc = clock.clone();
    in_utc.zone = ", 'UTC'".into();
    let period = |name, start: (i64, String), end: (i64, String)| {
        if start.0 >= end.0 || !SUPPORTED.contains(&start.0) || !SUPPORTED.contains(&end.0) {
            return Err(invalid(
                format!("The {name} period is empty, or not within 1971 to 2099."),
                "Give a start before the end, which is exclusive. For a Date column, cover a midnight.",
            ));
        }
        let window = Window::between(instant(start.0), instant(end.0), &in_utc);
        Ok(Period {
            name,
            span: start.0..end.0,
            labels: [start.1, end.1],
            condition: format!("({})", window.conditions(&in_utc).join(" AND ")),
            is_dates: clock.is_date,
            now,
        })
    };
    let (current, baseline) =
        (period("current", third, fourth)?, period("baseline", first, second)?);
    if baseline.span.start < current.span.end && current.span.start < baseline.span.end {
        return Err(invalid(
            "The baseline overlaps the current period.",
            "Set baseline_to no later than the current period's start.",
        ));
    }
    Ok([baseline, current])
}

fn bounds_query(wanted: &Wanted, clock: &Clock) -> Result<String> {
    let current = Window::new(wanted.from, wanted.to, wanted.last, clock)?;
    let bounds = [wanted.baseline_from, wanted.baseline_to];
    let baseline = Window::with_names(["baseline_from", "baseline_to"], bounds, None, clock)
        .map_err(|error| {
            error.hint("Write them like 2026-03-01 or 2026-03-01T09:30:00Z. The end is exclusive.")
        })?;
    let now = format!("now({})", clock.zone.trim_start_matches(", "));
    let micros = |time: &str| format!("toUnixTimestamp64Micro(toDateTime64({time}, 6))");
    let midnight = |date: &str, later: u8| format!("(toInt64(toDate32({date})) + {later}) * {DAY}");
    let bounds = |window: Window| match clock.is_date {
        true => [window.first.map(|it| midnight(&it, 0)), window.last.map(|it| midnight(&it, 1))],
        false => [window.start, window.end].map(|time| time.as_deref().map(micros)),
    };
    let [start, end] = bounds(current);
    let start = start.ok_or_else(|| {
        invalid("The current period has no start.", "Give `last`, such as 24h, or `from` and `to`.")
    })?;
    let (end_of_now, now, zone) = match clock.is_date {
        true => {
            (midnight(&now, 1), micros(&format!("toDateTime(toString({now}), 'UTC')")), ", 'UTC'")
        }
        false => (micros(&now), micros(&now), &*clock.zone),
    };
    // `last: "30d"` asks for thirty days, even if they happen to make a month.
    let unit = wanted.last.and_then(span).map(|(_, unit)| unit);
    let moved = |time: &str, sign| moved_by_period(time, sign, unit, zone);
    let earlier = match bounds(baseline) {
        [Some(start), Some(end)] => format!("{start}, {end}"),
        [Some(start), None] => format!("{start}, {}", moved(&start, '+')),
        [None, Some(end)] => format!("{}, {end}", moved(&end, '-')),
        [None, None] => format!("{}, starts", moved("starts", '-')),
    };
    Ok(format!(
        "SELECT arrayMap(t -> (t, toString(toDateTime(intDiv(t, {MICROS}){zone}))), [{earlier}, starts, ends]), {now} FROM (SELECT {start} AS starts, {} AS ends)",
        end.unwrap_or(end_of_now)
    ))
}

/// `time` plus or minus the length of the period from `starts` to `ends`, all in Unix microseconds.
/// Whole months or days are counted by the calendar of `zone`, but in nothing larger than `unit`.
fn moved_by_period(time: &str, sign: char, unit: Option<&str>, zone: &str) -> String {
    let elapsed = format!("{time} {sign} (ends - starts)");
    if matches!(unit, Some("SECOND" | "MINUTE" | "HOUR")) {
        return elapsed;
    }
    let date = |time: &str| format!("toDate32(toDateTime(intDiv({time}, {MICROS}){zone}))");
    let midnight = |date: &str| format!("toInt64(toDateTime64({date}, 0{zone})) * {MICROS}");
    let all = |test: &dyn Fn(&str) -> String| ["starts", "ends", time].map(test).join(" AND ");
    let by = |unit: &str| {
        let count =
            format!("dateDiff('{}', {}, {})", unit.to_lowercase(), date("starts"), date("ends"));
        midnight(&format!("{} {sign} toInterval{unit}({count})", date(time)))
    };
    let are_midnights = all(&|time| format!("{time} = {}", midnight(&date(time))));
    let are_firsts = all(&|time| format!("toDayOfMonth({}) = 1", date(time)));
    let by_calendar = match unit {
        Some("DAY" | "WEEK") => by("Day"),
        _ => format!("if({are_firsts}, {}, {})", by("Month"), by("Day")),
    };
    format!("if({are_midnights}, {by_calendar}, {elapsed})")
}

fn instant(micros: i64) -> String {
    match micros % MICROS {
        0 => format!("toDateTime({}, 'UTC')", micros / MICROS),
        _ => format!("fromUnixTimestamp64Micro(toInt64({micros}), 'UTC')"),
    }
}

fn in_words(micros: i64) -> String {
    let units = [(DAY, "days"), (HOUR, "hours"), (60 * MICROS, "minutes")];
    let (size, unit) =
        units.into_iter().find(|(size, _)| micros >= 2 * size).unwrap_or((MICROS, "seconds"));
    format!("{} {unit}", (micros as f64 / size as f64 * 10.0).round() / 10.0)
}

impl Period {
    fn length(&self) -> i64 {
        self.span.end - self.span.start
    }

    pub(super) fn to_json(&self) -> Value {
        let label = |at: usize| match self.is_dates {
            true => self.labels[at].trim_end_matches(" 00:00:00"),
            false => &self.labels[at],
        };
        json!({"from": label(0), "to": label(1)})
    }

    pub(super) fn empty_note(&self) -> String {
        format!("The {} period has no rows to measure, so there is nothing to compare.", self.name)
    }

    /// Why it is partial, given how many rows it has and the Unix seconds of the first and last.
    pub(super) fn partial_note(&self, rows: f64, [first, last]: [i64; 2]) -> Option<String> {
        let name = self.name;
        let length = self.length() as f64;
        if self.span.end > self.now {
            let to_come = in_words(self.span.end - self.now.max(self.span.start));
            return Some(format!(
                "The {name} period is partial: {to_come} of it are still to come, so its counts and sums are low."
            ));
        }
        let step = if self.is_dates { DAY } else { MICROS };
        let gaps = [
            ("first", first * MICROS - self.span.start),
            ("last", self.span.end - last * MICROS - step),
        ];
        let (side, gap) = gaps.into_iter().max_by_key(|(_, gap)| *gap)?;
        (gap as f64 > length * MAX_GAP.max(UNLIKELY_GAPS / rows)).then(|| {
            format!("The {name} period may be partial: its {side} {} have no rows.", in_words(gap))
        })
    }

    fn local_start(&self) -> Option<NaiveDateTime> {
        NaiveDateTime::parse_from_str(&self.labels[0], "%Y-%m-%d %H:%M:%S").ok()
    }

    /// The part of it that falls on a Saturday or Sunday, to the hour.
    fn weekend(&self) -> Option<f64> {
        let start = self.local_start()?;
        let hours = (self.length() / HOUR).max(1);
        let is_weekend = |hour: &i64| {
            matches!((start + TimeDelta::hours(*hour)).weekday(), Weekday::Sat | Weekday::Sun)
        };
        let weeks = hours / (7 * 24);
        let rest = hours % (7 * 24);
        Some((weeks * 48 + (0..rest).filter(is_weekend).count() as i64) as f64 / hours as f64)
    }
}

/// How the periods differ in ways that move a metric by themselves. `totals` are the baseline's and
/// the current value, if the metric adds up over time.
pub(super) fn unlike_note(
    [baseline, current]: &[Period; 2],
    totals: Option<[f64; 2]>,
) -> Option<String> {
    let (before, after) = (baseline.length(), current.length());
    if (before - after).abs() as f64 > after as f64 * LENGTH_TOLERANCE {
        let effect = totals.map(|totals| effect_of_length([before, after], totals));
        let effect = effect.as_deref().unwrap_or("Counts and sums differ for that reason alone.");
        return Some(format!(
            "The periods differ in length: {} against the baseline's {}. {effect}",
            in_words(after),
            in_words(before)
        ));
    }
    let unlike = if (baseline.weekend()? - current.weekend()?).abs() > MAX_GAP {
        "days of the week, one with more weekend"
    } else if after < DAY && baseline.local_start()?.time() != current.local_start()?.time() {
        "times of day"
    } else {
        return None;
    };
    Some(format!(
        "The periods cover different {unlike}. To rule out a regular cycle, set baseline_from a week before the start."
    ))
}

fn effect_of_length([before, after]: [i64; 2], [baseline, current]: [f64; 2]) -> String {
    let (size, unit) = if before.min(after) >= DAY { (DAY, "day") } else { (HOUR, "hour") };
    let rate = |total: f64, length: i64| rounded(total * size as f64 / length as f64, NOTE_DIGITS);
    format!(
        "Length alone would give a change of {}. Per {unit}, the metric is {} against the baseline's {}.",
        rounded(baseline * (after - before) as f64 / before as f64, NOTE_DIGITS),
        rate(current, after),
        rate(baseline, before)
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A period in the past, which starts at `label` and at the Unix time 0.
    fn period(label: &str, hours: i64) -> Period {
        Period {
            name: "current",
            span: 0..hours * HOUR,
            labels: [label.into(), String::new()],
            condition: String::new(),
            is_dates: false,
            now: 1000 * DAY,
        }
    }

    #[test]
    fn periods_are_unlike_in_length_weekend_or_time_of_day() {
        // 2 March 2026 is a Monday.
        let note = |baseline, hours, current, current_hours| {
            unlike_note(&[period(baseline, hours), period(current, current_hours)], None)
                .unwrap_or_default()
        };
        assert_eq!(note("2026-03-02 00:00:00", 24, "2026-03-03 00:00:00", 24), "");
        // A week in which the clocks go forward is an hour short.
        assert_eq!(note("2026-03-16 00:00:00", 168, "2026-03-23 00:00:00", 167), "");
        assert!(
            note("2026-03-02 00:00:00", 24, "2026-03-03 00:00:00", 72)
                .contains("3 days against the baseline's 24 hours")
        );
        assert!(
            note("2026-03-01 00:00:00", 24, "2026-03-02 00:00:00", 24).contains("more weekend")
        );
        assert!(note("2026-03-02 06:00:00", 6, "2026-03-02 12:00:00", 6).contains("times of day"));
    }

    #[test]
    fn a_period_is_partial_if_it_runs_on_or_has_an_unlikely_gap() {
        let day = period("2026-03-02 00:00:00", 24);
        assert_eq!(day.partial_note(1000.0, [0, 86_399]), None);
        assert!(
            day.partial_note(1000.0, [6 * 3600, 86_399])
                .unwrap()
                .contains("first 6 hours have no rows")
        );
        // With 20 rows a day, six empty hours are only five average gaps.
        assert_eq!(day.partial_note(20.0, [6 * 3600, 86_399]), None);
        let running = Period { now: 21 * HOUR, ..day };
        assert!(
            running
                .partial_note(1000.0, [0, 75_599])
                .unwrap()
                .contains("3 hours of it are still to come")
        );
    }
}

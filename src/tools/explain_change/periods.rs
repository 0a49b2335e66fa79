//! The two periods, fixed once so that every scan sees the same ones.

use std::ops::Range;

use chrono::NaiveDateTime;
use serde_json::{Value, json};

use crate::{
    error::{Error, Result},
    tools::measure::{Clock, Queries, Window, are_dates, invalid, of_timezone, span},
};

pub(super) const MICROS: i64 = 1_000_000;
pub(super) const HOUR: i64 = 3600 * MICROS;
pub(super) const DAY: i64 = 24 * HOUR;
/// 1971 to 2099, which every time type can hold.
const SUPPORTED: Range<i64> = 365 * DAY..47_482 * DAY;
/// The part of a period that may lack rows at either end before that is worth a note.
const MAX_GAP: f64 = 0.1;
/// Rows that arrive at random leave a gap of this many average ones once in 20,000 times.
const UNLIKELY_GAPS: f64 = 10.0;

/// The arguments that set the periods.
pub(in crate::tools) struct Wanted<'a> {
    pub(in crate::tools) from: Option<&'a str>,
    pub(in crate::tools) to: Option<&'a str>,
    pub(in crate::tools) last: Option<&'a str>,
    pub(in crate::tools) baseline_from: Option<&'a str>,
    pub(in crate::tools) baseline_to: Option<&'a str>,
}

impl Wanted<'_> {
    pub(super) fn are_days(&self) -> bool {
        self.from.and(self.to).is_some()
            && are_dates(&[self.from, self.to, self.baseline_from, self.baseline_to])
    }
}

pub(in crate::tools) struct Period {
    name: &'static str,
    /// Unix microseconds. A date is its midnight in UTC.
    span: Range<i64>,
    /// The bounds on the clocks of the query's zone.
    labels: [String; 2],
    /// What its rows meet.
    pub(in crate::tools) condition: String,
    is_dates: bool,
    now: i64,
}

/// The baseline, and the current period.
pub(in crate::tools) async fn resolve(
    queries: &mut Queries<'_>,
    wanted: &Wanted<'_>,
    clock: &Clock,
) -> Result<[Period; 2]> {
    let sql = bounds_query(wanted, clock)?;
    let rows = queries.constants::<([(i64, String); 4], i64)>(sql).await;
    let rows = rows.map_err(of_timezone)?;
    let ([first, second, third, fourth], now) =
        rows.into_iter().next().ok_or_else(Error::internal)?;
    let period = |name, start: (i64, String), end: (i64, String)| {
        if start.0 >= end.0 || !SUPPORTED.contains(&start.0) || !SUPPORTED.contains(&end.0) {
            return Err(invalid(
                format!("The {name} period is empty, or not within 1971 to 2099."),
                "Give a start before the end, which is exclusive. For a Date column, cover a midnight.",
            ));
        }
        Ok(Period {
            name,
            span: start.0..end.0,
            labels: [start.1, end.1],
            condition: format!("({})", conditions(start.0..end.0, clock).join(" AND ")),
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

/// What the rows meet whose time lies in `span`, of Unix microseconds.
fn conditions(span: Range<i64>, clock: &Clock) -> Vec<String> {
    let mut in_utc = clock.clone();
    in_utc.zone = ", 'UTC'".into();
    Window::between(instant(span.start), instant(span.end), &in_utc).conditions(&in_utc)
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

pub(super) fn in_words(micros: i64) -> String {
    let units = [(DAY, "days"), (HOUR, "hours"), (60 * MICROS, "minutes")];
    let (size, unit) =
        units.into_iter().find(|(size, _)| micros >= 2 * size).unwrap_or((MICROS, "seconds"));
    format!("{} {unit}", (micros as f64 / size as f64 * 10.0).round() / 10.0)
}

impl Period {
    /// Of the part that has passed and that is not before `start`, in microseconds. It is at least 1.
    pub(in crate::tools) fn length_since(&self, start: i64) -> i64 {
        let end =
            if self.now > self.span.start { self.span.end.min(self.now) } else { self.span.end };
        end.saturating_sub(self.span.start.max(start)).max(1)
    }

    pub(in crate::tools) fn length(&self) -> i64 {
        self.span.end - self.span.start
    }

    /// The part of it that is not still to come.
    pub(super) fn elapsed(&self) -> Range<i64> {
        self.span.start..self.span.end.min(self.now).max(self.span.start)
    }

    /// The time so long after its start, by the clock that it started on.
    pub(super) fn label_after(&self, micros: i64) -> Option<String> {
        let time =
            self.local_start()?.checked_add_signed(chrono::TimeDelta::microseconds(micros))?;
        Some(time.format(if self.is_dates { "%F" } else { "%F %T" }).to_string())
    }

    pub(in crate::tools) fn to_json(&self) -> Value {
        let label = |at: usize| match self.is_dates {
            true => self.labels[at].trim_end_matches(" 00:00:00"),
            false => &self.labels[at],
        };
        json!({"from": label(0), "to": label(1)})
    }

    pub(in crate::tools) fn empty_note(&self) -> String {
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

    pub(super) fn local_start(&self) -> Option<NaiveDateTime> {
        Some(NaiveDateTime::parse_and_remainder(&self.labels[0], "%F %T").ok()?.0)
    }

    /// What the rows meet that lie so many days before it.
    pub(super) fn days_earlier(&self, days: i64, clock: &Clock) -> Option<Vec<String>> {
        let [start, end] = [self.span.start, self.span.end].map(|time| time - days * DAY);
        SUPPORTED.contains(&start).then(|| conditions(start..end, clock))
    }
}

#[cfg(test)]
impl Period {
    /// A period in the past, which starts at `label` and at the Unix time 0.
    pub(super) fn example(label: &str, minutes: i64) -> Self {
        Self {
            name: "current",
            span: 0..minutes * 60 * MICROS,
            labels: [label.into(), String::new()],
            condition: String::new(),
            is_dates: false,
            now: 1000 * DAY,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_period_is_partial_if_it_runs_on_or_has_an_unlikely_gap() {
        let day = Period::example("2026-03-02 00:00:00", 24 * 60);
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

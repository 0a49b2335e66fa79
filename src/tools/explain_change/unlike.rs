//! How the two periods differ in ways that move a metric by themselves.

use chrono::{Datelike, NaiveDateTime, TimeDelta, Weekday};

use super::{
    periods::{DAY, HOUR, Period, in_words},
    report::rounded,
    scans::Scans,
    statistics::NOTICEABLE,
};
use crate::{
    call::Call,
    tools::measure::{Clock, Subject, coverage::has_rows, duplicates},
};

/// Lengths that differ by less than this part, as by a change of the clocks in a week, are alike.
const LENGTH_TOLERANCE: f64 = 0.01;
/// The most by which the periods' parts of weekend may differ.
const WEEKEND_TOLERANCE: f64 = 0.1;
/// A daily cycle moves little in this time.
const SAME_TIME_OF_DAY: TimeDelta = TimeDelta::hours(1);
/// Significant digits of the figures in a note.
const NOTE_DIGITS: usize = 6;

#[derive(Debug, PartialEq)]
enum Difference {
    Length,
    Weekend,
    TimeOfDay,
}

/// `totals` are the baseline's and the current value, if the metric adds up over time.
pub(super) async fn note(
    call: &Call,
    subject: Subject<'_>,
    clock: &Clock,
    periods: &[Period; 2],
    totals: Option<[f64; 2]>,
) -> Option<String> {
    let (unlike, cycles): (_, &[_]) = match difference(periods)? {
        Difference::Length => return Some(length_note(periods, totals)),
        Difference::Weekend => ("days of the week, one with more weekend", &[(7, "week")]),
        Difference::TimeOfDay => ("times of day", &[(7, "week"), (1, "day")]),
    };
    let note = format!("The periods cover different {unlike}.");
    let Some(subject) = subject.table_of(clock) else { return Some(note) };
    for (days, cycle) in cycles {
        // A better baseline is suggested only if the table is known to have rows there.
        let Some(earlier) = periods[1].days_earlier(*days, clock) else { continue };
        if has_rows(call, subject, &earlier).await == Some(true) {
            return Some(format!(
                "{note} To rule out a regular cycle, set baseline_from a {cycle} before the start."
            ));
        }
    }
    Some(note)
}

/// Whether the period with more rows for its length owes them to a repeated load. That takes a scan
/// of every column, so it is asked only if the rows differ by more than noise.
pub(super) async fn copies_note(
    call: &Call,
    subject: Subject<'_>,
    scans: &Scans<'_>,
    periods: &[Period; 2],
    rows: [u64; 2],
) -> Option<String> {
    let all = (rows[0] + rows[1]) as f64;
    let late = periods[1].length() as f64 / (periods[0].length() + periods[1].length()) as f64;
    let score = (rows[1] as f64 - all * late) / (all * late * (1.0 - late)).sqrt();
    if score.abs() < NOTICEABLE || subject.table().is_none() {
        return None;
    }
    let (name, order) = if score > 0.0 { ("current", [0, 1]) } else { ("baseline", [1, 0]) };
    let Scans { table, conditions, params, .. } = scans;
    let rows = duplicates::Rows { from: table, conditions, params };
    let copies =
        duplicates::find(call, subject, rows, order.map(|at| &*periods[at].condition)).await?;
    Some(format!(
        "The {name} period has duplicates: about {:.0}% of its {} rows are copies of others, as when data is loaded twice.",
        100.0 * copies.share(),
        copies.rows
    ))
}

fn difference([baseline, current]: &[Period; 2]) -> Option<Difference> {
    let (before, after) = (baseline.length(), current.length());
    if (before - after).abs() as f64 > after as f64 * LENGTH_TOLERANCE {
        return Some(Difference::Length);
    }
    let starts = [baseline.local_start()?, current.local_start()?];
    let shift = (starts[1].time() - starts[0].time()).abs();
    if (starts[1] - starts[0]).abs() <= SAME_TIME_OF_DAY {
        None
    } else if (weekend(starts[0], before) - weekend(starts[1], after)).abs() > WEEKEND_TOLERANCE {
        Some(Difference::Weekend)
    } else {
        let is_shifted = shift.min(TimeDelta::days(1) - shift) > SAME_TIME_OF_DAY;
        (after < DAY && is_shifted).then_some(Difference::TimeOfDay)
    }
}

/// The part of a period that falls on a Saturday or Sunday, to the hour.
fn weekend(start: NaiveDateTime, length: i64) -> f64 {
    let hours = (length / HOUR).max(1);
    let is_weekend = |hour: &i64| {
        matches!((start + TimeDelta::hours(*hour)).weekday(), Weekday::Sat | Weekday::Sun)
    };
    let weeks = hours / (7 * 24);
    let rest = hours % (7 * 24);
    (weeks * 48 + (0..rest).filter(is_weekend).count() as i64) as f64 / hours as f64
}

fn length_note([baseline, current]: &[Period; 2], totals: Option<[f64; 2]>) -> String {
    let (before, after) = (baseline.length(), current.length());
    let effect = totals.map(|totals| effect_of_length([before, after], totals));
    let effect = effect.as_deref().unwrap_or("Counts and sums differ for that reason alone.");
    format!(
        "The periods differ in length: {} against the baseline's {}. {effect}",
        in_words(after),
        in_words(before)
    )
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
    use super::{Difference::*, *};

    #[test]
    fn periods_are_unlike_in_length_weekend_or_time_of_day() {
        // 2 March 2026 is a Monday.
        for (baseline, current, minutes, expected) in [
            ("02 00:00", "03 00:00", [1440, 1440], None),
            // A week in which the clocks go forward is an hour short.
            ("16 00:00", "23 00:00", [168 * 60, 167 * 60], None),
            ("02 00:00", "03 00:00", [1440, 3 * 1440], Some(Length)),
            ("01 00:00", "02 00:00", [1440, 1440], Some(Weekend)),
            ("02 06:00", "02 12:00", [360, 360], Some(TimeOfDay)),
            ("02 06:00", "02 12:00", [10, 10], Some(TimeOfDay)),
            ("02 11:50", "02 12:00", [10, 10], None),
            ("01 23:50", "02 00:00", [10, 10], None),
            ("02 23:50", "04 00:00", [10, 10], None),
        ] {
            let periods = [(baseline, minutes[0]), (current, minutes[1])]
                .map(|(start, minutes)| Period::example(&format!("2026-03-{start}:00"), minutes));
            assert_eq!(difference(&periods), expected, "{baseline} and {current}");
        }
    }
}

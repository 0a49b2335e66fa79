//! The ticks of a time scale.

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime};

use super::numbers::{multiples, round_step};
use crate::output::chart::model::Tick;

pub(in crate::output::chart) const DAY: f64 = 86_400.0;
const MONTH: f64 = 30.44 * DAY;
/// In seconds.
#[rustfmt::skip]
const CLOCK_STEPS: [f64; 14] = [
    1.0, 2.0, 5.0, 15.0, 30.0, 60.0, 120.0, 300.0, 900.0, 1800.0, 3600.0, 7200.0, 21_600.0, 43_200.0,
];
const DAY_STEPS: [f64; 5] = [1.0, 2.0, 3.0, 7.0, 14.0];
const MONTH_STEPS: [f64; 4] = [1.0, 2.0, 3.0, 6.0];

pub(in crate::output::chart) fn time(at: f64) -> NaiveDateTime {
    DateTime::from_timestamp_micros((at * 1e6).round() as i64).unwrap_or_default().naive_utc()
}

/// Ticks at least `least` seconds apart. Steps of days count from `first`, so that they fall on
/// weekly rows whichever day starts the week.
pub(super) fn ticks(range: (f64, f64), least: f64, first: f64) -> Vec<Tick> {
    let step = |steps: &[f64], unit: f64| steps.iter().copied().find(|it| it * unit >= least);
    if let Some(step) = step(&CLOCK_STEPS, 1.0) {
        return clock_ticks(range, if least < 1.0 { round_step(least.max(1e-5)) } else { step });
    }
    if let Some(days) = step(&DAY_STEPS, DAY) {
        let origin = (first / DAY).floor() * DAY;
        let offsets = multiples((range.0 - origin, range.1 - origin), days * DAY);
        return written(offsets.map(|offset| origin + offset), "%-d %b", "%Y");
    }
    let months =
        step(&MONTH_STEPS, MONTH).unwrap_or(12.0 * round_step(least / MONTH / 12.0).max(1.0));
    let month_of = |at: f64| f64::from(time(at).year() * 12 + time(at).month0() as i32);
    let start_of = |month: f64| {
        let day = NaiveDate::from_ymd_opt(month as i32 / 12, month as u32 % 12 + 1, 1)?;
        Some(NaiveDateTime::from(day).and_utc().timestamp() as f64)
    };
    let starts = multiples((month_of(range.0), month_of(range.1)), months).filter_map(start_of);
    let (format, context) = if months < 12.0 { ("%b", "%Y") } else { ("%Y", "") };
    written(starts.filter(|at| *at >= range.0), format, context)
}

/// A tick has its `context` under it wherever that differs from the last tick's.
fn written(places: impl Iterator<Item = f64>, format: &str, context: &str) -> Vec<Tick> {
    let mut last = String::new();
    let tick = |at| {
        let context = time(at).format(context).to_string();
        let is_new = std::mem::replace(&mut last, context.clone()) != context;
        let label = time(at).format(format).to_string();
        Tick { at, label, context: if is_new { context } else { String::new() } }
    };
    places.map(tick).collect()
}

fn clock_ticks(range: (f64, f64), step: f64) -> Vec<Tick> {
    let format = match step {
        60.0.. => "%H:%M",
        1.0.. => "%T",
        0.001.. => "%T%.3f",
        _ => "%T%.6f",
    };
    written(multiples(range, step), format, "%-d %b %Y")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_suit_the_span() {
        // Monday 2026-01-05.
        let start = 1_767_571_200.0;
        for (span, expected) in [
            (0.5, "00:00:00.000 5 Jan 2026|00:00:00.200|00:00:00.400"),
            (DAY, "00:00 5 Jan 2026|12:00|00:00 6 Jan 2026"),
            (20.0 * DAY, "5 Jan 2026|12 Jan|19 Jan"),
            (200.0 * DAY, "Apr 2026|Jul"),
            (1500.0 * DAY, "2028|2030"),
        ] {
            let ticks = ticks((start, start + span), span / 3.0, start);
            let text = |it: &Tick| format!("{} {}", it.label, it.context).trim().to_owned();
            assert_eq!(ticks.iter().map(text).collect::<Vec<_>>().join("|"), expected);
        }
    }
}

//! Numbers as text, and the ticks of a linear scale.

use crate::output::chart::model::{RESOLUTION, bounds};

const UNITS: [(f64, &str); 4] = [(1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")];
/// Outside this range, numbers have an exponent.
const PLAIN: std::ops::Range<f64> = 1e-5..1e15;
/// Below this, a number is as short without a unit, and may be a year.
const LEAST_WITH_UNIT: f64 = 1e4;
const MAX_IN_FULL: f64 = 1e9;
/// All that a float holds.
const MAX_DIGITS: i32 = 15;

pub(super) struct Tick {
    pub(super) at: f64,
    pub(super) label: String,
    /// Goes under the label, as a date goes under a time.
    pub(super) context: String,
}

/// The power of ten of the first digit.
fn power(value: f64) -> i32 {
    // A power of ten may come out a rounding error short.
    (value.abs().log10() + 1e-9).floor() as i32
}

/// `value` down to the digit at the power `last`, in the unit that suits `size`.
fn write(value: f64, last: i32, size: f64) -> String {
    let trimmed = |text: String| match text.contains('.') {
        true => text.trim_end_matches('0').trim_end_matches('.').to_owned(),
        false => text,
    };
    if value == 0.0 {
        return "0".into();
    } else if !PLAIN.contains(&size) {
        let text = format!("{value:.*e}", (power(value) - last).clamp(0, MAX_DIGITS) as usize);
        let (digits, exponent) = text.split_once('e').unwrap_or_default();
        return format!("{}e{exponent}", trimmed(digits.into()));
    }
    // A unit helps only if it saves digits.
    let suits = |(unit, _): &(f64, &str)| size >= unit.max(LEAST_WITH_UNIT);
    let unit =
        UNITS.into_iter().find(suits).filter(|(unit, _)| power(*unit) - last < 4 && last > 0);
    let (unit, suffix) = unit.unwrap_or((1.0, ""));
    let mut text = trimmed(format!("{:.*}", (power(unit) - last).max(0) as usize, value / unit));
    if size >= LEAST_WITH_UNIT {
        let (start, end) = (usize::from(value < 0.0), text.find('.').unwrap_or(text.len()));
        (start + 1..end).rev().skip(2).step_by(3).for_each(|at| text.insert(at, ','));
    }
    text + suffix
}

/// Writes a set of values with enough digits to show how they differ.
#[derive(Clone, Copy)]
pub(super) struct Digits(i32);

impl Digits {
    pub(super) fn new(least: i32, values: impl Iterator<Item = f64>) -> Self {
        let (low, high) = bounds(values);
        let size = low.abs().max(high.abs());
        let shared = if high > low { power(size) - power(high - low) } else { 0 };
        // Two digits past those that all the values share.
        Self(least.max(shared + 2).min(MAX_DIGITS))
    }

    pub(super) fn write(self, value: f64) -> String {
        write(value, self.last(value), value.abs())
    }

    /// Keeps every digit before the point, as far as that is short.
    pub(super) fn write_in_full(self, value: f64) -> String {
        let last = self.last(value);
        write(value, if value.abs() < MAX_IN_FULL { last.min(0) } else { last }, value.abs())
    }

    fn last(self, value: f64) -> i32 {
        if value == 0.0 { 0 } else { power(value) + 1 - self.0 }
    }
}

/// A range that is wide enough to divide by.
pub(super) fn widened((low, high): (f64, f64)) -> (f64, f64) {
    match low.abs().max(high.abs()) {
        0.0 => (0.0, 1.0),
        size if high - low <= size * RESOLUTION => (low - size / 2.0, high + size / 2.0),
        _ => (low, high),
    }
}

/// 1, 2 or 5 times a power of ten, and at least `least`.
pub(super) fn round_step(least: f64) -> f64 {
    let ten = 10_f64.powi(power(least));
    [1.0, 2.0, 5.0].into_iter().map(|it| it * ten).find(|it| *it >= least).unwrap_or(10.0 * ten)
}

/// The multiples of `step` in a range.
pub(super) fn multiples((low, high): (f64, f64), step: f64) -> impl Iterator<Item = f64> {
    ((low / step).ceil() as i64..=(high / step).floor() as i64).map(move |it| it as f64 * step)
}

/// At most `most` steps' worth of round numbers.
pub(super) fn ticks(range: (f64, f64), most: usize, is_whole: bool) -> Vec<Tick> {
    let step = round_step((range.1 - range.0) / most as f64).max(if is_whole { 1.0 } else { 0.0 });
    let size = range.0.abs().max(range.1.abs());
    let tick = |at| Tick { at, label: write(at, power(step), size), context: String::new() };
    multiples(range, step).map(tick).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round_and_differ() {
        for (range, expected) in [
            ((0.0, 190_000.0), "0 50k 100k 150k"),
            ((-0.3, 0.5), "-0.2 0 0.2 0.4"),
            ((0.0, 0.00031), "0 0.0001 0.0002 0.0003"),
            ((0.0, 3.1e-9), "0 1e-9 2e-9 3e-9"),
            ((0.0, 1.8e19), "0 5e18 1e19 1.5e19"),
            ((2023.5, 2026.5), "2024 2025 2026"),
            ((1e9 + 0.5, 1e9 + 3.5), "1,000,000,001 1,000,000,002 1,000,000,003"),
        ] {
            let labels: Vec<_> = ticks(range, 5, false).into_iter().map(|it| it.label).collect();
            assert_eq!(labels.join(" "), expected);
        }
    }

    #[test]
    fn values_have_the_digits_that_tell_them_apart() {
        for (values, expected) in [
            ([577_123.0, -42.5], ["577.1k", "-42.5"]),
            ([0.999_991, 0.999_997], ["0.999991", "0.999997"]),
            ([-123_456_701.0, -123_456_709.0], ["-123,456,701", "-123,456,709"]),
        ] {
            let digits = Digits::new(4, values.into_iter());
            assert_eq!(values.map(|value| digits.write(value)), expected);
        }
    }
}

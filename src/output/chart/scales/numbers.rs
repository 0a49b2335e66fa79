//! Numbers as text, and the ticks of a linear scale.

use crate::output::chart::model::{RESOLUTION, Tick, bounds};

const UNITS: [(f64, &str); 4] = [(1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")];
/// Outside this range, numbers have an exponent.
const PLAIN: std::ops::Range<f64> = 1e-5..1e15;
/// Below this, a tick is as short without a unit.
const LEAST_WITH_UNIT: f64 = 1e4;
/// All that a float holds.
const MAX_DIGITS: i32 = 15;
/// A small value beside large ones gets at most this many more decimals than they need.
const MAX_EXTRA_DECIMALS: i32 = 2;

/// The power of ten of the first digit.
fn power(value: f64) -> i32 {
    // A power of ten may come out a rounding error short.
    (value.abs().log10() + 1e-9).floor() as i32
}

/// A number's text with commas between its thousands. Any other text is left as it is.
pub(in crate::output::chart) fn grouped(text: &str) -> String {
    let start = usize::from(text.starts_with('-'));
    let end = text.find('.').unwrap_or(text.len());
    let mut grouped = text.to_owned();
    if text.get(start..end).is_some_and(|whole| whole.bytes().all(|it| it.is_ascii_digit())) {
        (start + 1..end).rev().skip(2).step_by(3).for_each(|at| grouped.insert(at, ','));
    }
    grouped
}

/// One way to write all of a set of numbers, so that they can be compared at a glance.
#[derive(Clone, Copy)]
pub(in crate::output::chart) struct Style {
    unit: (f64, &'static str),
    decimals: i32,
    has_exponent: bool,
}

impl Style {
    /// The largest value gets `digits` significant digits, or as many as tell the values apart.
    /// There is a unit only if it is `unit_from` or more.
    pub(crate) fn of(
        values: impl Iterator<Item = f64> + Clone,
        digits: i32,
        unit_from: f64,
    ) -> Self {
        let sizes = values.clone().map(f64::abs).filter(|it| *it > 0.0);
        let (least, most) = bounds(sizes);
        if most == 0.0 {
            return Self { unit: (1.0, ""), decimals: 0, has_exponent: false };
        }
        let (low, high) = bounds(values.clone());
        let shared = if high > low { power(most) - power(high - low) } else { 0 };
        let digits = digits.max(shared + 2).min(MAX_DIGITS);
        if !PLAIN.contains(&most) {
            return Self { unit: (1.0, ""), decimals: digits - 1, has_exponent: true };
        }
        let suits = |(unit, _): &(f64, &str)| most >= unit.max(unit_from) && least >= unit / 10.0;
        let unit = UNITS.into_iter().find(suits).unwrap_or((1.0, ""));
        let usual = (digits - 1 - power(most / unit.0)).max(0);
        let extra = if unit.0 > 1.0 { 0 } else { MAX_EXTRA_DECIMALS };
        let wanted = usual.max((1 - power(least / unit.0)).min(usual + extra));
        let are_exact_with = |decimals: &i32| {
            let scaled = |value: f64| value / unit.0 * 10_f64.powi(*decimals);
            values
                .clone()
                .all(|it| (scaled(it) - scaled(it).round()).abs() <= scaled(it).abs() * RESOLUTION)
        };
        let decimals = (0..wanted).find(are_exact_with).unwrap_or(wanted);
        Self { unit, decimals, has_exponent: false }
    }

    pub(crate) fn write(self, value: f64) -> String {
        let decimals = self.decimals.clamp(0, MAX_DIGITS + 5) as usize;
        match self.has_exponent {
            _ if value == 0.0 => "0".into(),
            true => format!("{value:.decimals$e}"),
            false => grouped(&format!("{:.decimals$}", value / self.unit.0)) + self.unit.1,
        }
    }
}

/// One value by itself, to about four digits.
pub(crate) fn brief(value: f64) -> String {
    Style::of([value].into_iter(), 4, PLAIN.end).write(value)
}

/// A share of 1, such as `62%` or `0.4%`.
pub(crate) fn percent(share: f64) -> String {
    let value = share * 100.0;
    let digits = if value.abs() < 1.0 { 2 } else { 3 };
    Style::of([value].into_iter(), digits, PLAIN.end).write(value) + "%"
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

/// At most `most` steps' worth of round numbers, all with the same unit and decimals.
pub(super) fn ticks(range: (f64, f64), most: usize, is_whole: bool) -> Vec<Tick> {
    let step = round_step((range.1 - range.0) / most as f64).max(if is_whole { 1.0 } else { 0.0 });
    let size = range.0.abs().max(range.1.abs());
    // A unit helps only if it saves digits.
    let suits = |(unit, _): &(f64, &str)| size >= unit.max(LEAST_WITH_UNIT) && step >= unit / 10.0;
    let unit = UNITS.into_iter().find(suits).filter(|it| size < it.0 * 1e4).unwrap_or((1.0, ""));
    let has_exponent = !PLAIN.contains(&size);
    let decimals = if has_exponent { power(size) } else { power(unit.0) } - power(step);
    let style = Style { unit, decimals, has_exponent };
    let tick = |at| Tick { at, label: style.write(at), context: String::new() };
    multiples(range, step).map(tick).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round_and_of_one_style() {
        for (range, expected) in [
            ((0.0, 190_000.0), "0 50k 100k 150k"),
            ((0.0, 1_900_000.0), "0 0.5M 1.0M 1.5M"),
            ((0.0, 3_100.0), "0 1,000 2,000 3,000"),
            ((-0.3, 0.5), "-0.2 0 0.2 0.4"),
            ((0.0, 0.00031), "0 0.0001 0.0002 0.0003"),
            ((0.0, 3.1e-9), "0 1e-9 2e-9 3e-9"),
            ((0.0, 1.8e19), "0 5.0e18 1.0e19 1.5e19"),
            ((1e9 + 0.5, 1e9 + 3.5), "1,000,000,001 1,000,000,002 1,000,000,003"),
        ] {
            let labels: Vec<_> = ticks(range, 5, false).into_iter().map(|it| it.label).collect();
            assert_eq!(labels.join(" "), expected);
        }
    }

    #[test]
    fn values_share_their_decimals_and_have_the_digits_that_tell_them_apart() {
        for (values, expected) in [
            ([577_123.4, -42.5], ["577,123", "-42"]),
            ([12.0, 7.5], ["12.0", "7.5"]),
            ([1200.0, 0.25], ["1,200.00", "0.25"]),
            ([0.999_991, 0.999_997], ["0.999991", "0.999997"]),
            ([-123_456_701.0, -123_456_709.0], ["-123,456,701", "-123,456,709"]),
        ] {
            let style = Style::of(values.into_iter(), 4, 1e12);
            assert_eq!(values.map(|value| style.write(value)), expected);
        }
        assert_eq!([percent(0.625), percent(0.004), percent(1.0)], ["62.5%", "0.4%", "100%"]);
    }
}

//! The tool's answer.

use serde::Serialize;
use serde_json::{Map, Value};

use super::scans::SegmentTests;
use crate::{
    note::Notes,
    output::{Object, Summary, WordedNotes},
    sql::Caps,
    text::{QUOTED_CHARS, clip},
};

/// A metric's value in both periods, exactly as `aggregate` gives it.
#[derive(Serialize)]
pub(super) struct Figures {
    current: Value,
    baseline: Value,
    change: Value,
}

impl Figures {
    /// A period with no rows has the value 0 for a total, and otherwise none.
    pub(super) fn new(values: [Option<Value>; 2], is_total: bool) -> Self {
        let [baseline, current] =
            values.map(|value| value.unwrap_or(if is_total { 0.into() } else { Value::Null }));
        let change = difference(&baseline, &current).unwrap_or_default();
        Self { current, baseline, change }
    }

    /// Without the digits of a float that no reader needs.
    pub(super) fn brief(self) -> Self {
        let brief = |value: Value| match value.as_f64() {
            Some(number) if value.is_f64() => {
                let whole_digits = number.abs().log10().max(0.0) as usize + 1;
                rounded(number, whole_digits.clamp(BRIEF_DIGITS, FLOAT_DIGITS)).into()
            }
            _ => value,
        };
        Self {
            current: brief(self.current),
            baseline: brief(self.baseline),
            change: brief(self.change),
        }
    }

    /// The baseline and the current value.
    pub(super) fn values(&self) -> [Value; 2] {
        [self.baseline.clone(), self.current.clone()]
    }

    /// The baseline and the current value, if both are finite numbers.
    pub(super) fn numbers(&self) -> Option<[f64; 2]> {
        Some([number(&self.baseline)?, number(&self.current)?])
    }
}

fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok()).filter(|it: &f64| it.is_finite())
}

/// Exact for integers and Decimals, and in the same form: a string if either value is one.
fn difference(before: &Value, after: &Value) -> Option<Value> {
    if let (Some(before), Some(after)) = (before.as_i64(), after.as_i64()) {
        return Some((after - before).into());
    }
    let inexact = || Some(rounded(number(after)? - number(before)?, FLOAT_DIGITS).into());
    if !before.is_string() && !after.is_string() {
        return inexact();
    }
    let texts = [before, after].map(|it| it.as_str().map_or_else(|| it.to_string(), String::from));
    let parts = texts.each_ref().map(|text| text.split_once('.').unwrap_or((text, "")));
    let scale = parts[0].1.len().max(parts[1].1.len());
    let [before, after] = parts.map(|(whole, fraction)| format!("{whole}{fraction:0<scale$}"));
    let Some((sign, units)) = subtract(&after, &before) else { return inexact() };
    let digits = format!("{units:0>width$}", width = scale + 1);
    let (whole, fraction) = digits.split_at(digits.len() - scale);
    Some(format!("{sign}{whole}.{}", fraction.trim_end_matches('0')).trim_end_matches('.').into())
}

/// The sign and digits of the difference of two whole numbers, which may be too long for an `i128`.
fn subtract(from: &str, other: &str) -> Option<(&'static str, String)> {
    // The sum of the signed digits in each place, starting from the units.
    let mut places = vec![0; from.len().max(other.len()) + 1];
    for (text, sign) in [(from, 1), (other, -1)] {
        let (digits, sign) = text.strip_prefix('-').map_or((text, sign), |rest| (rest, -sign));
        for (place, digit) in places.iter_mut().zip(digits.chars().rev()) {
            *place += sign * i64::from(digit.to_digit(10)?);
        }
    }
    // The highest place that is not zero outweighs all those below it.
    let sign = places.iter().rfind(|place| **place != 0).map_or(1, |place| place.signum());
    let mut carry = 0;
    for place in &mut places {
        let sum = sign * *place + carry;
        (*place, carry) = (sum.rem_euclid(10), sum.div_euclid(10));
    }
    let digits = places.iter().rev().skip_while(|digit| **digit == 0).map(i64::to_string);
    Some((if sign < 0 { "-" } else { "" }, digits.collect()))
}

/// Beyond this many digits, a difference of floats is mostly their rounding.
const FLOAT_DIGITS: usize = 12;
/// Significant digits of an estimate.
pub(super) const BRIEF_DIGITS: usize = 4;

pub(super) fn rounded(number: f64, digits: usize) -> f64 {
    // Adding 0 turns -0 into 0.
    format!("{number:.*e}", digits - 1).parse().unwrap_or(number) + 0.0
}

#[derive(Serialize, Clone, Copy)]
#[serde(rename_all = "lowercase")]
pub(super) enum Cause {
    /// Its own values changed.
    Within,
    /// Its share of the rows changed.
    Mix,
    /// It has no rows in the baseline.
    New,
    /// It has no rows in the current period.
    Gone,
}

#[derive(Serialize)]
pub(super) struct DriverReport {
    #[serde(rename = "where")]
    pub(super) terms: Map<String, Value>,
    /// The other values that all its rows have.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub(super) also: Map<String, Value>,
    #[serde(flatten)]
    pub(super) figures: Figures,
    /// For a new segment, the metric in the baseline rows that are most like it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) expected: Option<f64>,
    /// `None` if the whole did not change at all.
    pub(super) share: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) cause: Option<Cause>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) within: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) mix: Option<f64>,
}

#[derive(Serialize)]
pub(super) struct Report {
    #[serde(flatten)]
    pub(super) figures: Figures,
    pub(super) drivers: Vec<DriverReport>,
    /// The metric over the rows that are in no driver.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) rest: Option<Figures>,
    /// Two sets of rows may be compared over all time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) period: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) baseline_period: Option<Value>,
    pub(super) time_column: String,
    pub(super) dimensions: Vec<String>,
    /// How many more were examined than are listed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) more_dimensions: Option<usize>,
    pub(super) truncated: bool,
    pub(super) cached: bool,
    pub(super) rows_read: Option<u64>,
    /// These are gathered here, and handed over to the answer.
    #[serde(skip)]
    pub(super) notes: Notes,
    /// What a person must know of the periods to read the charts rightly.
    #[serde(skip)]
    pub(super) cautions: Vec<String>,
    /// Those of the drivers, for their timeline.
    #[serde(skip)]
    pub(super) tests: Option<SegmentTests>,
}

impl Object for Report {
    fn summary(&self) -> Summary {
        Summary { row_count: Some(self.drivers.len()), cache_hit: Some(self.cached), export: None }
    }

    fn fit(&mut self, notes: &mut WordedNotes, caps: Caps) {
        if self.drivers.len() > caps.rows {
            self.drivers.truncate(caps.rows);
            self.rest = None;
            self.truncated = true;
        }
        while notes.bytes_with(self) > caps.bytes {
            self.truncated = true;
            self.time_column = clip(&self.time_column, QUOTED_CHARS).into();
            let also = self.drivers.iter_mut().map(|it| &mut it.also).rfind(|it| !it.is_empty());
            if self.dimensions.pop().is_some()
                || also.map(Map::clear).is_some()
                || self.rest.take().is_some()
            {
                continue;
            } else if self.drivers.len() > 1 || notes.texts.is_empty() {
                if self.drivers.pop().is_none() {
                    return;
                }
            } else {
                notes.texts.pop();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::difference;

    #[test]
    fn a_change_is_as_exact_as_its_values() {
        for (before, after, change) in [
            (json!(7), json!(5), json!(-2)),
            (json!(0.1), json!(0.3), json!(0.2)),
            (json!("10.25"), json!("10.2"), json!("-0.05")),
            (json!("-0.5"), json!("99.5"), json!("100")),
            (json!(0), json!("18446744073709551617"), json!("18446744073709551617")),
            (json!("9".repeat(60)), json!(format!("1{}.5", "0".repeat(60))), json!("1.5")),
            (json!("9".repeat(60)), json!(-1), json!(format!("-1{}", "0".repeat(60)))),
            (json!("2.5"), json!("2.5"), json!("0")),
        ] {
            assert_eq!(difference(&before, &after), Some(change));
        }
        assert_eq!(difference(&json!("nan"), &json!(1.5)), None);
    }
}

//! Exact values.

use chrono::NaiveDate;
use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{Signed, Zero};

use crate::support::Value;

pub(super) type Number = BigRational;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Cell {
    Null,
    Number(Number),
    Text(String),
    Day(NaiveDate),
    Time(i128),
    /// The values that went into an aggregate function's state.
    State(Vec<Cell>),
}

impl Cell {
    pub(super) fn whole(number: impl Into<BigInt>) -> Self {
        Self::Number(whole(number))
    }

    pub(super) fn number(&self) -> &Number {
        let Self::Number(number) = self else { panic!("{self:?} is no number") };
        number
    }
}

pub(super) fn whole(number: impl Into<BigInt>) -> Number {
    Number::from_integer(number.into())
}

pub(super) fn ten_to(power: i32) -> Number {
    whole(10).pow(power)
}

/// Reads digits with an optional point and exponent.
pub(super) fn parse(text: &str) -> Option<Number> {
    let (digits, exponent) = text.split_once('e').unwrap_or((text, "0"));
    let (before, after) = digits.split_once('.').unwrap_or((digits, ""));
    let digits = whole(format!("{before}{after}").parse::<BigInt>().ok()?);
    let power = exponent.parse::<i32>().ok()? - after.len() as i32;
    Some(if power == 0 { digits } else { digits * ten_to(power) })
}

/// The number in a reply, where it may be sent as a string.
pub(super) fn number_in(value: &Value) -> Option<Number> {
    match text_in(value).as_str() {
        "true" => Some(whole(1)),
        "false" => Some(whole(0)),
        digits => parse(digits),
    }
}

pub(super) fn text_in(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// All the digits of a number that has an end to them.
pub(super) fn digits(number: &Number) -> String {
    let (mut units, mut places) = (number.numer().abs(), 0);
    while !(&units % number.denom()).is_zero() {
        (units, places) = (units * 10, places + 1);
    }
    let mut text = format!("{:0>1$}", (units / number.denom()).to_string(), places + 1);
    if places > 0 {
        text.insert(text.len() - places, '.');
    }
    if number.is_negative() { format!("-{text}") } else { text }
}

//! A JSON value as the text that ClickHouse parses for a parameter, with nothing rounded or wrapped.

use std::collections::BTreeMap;

use serde_json::{Map, Number, Value};

use super::instant;
use crate::sql::{
    quote,
    types::{Class, Type},
};

/// The largest integer that every JSON client keeps exactly.
pub(crate) const MAX_SAFE_INTEGER: u64 = (1 << 53) - 1;

/// Completes "The parameter ...", and gives the next step.
pub(crate) type BindingFault = (&'static str, &'static str);

const ROUNDED: BindingFault =
    ("holds a number with more digits than JSON keeps", "Write the number as a string.");
const OUT_OF_RANGE: BindingFault =
    ("holds a number outside its type's range", "Give it a wider type, such as Int64.");

const TOO_FINE: BindingFault = (
    "holds a time with a finer fraction of a second than its type keeps",
    "Give it a finer type, such as DateTime64(6), or leave the fraction out.",
);
const TIME_OUT_OF_RANGE: BindingFault = (
    "holds a time that its type cannot be given",
    "DateTime takes 1970 to 2105 and DateTime64 1900 to 2299. Or pass a String and parse it in the SQL.",
);

pub(in crate::sql) fn text(value: &Value, kind: &Class) -> Result<String, BindingFault> {
    Ok(match (value, kind) {
        (Value::Null, _) => "\\N".to_owned(),
        // Already in ClickHouse's notation, such as "[1,2]".
        (Value::String(text), Class::Array(_) | Class::Tuple(_) | Class::Map(..)) => text.clone(),
        (Value::String(text), &Class::DateTime { wide, scale, .. }) => {
            quote::escape(&time(text, wide, scale)?)
        }
        (Value::String(text), _) => quote::escape(in_range(text, kind)?),
        (Value::Number(number), Class::String) => digits(number)?,
        (_, Class::Json(_) | Class::String) => quote::escape(&value.to_string()),
        _ => literal(value, kind)?,
    })
}

/// A value as it is written inside an array, tuple or map.
fn literal(value: &Value, kind: &Class) -> Result<String, BindingFault> {
    Ok(match (value, kind) {
        (Value::Null, _) => "NULL".to_owned(),
        (Value::Bool(flag), Class::Integer { .. }) => u8::from(*flag).to_string(),
        (Value::Number(number), Class::Integer { .. } | Class::Decimal) => {
            in_range(&digits(number)?, kind)?.to_owned()
        }
        (Value::Number(number), Class::String) => quote::literal(&digits(number)?),
        // Integers past 2^53 arrive as strings of digits.
        (Value::String(text), _) if kind.is_number() && text.parse::<f64>().is_ok() => {
            in_range(text, kind)?.to_owned()
        }
        (Value::String(text), &Class::DateTime { wide, scale, .. }) => {
            quote::literal(&time(text, wide, scale)?)
        }
        (Value::String(text), _) => quote::literal(text),
        (Value::Array(items), Class::Array(kind)) => {
            format!("[{}]", join(items.iter().map(|item| literal(item, kind.class())))?)
        }
        (Value::Array(items), Class::Tuple(fields)) if items.len() == fields.len() => {
            let items = items.iter().zip(fields);
            tuple(items.map(|(item, (_, kind))| (item, kind.class())))?
        }
        // A named tuple, as results show it.
        (Value::Object(entries), Class::Tuple(fields)) if entries.len() == fields.len() => {
            match in_field_order(entries, fields) {
                Some(items) => tuple(items.into_iter())?,
                None => value.to_string(),
            }
        }
        (Value::Object(entries), Class::Map(keys, values)) => {
            let entries = entries.iter().map(|(key, value)| {
                Ok(format!(
                    "{}:{}",
                    literal(&key.as_str().into(), keys.class())?,
                    literal(value, values.class())?
                ))
            });
            format!("{{{}}}", join(entries)?)
        }
        (_, Class::String | Class::Json(_)) => quote::literal(&value.to_string()),
        _ => value.to_string(),
    })
}

/// A time with no offset is left for ClickHouse to read in the type's own zone.
fn time(text: &str, is_wide: bool, scale: u8) -> Result<String, BindingFault> {
    match instant::parse(text) {
        None => Ok(text.to_owned()),
        Some(time) if !instant::fits_scale(time, scale) => Err(TOO_FINE),
        Some(time) => instant::unix_text(time, is_wide).ok_or(TIME_OUT_OF_RANGE),
    }
}

/// `None` unless each entry is one field, so that the work is in proportion to the value's size.
fn in_field_order<'a>(
    entries: &'a Map<String, Value>,
    fields: &'a [(Option<String>, Type)],
) -> Option<Vec<(&'a Value, &'a Class)>> {
    let mut unused: BTreeMap<_, _> = entries.iter().collect();
    fields.iter().map(|(name, kind)| Some((unused.remove(name.as_ref()?)?, kind.class()))).collect()
}

fn tuple<'a>(items: impl Iterator<Item = (&'a Value, &'a Class)>) -> Result<String, BindingFault> {
    Ok(format!("({})", join(items.map(|(item, kind)| literal(item, kind)))?))
}

fn join(items: impl Iterator<Item = Result<String, BindingFault>>) -> Result<String, BindingFault> {
    Ok(items.collect::<Result<Vec<_>, _>>()?.join(","))
}

/// The number in plain digits, so that the 5.0 which some clients send for 5 is an integer.
/// All but 64-bit integers arrive as floats, which keep 15 digits for certain.
pub(crate) fn digits(number: &Number) -> Result<String, BindingFault> {
    let Some(float) = number.as_f64().filter(|_| number.is_f64()) else {
        return Ok(number.to_string());
    };
    let plain = float.to_string();
    let significant = plain.trim_start_matches(['-', '0', '.']).replace('.', "");
    let is_safe_integer = float.fract() == 0.0 && float.abs() <= MAX_SAFE_INTEGER as f64;
    if is_safe_integer || significant.len() <= f64::DIGITS as usize {
        Ok(plain)
    } else {
        Err(ROUNDED)
    }
}

/// ClickHouse would wrap round without a word, reading 300 as the UInt8 44.
fn in_range<'a>(text: &'a str, kind: &Class) -> Result<&'a str, BindingFault> {
    let is_whole = text.trim_start_matches(['-', '+']).bytes().all(|b| b.is_ascii_digit());
    let fits = match *kind {
        Class::Integer { bits: bits @ 1..=128, is_signed } if is_whole && !text.is_empty() => {
            fits_integer(text, bits, is_signed)
        }
        _ => true,
    };
    if fits { Ok(text) } else { Err(OUT_OF_RANGE) }
}

/// `bits` is from 1 to 128.
pub(super) fn fits_integer(number: &str, bits: u16, is_signed: bool) -> bool {
    match is_signed {
        true => number.parse::<i128>().is_ok_and(|n| matches!(n >> (bits - 1), -1 | 0)),
        false => number.parse::<u128>().is_ok_and(|n| n >> (bits - 1) <= 1),
    }
}

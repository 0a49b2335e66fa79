//! A JSON value as the text that ClickHouse parses for a parameter.

use std::collections::BTreeMap;

use serde_json::{Map, Number, Value};

use super::instant;
use crate::sql::{quote, types::Class};

/// The largest integer that every JSON client keeps exactly.
pub(crate) const MAX_SAFE_INTEGER: u64 = (1 << 53) - 1;

/// Completes "The parameter ...", and gives the next step.
pub(crate) type BindingFault = (&'static str, &'static str);

const ROUNDED: BindingFault =
    ("holds a number with more digits than JSON keeps", "Write the number as a string.");
const TIME_OUT_OF_RANGE: BindingFault = (
    "holds a time that its type cannot be given",
    "DateTime takes 1970 to 2105 and DateTime64 1900 to 2299. Or pass a String and parse it in the SQL.",
);

pub(in crate::sql) fn text(value: &Value, kind: &Class) -> Result<String, BindingFault> {
    Ok(match (value, kind) {
        (Value::Null, _) => "\\N".to_owned(),
        // Already in ClickHouse's notation, such as "[1,2]".
        (Value::String(text), Class::Array(_) | Class::Tuple(_) | Class::Map(..)) => text.clone(),
        (Value::String(text), &Class::DateTime { wide, .. }) => quote::escape(&time(text, wide)?),
        (Value::String(text), _) => quote::escape(text),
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
        (Value::Number(number), Class::Integer { .. } | Class::Decimal) => digits(number)?,
        (Value::Number(number), Class::String) => quote::literal(&digits(number)?),
        // Integers past 2^53 arrive as strings of digits.
        (Value::String(text), _) if kind.is_number() && text.parse::<f64>().is_ok() => text.clone(),
        (Value::String(text), &Class::DateTime { wide, .. }) => quote::literal(&time(text, wide)?),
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
                Some(items) => tuple(items.into_iter().map(|(item, kind)| (item, kind.class())))?,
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
fn time(text: &str, is_wide: bool) -> Result<String, BindingFault> {
    match instant::parse(text) {
        None => Ok(text.to_owned()),
        Some(time) => instant::unix_text(time, is_wide).ok_or(TIME_OUT_OF_RANGE),
    }
}

/// `None` unless each entry is one field, so that the work is in proportion to the value's size.
pub(super) fn in_field_order<'a, T>(
    entries: &'a Map<String, Value>,
    fields: &'a [(Option<String>, T)],
) -> Option<Vec<(&'a Value, &'a T)>> {
    let mut unused: BTreeMap<_, _> = entries.iter().collect();
    fields.iter().map(|(name, kind)| Some((unused.remove(name.as_ref()?)?, kind))).collect()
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

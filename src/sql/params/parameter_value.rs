//! Holds a JSON value to a placeholder's type. ClickHouse itself would wrap, round or clamp it.

use std::net::{Ipv4Addr, Ipv6Addr};

use chrono::{Datelike, NaiveDate, NaiveDateTime};
use serde_json::Value;

use super::{
    binding, instant,
    parameter_type::{ParameterType, date_range},
};

/// 2^255 and 2^256, which no integer type of Rust's holds.
const INT256_END: &str =
    "57896044618658097711785492504343953926634992332820282019728792003956564819968";
const UINT256_END: &str =
    "115792089237316195423570985008687907853269984665640564039457584007913129639936";

/// The value in the one spelling that equal values share, or `None` if the type does not hold it.
/// Clients also send "25" for 25, "[1]" for a list, and one item in place of a list of one.
pub(super) fn accept(kind: &ParameterType, value: &Value) -> Option<Value> {
    use ParameterType::*;
    let text = || value.as_str().map(str::trim);
    match (kind, value) {
        (Nullable(_), Value::Null) => Some(Value::Null),
        (_, Value::Null) => None,
        (Nullable(inner), _) => accept(inner, value),
        (Integer { bits, is_signed }, _) => integer(&plain_number(value)?, *bits, *is_signed),
        (Decimal { precision, scale }, _) => {
            let number = plain_number(value)?;
            let digits = number.trim_start_matches('-');
            let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
            let fits = whole.trim_start_matches('0').len() <= precision - scale;
            (fits && fraction.len() <= *scale).then(|| number.into())
        }
        (Float, _) => {
            let number = value.as_f64().or_else(|| text()?.parse().ok())?;
            number.is_finite().then(|| number.into())
        }
        (Bool, _) => match text().map_or(value.to_string(), str::to_ascii_lowercase).as_str() {
            "true" | "1" => Some(true.into()),
            "false" | "0" => Some(false.into()),
            _ => None,
        },
        (Text { max_bytes }, _) => string(value)
            .filter(|text| max_bytes.is_none_or(|max| text.len() <= max))
            .map(Into::into),
        (Identifier | Other, _) => string(value).map(Into::into),
        (Enum(labels), _) => string(value).filter(|label| labels.contains(label)).map(Into::into),
        (Date { is_wide }, _) => {
            let day = date(text()?).filter(|day| date_range(*is_wide).contains(day))?;
            Some(day.to_string().into())
        }
        (DateTime { is_wide, scale }, _) => time(text()?, *is_wide, *scale).map(Into::into),
        (Uuid, _) => Some(uuid::Uuid::try_parse(text()?).ok()?.to_string().into()),
        (Ipv4, _) => Some(text()?.parse::<Ipv4Addr>().ok()?.to_string().into()),
        (Ipv6, _) => {
            let mapped = |_| text()?.parse().ok().as_ref().map(Ipv4Addr::to_ipv6_mapped);
            Some(text()?.parse::<Ipv6Addr>().map_or_else(mapped, Some)?.to_string().into())
        }
        (Array(_) | Map(..) | Tuple(_) | Json, Value::String(json))
            if json.trim_start().starts_with(['[', '{']) =>
        {
            accept(kind, &json.parse().ok()?)
        }
        (Array(item), Value::Array(items)) => items.iter().map(|it| accept(item, it)).collect(),
        // An empty string could as well mean an empty list.
        (Array(item), _) if value != "" => Some(vec![accept(item, value)?].into()),
        (Map(keys, values), Value::Object(entries)) => {
            let entry = |(key, value): (&String, _)| {
                let key = accept(keys, &key.as_str().into())?;
                Some((key.as_str().map_or(key.to_string(), Into::into), accept(values, value)?))
            };
            entries.iter().map(entry).collect::<Option<_>>().map(Value::Object)
        }
        (Tuple(fields), Value::Array(items)) if items.len() == fields.len() => {
            let item = |((name, kind), item): (&(Option<String>, _), _)| {
                Some((name.clone(), accept(kind, item)?))
            };
            let items = fields.iter().zip(items).map(item).collect::<Option<Vec<_>>>()?;
            Some(match items.iter().all(|(name, _)| name.is_some()) {
                true => items.into_iter().filter_map(|(name, it)| Some((name?, it))).collect(),
                false => items.into_iter().map(|(_, item)| item).collect(),
            })
        }
        (Tuple(fields), Value::Object(entries)) if entries.len() == fields.len() => {
            let items = fields.iter().map(|(name, _)| entries.get(name.as_ref()?).cloned());
            accept(kind, &items.collect::<Option<_>>()?)
        }
        (Json, Value::Object(_)) => Some(value.clone()),
        (Array(_) | Map(..) | Tuple(_) | Json, _) => None,
    }
}

fn string(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => binding::digits(number).ok(),
        _ => None,
    }
}

/// Digits with no plus sign, exponent or needless zero.
fn plain_number(value: &Value) -> Option<String> {
    let text = string(value)?;
    let text = text.trim();
    let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let all = [whole, fraction].concat();
    if all.is_empty() || !all.bytes().all(|b| b.is_ascii_digit()) {
        return None;
    }
    let whole = whole.trim_start_matches('0');
    let fraction = fraction.trim_end_matches('0');
    let is_negative = text.starts_with('-') && whole.len() + fraction.len() > 0;
    Some(format!(
        "{}{whole:0>1}{}{fraction}",
        if is_negative { "-" } else { "" },
        if fraction.is_empty() { "" } else { "." }
    ))
}

fn integer(number: &str, bits: u16, is_signed: bool) -> Option<Value> {
    let is_below = |digits: &str, end: &str| (digits.len(), digits) < (end.len(), end);
    let fits = match (bits, is_signed, number.strip_prefix('-')) {
        _ if number.contains('.') => false,
        (..=128, ..) => fits_integer(number, bits, is_signed),
        (_, true, Some(digits)) => !is_below(INT256_END, digits),
        (_, true, None) => is_below(number, INT256_END),
        (_, false, sign) => sign.is_none() && is_below(number, UINT256_END),
    };
    let safe = number.parse::<i64>().ok().filter(|n| n.unsigned_abs() <= binding::MAX_SAFE_INTEGER);
    fits.then(|| safe.map_or(number.into(), Into::into))
}

/// `bits` is from 1 to 128.
fn fits_integer(number: &str, bits: u16, is_signed: bool) -> bool {
    match is_signed {
        true => number.parse::<i128>().is_ok_and(|n| matches!(n >> (bits - 1), -1 | 0)),
        false => number.parse::<u128>().is_ok_and(|n| n >> (bits - 1) <= 1),
    }
}

fn date(text: &str) -> Option<NaiveDate> {
    NaiveDate::parse_from_str(text, "%Y-%m-%d").ok()
}

/// A time with no offset stays without one, for ClickHouse to read in the type's own zone.
fn time(text: &str, is_wide: bool, scale: u8) -> Option<String> {
    let local = || {
        let text = text.replacen(['T', 't'], " ", 1);
        let forms = ["%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%d %H:%M"];
        let time = forms.iter().find_map(|form| NaiveDateTime::parse_from_str(&text, form).ok());
        let time = time.or_else(|| Some(date(&text)?.into()))?.and_utc();
        // ClickHouse has no leap seconds.
        (time.timestamp_subsec_millis() < 1000).then_some(time)
    };
    let (time, zone) = instant::parse(text).map(|it| (it, "Z")).or_else(|| Some((local()?, "")))?;
    let is_in_range = match is_wide {
        true => instant::WIDE_YEARS.contains(&time.year()),
        false => u32::try_from(time.timestamp()).is_ok(),
    };
    (is_in_range && instant::fits_scale(time, scale)).then(|| format!("{}{zone}", time.naive_utc()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn accepted(kind: &str, value: &Value) -> Option<Value> {
        accept(&ParameterType::parse(kind).expect(kind), value)
    }

    #[test]
    fn equal_values_get_one_spelling() {
        for (kind, given, expected) in [
            ("UInt8", json!(" +007 "), json!(7)),
            ("UInt8", json!(255.0), json!(255)),
            ("Int8", json!("-0"), json!(0)),
            ("UInt64", json!(u64::MAX), json!("18446744073709551615")),
            ("Int256", json!(format!("-{INT256_END}")), json!(format!("-{INT256_END}"))),
            ("Decimal(4, 2)", json!("-.50"), json!("-0.5")),
            ("Decimal32(2)", json!(12.25), json!("12.25")),
            ("Float32", json!("1e3"), json!(1000.0)),
            ("Bool", json!("TRUE"), json!(true)),
            ("LowCardinality(String)", json!(""), json!("")),
            ("Date32", json!("1900-1-1"), json!("1900-01-01")),
            ("DateTime", json!("2026-03-01"), json!("2026-03-01 00:00:00")),
            ("DateTime('UTC')", json!("2026-03-01T09:30+01:00"), json!("2026-03-01 08:30:00Z")),
            ("DateTime64(3)", json!("2026-03-01T09:30:00.25"), json!("2026-03-01 09:30:00.250")),
            ("Array(Nullable(UInt8))", json!("[1, null]"), json!([1, null])),
            ("Array(String)", json!("a"), json!(["a"])),
            ("Map(UInt8, Bool)", json!({"01": 1}), json!({"1": true})),
            ("Tuple(a UInt8, b String)", json!([1, "x"]), json!({"a": 1, "b": "x"})),
        ] {
            assert_eq!(accepted(kind, &given), Some(expected), "{kind}");
        }
    }

    #[test]
    fn nothing_is_wrapped_rounded_or_clamped() {
        for (kind, given) in [
            ("UInt8", json!(256)),
            ("UInt8", json!(-1)),
            ("UInt8", json!(1.5)),
            ("UInt8", json!("")),
            ("UInt8", json!("1 OR 1")),
            ("UInt64", json!(1e19)),
            ("UInt256", json!(UINT256_END)),
            ("Int256", json!(INT256_END)),
            ("Decimal(4, 2)", json!("1.255")),
            ("Decimal(4, 2)", json!(100)),
            ("Float64", json!("nan")),
            ("FixedString(2)", json!("abc")),
            ("String", json!(["a"])),
            ("Date", json!("1969-12-31")),
            ("Date", json!("2026-02-30")),
            ("Date", json!("2026-03-01T10:00:00Z")),
            ("DateTime", json!("2026-03-01 09:30:00.5")),
            ("DateTime", json!("2200-01-01")),
            ("Enum8('a' = 1)", json!(1)),
            ("UUID", json!("1")),
            ("Array(UInt8)", json!([1, null])),
            ("Array(String)", json!("")),
            ("Tuple(a UInt8)", json!({"b": 1})),
        ] {
            assert_eq!(accepted(kind, &given), None, "{kind}: {given}");
        }
    }

    #[test]
    fn an_alias_or_a_slip_is_no_type() {
        for name in ["INT", "Int", "date", "Strng", "Array(Identifier)", "Array()", "UInt8 x", ""] {
            assert_eq!(ParameterType::parse(name), None, "{name}");
        }
    }
}

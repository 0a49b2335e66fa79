//! Whether ClickHouse would read a parameter as the value that was given.
//!
//! The check is [`accept`]. A query's parameters may also use ClickHouse's other spellings, such as
//! `['a']` for a list or 20260301 for a date, so each is first put in the spelling that it knows.

use serde_json::Value;

use super::{binding, parameter_type::ParameterType, parameter_value::accept};
use crate::sql::{lexer::TokenKind, tokens::Tokens};

pub(super) fn is_exact(kind: &ParameterType, value: &Value) -> bool {
    use ParameterType::*;
    let accepts = |text: String| accept(kind, &text.into()).is_some();
    match (kind, value) {
        (Nullable(_), Value::Null) | (Identifier | Other, _) => true,
        (_, Value::Null) => false,
        (Nullable(inner), _) => is_exact(inner, value),
        // ClickHouse itself refuses what it cannot read as one of these.
        (Bool | Enum(_) | Text { .. } | Json | Ipv4 | Ipv6, _) => true,
        (Array(_) | Map(..) | Tuple(_), Value::String(text)) => {
            from_notation(text).is_none_or(|value| is_exact(kind, &value))
        }
        (Array(item), Value::Array(items)) => items.iter().all(|it| is_exact(item, it)),
        (Map(keys, values), Value::Object(entries)) => entries
            .iter()
            .all(|(key, value)| is_exact(keys, &key.as_str().into()) && is_exact(values, value)),
        (Tuple(fields), Value::Array(items)) => {
            fields.iter().zip(items).all(|((_, kind), item)| is_exact(kind, item))
        }
        (Tuple(fields), Value::Object(entries)) => binding::in_field_order(entries, fields)
            .is_some_and(|items| items.into_iter().all(|(item, kind)| is_exact(kind, item))),
        _ if accept(kind, value).is_some() => true,
        (Integer { .. }, Value::Bool(_)) => true,
        (Float, Value::String(text)) => {
            text.parse::<f64>().is_ok() && !text.contains(|c: char| c.is_ascii_digit())
        }
        (Decimal { .. }, Value::String(text)) => without_exponent(text).is_some_and(accepts),
        (Date { .. } | DateTime { .. }, Value::Number(number)) => {
            binding::digits(number).is_ok_and(|text| is_exact(kind, &text.into()))
        }
        (&DateTime { is_wide, scale }, Value::String(text)) if text.parse::<f64>().is_ok() => {
            let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
            let fits =
                if is_wide { whole.parse::<i64>().is_ok() } else { whole.parse::<u32>().is_ok() };
            fits && fraction.trim_end_matches('0').len() <= scale.into()
        }
        // West of Greenwich, the first instant of a DateTime is in the last hours of 1969.
        (DateTime { .. }, Value::String(text))
            if ("1969-12-31 12".."1969-12-31 24").contains(&text.as_str()) =>
        {
            true
        }
        // Whether ClickHouse reads the name of a month or a zone depends on the account's settings.
        (DateTime { .. }, Value::String(text)) if has_word(text) => true,
        (Date { .. } | DateTime { .. }, Value::String(text)) => accepts(with_dashes(text)),
        _ => false,
    }
}

/// Moves the point as text, since a float would lose a long Decimal's digits.
fn without_exponent(text: &str) -> Option<String> {
    let (number, exponent) = text.split_once(['e', 'E'])?;
    let exponent = isize::from(exponent.parse::<i8>().ok()?);
    let (sign, number) = number.strip_prefix('-').map_or(("", number), |rest| ("-", rest));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let zeros = "0".repeat(exponent.unsigned_abs());
    let digits = format!("{zeros}{whole}{fraction}{zeros}");
    let point = (zeros.len() + whole.len()).checked_add_signed(exponent)?;
    let (whole, fraction) = digits.split_at_checked(point)?;
    Some(format!("{sign}{whole}.{fraction}"))
}

fn has_word(text: &str) -> bool {
    text.as_bytes().windows(2).any(|pair| pair.iter().all(u8::is_ascii_alphabetic))
}

/// ClickHouse takes any sign between the parts of a date, or none.
fn with_dashes(text: &str) -> String {
    if text.len() == "YYYYMMDD".len() && text.bytes().all(|b| b.is_ascii_digit()) {
        return format!("{}-{}-{}", &text[..4], &text[4..6], &text[6..]);
    }
    text.splitn(3, |c: char| !c.is_ascii_digit()).collect::<Vec<_>>().join("-")
}

/// ClickHouse's notation for a list, tuple or map, as JSON in which each number is a string.
fn from_notation(text: &str) -> Option<Value> {
    let tokens = Tokens::new(text).ok().filter(|it| it.kind(0) == Some(TokenKind::Open))?;
    let mut json = String::new();
    let mut bare = String::new();
    for at in 0..tokens.len() {
        let sign = match tokens.text(at) {
            "(" => "[",
            ")" => "]",
            sign @ ("[" | "]" | "{" | "}" | "," | ":") => sign,
            _ if tokens.kind(at) == Some(TokenKind::Text) => {
                json += &Value::from(tokens.value(at)).to_string();
                continue;
            }
            part => {
                bare += part;
                continue;
            }
        };
        match std::mem::take(&mut bare).to_ascii_lowercase().as_str() {
            "" => {}
            word @ ("null" | "true" | "false") => json += word,
            number => json += &Value::from(number).to_string(),
        }
        // ClickHouse allows a comma after the last item, and JSON does not.
        if matches!(sign, "]" | "}") && json.ends_with(',') {
            json.pop();
        }
        json += sign;
    }
    json.parse().ok()
}

//! A filter's values, bound as a type that compares exactly with the column's.
//!
//! ClickHouse converts a string to the column's own type, which is right for most, Float32 too.
//! But it would cut 1.505 to the Decimal 1.50, or a time to whole seconds, and an integer column
//! must be comparable with -1, 300 or 2.5 whatever its width.

use chrono::SecondsFormat;
use serde_json::Value;

use super::source::invalid;
use crate::{
    error::Result,
    sql::{
        params::{Params, binding::digits, instant},
        quote::literal,
        types::{Class, Type},
    },
};

pub(super) struct Operand {
    texts: Vec<String>,
    type_name: String,
    /// For times with a fraction of a second, an offset or a zone: the arguments to parse them with.
    precision: Option<(usize, String)>,
    /// Whether they are Unix seconds beside a DateTime64.
    are_seconds: bool,
}

impl Operand {
    pub(super) fn new<'a>(
        values: impl IntoIterator<Item = &'a Value>,
        column: &Class,
        timezone: Option<&str>,
    ) -> Result<Self> {
        let text = |value: &Value| match value {
            Value::String(text) if matches!(column, Class::DateTime { .. }) => {
                let in_utc =
                    instant::parse(text).map(|it| it.to_rfc3339_opts(SecondsFormat::AutoSi, true));
                Ok(in_utc.unwrap_or_else(|| text.clone()))
            }
            Value::String(text) => Ok(text.clone()),
            Value::Number(number) if *column != Class::Float => {
                digits(number).map_err(|(fault, hint)| invalid(format!("A filter {fault}."), hint))
            }
            _ => Ok(value.to_string()),
        };
        let texts = values.into_iter().map(text).collect::<Result<Vec<_>>>()?;
        let all = |test: fn(&str) -> bool| texts.iter().all(|text| test(text));
        let mut precision = None;
        let type_name = match column {
            Class::Integer { .. } | Class::DateTime { .. }
                if all(|text| text.parse::<i64>().is_ok()) =>
            {
                "Int64".into()
            }
            Class::Integer { .. } if all(|text| text.parse::<i128>().is_ok()) => "Int128".into(),
            Class::Integer { .. } if all(|text| text.parse::<bool>().is_ok()) => "Bool".into(),
            Class::Integer { .. } if all(|text| !text.contains('.') && text.len() <= 76) => {
                "Int256".into()
            }
            Class::Integer { .. } if all(|text| !text.contains('.')) => "String".into(),
            Class::Integer { .. } => "Float64".into(),
            Class::Decimal => decimal_for(&texts)?,
            Class::DateTime { zone, scale, wide }
                if timezone.is_some() || !all(|text| !text.contains(['.', 'Z'])) =>
            {
                // With all nine digits, a time after 2262 would overflow. With none, ClickHouse
                // gives a DateTime, which has too few years for a DateTime64.
                let fewest = usize::from(*scale).max(usize::from(*wide));
                let digits = texts.iter().map(|text| fraction_digits(text));
                let digits = digits.fold(fewest, usize::max).min(9);
                let zone = timezone.or(zone.as_deref()).map(|zone| format!(", {}", literal(zone)));
                precision = Some((digits, zone.unwrap_or_default()));
                "String".into()
            }
            _ => "String".into(),
        };
        let are_seconds =
            type_name == "Int64" && matches!(column, Class::DateTime { wide: true, .. });
        Ok(Self { texts, type_name, precision, are_seconds })
    }

    pub(super) fn bind_one(self, params: &mut Params) -> String {
        let value = self.parsed(&bind(self.texts.concat().into(), &self.type_name, params));
        // Given an integer, the index of ClickHouse 26.7 drops the second next to it.
        if self.are_seconds { format!("toDateTime64({value}, 1, 'UTC')") } else { value }
    }

    /// `column op list`, where `op` is IN or NOT IN.
    pub(super) fn bind_list(self, column: &str, op: &str, params: &mut Params) -> String {
        let list = bind(self.texts.clone().into(), &format!("Array({})", self.type_name), params);
        match self.precision {
            // Up to 25.8, a computed list must be a subquery, and is cut to the column's precision.
            Some((digits, _)) => {
                let times = self.parsed(&format!("arrayJoin({list})"));
                format!("toDateTime64({column}, {digits}) {op} (SELECT {times})")
            }
            None => format!("{column} {op} {list}"),
        }
    }

    fn parsed(&self, text: &str) -> String {
        let Some((digits, zone)) = &self.precision else { return text.into() };
        // A shard would read a constant of another zone as the first of a repeated hour.
        let parsed = |text: &str| {
            format!("toTimeZone(parseDateTime64BestEffort({text}, {digits}{zone}), 'UTC')")
        };
        if !self.texts.iter().any(|it| it.as_str() < "1971" && fraction_digits(it) > 0) {
            return parsed(text);
        }
        // Before 1970, ClickHouse 25.8 takes the fraction away from the second, so it is added here.
        let second = parsed(&format!("replaceRegexpOne({text}, '[.][0-9]+', '')"));
        let fraction = format!("concat('0', extract({text}, '[.][0-9]+'))");
        format!(
            "CAST(toDecimal128({second}, {digits}) + toDecimal128({fraction}, {digits}) AS DateTime64({digits}, 'UTC'))"
        )
    }
}

fn fraction_digits(time: &str) -> usize {
    let fraction = time.rsplit_once('.').map_or("", |(_, fraction)| fraction);
    fraction.bytes().take_while(u8::is_ascii_digit).count()
}

/// A number in plain digits, beside a column of integers or Decimals.
pub(super) struct PlainNumber {
    pub(super) is_negative: bool,
    /// The number without the digits that are too fine for the column, if it has any.
    pub(super) cut: Option<Value>,
    is_out_of_range: bool,
}

impl PlainNumber {
    pub(super) fn of(value: &Value, column: &Type) -> Option<Self> {
        let text = match value {
            Value::Number(number) => digits(number).ok()?,
            other => other.as_str()?.to_owned(),
        };
        let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
        let size = whole.strip_prefix('-').unwrap_or(whole);
        if size.is_empty() || !size.bytes().chain(fraction.bytes()).all(|it| it.is_ascii_digit()) {
            return None;
        }
        let (is_negative, length) = (size != whole, size.trim_start_matches('0').len());
        let (scale, is_out_of_range) = match column.class() {
            Class::Integer { is_signed, .. } => (0, is_negative && length > 0 && !is_signed),
            Class::Decimal => {
                let (precision, scale) = column.precision_and_scale()?;
                let room = [9, 18, 38, 76].into_iter().find(|room| *room >= precision)?;
                (scale, length + scale > room)
            }
            _ => return None,
        };
        let cut = (fraction.trim_end_matches('0').len() > scale).then(|| {
            match fraction[..scale].trim_end_matches('0') {
                "" if length == 0 => "0".into(),
                "" => whole.into(),
                kept => format!("{whole}.{kept}").into(),
            }
        });
        Some(Self { is_negative, cut, is_out_of_range })
    }

    pub(super) fn equals_no_row(&self) -> bool {
        self.cut.is_some() || self.is_out_of_range
    }
}

fn bind(value: Value, type_name: &str, params: &mut Params) -> String {
    let name = format!("v{}", params.len());
    params.insert(name.clone(), value);
    format!("{{{name}:{type_name}}}")
}

/// A Decimal with room for every digit of each number.
fn decimal_for(numbers: &[String]) -> Result<String> {
    let mut scale = 0;
    for number in numbers {
        if number.parse::<f64>().is_err() || number.contains(char::is_alphabetic) {
            return Err(invalid(
                "A filter compares a number with something else.",
                "Give plain digits, such as -12.5.",
            ));
        }
        scale = scale.max(number.split_once('.').map_or(0, |(_, fraction)| fraction.len()));
    }
    Ok(format!("Decimal(76, {scale})"))
}

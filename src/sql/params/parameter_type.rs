//! Which values a defined tool accepts for a placeholder. Many types accept the same ones.

use std::ops::RangeInclusive;

use chrono::NaiveDate;
use serde_json::{Value, json};

use crate::sql::{
    tree::Expr,
    types::{Class, Type, TypeArgument},
    vocabulary,
};

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum ParameterType {
    Integer {
        bits: u16,
        is_signed: bool,
    },
    Float,
    Decimal {
        precision: usize,
        scale: usize,
    },
    Bool,
    Text {
        max_bytes: Option<usize>,
    },
    Date {
        is_wide: bool,
    },
    DateTime {
        is_wide: bool,
        scale: u8,
    },
    Uuid,
    Ipv4,
    Ipv6,
    Enum(Vec<String>),
    Identifier,
    Nullable(Box<Self>),
    Array(Box<Self>),
    Map(Box<Self>, Box<Self>),
    /// With the fields' names, if it has them.
    Tuple(Vec<(Option<String>, Self)>),
    Json,
    /// Passed on as text, for ClickHouse to judge.
    Other,
}

impl ParameterType {
    /// `None` unless it is a type under ClickHouse's own name. With an alias such as `INT`, a value
    /// out of range would wrap round unnoticed.
    pub(crate) fn parse(name: &str) -> Option<Self> {
        if name == "Identifier" {
            return Some(Self::Identifier);
        }
        Self::of(&Type::parse(name)?)
    }

    pub(super) fn of(kind: &Type) -> Option<Self> {
        let name = kind.name();
        if !vocabulary::is_type(name) {
            return None;
        }
        let part = |index: usize| Self::of(kind.parts().nth(index)?).map(Box::new);
        Some(match (name, kind.class()) {
            ("LowCardinality", _) => *part(0)?,
            ("Nullable", _) => Self::Nullable(part(0)?),
            ("Array", _) => Self::Array(part(0)?),
            ("Map", _) => Self::Map(part(0)?, part(1)?),
            ("Tuple", Class::Tuple(fields)) => {
                let fields =
                    fields.iter().map(|(name, kind)| Some((name.clone(), Self::of(kind)?)));
                Self::Tuple(fields.collect::<Option<_>>()?)
            }
            ("Enum" | "Enum8" | "Enum16", _) => {
                let members = kind.arguments().filter(|members| !members.is_empty())?;
                Self::Enum(members.iter().map(label).collect::<Option<_>>()?)
            }
            ("String", _) => Self::Text { max_bytes: None },
            ("FixedString", _) => Self::Text { max_bytes: Some(kind.number(0)?) },
            ("UUID", _) => Self::Uuid,
            ("IPv4", _) => Self::Ipv4,
            ("IPv6", _) => Self::Ipv6,
            ("Time" | "Time64", _) => Self::Other,
            ("Boolean", _) | (_, Class::Bool) => Self::Bool,
            (_, &Class::Integer { bits: bits @ 8.., is_signed }) => {
                Self::Integer { bits, is_signed }
            }
            _ if name.starts_with("Interval") => Self::Integer { bits: 64, is_signed: true },
            (_, Class::Float) if name != "Float" => Self::Float,
            (_, Class::Decimal) => {
                let (precision, scale) = kind.precision_and_scale()?;
                (scale <= precision).then_some(Self::Decimal { precision, scale })?
            }
            (_, &Class::Date { wide }) => Self::Date { is_wide: wide },
            (_, &Class::DateTime { wide, scale, .. }) => Self::DateTime { is_wide: wide, scale },
            (_, Class::Json(_)) => Self::Json,
            (_, Class::Mixed | Class::Array(_) | Class::Tuple(_)) => Self::Other,
            _ => return None,
        })
    }

    pub(crate) fn is_nullable(&self) -> bool {
        matches!(self, Self::Nullable(_))
    }

    /// Whether a value's text is the same as a String's.
    pub(super) fn is_single(&self) -> bool {
        !matches!(self, Self::Array(_) | Self::Map(..) | Self::Tuple(_) | Self::Nullable(_))
    }

    /// Some value of the type, with which a query can be analysed.
    pub(in crate::sql) fn example(&self) -> Value {
        match self {
            Self::Integer { .. } | Self::Float => json!(1),
            Self::Decimal { .. } => json!(0),
            Self::Bool => json!(true),
            Self::Text { .. } | Self::Identifier => json!(""),
            Self::Other => json!("0"),
            Self::Date { .. } => json!("2026-01-01"),
            Self::DateTime { .. } => json!("2026-01-01 00:00:00"),
            Self::Uuid => json!(uuid::Uuid::nil().to_string()),
            Self::Ipv4 => json!("127.0.0.1"),
            Self::Ipv6 => json!("::1"),
            Self::Enum(labels) => json!(labels.first()),
            Self::Nullable(inner) => inner.example(),
            Self::Array(item) => json!([item.example()]),
            Self::Map(..) | Self::Json => json!({}),
            Self::Tuple(fields) => fields.iter().map(|(_, kind)| kind.example()).collect(),
        }
    }

    /// Completes "must be".
    pub(crate) fn expected(&self) -> String {
        match self {
            Self::Integer { bits, is_signed } => match integer_range(*bits, *is_signed) {
                Some(range) if *bits < 64 => {
                    format!("a whole number from {} to {}", range.start(), range.end())
                }
                _ => format!(
                    "a whole number that fits {}Int{bits}, written as a string if past 2^53",
                    if *is_signed { "" } else { "U" }
                ),
            },
            Self::Float => "a number".into(),
            Self::Decimal { precision, scale } => format!(
                "a number with at most {} digits before the point and {scale} after",
                precision - scale
            ),
            Self::Bool => "true or false".into(),
            Self::Text { max_bytes: Some(bytes) } => format!("a string of at most {bytes} bytes"),
            Self::Text { .. } | Self::Identifier | Self::Other => "a string".into(),
            Self::Date { is_wide } => {
                let days = date_range(*is_wide);
                format!("a date from {} to {}", days.start(), days.end())
            }
            Self::DateTime { is_wide, scale } => format!(
                "a time such as 2026-03-01 09:30:00 or 2026-03-01T09:30:00Z, in the years {}, with {}",
                if *is_wide { "1900 to 2299" } else { "1970 to 2105" },
                match scale {
                    0 => "no fraction of a second".into(),
                    digits => format!("at most {digits} decimals"),
                }
            ),
            Self::Uuid => "a UUID".into(),
            Self::Ipv4 => "an IPv4 address".into(),
            Self::Ipv6 => "an IPv6 address".into(),
            Self::Enum(labels) => format!("one of: {}", crate::text::list_some(labels)),
            Self::Nullable(inner) => inner.expected(),
            Self::Array(item) => format!("a list, each item {}", item.expected()),
            Self::Map(key, value) => {
                format!(
                    "an object, each key {} and each value {}",
                    key.expected(),
                    value.expected()
                )
            }
            Self::Tuple(fields) => {
                let described = fields.iter().map(|(name, kind)| match name {
                    Some(name) => format!("{name}: {}", kind.expected()),
                    None => kind.expected(),
                });
                let is_named = fields.iter().all(|(name, _)| name.is_some());
                let shape = if is_named { "an object" } else { "a list" };
                format!("{shape} of ({})", described.collect::<Vec<_>>().join("; "))
            }
            Self::Json => "an object".into(),
        }
    }
}

fn label(member: &TypeArgument) -> Option<String> {
    match member {
        TypeArgument::Member(label, _) | TypeArgument::Literal(Expr::Text(label)) => {
            Some(String::from_utf8_lossy(label).into())
        }
        _ => None,
    }
}

/// `None` past 64 bits.
pub(crate) fn integer_range(bits: u16, is_signed: bool) -> Option<RangeInclusive<i128>> {
    (bits <= 64).then(|| match is_signed {
        true => -(1 << (bits - 1))..=(1 << (bits - 1)) - 1,
        false => 0..=(1 << bits) - 1,
    })
}

/// Outside it, ClickHouse takes the nearest day that it has.
pub(super) fn date_range(is_wide: bool) -> RangeInclusive<NaiveDate> {
    let day = |year, month, day| NaiveDate::from_ymd_opt(year, month, day).unwrap_or_default();
    if is_wide { day(1900, 1, 1)..=day(2299, 12, 31) } else { day(1970, 1, 1)..=day(2149, 6, 6) }
}

//! A placeholder's type in full, as it takes to tell which values it holds.

use std::ops::{Range, RangeInclusive};

use chrono::NaiveDate;
use serde_json::{Value, json};

use crate::sql::{lexer::TokenKind, tokens::Tokens, types::Type, vocabulary};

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
        let tokens = Tokens::new(name).ok()?;
        Self::read(&tokens, 0..tokens.len())
    }

    fn read(tokens: &Tokens, range: Range<usize>) -> Option<Self> {
        let (name, open) = (tokens.text(range.start), range.start + 1);
        let (arguments, end) = match tokens.is(open, "(") {
            true => (tokens.items(tokens.inside(open)), tokens.after(open)),
            false => (Vec::new(), open),
        };
        if end != range.end || !vocabulary::is_type(name) {
            return None;
        }
        let inner = |index: usize| Self::read(tokens, arguments.get(index)?.clone()).map(Box::new);
        let number = |index: usize| tokens.source(arguments.get(index)?.clone()).parse().ok();
        let decimal =
            |precision, scale| (scale <= precision).then_some(Self::Decimal { precision, scale });
        Some(match name {
            "LowCardinality" => *inner(0)?,
            "Nullable" => Self::Nullable(inner(0)?),
            "Array" => Self::Array(inner(0)?),
            "Map" => Self::Map(inner(0)?, inner(1)?),
            "Tuple" => {
                let field = |item: &Range<usize>| {
                    let is_named = item.len() > 1 && tokens.is_name(item.start + 1);
                    let kind = Self::read(tokens, item.start + usize::from(is_named)..item.end)?;
                    Some((is_named.then(|| tokens.value(item.start).into()), kind))
                };
                Self::Tuple(arguments.iter().map(field).collect::<Option<_>>()?)
            }
            "Enum" | "Enum8" | "Enum16" if !arguments.is_empty() => {
                let label = |item: &Range<usize>| {
                    let is_text = tokens.kind(item.start) == Some(TokenKind::Text);
                    is_text.then(|| tokens.value(item.start).into())
                };
                Self::Enum(arguments.iter().map(label).collect::<Option<_>>()?)
            }
            // The precisions are ClickHouse's.
            "Decimal" => decimal(number(0).unwrap_or(10), number(1).unwrap_or(0))?,
            "Decimal32" => decimal(9, number(0)?)?,
            "Decimal64" => decimal(18, number(0)?)?,
            "Decimal128" => decimal(38, number(0)?)?,
            "Decimal256" => decimal(76, number(0)?)?,
            "String" => Self::Text { max_bytes: None },
            "FixedString" => Self::Text { max_bytes: Some(number(0)?) },
            "UUID" => Self::Uuid,
            "IPv4" => Self::Ipv4,
            "IPv6" => Self::Ipv6,
            "Time" | "Time64" => Self::Other,
            "Boolean" => Self::Bool,
            _ => match Type::from_tokens(tokens, range)? {
                Type::Integer { bits, is_signed } if bits >= 8 => Self::Integer { bits, is_signed },
                Type::Integer { .. } if name.starts_with("Interval") => {
                    Self::Integer { bits: 64, is_signed: true }
                }
                Type::Float if name != "Float" => Self::Float,
                Type::Bool => Self::Bool,
                Type::Date { wide } => Self::Date { is_wide: wide },
                Type::DateTime { wide, scale, .. } => Self::DateTime { is_wide: wide, scale },
                Type::Json(_) => Self::Json,
                Type::Mixed | Type::Array(_) | Type::Tuple(_) => Self::Other,
                _ => return None,
            },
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

//! ClickHouse's type names, reduced to what decides how a value is written.

use std::ops::Range;

use super::{lexer::TokenKind, tokens::Tokens};

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Type {
    Integer {
        /// 0 where the name does not say.
        bits: u16,
        is_signed: bool,
    },
    Float,
    Decimal,
    Bool,
    /// Any bytes, so an empty line or a leading bracket can be a value.
    String,
    Date {
        wide: bool,
    },
    DateTime {
        wide: bool,
        /// Digits after the second.
        scale: u8,
        zone: Option<String>,
    },
    /// UUID, IP address, Enum, Time and whatever else is passed on as ClickHouse prints it.
    Other,
    Array(Box<Type>),
    /// With the fields' names, if it has them.
    Tuple(Vec<(Option<String>, Type)>),
    Map(Box<Type>, Box<Type>),
    /// With the paths that are declared as Decimal.
    Json(Vec<String>),
    /// Dynamic and Variant, whose text does not say which type each value has.
    Mixed,
    /// An AggregateFunction state, with its function as written: `uniq`, `quantile(0.9)`.
    State(String),
}

impl Type {
    /// `None` if `name` cannot be a type. Nullable and LowCardinality make no difference here.
    pub(crate) fn parse(name: &str) -> Option<Self> {
        if name.bytes().all(|b| b.is_ascii_alphanumeric()) {
            return name.starts_with(char::is_alphabetic).then(|| Self::plain(name));
        }
        let tokens = Tokens::new(name).ok()?;
        Self::from_tokens(&tokens, 0..tokens.len())
    }

    pub(crate) fn from_tokens(tokens: &Tokens, range: Range<usize>) -> Option<Self> {
        let name = tokens.text(range.start);
        if tokens.kind(range.start) != Some(TokenKind::Word) {
            return None;
        } else if !tokens.is(range.start + 1, "(") {
            return Some(Self::plain(name));
        }
        let arguments = tokens.items(tokens.inside(range.start + 1));
        let argument = |index: usize| Self::from_tokens(tokens, arguments.get(index)?.clone());
        let fields = || arguments.iter().map(|item| field(tokens, item.clone()));
        Some(match name {
            "Nullable" | "LowCardinality" => argument(0)?,
            "SimpleAggregateFunction" => argument(1)?,
            "Array" | "QBit" => Self::Array(argument(0)?.into()),
            "Map" => Self::Map(argument(0)?.into(), argument(1)?.into()),
            "Tuple" => Self::Tuple(fields().collect::<Option<_>>()?),
            "Nested" => Self::Array(Self::Tuple(fields().collect::<Option<_>>()?).into()),
            "JSON" => {
                let decimals =
                    fields().flatten().filter(|(_, kind)| kind.any(&|t| *t == Self::Decimal));
                Self::Json(decimals.filter_map(|(path, _)| path).collect())
            }
            "AggregateFunction" => {
                // A version number may come first.
                let function = arguments.iter().find(|item| tokens.is_name(item.start))?;
                Self::State(tokens.source(function.clone()).to_owned())
            }
            "DateTime" | "DateTime64" => {
                let zone = arguments.last().map(|item| item.start);
                let zone = zone.filter(|at| tokens.kind(*at) == Some(TokenKind::Text));
                let scale = arguments.first().and_then(|it| tokens.text(it.start).parse().ok());
                Self::DateTime {
                    wide: name == "DateTime64" || scale > Some(0),
                    scale: scale.unwrap_or_default(),
                    zone: zone.map(|at| tokens.value(at).into_owned()),
                }
            }
            _ => Self::plain(name),
        })
    }

    fn plain(name: &str) -> Self {
        let starts = |prefix| name.starts_with(prefix);
        let array = |inner| Self::Array(Box::new(Self::plain(inner)));
        match name {
            "String" | "FixedString" => Self::String,
            "Bool" => Self::Bool,
            "Date" | "Date32" => Self::Date { wide: name == "Date32" },
            "DateTime" => Self::DateTime { wide: false, scale: 0, zone: None },
            "DateTime64" => Self::DateTime { wide: true, scale: 3, zone: None },
            "JSON" => Self::Json(Vec::new()),
            "Dynamic" | "Variant" | "Geometry" => Self::Mixed,
            "Point" => Self::Tuple(vec![(None, Self::Float); 2]),
            "Ring" | "LineString" | "MultiPoint" => array("Point"),
            "Polygon" | "MultiLineString" => array("Ring"),
            "MultiPolygon" => array("Polygon"),
            // Intervals print as their count, and start with `Int` too.
            _ if starts("Int") || starts("UInt") => Self::Integer {
                bits: name.trim_start_matches(char::is_alphabetic).parse().unwrap_or_default(),
                is_signed: starts("Int"),
            },
            _ if starts("Float") || starts("BFloat") => Self::Float,
            _ if starts("Decimal") => Self::Decimal,
            _ => Self::Other,
        }
    }

    /// Whether a value's text can be empty.
    pub(crate) fn can_be_blank(&self) -> bool {
        matches!(self, Self::String | Self::Mixed | Self::State(_) | Self::Other)
    }

    /// This type or the first one inside it that `test` accepts.
    pub(crate) fn find(&self, test: &impl Fn(&Self) -> bool) -> Option<&Self> {
        match self {
            _ if test(self) => Some(self),
            Self::Array(item) => item.find(test),
            Self::Map(key, value) => key.find(test).or_else(|| value.find(test)),
            Self::Tuple(fields) => fields.iter().find_map(|(_, field)| field.find(test)),
            _ => None,
        }
    }

    pub(crate) fn any(&self, test: &impl Fn(&Self) -> bool) -> bool {
        self.find(test).is_some()
    }

    pub(crate) fn is_number(&self) -> bool {
        matches!(self, Self::Integer { .. } | Self::Float | Self::Decimal)
    }

    pub(crate) fn is_time(&self) -> bool {
        matches!(self, Self::Date { .. } | Self::DateTime { .. })
    }

    /// Whether values are single, comparable things.
    pub(crate) fn is_scalar(&self) -> bool {
        self.is_number()
            || self.is_time()
            || matches!(self, Self::Bool | Self::String | Self::Other)
    }
}

/// `Type` or `name Type`.
fn field(tokens: &Tokens, item: Range<usize>) -> Option<(Option<String>, Type)> {
    let mut end = item.start + 1;
    while tokens.is(end, ".") {
        end += 2;
    }
    if end >= item.end || !tokens.is_name(end) {
        return Some((None, Type::from_tokens(tokens, item)?));
    }
    let name = (item.start..end).map(|at| tokens.value(at)).collect();
    Some((Some(name), Type::from_tokens(tokens, end..item.end)?))
}

/// The function that finishes a state: `quantile(0.9)` gives `quantileMerge(0.9)`.
pub(crate) fn merge_function(state: &str) -> String {
    let (name, parameters) = state.split_at(state.find('(').unwrap_or(state.len()));
    format!("{name}Merge{parameters}")
}

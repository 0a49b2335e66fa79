//! As much of an expression's type as the traps turn on.

use super::query::{MAX_DEPTH, Query, Value};
use crate::sql::{
    shape::{ExprId, Node},
    types::{Class, Type},
};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum TypeClass {
    Integer,
    /// With its digits after the point.
    Decimal(u32),
    /// A Date, or a time that has been rounded to a day or more.
    Day,
    /// A time that can fall within a day.
    Time,
    Unknown,
}

/// Functions that give back one of their first argument's values.
#[rustfmt::skip]
pub(super) const PICKS: &[&str] = &[
    "min", "max", "any", "anylast", "minif", "maxif", "anyif", "argmin", "argmax", "assumenotnull", "tonullable", "nullif",
    "ifnull", "coalesce", "over",
];
/// Others whose result has their first argument's type.
#[rustfmt::skip]
const KEEPS_TYPE: &[&str] = &[
    "sum", "sumif", "sumornull", "sumdistinct", "abs", "negate", "round", "greatest", "least", "laginframe", "leadinframe",
    "lag", "lead", "totimezone", "addhours", "subtracthours", "adddays", "subtractdays",
];
#[rustfmt::skip]
const GIVES_DAY: &[&str] = &[
    "todate", "todate32", "date", "today", "yesterday", "current_date", "tostartofday", "tostartofweek", "tomonday",
    "tostartofmonth", "tostartofquarter", "tostartofyear", "tolastdayofmonth", "tolastdayofweek", "last_day", "makedate",
];
#[rustfmt::skip]
const GIVES_TIME: &[&str] = &[
    "now", "now64", "fromunixtimestamp", "from_unixtime", "fromunixtimestamp64milli", "fromunixtimestamp64micro",
    "fromunixtimestamp64nano", "parsedatetimebesteffort", "parsedatetime64besteffort", "tostartofhour", "tostartofminute",
    "tostartoffiveminutes", "tostartoffifteenminutes",
];

pub(super) fn kind(query: &Query, expr: ExprId) -> TypeClass {
    kind_within(query, expr, MAX_DEPTH).unwrap_or(TypeClass::Unknown)
}

fn kind_within(query: &Query, expr: ExprId, depth: usize) -> Option<TypeClass> {
    let depth = query.step().and(depth.checked_sub(1))?;
    let expr = match query.origin(expr) {
        Value::Column(column) => return named(query.stored_type(column)?),
        Value::Expr(expr) => expr,
    };
    let (shape, (name, arguments)) = (query.shape, query.shape.call(expr));
    let argument = |index: usize| kind_within(query, *arguments.get(index)?, depth);
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    match name {
        "" => {
            let is_whole =
                query.text(&shape.exprs[expr].tokens).bytes().all(|b| b.is_ascii_digit());
            is_whole.then_some(TypeClass::Integer)
        }
        "cast" => match &shape.exprs[*arguments.get(1)?].node {
            Node::Text(type_name) => named(type_name),
            _ => None,
        },
        "if" | "multiif" => match (argument(1), argument(arguments.len().checked_sub(1)?)) {
            (Some(TypeClass::Integer) | None, other) => other,
            (first, _) => first,
        },
        "+" | "-" if shape.call(*arguments.get(1)?).0.starts_with("tointerval") => argument(0),
        "+" | "-" | "*" | "/" | "plus" | "minus" | "multiply" | "divide" => {
            match (name, argument(0)?, argument(1)?) {
                ("*" | "multiply", TypeClass::Decimal(left), TypeClass::Decimal(right)) => {
                    Some(TypeClass::Decimal(left.saturating_add(right)))
                }
                (_, TypeClass::Decimal(left), TypeClass::Decimal(right)) => {
                    Some(TypeClass::Decimal(left.max(right)))
                }
                (_, decimal @ TypeClass::Decimal(_), TypeClass::Integer)
                | (_, TypeClass::Integer, decimal @ TypeClass::Decimal(_)) => Some(decimal),
                ("/" | "divide", ..) => None,
                (_, left, TypeClass::Integer) => Some(left),
                _ => None,
            }
        }
        "todatetime" | "todatetime64" => {
            Some(argument(0).filter(|kind| *kind == TypeClass::Day).unwrap_or(TypeClass::Time))
        }
        _ if starts(&["todecimal"]) => {
            Some(TypeClass::Decimal(shape.number(*arguments.get(1)?)? as u32))
        }
        _ if starts(&["count", "uniq", "toint8", "toint16", "toint32", "toint64", "touint"]) => {
            Some(TypeClass::Integer)
        }
        _ if PICKS.contains(&name) || KEEPS_TYPE.contains(&name) => argument(0),
        _ if GIVES_DAY.contains(&name) => Some(TypeClass::Day),
        _ => GIVES_TIME.contains(&name).then_some(TypeClass::Time),
    }
}

fn named(type_name: &str) -> Option<TypeClass> {
    let kind = Type::parse(type_name)?;
    match kind.class() {
        Class::Integer { .. } => Some(TypeClass::Integer),
        Class::Date { .. } => Some(TypeClass::Day),
        Class::DateTime { .. } => Some(TypeClass::Time),
        Class::Decimal => kind.precision_and_scale()?.1.try_into().ok().map(TypeClass::Decimal),
        _ => None,
    }
}

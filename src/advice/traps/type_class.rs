//! As much of an expression's type as the traps turn on.

use super::{
    blocks::MAX_DEPTH,
    resolver::{Meaning, Resolver},
    subexpr::Subexpr,
};
use crate::sql::{
    tree::Expr,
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
    "ifnull", "coalesce",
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

pub(super) fn type_class(resolver: &Resolver, subexpr: Subexpr) -> TypeClass {
    class_within(resolver, subexpr, MAX_DEPTH).unwrap_or(TypeClass::Unknown)
}

fn class_within(resolver: &Resolver, subexpr: Subexpr, depth: usize) -> Option<TypeClass> {
    resolver.spend(1)?;
    let depth = depth.checked_sub(1)?;
    let subexpr = match resolver.origin(subexpr) {
        Meaning::Column(column) => return class_of(resolver.stored_type(column)?),
        Meaning::Subexpr(subexpr) => subexpr,
    };
    if let Expr::Number(digits) = subexpr.expr {
        let is_whole = digits.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit());
        return is_whole.then_some(TypeClass::Integer);
    }
    let function = subexpr.function();
    let name = function.as_str();
    let arguments = subexpr.arguments();
    let argument = |index: usize| class_within(resolver, *arguments.get(index)?, depth);
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    match name {
        "cast" => class_of(&subexpr.cast_type()?),
        "if" | "multiif" => match (argument(1), argument(arguments.len().checked_sub(1)?)) {
            (Some(TypeClass::Integer) | None, other) => other,
            (first, _) => first,
        },
        "plus" | "minus" if arguments.get(1)?.function().starts_with("tointerval") => argument(0),
        "plus" | "minus" | "multiply" | "divide" => arithmetic(name, argument(0)?, argument(1)?),
        "todatetime" | "todatetime64" => {
            Some(argument(0).filter(|class| *class == TypeClass::Day).unwrap_or(TypeClass::Time))
        }
        _ if starts(&["todecimal"]) => Some(TypeClass::Decimal(arguments.get(1)?.number()? as u32)),
        _ if starts(&["count", "uniq", "toint8", "toint16", "toint32", "toint64", "touint"]) => {
            Some(TypeClass::Integer)
        }
        _ if PICKS.contains(&name) || KEEPS_TYPE.contains(&name) => argument(0),
        _ if GIVES_DAY.contains(&name) => Some(TypeClass::Day),
        _ => GIVES_TIME.contains(&name).then_some(TypeClass::Time),
    }
}

fn arithmetic(function: &str, left: TypeClass, right: TypeClass) -> Option<TypeClass> {
    use TypeClass::{Decimal, Integer};
    match (function, left, right) {
        ("multiply", Decimal(left), Decimal(right)) => Some(Decimal(left.saturating_add(right))),
        (_, Decimal(left), Decimal(right)) => Some(Decimal(left.max(right))),
        (_, Decimal(scale), Integer) | (_, Integer, Decimal(scale)) => Some(Decimal(scale)),
        ("divide", ..) => None,
        (_, _, Integer) => Some(left),
        _ => None,
    }
}

fn class_of(kind: &Type) -> Option<TypeClass> {
    match kind.class() {
        Class::Integer { .. } => Some(TypeClass::Integer),
        Class::Date { .. } => Some(TypeClass::Day),
        Class::DateTime { .. } => Some(TypeClass::Time),
        Class::Decimal => kind.precision_and_scale()?.1.try_into().ok().map(TypeClass::Decimal),
        _ => None,
    }
}

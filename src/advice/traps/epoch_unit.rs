//! Epoch milliseconds, or a finer unit, taken for seconds.

use std::ops::Range;

use super::{
    finding::Finding,
    kinds::{PICKS, TypeClass, kind},
    query::{MAX_DEPTH, Query, SourceColumn, Value},
};
use crate::sql::{
    quote,
    shape::ExprId,
    types::{Class, Type},
};

/// A column has one unit throughout, so a few rows show it.
const PROBED_ROWS: u64 = 1_000;
/// From 1990 to 2100.
const PLAUSIBLE_SECONDS: Range<f64> = 6.3e8..4.1e9;
/// Each unit, how many make a second, and the ending of ClickHouse's functions for it.
const UNITS: [(&str, f64, &str); 3] =
    [("milliseconds", 1e3, "Milli"), ("microseconds", 1e6, "Micro"), ("nanoseconds", 1e9, "Nano")];
const READ_SECONDS: &[&str] =
    &["todatetime", "todatetime64", "todate", "todate32", "fromunixtimestamp", "from_unixtime"];

pub(super) fn find(query: &Query, expr: ExprId) -> Option<Finding> {
    let (name, arguments) = query.shape.call(expr);
    let against = |value: ExprId, bound: ExprId| {
        is_seconds(query, bound, MAX_DEPTH).then(|| wide_integer(query, value)).flatten()
    };
    let column = match (name, arguments) {
        ("<" | "<=" | ">" | ">=" | "-", &[left, right]) => {
            against(left, right).or_else(|| against(right, left))?
        }
        ("between", &[value, start, end]) => {
            against(value, start).or_else(|| against(value, end))?
        }
        ("cast", &[value, _]) if matches!(kind(query, expr), TypeClass::Time | TypeClass::Day) => {
            wide_integer(query, value)?
        }
        (_, &[value, ..]) if READ_SECONDS.contains(&name) => wide_integer(query, value)?,
        _ => return None,
    };
    let probe = format!(
        "SELECT toFloat64(ifNull(min(_v), 0)), toFloat64(ifNull(max(_v), 0)), count() FROM (SELECT {} AS _v FROM {} LIMIT {PROBED_ROWS}) WHERE _v > 0",
        quote::name(column.name),
        query.text(&query.source(column).tokens),
    );
    let (name, call) = (column.name.to_owned(), query.quoted(expr));
    Some(Finding::new(Some(probe), move |measures| {
        let (least, most) = measures?.values;
        let fits = |per_second: f64| {
            [least, most].iter().all(|value| PLAUSIBLE_SECONDS.contains(&(value / per_second)))
        };
        let (unit, _, ending) = UNITS.iter().find(|(_, per_second, _)| fits(*per_second))?;
        Some(format!(
            "`{name}` holds epoch {unit} (about {most:.2e}), but `{call}` takes it for seconds. Convert it with fromUnixTimestamp64{ending}(toInt64({name}))."
        ))
    }))
}

/// The stored column that gives `expr` its value, if it is wide enough for milliseconds.
fn wide_integer<'a>(query: &Query<'a>, mut expr: ExprId) -> Option<SourceColumn<'a>> {
    loop {
        query.step()?;
        match query.origin(expr) {
            Value::Column(column) => {
                return matches!(
                    Type::parse(query.stored_type(column)?)?.class(),
                    Class::Integer { bits: 64.., .. }
                )
                .then_some(column);
            }
            Value::Expr(inner) => match query.shape.call(inner) {
                (name, [first, ..])
                    if PICKS.contains(&name) || ["toint64", "touint64"].contains(&name) =>
                {
                    expr = *first
                }
                _ => return None,
            },
        }
    }
}

/// Whether it is a time, or a number of seconds since 1970, by its own text.
fn is_seconds(query: &Query, expr: ExprId, depth: usize) -> bool {
    let (Value::Expr(expr), Some(depth)) = (query.origin(expr), depth.checked_sub(1)) else {
        return false;
    };
    match query.shape.call(expr) {
        ("", _) => {
            query.shape.number(expr).is_some_and(|number| PLAUSIBLE_SECONDS.contains(&number))
        }
        ("tounixtimestamp" | "unix_timestamp", _) => true,
        ("+" | "-" | "touint32" | "touint64" | "toint64", [first, ..]) => {
            is_seconds(query, *first, depth)
        }
        (name, _)
            if PICKS.contains(&name) || name.starts_with("sum") || ["*", "/"].contains(&name) =>
        {
            false
        }
        _ => kind(query, expr) == TypeClass::Time,
    }
}

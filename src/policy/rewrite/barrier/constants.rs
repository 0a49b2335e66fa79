//! Tells the constants that ClickHouse works out before it reads any row.

use crate::sql::{
    tree::*,
    types::{Class, Type},
};

/// The scale given to a Decimal, or to anything whose own is not known.
pub(super) const FINEST: u8 = 9;
/// For a time that is changed, which may make it a DateTime64 with no decimal places.
const MAYBE_WIDE: u8 = 1;
const MILLISECONDS: u8 = 3;
pub(super) const MICROSECONDS: u8 = 6;

/// How the names begin, in lower case, of functions whose result has no fraction of a second.
#[rustfmt::skip]
const WHOLE: &[&str] = &[
    "today", "yesterday", "todate32", "makedate32", "tounixtimestamp", "toyyyymm", "tomonday",
    "tostring", "toint", "touint", "tofloat", "touuid", "toipv", "tofixedstring", "unhex", "intdiv",
];

/// The same for functions that make a time, which is as fine as their name or scale says.
#[rustfmt::skip]
const MAKE_TIMES: &[&str] = &[
    "now", "todate", "makedate", "parsedatetime", "fromunixtimestamp", "tointerval",
];

/// The same for functions that change a time, which stays as fine as it was.
#[rustfmt::skip]
const CHANGE_TIMES: &[&str] = &[
    "tostartof", "tolastdayof", "totimezone", "addyears", "addquarters", "addmonths", "addweeks",
    "adddays", "addhours", "addminutes", "addseconds", "subtract", "dateadd", "date_add", "datesub",
    "date_sub", "datetrunc", "date_trunc", "least", "greatest",
];

/// `None` unless `expr` is such a constant. Otherwise the most decimal places that its type may have.
pub(super) fn scale(expr: &Expr) -> Option<u8> {
    match expr {
        Expr::Null | Expr::Bool(_) | Expr::Number(_) | Expr::Text(_) => Some(0),
        Expr::Keyword(unit) => Some(of_unit(unit)),
        Expr::Parameter(_, kind) | Expr::TextCast(_, kind) => of_type(kind),
        Expr::Cast(value, kind) => scale(value).and(of_type(kind)),
        Expr::Brackets(inner) | Expr::Negate(inner) => scale(inner),
        Expr::Binary(left, Operator::Plus | Operator::Minus, right) => {
            Some(of_time(left)?.max(of_time(right)?))
        }
        Expr::Binary(left, Operator::Multiply, right) => {
            Some(scale(left)?.max(scale(right)?)).filter(|finest| *finest == 0)
        }
        Expr::Interval(interval) => {
            let written = if let Expr::Text(text) = &interval.amount {
                String::from_utf8_lossy(text)
            } else {
                "".into()
            };
            let units = interval.units.iter().copied().chain(written.split_whitespace());
            scale(&interval.amount).map(|_| units.map(of_unit).fold(MAYBE_WIDE, u8::max))
        }
        Expr::Call(call) => of_call(call),
        _ => None,
    }
}

/// The same for an operand that is taken as a time. A string then becomes a DateTime64.
fn of_time(expr: &Expr) -> Option<u8> {
    Some(scale(expr)?.max(if is_text(expr) { MILLISECONDS } else { 0 }))
}

fn is_text(constant: &Expr) -> bool {
    match constant.without_brackets() {
        Expr::Text(_) => true,
        Expr::Parameter(_, kind) | Expr::TextCast(_, kind) | Expr::Cast(_, kind) => {
            *kind.class() == Class::String
        }
        Expr::Call(call) => {
            let name = call.name.to_ascii_lowercase();
            let is_formatted = name.starts_with("fromunixtimestamp") && call.arguments.len() > 1;
            is_formatted || starts_with_any(&name, &["tostring", "tofixedstring", "unhex"])
        }
        _ => false,
    }
}

fn starts_with_any(name: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| name.starts_with(start))
}

fn of_unit(unit: &str) -> u8 {
    let unit = unit.to_ascii_lowercase();
    match () {
        () if unit.contains("nano") || unit == "ns" => FINEST,
        () if unit.contains("micro") || unit.contains("milli") || unit == "mcs" || unit == "ms" => {
            MICROSECONDS
        }
        () => 0,
    }
}

fn of_type(kind: &Type) -> Option<u8> {
    // Type names are known here only as ClickHouse itself spells them.
    match *kind.class() {
        Class::Integer { .. } | Class::Float | Class::Bool | Class::String | Class::Date { .. } => {
            Some(0)
        }
        // Even with no decimal places, a DateTime64 is compared as a Decimal is.
        Class::DateTime { scale, wide, .. } => Some(scale.max(wide.into())),
        Class::Decimal => Some(u8::MAX),
        Class::Other if ["UUID", "IPv4", "IPv6"].contains(&kind.name()) => Some(0),
        _ => None,
    }
}

fn of_call(call: &Call) -> Option<u8> {
    let name = call.name.to_ascii_lowercase();
    let is_among = |starts| starts_with_any(&name, starts);
    if call.parameters.is_some() || call.over.is_some() || name.contains("inblock") {
        return None;
    }
    let of_argument = if is_among(CHANGE_TIMES) { of_time } else { scale };
    let finest =
        call.arguments.iter().try_fold(0, |finest, it| Some(of_argument(it)?.max(finest)))?;
    if name == "todate" || is_among(WHOLE) && !name.starts_with("tointerval") {
        return Some(0);
    }
    // The unit must be written out, since it could be worked out to be nanoseconds.
    let unit = match &*name {
        "tointerval" => call.arguments.get(1),
        "datetrunc" | "date_trunc" => call.arguments.first(),
        _ => {
            call.arguments.first().filter(|_| name.starts_with("date") && call.arguments.len() > 2)
        }
    };
    if unit.is_some_and(|unit| !matches!(unit, Expr::Text(_) | Expr::Keyword(_))) {
        return None;
    }
    // Its scale comes from the format.
    if name.starts_with("parsedatetime64") && !name.contains("besteffort") {
        return Some(FINEST);
    }
    let is_changed = is_among(CHANGE_TIMES) || name.starts_with("tointerval");
    let finest = finest.max(if is_changed { MAYBE_WIDE } else { 0 });
    // A number after the first argument may be a scale, and a string may name a unit.
    let takes_scale = name.contains("64") || name.contains("datetime");
    let given = |(index, argument): (usize, &Expr)| match argument {
        Expr::Text(text) => of_unit(&String::from_utf8_lossy(text)),
        _ if !takes_scale || index == 0 && name != "now64" => 0,
        Expr::Number(digits) => digits.parse().unwrap_or(FINEST).min(FINEST),
        _ => FINEST,
    };
    let own = of_unit(&name).max(if name.contains("64") { MILLISECONDS } else { 0 });
    (is_among(MAKE_TIMES) || is_among(CHANGE_TIMES))
        .then(|| call.arguments.iter().enumerate().map(given).fold(own.max(finest), u8::max))
}

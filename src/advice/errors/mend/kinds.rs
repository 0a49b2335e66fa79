//! As much of an expression's type as the corrections turn on.

use super::{
    Mender,
    scope::{Schema, Scope},
};
use crate::sql::{
    tree::{Call, Chain, Expr, Interval, Operator},
    types::{Class, Type},
    vocabulary::listed,
};

#[derive(Debug, Clone, PartialEq)]
pub(super) enum ValueKind {
    Integer,
    Float,
    Decimal,
    Text,
    Date,
    Time,
    /// Whether it is of whole days.
    Interval(bool),
    /// With its function.
    State(Type),
    Unknown,
}

use ValueKind::*;

/// Functions whose result is of their first argument's kind.
#[rustfmt::skip]
const KEEPS_KIND: &[&str] = &[
    "min", "max", "any", "anyLast", "minIf", "maxIf", "anyIf", "argMin", "argMax", "sum", "sumIf", "abs", "round",
    "floor", "ceil", "assumeNotNull", "toNullable", "nullIf", "lag", "lead", "lagInFrame", "leadInFrame",
    "first_value", "last_value", "addDays", "addMonths", "addYears", "subtractDays", "toTimeZone",
];
/// Functions that give one of their arguments, which must have a type in common.
pub(super) const CHOOSES: &[&str] = &["coalesce", "ifNull", "greatest", "least"];
#[rustfmt::skip]
const GIVES: [(&[&str], ValueKind); 5] = [
    (&["toDate", "toDate32", "date", "today", "yesterday", "current_date", "toMonday", "toStartOfWeek",
        "toStartOfMonth", "toStartOfQuarter", "toStartOfYear", "toLastDayOfMonth", "makeDate", "makeDate32"], Date),
    (&["now", "now64", "toDateTime", "toDateTime64", "toStartOfDay", "toStartOfHour", "toStartOfMinute"], Time),
    (&["avg", "avgIf", "toFloat32", "toFloat64", "stddevSamp", "varSamp", "sqrt", "pow", "power"], Float),
    (&["count", "countIf", "uniq", "uniqExact", "length", "dateDiff", "toYear", "toMonth", "toInt64"], Integer),
    (&["toDecimal32", "toDecimal64", "toDecimal128"], Decimal),
];

impl ValueKind {
    pub(super) fn of_type(kind: &Type) -> Self {
        match kind.under_own_names().class() {
            Class::Integer { bits: 1.., .. } => Integer,
            Class::Float => Float,
            Class::Decimal => Decimal,
            Class::String => Text,
            Class::Date { .. } => Date,
            Class::DateTime { .. } => Time,
            Class::State(function) => State(function.clone()),
            _ => Unknown,
        }
    }

    pub(super) fn is_number(&self) -> bool {
        matches!(self, Integer | Float | Decimal)
    }
}

impl Mender<'_> {
    pub(super) fn kind(&self, expr: &Expr) -> ValueKind {
        self.schema.kind(expr, &self.scopes)
    }
}

impl Schema<'_> {
    pub(super) fn kind(&self, expr: &Expr, scopes: &[Scope]) -> ValueKind {
        self.deeper(|| self.known_kind(expr, scopes)).unwrap_or(Unknown)
    }

    fn known_kind(&self, expr: &Expr, scopes: &[Scope]) -> Option<ValueKind> {
        let kind = |expr| self.kind(expr, scopes);
        Some(match expr.core() {
            Expr::Number(digits) if digits.parse::<i128>().is_ok() => Integer,
            Expr::Number(_) => Float,
            Expr::Text(_) | Expr::Chain(Chain::Concat, _) => Text,
            Expr::Name(name) => match scopes.iter().rev().find_map(|scope| scope.kind_of(name)) {
                Some(kind) => kind.clone(),
                None if listed(&["current_date"], name.single()?) => Date,
                None => return None,
            },
            Expr::Cast(_, kind) | Expr::TextCast(_, kind) | Expr::Parameter(_, kind) => {
                ValueKind::of_type(kind)
            }
            Expr::Negate(inner) => kind(inner),
            Expr::Extract(..) => Integer,
            Expr::Interval(interval) => ValueKind::Interval(is_of_days(interval)),
            Expr::Binary(left, operator, right) => arithmetic(kind(left), *operator, kind(right))?,
            Expr::Case(case) => {
                common(case.branches.iter().map(|(_, it)| it).chain(&case.otherwise).map(kind))?
            }
            Expr::Call(call) => self.result(call, scopes)?,
            Expr::Subquery(query) => self.output(query).list.first()?.1.clone(),
            _ => return None,
        })
    }

    fn result(&self, call: &Call, scopes: &[Scope]) -> Option<ValueKind> {
        let is = |names: &[&str]| listed(names, &call.name);
        let mut arguments = call.arguments.iter().map(|it| self.kind(it, scopes));
        match call.arguments.first() {
            _ if is(KEEPS_KIND) => arguments.next(),
            _ if is(CHOOSES) => common(arguments),
            _ if is(&["if"]) => common(arguments.skip(1)),
            Some(Expr::Text(unit)) if is(&["date_trunc", "dateTrunc"]) => {
                let days = ["week", "month", "quarter", "year"];
                Some(if listed(&days, str::from_utf8(unit).ok()?) { Date } else { Time })
            }
            _ => GIVES.into_iter().find(|(names, _)| is(names)).map(|(_, kind)| kind),
        }
    }
}

fn is_of_days(interval: &Interval) -> bool {
    let text = interval.to_string().to_ascii_lowercase();
    ["day", "week", "month", "quarter", "year"].iter().any(|unit| text.contains(unit))
        && !["hour", "minute", "second"].iter().any(|unit| text.contains(unit))
}

/// The widest, where a text may be a constant that stands for a date.
fn common(kinds: impl Iterator<Item = ValueKind>) -> Option<ValueKind> {
    let kinds: Vec<_> = kinds.collect();
    [Time, Date, Float, Decimal, Integer, Text].into_iter().find(|kind| kinds.contains(kind))
}

fn arithmetic(left: ValueKind, operator: Operator, right: ValueKind) -> Option<ValueKind> {
    use Operator::{Divide, Minus, Multiply, Plus};
    match (&left, operator, &right) {
        (Date, Minus, Date) => Some(Integer),
        (Date, Plus | Minus, ValueKind::Interval(false)) => Some(Time),
        (Date | Time, Plus | Minus, Integer | ValueKind::Interval(_)) => Some(left),
        (Integer, Divide, Integer) => Some(Float),
        (_, Plus | Minus | Multiply | Divide, _) if left.is_number() && right.is_number() => {
            common([left, right].into_iter())
        }
        _ => None,
    }
}

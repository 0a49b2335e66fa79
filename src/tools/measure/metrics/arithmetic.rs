//! What a metric does with its aggregates, written so that it neither overflows nor drops digits.

use std::mem::take;

use super::{
    aggregate::Aggregate,
    division::{division, to_float},
    exact::unwrapped,
    function::{Function, is_aggregate},
};
use crate::sql::{
    tree::{self, Expr, Operator, Query, visit::VisitMut},
    types::Class,
    vocabulary::listed,
};

/// No table has so many rows that their count needs more bits.
const COUNT_BITS: u16 = 43;
/// These give one of their arguments.
const CHOICES: &[&str] = &["coalesce", "greatest", "ifNull", "least", "nullIf"];
/// Of an integer, these give one of the same width.
const KEEP_SIZE: &[&str] =
    &["abs", "ceil", "ceiling", "floor", "intDiv", "intDivOrZero", "round", "trunc", "truncate"];

/// Each different call in a metric, and what was made of it.
pub(super) struct Aggregates(pub(super) Vec<(tree::Call, Aggregate)>);

/// What holds an integer that 64 bits may be too few for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wide {
    Integers,
    /// Many functions refuse a wide integer.
    Floats,
}

impl Aggregates {
    pub(super) fn find(&self, expr: &Expr) -> Option<&Aggregate> {
        let Expr::Call(call) = expr.without_brackets() else { return None };
        self.0.iter().find(|(written, _)| written == &**call).map(|(_, aggregate)| aggregate)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Aggregate> {
        self.0.iter().map(|(_, aggregate)| aggregate)
    }

    /// The most bits that its size may need. `None` unless it is known to be an integer.
    fn bits(&self, expr: &Expr) -> Option<u16> {
        if let Some(aggregate) = self.find(expr) {
            let Class::Integer { bits, .. } = aggregate.class else { return None };
            return Some(match aggregate.is_total {
                true if aggregate.arguments.is_empty() => COUNT_BITS,
                // A sum has had room made for it already.
                true => bits - 2,
                false => bits,
            });
        }
        match expr.without_brackets() {
            Expr::Number(digits) => {
                let size: u64 = digits.trim_start_matches('-').parse().ok()?;
                (u64::BITS - size.leading_zeros()).try_into().ok()
            }
            Expr::Null => Some(0),
            Expr::Negate(inner) | Expr::Binary(inner, Operator::IntegerDivide, _) => {
                self.bits(inner)
            }
            Expr::Binary(left, operator, right) => {
                result_bits(self.bits(left)?, *operator, self.bits(right)?)
            }
            Expr::Case(case) => {
                self.most_bits(case.branches.iter().map(|it| &it.1).chain(&case.otherwise))
            }
            Expr::Call(call) if listed(KEEP_SIZE, &call.name) => self.bits(call.arguments.first()?),
            Expr::Call(call) => {
                let is_value = choices(call);
                let all = call.arguments.iter().enumerate();
                self.most_bits(all.filter(|(at, _)| is_value(*at)).map(|(_, value)| value))
            }
            _ => None,
        }
    }

    fn most_bits<'a>(&self, values: impl Iterator<Item = &'a Expr>) -> Option<u16> {
        values.map(|it| self.bits(it)).collect::<Option<Vec<_>>>()?.into_iter().max()
    }

    pub(super) fn sql(&self, expr: &Expr, wide: Wide) -> String {
        let mut expr = expr.clone();
        AsOperators(self).expr(&mut expr);
        Writer { aggregates: self, wide }.expr(&mut expr);
        expr.to_string()
    }
}

/// Tells by its place whether an argument is one of the values among which `call` chooses.
pub(super) fn choices(call: &tree::Call) -> impl Fn(usize) -> bool + use<> {
    let takes_any = listed(CHOICES, &call.name);
    let has_conditions = listed(&["if", "multiIf"], &call.name);
    let count = call.arguments.len();
    move |at| takes_any || has_conditions && (at % 2 == 1 || at + 1 == count)
}

fn result_bits(left: u16, operator: Operator, right: u16) -> Option<u16> {
    match operator {
        Operator::Plus | Operator::Minus => Some(left.max(right).saturating_add(1)),
        Operator::Multiply => Some(left.saturating_add(right)),
        _ => None,
    }
}

/// Turns `multiply(a, b)` into `a * b`, and so on, outside the aggregates.
struct AsOperators<'a>(&'a Aggregates);

impl VisitMut for AsOperators<'_> {
    fn query(&mut self, _: &mut Query) {}

    fn expr(&mut self, expr: &mut Expr) {
        if self.0.find(expr).is_some() {
            return;
        }
        self.walk_expr(expr);
        let Expr::Call(call) = expr else { return };
        let mut binary = |operator| match &mut call.arguments[..] {
            [left, right] => Some(Expr::Binary(take(left).into(), operator, take(right).into())),
            _ => None,
        };
        let operation = match &*call.name {
            "plus" => binary(Operator::Plus),
            "minus" => binary(Operator::Minus),
            "multiply" => binary(Operator::Multiply),
            "negate" if call.arguments.len() == 1 => {
                call.arguments.pop().map(|inner| Expr::Negate(inner.into()))
            }
            _ => None,
        };
        if let Some(operation) = operation {
            *expr = operation;
        }
    }
}

struct Writer<'a> {
    aggregates: &'a Aggregates,
    wide: Wide,
}

impl Writer<'_> {
    /// The conversion that an operand needs, so that the operation cannot wrap round.
    fn conversion(&self, operand: &Expr, operator: Operator, other: &Expr) -> Option<&'static str> {
        let own = self.aggregates.bits(operand).filter(|_| constant(operand).is_none())?;
        if matches!(other, Expr::Number(digits) if digits.contains('.')) {
            return Some("toFloat64");
        }
        if self.aggregates.find(other).is_some_and(|it| it.class.is_time()) {
            return None;
        }
        // What is added may be a time, which takes no wide integer.
        let if_unknown = if operator == Operator::Multiply { 64 } else { 0 };
        self.widening(
            own,
            result_bits(own, operator, self.aggregates.bits(other).unwrap_or(if_unknown))?,
        )
    }

    /// For an integer of `own` bits, so that its type holds `needed` bits and a sign.
    fn widening(&self, own: u16, needed: u16) -> Option<&'static str> {
        match needed {
            ..64 => None,
            _ if self.wide == Wide::Floats => Some("toFloat64"),
            64..128 => (own <= 64).then_some("toInt128"),
            _ => (own <= 128).then_some("toInt256"),
        }
    }

    /// The scale of the left operand, if the sum or difference may not fit its Decimal's 128 bits.
    fn full_decimal(&self, expr: &Expr) -> Option<usize> {
        let Expr::Binary(left, Operator::Plus | Operator::Minus, _) = expr else { return None };
        let left = self.aggregates.find(left).filter(|it| it.class == Class::Decimal)?;
        let is_extreme = matches!(left.function, Some(Function::Min | Function::Max));
        let (precision, scale) = left.arguments.first()?.kind.precision_and_scale()?;
        (is_extreme && precision == 38).then_some(scale)
    }

    /// Whether it adds, subtracts or multiplies an integer for which there is no wider type.
    fn may_pass_256_bits(&self, expr: &Expr) -> bool {
        let Expr::Binary(left, Operator::Plus | Operator::Minus | Operator::Multiply, right) = expr
        else {
            return false;
        };
        let classes = [left, right].map(|it| self.aggregates.find(it).map(|it| &it.class));
        // The check repeats its operands, so it is not made of operations within operations.
        let is_plain = |it: &Expr| self.aggregates.find(it).is_some() || constant(it).is_some();
        self.wide == Wide::Integers
            && is_plain(left)
            && is_plain(right)
            && classes.iter().any(|it| matches!(it, Some(Class::Integer { bits: 256, .. })))
    }
}

impl VisitMut for Writer<'_> {
    fn query(&mut self, _: &mut Query) {}

    fn expr(&mut self, expr: &mut Expr) {
        if let Some(aggregate) = self.aggregates.find(expr) {
            let is_wide = matches!(aggregate.class, Class::Integer { bits: 128.., .. });
            *expr = verbatim(aggregate.sql.clone());
            convert(expr, (is_wide && self.wide == Wide::Floats).then_some("toFloat64"));
            return;
        }
        let conversions = match &*expr {
            Expr::Binary(
                left,
                operator @ (Operator::Plus | Operator::Minus | Operator::Multiply),
                right,
            ) => [self.conversion(left, *operator, right), self.conversion(right, *operator, left)],
            Expr::Negate(inner) => {
                [self.aggregates.bits(inner).and_then(|bits| self.widening(bits, bits)), None]
            }
            _ => [None; 2],
        };
        let needs_check = self.may_pass_256_bits(expr);
        let full_decimal = self.full_decimal(expr);
        self.walk_expr(expr);
        if let Expr::Negate(inner) = expr {
            convert(inner, conversions[0]);
        } else if let Expr::Binary(left, operator, right) = expr {
            convert(left, conversions[0]);
            convert(right, conversions[1]);
            if let Some(scale) = full_decimal {
                **left = verbatim(format!("toDecimal256({left}, {scale})"));
            }
            if needs_check {
                let rough = format!("(toFloat64({left}) {operator} toFloat64({right}))");
                *expr = verbatim(unwrapped(&format!("({expr})"), &rough, 0));
            }
        }
        if let Some([dividend, divisor]) = division(expr) {
            to_float(dividend);
            to_float(divisor);
            // A ratio of nothing has no value, where ClickHouse gives nan or inf.
            if constant(divisor).is_none_or(|it| it == 0.0) {
                *divisor = verbatim(format!("nullIf({divisor}, 0)"));
            }
        }
    }
}

/// A number as it is written.
pub(super) fn constant(expr: &Expr) -> Option<f64> {
    let Expr::Number(digits) = expr.without_brackets() else { return None };
    digits.parse().ok().filter(|it: &f64| it.is_finite())
}

/// Our own SQL as a node, which works because a number is printed as it was spelt.
fn verbatim(sql: String) -> Expr {
    Expr::Number(sql)
}

pub(super) fn convert(expr: &mut Expr, function: Option<&str>) {
    if let Some(function) = function {
        *expr = verbatim(format!("{function}({expr})"));
    }
}

pub(super) fn is_aggregate_call(expr: &Expr) -> bool {
    matches!(expr, Expr::Call(call) if is_aggregate(&call.name))
}

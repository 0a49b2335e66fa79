//! Decimal division, which keeps only as many digits as its dividend has.

use super::{
    finding::Finding,
    kinds::{TypeClass, kind},
    query::{Query, Value},
};
use crate::sql::shape::ExprId;

/// With this many digits, a ratio makes a percentage with two.
const ENOUGH_DIGITS: f64 = 4.0;

pub(super) fn find(query: &Query, expr: ExprId) -> Option<Finding> {
    let shape = query.shape;
    let ("/" | "divide", &[dividend, divisor]) = shape.call(expr) else { return None };
    let TypeClass::Decimal(scale) = kind(query, dividend) else { return None };
    let wants_more = match shape.parent_call(expr) {
        ("round", [_, digits]) => shape.number(*digits) > Some(f64::from(scale)),
        _ => false,
    };
    let is_short = f64::from(scale) + digits_gained(query, dividend) < ENOUGH_DIGITS;
    let is_harmful = match kind(query, divisor) {
        TypeClass::Decimal(_) => is_short,
        // An amount shared out is as precise as the amount, unless the loss is then multiplied.
        TypeClass::Integer => {
            is_short && ["*", "multiply", "sum", "avg"].contains(&shape.parent_call(expr).0)
        }
        _ => return None,
    };
    let note = format!(
        "`{}` divides a Decimal, so it keeps {scale} digits after the point and drops the rest, without rounding. Divide toFloat64({}) instead.",
        query.quoted(expr),
        query.quoted(dividend),
    );
    (is_harmful || wants_more).then(|| Finding::new(None, |_| Some(note)))
}

/// Multiplying by 100 before dividing keeps two more digits.
fn digits_gained(query: &Query, dividend: ExprId) -> f64 {
    let Value::Expr(dividend) = query.origin(dividend) else { return 0.0 };
    let ("*" | "multiply", factors) = query.shape.call(dividend) else { return 0.0 };
    factors.iter().filter_map(|factor| query.shape.number(*factor)).map(f64::log10).sum()
}

//! Division in floats, since ClickHouse cuts a Decimal's quotient to the Decimal's own scale.

use super::arithmetic::{choices, constant, convert};
use crate::{
    sql::{
        tree::{Expr, Operator, Query, visit::VisitMut},
        types::Class,
        vocabulary::listed,
    },
    tools::measure::Subject,
};

pub(super) fn to_float(expr: &mut Expr) {
    convert(expr, constant(expr).is_none().then_some("toFloat64"));
}

pub(super) fn division(expr: &mut Expr) -> Option<[&mut Expr; 2]> {
    match expr {
        Expr::Binary(dividend, Operator::Divide, divisor) => Some([dividend, divisor]),
        Expr::Call(call) if call.name == "divide" => call.arguments.get_disjoint_mut([0, 1]).ok(),
        _ => None,
    }
}

/// Whether an expression of a row has a division and a Decimal, which may then lose digits.
pub(super) fn divides_decimal(expr: &Expr, subject: Subject<'_>) -> bool {
    let is_decimal = |class: &Class| class.any(&|it| *it == Class::Decimal);
    let gives_decimal = |expr: &Expr| match expr {
        Expr::Name(name) => subject.classes(&name.0).into_iter().any(is_decimal),
        Expr::Call(call) => call.name.starts_with("toDecimal"),
        Expr::Cast(_, kind) | Expr::TextCast(_, kind) => is_decimal(kind.under_own_names().class()),
        _ => false,
    };
    let divides = |expr: &Expr| match expr {
        Expr::Call(call) => call.name == "divide",
        other => matches!(other, Expr::Binary(_, Operator::Divide, _)),
    };
    expr.contains(divides) && expr.contains(gives_decimal)
}

/// The expression of a row, with each division made in floats.
pub(super) fn in_floats(expr: &Expr) -> Expr {
    struct Divisions;
    impl VisitMut for Divisions {
        fn query(&mut self, _: &mut Query) {}

        fn expr(&mut self, expr: &mut Expr) {
            let is_quotient = is_quotient(expr);
            self.walk_expr(expr);
            division(expr).into_iter().flatten().for_each(to_float);
            // A float and a Decimal have no common type.
            if is_quotient {
                branches(expr).into_iter().for_each(to_float);
            }
        }
    }
    let mut expr = expr.clone();
    Divisions.expr(&mut expr);
    expr
}

/// Whether its value may be a quotient, or computed from one.
fn is_quotient(expr: &mut Expr) -> bool {
    match expr {
        Expr::Brackets(inner) | Expr::Negate(inner) => is_quotient(inner),
        Expr::Binary(left, Operator::Plus | Operator::Minus | Operator::Multiply, right) => {
            is_quotient(left) || is_quotient(right)
        }
        Expr::Call(call) if listed(&["abs", "round"], &call.name) => {
            call.arguments.first_mut().is_some_and(is_quotient)
        }
        _ => division(expr).is_some() || branches(expr).into_iter().any(is_quotient),
    }
}

/// The values among which it chooses.
fn branches(expr: &mut Expr) -> Vec<&mut Expr> {
    match expr {
        Expr::Case(case) => {
            case.branches.iter_mut().map(|it| &mut it.1).chain(&mut case.otherwise).collect()
        }
        Expr::Call(call) => {
            let is_value = choices(call);
            let all = call.arguments.iter_mut().enumerate();
            all.filter(|(at, _)| is_value(*at)).map(|(_, value)| value).collect()
        }
        _ => Vec::new(),
    }
}

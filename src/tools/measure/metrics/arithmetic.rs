//! What a metric does with its aggregates, written so that it neither overflows nor drops digits.

use super::{aggregate::Aggregate, exact::unwrapped, function::is_aggregate};
use crate::{
    sql::{
        tree::{self, Expr, Operator, Query, visit::VisitMut},
        types::Class,
    },
    tools::measure::Subject,
};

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

    pub(super) fn sql(&self, expr: &Expr, wide: Wide) -> String {
        let mut expr = expr.clone();
        Writer { aggregates: self, wide }.expr(&mut expr);
        expr.to_string()
    }
}

struct Writer<'a> {
    aggregates: &'a Aggregates,
    wide: Wide,
}

impl Writer<'_> {
    /// The conversion that an operand needs, so that the operation cannot wrap round.
    fn conversion(&self, operand: &Expr, operator: Operator, other: &Expr) -> Option<&'static str> {
        let aggregate = self.aggregates.find(operand)?;
        let Class::Integer { bits, .. } = aggregate.class else { return None };
        let is_fraction = matches!(other, Expr::Number(digits) if digits.contains('.'));
        let is_count = aggregate.is_total && aggregate.arguments.is_empty();
        let may_overflow = match operator {
            Operator::Multiply => !(is_count && is_small(other)),
            // A sum has had room made for it already.
            _ => bits >= 64 && !aggregate.is_total,
        };
        match bits {
            _ if !may_overflow && !is_fraction => None,
            _ if is_fraction || self.wide == Wide::Floats => Some("toFloat64"),
            ..=64 => Some("toInt128"),
            128 => Some("toInt256"),
            _ => None,
        }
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
            _ => [None; 2],
        };
        let needs_check = self.may_pass_256_bits(expr);
        self.walk_expr(expr);
        if let Expr::Binary(left, operator, right) = expr {
            convert(left, conversions[0]);
            convert(right, conversions[1]);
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

/// Whether no count of rows could overflow if multiplied by this.
fn is_small(expr: &Expr) -> bool {
    constant(expr).is_some_and(|it| it.abs() <= 1e6)
}

/// Our own SQL as a node, which works because a number is printed as it was spelt.
fn verbatim(sql: String) -> Expr {
    Expr::Number(sql)
}

fn convert(expr: &mut Expr, function: Option<&str>) {
    if let Some(function) = function {
        *expr = verbatim(format!("{function}({expr})"));
    }
}

fn to_float(expr: &mut Expr) {
    convert(expr, constant(expr).is_none().then_some("toFloat64"));
}

fn division(expr: &mut Expr) -> Option<[&mut Expr; 2]> {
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
        Expr::Name(name) => subject.columns().iter().any(|column| {
            let is_named = column.name == name.0.join(".") || name.0.first() == Some(&column.name);
            is_named && is_decimal(column.class())
        }),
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
            self.walk_expr(expr);
            division(expr).into_iter().flatten().for_each(to_float);
        }
    }
    let mut expr = expr.clone();
    Divisions.expr(&mut expr);
    expr
}

pub(super) fn is_aggregate_call(expr: &Expr) -> bool {
    matches!(expr, Expr::Call(call) if is_aggregate(&call.name))
}

//! How the rows make up a metric, which decides whether its change can be shared among them.

use super::{
    aggregate::Aggregate,
    arithmetic::{Aggregates, constant},
    function::Function,
};
use crate::{
    sql::{
        tree::{Expr, Operator},
        types::Type,
        vocabulary::listed,
    },
    tools::measure::Field,
};

/// These give 0 for 0. Their further arguments are only digits.
#[rustfmt::skip]
const KEEP_ZERO: &[&str] = &[
    "abs", "ceil", "floor", "round", "trunc", "toFloat32", "toFloat64", "toInt64", "toUInt64",
    "toDecimal64", "toDecimal128", "intDiv",
];

#[derive(Debug, Clone, Copy, PartialEq)]
pub(in crate::tools) enum Shape {
    Count,
    Distinct,
    Sum,
    Average,
    /// One sum over another, which is an average in which rows have weights.
    Ratio,
    Quantile,
    /// A lone min or max.
    Extreme,
    /// A lone function of an AggregateFunction column.
    OfStates,
    Other,
}

/// A metric as `factor` times its shape's function of `value`.
pub(super) struct Parts {
    pub(super) shape: Shape,
    pub(super) value: Option<Field>,
    /// What each row adds to a ratio's divisor.
    pub(super) weight: Option<String>,
    pub(super) factor: f64,
}

impl Parts {
    fn new(shape: Shape, value: Option<Field>) -> Self {
        Self { shape, value, weight: None, factor: 1.0 }
    }

    pub(super) fn of_one(aggregate: &Aggregate) -> Self {
        let argument = aggregate.arguments.first();
        let shape = match &aggregate.function {
            None => return Self::new(Shape::Other, None),
            _ if aggregate.reads_states() => return Self::new(Shape::OfStates, None),
            Some(Function::Count) => Shape::Count,
            Some(Function::Sum) => Shape::Sum,
            Some(Function::Distinct) => Shape::Distinct,
            Some(Function::Average) => Shape::Average,
            Some(Function::Quantile(_)) => Shape::Quantile,
            Some(Function::Min | Function::Max) => Shape::Extreme,
        };
        match (&aggregate.condition, row_value(aggregate)) {
            (None, _) => Self::new(shape, argument.cloned()),
            // The other rows stay, so that a period in which none meets the condition can be compared.
            (_, Some(value)) => Self::new(Shape::Sum, Some(number(value))),
            _ if argument.is_some_and(|it| !it.class().is_scalar()) => {
                Self::new(Shape::Other, None)
            }
            (condition, _) => {
                Self::new(shape, argument.map(|it| it.only_where(condition.as_ref())))
            }
        }
    }

    pub(super) fn of(expr: &Expr, aggregates: &Aggregates) -> Self {
        // Rounding the result leaves each row's part in it as good as unchanged.
        let expr = match expr.without_brackets() {
            Expr::Call(call) if listed(&["round"], &call.name) => {
                call.arguments.first().unwrap_or(expr)
            }
            _ => expr,
        };
        let parts = form(expr, aggregates).and_then(|form| match form {
            Form::Constant(_) => None,
            Form::Sum(terms) => match terms[..] {
                [(factor, only)] => Some(Self { factor, ..Self::of_one(only) }),
                _ => Some(Self::new(Shape::Sum, Some(number(row_sum(&terms)?)))),
            },
            Form::Ratio(dividend, divisor) => {
                let value = Some(number(row_sum(&dividend)?));
                Some(match divisor[..] {
                    [(times, only)] if only.sql == "count()" => {
                        Self { factor: 1.0 / times, ..Self::new(Shape::Average, value) }
                    }
                    _ => {
                        Self { weight: Some(row_sum(&divisor)?), ..Self::new(Shape::Ratio, value) }
                    }
                })
            }
        });
        let can_be_split = |parts: &Self| {
            let is_number = parts.value.as_ref().is_none_or(|it| it.class().is_number());
            parts.factor.is_normal()
                && !matches!(parts.shape, Shape::Extreme | Shape::OfStates)
                && (is_number || parts.shape != Shape::Quantile)
        };
        parts.filter(can_be_split).unwrap_or(Self::new(Shape::Other, None))
    }
}

/// Aggregates that are added up, each with its factor.
type Terms<'a> = Vec<(f64, &'a Aggregate)>;

enum Form<'a> {
    Constant(f64),
    Sum(Terms<'a>),
    Ratio(Terms<'a>, Terms<'a>),
}

impl Form<'_> {
    fn times(self, factor: f64) -> Self {
        match self {
            Self::Constant(number) => Self::Constant(number * factor),
            Self::Sum(terms) => Self::Sum(scaled(&terms, factor)),
            Self::Ratio(dividend, divisor) => Self::Ratio(scaled(&dividend, factor), divisor),
        }
    }

    fn plus(self, other: Self) -> Option<Self> {
        Some(match (self, other) {
            (Self::Constant(one), Self::Constant(other)) => Self::Constant(one + other),
            (Self::Sum(one), Self::Sum(other)) => Self::Sum([one, other].concat()),
            // As in `1 - errors / requests`.
            (Self::Constant(number), Self::Ratio(dividend, divisor))
            | (Self::Ratio(dividend, divisor), Self::Constant(number)) => {
                Self::Ratio([dividend, scaled(&divisor, number)].concat(), divisor)
            }
            _ => return None,
        })
    }
}

fn scaled<'a>(terms: &Terms<'a>, by: f64) -> Terms<'a> {
    terms.iter().map(|(factor, aggregate)| (factor * by, *aggregate)).collect()
}

fn form<'a>(expr: &Expr, aggregates: &'a Aggregates) -> Option<Form<'a>> {
    if let Some(aggregate) = aggregates.find(expr) {
        return Some(Form::Sum(vec![(1.0, aggregate)]));
    }
    let form = |expr| form(expr, aggregates);
    match expr.without_brackets() {
        Expr::Negate(inner) => Some(form(inner)?.times(-1.0)),
        Expr::Binary(left, operator, right) => match (form(left)?, operator, form(right)?) {
            (left, Operator::Plus, right) => left.plus(right),
            (left, Operator::Minus, right) => left.plus(right.times(-1.0)),
            (Form::Constant(factor), Operator::Multiply, other)
            | (other, Operator::Multiply, Form::Constant(factor)) => Some(other.times(factor)),
            (left, Operator::Divide, Form::Constant(divisor)) => Some(left.times(1.0 / divisor)),
            (Form::Sum(left), Operator::Divide, Form::Sum(right)) => Some(Form::Ratio(left, right)),
            _ => None,
        },
        Expr::Cast(inner, kind) if kind.under_own_names().name() == "Float64" => form(inner),
        Expr::Call(call) => match &call.arguments[..] {
            [inner] if call.name == "toFloat64" => form(inner),
            [inner, zero]
                if listed(&["nullIf", "ifNull", "coalesce"], &call.name)
                    && constant(zero) == Some(0.0) =>
            {
                form(inner)
            }
            _ => None,
        },
        other => constant(other).map(Form::Constant),
    }
}

/// What one row adds to a count or a sum. `None` for any other function.
fn row_value(aggregate: &Aggregate) -> Option<String> {
    let value = match (aggregate.function.as_ref()?, aggregate.arguments.first()) {
        _ if aggregate.reads_states() => return None,
        (Function::Count, None) => "1.0".into(),
        (Function::Count, Some(field)) => format!("toFloat64(isNotNull({}))", field.sql),
        (Function::Sum, Some(field)) => format!("ifNull(toFloat64({}), 0)", field.sql),
        _ => return None,
    };
    Some(match &aggregate.condition {
        Some(condition) => format!("if({}, {value}, 0)", condition.sql),
        None => value,
    })
}

fn row_sum(terms: &Terms) -> Option<String> {
    let term = |(factor, aggregate): &(f64, &Aggregate)| {
        Some(format!("{factor:?} * {}", row_value(aggregate).filter(|_| factor.is_finite())?))
    };
    Some(format!("({})", terms.iter().map(term).collect::<Option<Vec<_>>>()?.join(" + ")))
}

fn number(sql: String) -> Field {
    Field::typed("", sql, Type::of("Float64"))
}

/// Whether it is 0 for no rows, as a count or a sum is.
pub(super) fn is_total(expr: &Expr, aggregates: &Aggregates) -> bool {
    if let Some(aggregate) = aggregates.find(expr) {
        return aggregate.is_total;
    }
    let is_total = |expr| is_total(expr, aggregates);
    let is_factor = |expr| constant(expr).is_some_and(|it| it != 0.0);
    match expr.without_brackets() {
        Expr::Negate(inner) => is_total(inner),
        Expr::Cast(inner, kind) => kind.under_own_names().class().is_number() && is_total(inner),
        Expr::Binary(left, Operator::Plus | Operator::Minus, right) => {
            is_total(left) && is_total(right)
        }
        Expr::Binary(left, Operator::Multiply, right) if is_factor(left) => is_total(right),
        Expr::Binary(
            left,
            Operator::Multiply | Operator::Divide | Operator::IntegerDivide,
            right,
        ) => is_factor(right) && is_total(left),
        Expr::Call(call) => call.arguments.split_first().is_some_and(|(first, rest)| {
            let keeps_zero = match listed(&["ifNull", "coalesce"], &call.name) {
                true => rest.iter().all(|it| constant(it) == Some(0.0)),
                false => {
                    listed(KEEP_ZERO, &call.name) && rest.iter().all(|it| constant(it).is_some())
                }
            };
            keeps_zero && is_total(first)
        }),
        _ => false,
    }
}

//! An expression of the tree, as the rules see it.

use std::iter::once;

use crate::{
    sql::{
        tree::{Chain, Expr, Operator, Test},
        types::Type,
    },
    text::clip,
};

/// The most of the caller's SQL that a note quotes at once.
const MAX_QUOTED: usize = 80;

/// A SELECT's place in [`super::blocks::Blocks`].
pub(super) type BlockId = usize;

/// An expression, with what is needed to tell the meaning of its names.
#[derive(Clone, Copy)]
pub(super) struct Subexpr<'a> {
    /// Never a bracket or an alias, but what is inside those.
    pub(super) expr: &'a Expr,
    /// The SELECT that it is written in.
    pub(super) block: BlockId,
    /// Its own alias, or else that of the nearest expression around it. In `x + 1 AS x`, the first
    /// `x` does not mean the alias.
    pub(super) alias: Option<&'a str>,
}

impl<'a> Subexpr<'a> {
    /// An expression that is no part of another.
    pub(super) fn root(expr: &'a Expr, block: BlockId) -> Self {
        Self { expr, block, alias: None }.part(expr)
    }

    pub(super) fn part(self, expr: &'a Expr) -> Self {
        match expr {
            Expr::Brackets(inner) => self.part(inner),
            Expr::Alias(inner, alias) => Self { alias: Some(alias), ..self }.part(inner),
            _ => Self { expr, ..self },
        }
    }

    /// The function that it calls, in lower case. An operator has the name of ClickHouse's function
    /// for it, so `a / b` is `divide`, and `count(DISTINCT x)` is `countdistinct`. It is empty for
    /// anything else, and for the operators that no rule asks about.
    pub(super) fn function(self) -> String {
        let name = match self.expr {
            Expr::Call(call) => {
                let distinct = if call.is_distinct { "distinct" } else { "" };
                let filtered = if call.filter.is_some() { "if" } else { "" };
                return call.name.to_ascii_lowercase() + distinct + filtered;
            }
            Expr::Interval(interval) => {
                return format!("tointerval{}", interval.units.concat().to_ascii_lowercase());
            }
            Expr::Binary(_, operator, _) => match operator {
                Operator::Equal => "equals",
                Operator::NotEqual => "notequals",
                Operator::Less => "less",
                Operator::LessOrEqual => "lessorequals",
                Operator::Greater => "greater",
                Operator::GreaterOrEqual => "greaterorequals",
                Operator::In { is_negated: false, .. } => "in",
                Operator::In { is_negated: true, .. } => "notin",
                Operator::Like { is_negated: false, ignores_case: false } => "like",
                Operator::Like { is_negated: true, ignores_case: false } => "notlike",
                Operator::Plus => "plus",
                Operator::Minus => "minus",
                Operator::Multiply => "multiply",
                Operator::Divide => "divide",
                _ => "",
            },
            Expr::Chain(Chain::And, _) => "and",
            Expr::Chain(Chain::Or, _) => "or",
            Expr::Not(_) => "not",
            Expr::Negate(_) => "negate",
            Expr::Test(_, Test { truth: None, is_negated: false }) => "isnull",
            Expr::Test(_, Test { truth: None, is_negated: true }) => "isnotnull",
            // NOT BETWEEN has the same bounds, and so the same traps.
            Expr::Between(_) => "between",
            Expr::Cast(..) | Expr::TextCast(..) => "cast",
            Expr::Case(case) if case.subject.is_none() => "multiif",
            _ => "",
        };
        name.into()
    }

    /// Its arguments or operands, in the order written. A FILTER's condition comes last.
    pub(super) fn arguments(self) -> Vec<Self> {
        let arguments: Vec<&Expr> = match self.expr {
            Expr::Call(call) => call.arguments.iter().chain(&call.filter).collect(),
            Expr::Tuple(items) | Expr::Array(items) | Expr::Chain(_, items) => {
                items.iter().collect()
            }
            Expr::Binary(left, _, right)
            | Expr::Quantified(left, _, _, right)
            | Expr::Index(left, right)
            | Expr::Trim(_, left, right) => vec![left, right],
            Expr::Lambda(_, inner)
            | Expr::Not(inner)
            | Expr::Negate(inner)
            | Expr::Escape(inner, _)
            | Expr::Test(inner, _)
            | Expr::Cast(inner, _)
            | Expr::Extract(_, inner) => vec![inner],
            Expr::Between(between) => vec![&between.value, &between.low, &between.high],
            Expr::Interval(interval) => vec![&interval.amount],
            Expr::Case(case) => {
                let branches =
                    case.branches.iter().flat_map(|(when, then)| once(when).chain([then]));
                case.subject.iter().chain(branches).chain(&case.otherwise).collect()
            }
            _ => Vec::new(),
        };
        arguments.into_iter().map(|argument| self.part(argument)).collect()
    }

    /// What it lists, as the right side of an IN.
    pub(super) fn members(self) -> Vec<Self> {
        match self.expr {
            Expr::Tuple(_) | Expr::Array(_) => self.arguments(),
            _ => vec![self],
        }
    }

    /// Whether it is a call with OVER.
    pub(super) fn is_window(self) -> bool {
        self.expr.is_window()
    }

    /// For a name, its qualifier and its last part.
    pub(super) fn name(self) -> Option<(Option<&'a str>, &'a str)> {
        let Expr::Name(name) = self.expr else { return None };
        Some((name.qualifier(), name.last()))
    }

    pub(super) fn number(self) -> Option<f64> {
        let Expr::Number(digits) = self.expr else { return None };
        digits.replace('_', "").parse().ok()
    }

    pub(super) fn text(self) -> Option<&'a str> {
        let Expr::Text(bytes) = self.expr else { return None };
        str::from_utf8(bytes).ok()
    }

    /// The type that a cast gives.
    pub(super) fn cast_type(self) -> Option<Type> {
        match self.expr {
            Expr::Cast(_, kind) | Expr::TextCast(_, kind) => Some(Type::clone(kind)),
            _ if self.function() == "cast" => Type::parse(self.arguments().get(1)?.text()?),
            _ => None,
        }
    }

    /// Whether `part` itself, and not just an equal one, is written in it outside any subquery.
    pub(super) fn contains(self, part: Subexpr) -> bool {
        self.expr.contains(|expr| std::ptr::eq(expr, part.expr))
    }

    /// The expression as a note shows it.
    pub(super) fn quoted(self) -> String {
        clip(&self.expr.readable(), MAX_QUOTED).into_owned()
    }
}

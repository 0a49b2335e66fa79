//! The conditions that may run on hidden rows: plain comparisons of a column with constants, which
//! cannot fail on one value and not on another.

use super::constants::{self, FINEST, MICROSECONDS};
use crate::{
    catalogue::Column,
    policy::rewrite::readable::Readable,
    sql::{tree::*, types::Class},
};

/// A longer pattern could be too large to compile, which is found out only once there are rows.
const MAX_PATTERN_BYTES: usize = 200;

pub(in crate::policy::rewrite) struct Comparisons<'a, F> {
    /// The table's column that a name is sure to mean.
    column: F,
    /// What the table is called where the copies will stand.
    qualifier: &'a str,
    table: &'a Readable,
    guards: Vec<Expr>,
}

/// The conditions that AND joins, at any depth of brackets.
pub(in crate::policy::rewrite) fn conjuncts(condition: &Expr) -> Vec<&Expr> {
    match condition.without_brackets() {
        Expr::Chain(Chain::And, conditions) => conditions.iter().flat_map(conjuncts).collect(),
        condition => vec![condition],
    }
}

impl<'a, F: Fn(&Name) -> Option<&'a Column>> Comparisons<'a, F> {
    pub(in crate::policy::rewrite) fn new(
        qualifier: &'a str,
        table: &'a Readable,
        column: F,
    ) -> Self {
        Self { column, qualifier, table, guards: Vec::new() }
    }

    /// Conditions that are always true, and that must stand beside the copies.
    ///
    /// To compare a constant with a column, ClickHouse parses or scales it, which can fail. It may
    /// find that out only where some row is left to compare. A guard makes the same comparison among
    /// constants, so that it fails before any row is read.
    pub(in crate::policy::rewrite) fn into_guards(self) -> Vec<Expr> {
        self.guards
    }

    /// A copy of `condition`, if it is plain.
    pub(in crate::policy::rewrite) fn plain(&mut self, condition: &Expr) -> Option<Expr> {
        let known = self.guards.len();
        let copy = self.copy(condition);
        if copy.is_none() {
            self.guards.truncate(known);
        }
        copy
    }

    fn copy(&mut self, condition: &Expr) -> Option<Expr> {
        use Operator::*;
        Some(match condition.without_brackets() {
            Expr::Chain(chain @ (Chain::And | Chain::Or), conditions) => Expr::Chain(
                *chain,
                conditions.iter().map(|it| self.copy(it)).collect::<Option<_>>()?,
            ),
            // Versions differ on what a NOT covers, unless its brackets hold all of it.
            Expr::Not(inner) if matches!(**inner, Expr::Brackets(_) | Expr::Name(_)) => {
                Expr::Not(self.copy(inner)?.into())
            }
            Expr::Test(value, test @ Test { truth: None, .. }) => {
                Expr::Test(self.operand(value)?.0.into(), *test)
            }
            flag @ Expr::Name(_) => {
                self.operand(flag)
                    .filter(|(_, it)| matches!(it.class(), Class::Bool | Class::Integer { .. }))?
                    .0
            }
            Expr::Between(between) => {
                let (value, column) = self.operand(&between.value)?;
                let low = self.constant(column, GreaterOrEqual, &between.low)?;
                let high = self.constant(column, LessOrEqual, &between.high)?;
                Expr::Between(Between { value, is_negated: between.is_negated, low, high }.into())
            }
            Expr::Binary(left, operator @ In { .. }, list) if is_list_of_constants(list) => {
                Expr::Binary(self.operand(left)?.0.into(), *operator, list.clone())
            }
            Expr::Binary(left, operator @ Like { .. }, pattern) if is_sound_pattern(pattern) => {
                Expr::Binary(self.operand(left)?.0.into(), *operator, pattern.clone())
            }
            Expr::Binary(
                left,
                operator @ (Equal | NotEqual | Less | LessOrEqual | Greater | GreaterOrEqual),
                right,
            ) => {
                let (left, right) = match (self.operand(left), self.operand(right)) {
                    (Some((value, column)), None) => {
                        (value, self.constant(column, *operator, right)?)
                    }
                    (None, Some((value, column))) => {
                        (self.constant(column, *operator, left)?, value)
                    }
                    _ => return None,
                };
                Expr::Binary(left.into(), *operator, right.into())
            }
            _ => return None,
        })
    }

    /// A stored column whose values are all of one type. A masked one will not do, since an index
    /// also holds the values beneath its NULLs.
    fn operand(&self, expr: &Expr) -> Option<(Expr, &'a Column)> {
        let Expr::Name(name) = expr.without_brackets() else { return None };
        let column = (self.column)(name)
            .filter(|column| self.table.stored.has(&column.name) && !self.table.may_mask(column))?;
        let is_single = match column.class() {
            Class::Other => column.kind().is_enum() || column.kind().is_address(),
            kind => kind.is_scalar(),
        };
        is_single.then(|| (Expr::Name(Name::of([self.qualifier, &column.name])), column))
    }

    fn constant(&mut self, column: &Column, operator: Operator, constant: &Expr) -> Option<Expr> {
        let kind = column.class();
        let fits = fits(kind, constants::scale(constant)?);
        let needs_no_conversion = matches!(
            (kind, constant),
            (Class::Integer { .. } | Class::Float, Expr::Number(_))
                | (Class::String, Expr::Text(_))
        );
        if fits && !needs_no_conversion {
            let default = Expr::call("defaultValueOfTypeName", vec![Expr::text(&column.type_name)]);
            let value = Expr::call("assumeNotNull", vec![default]);
            let compared = Expr::Binary(value.into(), operator, constant.clone().into());
            let outcome = Expr::call("ifNull", vec![compared, Expr::number(0)]);
            self.guards.push(Expr::Binary(outcome.into(), Operator::Less, Expr::number(2).into()));
        }
        fits.then(|| constant.clone())
    }
}

/// Where the constant has more decimal places than the column, ClickHouse scales the column up to
/// match. Only a time or a small integer is sure not to overflow then.
pub(super) fn fits(column: &Class, scale: u8) -> bool {
    match column {
        _ if scale == 0 => true,
        Class::Integer { bits: 1..=32, .. } => scale <= MICROSECONDS,
        Class::Date { wide: false }
        | Class::DateTime { wide: false, .. }
        | Class::DateTime { scale: FINEST, .. } => scale <= FINEST,
        _ => column.is_time() && scale <= MICROSECONDS,
    }
}

/// ClickHouse converts such a list to the column's type before it reads a row.
fn is_list_of_constants(list: &Expr) -> bool {
    match list.without_brackets() {
        Expr::Tuple(items) | Expr::Array(items) => {
            items.iter().all(|it| constants::scale(it).is_some())
        }
        Expr::Parameter(..) => true,
        single => constants::scale(single).is_some(),
    }
}

fn is_sound_pattern(pattern: &Expr) -> bool {
    let Expr::Text(bytes) = pattern else { return false };
    bytes.len() <= MAX_PATTERN_BYTES && str::from_utf8(bytes).is_ok() && !bytes.ends_with(b"\\")
}

//! Puts one of the caller's expressions in terms of a probe's own names.

use std::{collections::BTreeSet, mem::take};

use super::{ProbeWriter, sampled};
use crate::{
    advice::traps::{
        resolver::{Meaning, SourceColumn},
        subexpr::{BlockId, Subexpr},
    },
    sql::tree::{Expr, Query, visit::VisitMut},
};

/// Aliases of aliases can make a probe far longer than its statement, so copies count as work.
const BYTES_PER_STEP: usize = 8;

impl ProbeWriter<'_> {
    /// A copy in which each name is replaced, until only the sampled sources' `columns` are left.
    pub(super) fn expand(
        &self,
        meaning: Meaning,
        unhidden: Option<SourceColumn>,
        depth: usize,
        columns: &mut BTreeSet<(usize, String)>,
    ) -> Option<Expr> {
        let depth = depth.checked_sub(1)?;
        let next = match meaning {
            Meaning::Column(column) if column.block == self.block => {
                columns.insert((column.source, column.name.into()));
                return Some(sampled(column));
            }
            Meaning::Subexpr(subexpr) if subexpr.name().is_none() => {
                // The first step is taken before the expression is measured, which walks all of it.
                self.resolver.spend(1)?;
                self.resolver.spend(subexpr.expr.to_string().len() / BYTES_PER_STEP)?;
                let mut copy = subexpr.expr.clone();
                let mut expansion = Expansion {
                    writer: self,
                    block: subexpr.block,
                    alias: subexpr.alias.map(String::from),
                    parameters: Vec::new(),
                    unhidden,
                    depth,
                    columns,
                    has_failed: false,
                };
                expansion.expr(&mut copy);
                return (!expansion.has_failed).then_some(copy);
            }
            Meaning::Subexpr(subexpr) => match unhidden {
                Some(column) if subexpr.name() == Some((None, column.name)) => {
                    Meaning::Column(column)
                }
                _ => self.resolver.follow(meaning)?,
            },
            Meaning::Column(_) => self.resolver.follow(meaning)?,
        };
        self.expand(next, None, depth, columns)
    }
}

/// Replaces the names in a copy of one expression, and takes out its aliases.
struct Expansion<'a> {
    writer: &'a ProbeWriter<'a>,
    block: BlockId,
    /// As [`Subexpr::alias`].
    alias: Option<String>,
    /// Those of the lambdas around the present part.
    parameters: Vec<String>,
    unhidden: Option<SourceColumn<'a>>,
    depth: usize,
    columns: &'a mut BTreeSet<(usize, String)>,
    has_failed: bool,
}

impl VisitMut for Expansion<'_> {
    /// A subquery's names are its own.
    fn query(&mut self, _: &mut Query) {}

    fn expr(&mut self, expr: &mut Expr) {
        self.has_failed |= self.depth == 0;
        if self.has_failed {
            return;
        }
        self.depth -= 1;
        match expr {
            Expr::Name(name) if name.0.first().is_some_and(|it| self.parameters.contains(it)) => {}
            Expr::Name(_) => {
                let subexpr = Subexpr { expr, block: self.block, alias: self.alias.as_deref() };
                let meaning = Meaning::Subexpr(subexpr);
                match self.writer.expand(meaning, self.unhidden, self.depth, self.columns) {
                    Some(expanded) => *expr = expanded,
                    None => self.has_failed = true,
                }
            }
            Expr::Alias(inner, alias) => {
                let outer = self.alias.replace(take(alias));
                self.expr(inner);
                self.alias = outer;
                *expr = take(inner);
            }
            Expr::Lambda(parameters, body) => {
                let outer = self.parameters.len();
                self.parameters.extend_from_slice(parameters);
                self.expr(body);
                self.parameters.truncate(outer);
            }
            _ => self.walk_expr(expr),
        }
        self.depth += 1;
    }
}

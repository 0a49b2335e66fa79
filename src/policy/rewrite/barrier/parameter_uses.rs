//! Finds where a view's parameters meet its columns, which may hold hidden values.

use std::collections::HashMap;

use super::column_types::{ColumnTypes, Place};
use crate::sql::{
    tree::{
        visit::{Visit, VisitMut},
        *,
    },
    vocabulary::listed,
};

/// Given constants after their first argument, these fail for every row or for none.
#[rustfmt::skip]
const TAKE_PATTERNS: &[&str] = &[
    "match", "hasToken", "hasTokenCaseInsensitive", "multiSearchAny", "multiSearchAnyCaseInsensitive",
    "position", "positionCaseInsensitive", "positionUTF8", "positionCaseInsensitiveUTF8", "like",
    "ilike", "toTimeZone", "toStartOfInterval",
];

/// The same, whichever of their arguments are constants.
#[rustfmt::skip]
const TAKE_ANY: &[&str] = &[
    "has", "hasAny", "hasAll", "mapContains", "startsWith", "endsWith", "dateTrunc", "date_trunc",
    "quantile", "quantiles", "quantileExact", "topK",
];

/// These add nothing that could fail to an operand that has both a parameter and a column.
#[rustfmt::skip]
const PASS_ON: &[&str] = &[
    "lower", "upper", "empty", "notEmpty", "isNull", "isNotNull", "not", "if", "multiIf", "round",
    "count", "sum", "avg", "min", "max", "any", "uniq", "uniqExact", "countIf", "sumIf", "avgIf",
    "minIf", "maxIf", "anyIf", "uniqIf", "uniqExactIf",
];

/// A node with a column in some of its operands, and a parameter in others.
pub(in crate::policy::rewrite) enum Use {
    Comparison { expr: Expr, column: Expr, constants: Vec<Expr> },
    Function(Expr),
}

/// Each with the sources of its SELECT. `None` if a parameter is used in some form that is not known to be harmless.
pub(in crate::policy::rewrite) fn uses(
    mut view: Tree,
    types: &ColumnTypes,
) -> Option<Vec<(Use, Vec<Place>)>> {
    let mut aliases = Aliases { types, values: HashMap::new() };
    Visit::tree(&mut aliases, &view);
    VisitMut::tree(&mut aliases, &mut view);
    let outermost = match &view.body {
        Body::Query(query) => query.only_select(),
        _ => None,
    };
    let mut finder = Finder { outermost, sources: Vec::new(), found: Some(Vec::new()) };
    finder.tree(&view);
    finder.found
}

pub(super) fn is_column(expr: &Expr) -> bool {
    match expr {
        Expr::Parameter(_, kind) => kind.name() == "Identifier",
        _ => matches!(expr, Expr::Name(_)),
    }
}

fn is_parameter(expr: &Expr) -> bool {
    matches!(expr, Expr::Parameter(..)) && !is_column(expr)
}

/// A subquery counts by its result, since its own conditions are looked at by themselves.
fn has_parameter(expr: &Expr) -> bool {
    let gives_one = |query: &Query| {
        query.only_select().is_none_or(|select| select.items.iter().any(has_parameter))
    };
    expr.contains(|part| {
        is_parameter(part) || matches!(part, Expr::Subquery(query) if gives_one(query))
    })
}

/// Reads the view's aliases, and then writes each out where it is used.
struct Aliases<'a> {
    types: &'a ColumnTypes,
    values: HashMap<String, Expr>,
}

impl Visit for Aliases<'_> {
    fn expr(&mut self, expr: &Expr) {
        if let Expr::Alias(value, name) = expr {
            let is_new = !self.values.contains_key(name) && self.types.first(name).is_none();
            if is_new || has_parameter(value) {
                self.values.insert(name.clone(), (**value).clone());
            }
        }
        Visit::walk_expr(self, expr);
    }
}

impl VisitMut for Aliases<'_> {
    /// Inside its own expression, an alias's name means the column.
    fn expr(&mut self, expr: &mut Expr) {
        let alias = match expr {
            Expr::Name(name) => self.values.remove_entry(name.last()),
            Expr::Alias(_, name) => self.values.remove_entry(name),
            _ => None,
        };
        let Some((name, value)) = alias else { return VisitMut::walk_expr(self, expr) };
        if matches!(expr, Expr::Name(_)) {
            *expr = Expr::Brackets(value.clone().into());
        }
        VisitMut::walk_expr(self, expr);
        self.values.insert(name, value);
    }
}

struct Finder<'a> {
    outermost: Option<&'a Select>,
    /// Those of the SELECT whose expressions are being checked.
    sources: Vec<Place>,
    found: Option<Vec<(Use, Vec<Place>)>>,
}

impl Finder<'_> {
    fn check(&mut self, expr: &Expr) {
        use Operator::*;
        if !has_parameter(expr) || !expr.contains(is_column) {
            return;
        }
        let operands = expr.operands();
        let constants: Vec<_> =
            operands.iter().filter(|it| has_parameter(it) && !it.contains(is_column)).collect();
        let is_fixed = |operand: &Expr| !operand.contains(is_column);
        let is_first_varying = operands.iter().skip(1).all(is_fixed);
        let has_subquery = |it: &&Expr| it.contains(|part| matches!(part, Expr::Subquery(_)));
        let found = match expr {
            Expr::Brackets(_) | Expr::Alias(..) | Expr::Not(_) | Expr::Test(..) => None,
            Expr::Chain(Chain::And | Chain::Or, _) => None,
            // ClickHouse converts a set before it reads a row.
            Expr::Binary(value, In { .. }, set) if !set.contains(is_column) => {
                return self.check(value);
            }
            _ if constants.iter().any(has_subquery) => return self.refuse(),
            Expr::Call(call) if constants.is_empty() && listed(PASS_ON, &call.name) => None,
            Expr::Binary(_, Plus | Minus | Multiply | Divide, _) if constants.is_empty() => None,
            // A constant condition leaves one branch, and the others are never run.
            Expr::Call(call)
                if call.name == "if"
                    && operands.first().is_some_and(is_fixed)
                    && constants.len() <= 1 =>
            {
                None
            }
            Expr::Between(_)
            | Expr::Binary(
                _,
                Equal | NotEqual | Less | LessOrEqual | Greater | GreaterOrEqual,
                _,
            ) => {
                let mut columns = operands.iter().filter(|it| !is_fixed(it));
                let (Some(column), None) = (columns.next(), columns.next()) else {
                    return self.refuse();
                };
                let constants = constants.iter().map(|it| (**it).clone()).collect();
                Some(Use::Comparison { expr: expr.clone(), column: column.clone(), constants })
            }
            Expr::Index(..) | Expr::Binary(_, Like { .. } | Regexp, _) if is_first_varying => {
                Some(Use::Function(expr.clone()))
            }
            Expr::Call(call)
                if listed(TAKE_ANY, &call.name)
                    || listed(TAKE_PATTERNS, &call.name) && is_first_varying =>
            {
                Some(Use::Function(expr.clone()))
            }
            _ => return self.refuse(),
        };
        if let Some(all) = &mut self.found {
            all.extend(found.map(|found| (found, self.sources.clone())));
        }
        operands.iter().for_each(|operand| self.check(operand));
    }

    /// For what is computed from the rows that the view's conditions have left. That a bad argument
    /// fails there tells only that there are some, so it need not be tried.
    fn check_result(&mut self, expr: &Expr) {
        let known = self.found.as_ref().map_or(0, Vec::len);
        self.check(expr);
        self.found.iter_mut().for_each(|found| found.truncate(known));
    }

    fn refuse(&mut self) {
        self.found = None;
    }
}

/// Whether it scales or shifts a value that the caller could just as well read as it is.
fn is_scaled_value(item: &Expr) -> bool {
    use Operator::{Divide, Minus, Multiply, Plus};
    let Expr::Binary(left, Plus | Minus | Multiply | Divide, right) = item.core() else {
        return false;
    };
    let is_pair =
        |value: &Expr, constant: &Expr| !has_parameter(value) && !constant.contains(is_column);
    is_pair(left, right) || is_pair(right, left)
}

impl Visit for Finder<'_> {
    fn select(&mut self, select: &Select) {
        let place = |source: &Source| {
            let table = if let Relation::Table(name) = &source.relation {
                Some(name.clone())
            } else {
                None
            };
            (source.qualifier().unwrap_or_default().to_owned(), table)
        };
        self.sources = select.sources().map(place).collect();
        let joins = select.joins().flat_map(|join| &join.on);
        let arrays = select.from.iter().flat_map(|item| match item {
            FromItem::ArrayJoin { arrays, .. } => arrays.as_slice(),
            FromItem::Source(..) => &[],
        });
        let conditions = [&select.prewhere, &select.filter, &select.having, &select.qualify];
        conditions.into_iter().flatten().chain(joins).chain(arrays).for_each(|it| self.check(it));
        let is_last = self.outermost.is_some_and(|it| std::ptr::eq(it, select))
            && select.having.is_none()
            && select.qualify.is_none();
        let shows_all = is_last && select.limit_by.is_none() && select.limit == Limit::default();
        let is_shown = |expr: &Expr| select.items.iter().any(|item| item.core() == expr.core());
        let keys = select.order.iter().map(|order| &order.key).chain(&select.group.keys);
        let computed = select.items.iter().chain(keys).chain(select.group.sets.iter().flatten());
        for expr in computed.filter(|it| !(shows_all && is_scaled_value(it) && is_shown(it))) {
            if is_last { self.check_result(expr) } else { self.check(expr) }
        }
        self.walk_select(select);
    }

    /// Another view, which is named with its database, may use the argument in any way.
    fn source(&mut self, source: &Source) {
        if let Relation::Function { name, arguments, .. } = &source.relation
            && name.single().is_none()
            && arguments.iter().any(has_parameter)
        {
            self.refuse();
        }
        self.walk_source(source);
    }
}

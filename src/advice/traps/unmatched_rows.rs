//! An outer join's 0 and '' taken for NULL.

use super::{
    finding::Finding,
    query::{Query, SourceColumn, Value},
    sample::{Sample, down_to_joins, row_number},
};
use crate::sql::shape::{Clause, ExprId, Node};

/// Aggregates that skip a NULL, and whose result a 0 changes.
const SKIP_NULLS: &[&str] =
    &["count", "countdistinct", "uniq", "uniqexact", "avg", "min", "median", "quantile"];

pub(super) fn find(query: &Query, expr: ExprId) -> Option<Finding> {
    let shape = query.shape;
    let (name, arguments) = shape.call(expr);
    let (value, rest) = arguments.split_first()?;
    let effect = match (name, rest) {
        ("isnull", []) if !is_beside_test_for_default(query, expr, *value) => "is never true",
        ("isnotnull", []) => "is always true",
        ("coalesce" | "ifnull", [fallback, ..]) if !is_default(query, *fallback) => {
            "never falls back"
        }
        (_, []) if SKIP_NULLS.contains(&name) => "includes those rows",
        (_, [_]) if SKIP_NULLS.contains(&name.strip_suffix("if")?) => "includes those rows",
        _ => return None,
    };
    let has_outer_join =
        shape.selects.iter().flat_map(|select| &select.sources).any(|source| source.is_optional);
    if !has_outer_join || shape.exprs[expr].clause == Clause::On || query.is_on("join_use_nulls") {
        return None;
    }
    let column = query.meanings(Value::Expr(*value)).find_map(|meaning| match meaning {
        Value::Column(column) if query.source(column).is_optional => Some(column),
        _ => None,
    })?;
    // An unqualified USING column takes its value from whichever side has one.
    let is_bare = matches!(shape.exprs[*value].node, Node::Name { qualifier: None, .. });
    let mut using = shape.selects[column.select].sources.iter().flat_map(|source| &source.using);
    let is_nullable = matches!(query.origin(*value), Value::Column(stored) if query.stored_type(stored).is_some_and(|name| name.contains("Nullable(")));
    if is_nullable || is_bare && using.any(|name| name == column.name) {
        return None;
    }
    let probe = probe(query, expr, column, rest.first().copied().filter(|_| name.ends_with("if")));
    let (call, value) = (query.quoted(expr), query.quoted(*value));
    Some(Finding::new(probe, move |measures| {
        let measure = match measures.map(|measures| (measures.values, measures.is_exact)) {
            Some(((0.0, joined), is_exact)) if is_exact || joined > 0.0 => return None,
            Some(((unmatched, joined), true)) => format!(" ({unmatched} of {joined} rows)"),
            _ => String::new(),
        };
        Some(format!(
            "Where the outer join finds no match{measure}, `{value}` is its type's default, such as 0 or '', and not NULL, so `{call}` {effect}. Add SETTINGS join_use_nulls = 1."
        ))
    }))
}

/// Counts the made-up rows in which the column is not NULL, so a profile's `join_use_nulls` shows.
fn probe<'a>(
    query: &Query<'a>,
    expr: ExprId,
    column: SourceColumn<'a>,
    condition: Option<ExprId>,
) -> Option<String> {
    let selects = down_to_joins(query, query.shape.exprs[expr].select);
    let is_direct = selects.last() == Some(&column.select);
    let mut sample = Sample::new(
        query,
        if is_direct { &selects } else { std::slice::from_ref(&column.select) },
        expr,
    )?;
    if let Some(condition) = condition.filter(|_| is_direct) {
        sample.keep_where(condition)?;
    }
    let is_made_up =
        format!("{} = 0 AND isNotNull({})", row_number(column.source), sample.column(column));
    sample.probe(&[is_made_up], ["countIf(_v0)", "count()"])
}

fn is_default(query: &Query, expr: ExprId) -> bool {
    match &query.shape.exprs[expr].node {
        Node::Number(number) => *number == 0.0,
        Node::Text(text) => text.is_empty(),
        _ => false,
    }
}

/// As in `x IS NULL OR x = 0`, which is right either way.
fn is_beside_test_for_default(query: &Query, test: ExprId, value: ExprId) -> bool {
    let ("or", sides) = query.shape.parent_call(test) else { return false };
    sides.iter().any(|side| match query.shape.call(*side) {
        ("=" | "==", [left, right]) => {
            query.quoted(*left) == query.quoted(value) && is_default(query, *right)
        }
        _ => false,
    })
}

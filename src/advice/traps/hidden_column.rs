//! An alias that hides the column being filtered.

use super::{
    finding::Finding,
    query::{Query, SourceColumn, Value},
    sample::Sample,
};
use crate::sql::shape::{Clause, ExprId, Node};

pub(super) fn find(query: &Query, expr: ExprId) -> Option<Finding> {
    let (shape, used) = (query.shape, &query.shape.exprs[expr]);
    let (Node::Name { name, .. }, Clause::Filter) = (&used.node, used.clause) else { return None };
    let alias = query.alias(expr)?;
    if matches!(&shape.exprs[alias].node, Node::Name { name: same, .. } if same == name) {
        return None;
    }
    let column = query.column(used.select, None, name).filter(|column| query.exists(*column))?;
    if query.meaning(Value::Expr(alias)) == Some(Value::Column(column)) {
        return None;
    }
    let (name, meaning) = (query.quoted(expr), query.quoted(alias));
    Some(Finding::unless_harmless(
        probe(query, expr, column),
        format!(
            "In the filter, `{name}` means the alias of `{meaning}`, which hides the column of that name."
        ),
        "that the column would filter differently",
        "To filter on the column, give the alias another name.".into(),
    ))
}

fn probe<'a>(query: &Query<'a>, expr: ExprId, column: SourceColumn<'a>) -> Option<String> {
    let filters = &query.shape.selects[column.select].filters;
    let filter = *filters.iter().find(|filter| query.shape.holds(**filter, expr))?;
    let mut sample = Sample::new(query, &[column.select], expr)?;
    let (written, meant) =
        (sample.write(filter)?, sample.write_with(filter, Some((expr, column)))?);
    let differs = format!("ifNull({}, 0) != ifNull({}, 0)", written.sql, meant.sql);
    sample.probe(&[differs], ["countIf(_v0)", "count()"])
}

//! How much of a result looks as if nothing had matched.

use serde_json::value::RawValue;

use crate::{
    clickhouse::RowSet,
    sql::{
        tree::{Expr, Relation, Tree},
        types::Type,
        vocabulary::is_aggregate,
    },
    text::to_json,
};

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Blank {
    Nothing,
    /// It has only zeros, empty texts and NULLs.
    Column,
    /// There are no rows, or every number is blank in rows that may come from none.
    All,
}

impl Blank {
    pub(super) fn of(rows: &RowSet, tree: &Tree) -> Self {
        let mut columns = vec![true; rows.columns.len()];
        for row in rows.rows::<Vec<&RawValue>>().flatten() {
            columns.iter_mut().zip(row).for_each(|(column, cell)| *column &= is_blank(cell));
            if !columns.contains(&true) {
                return Self::Nothing;
            }
        }
        let is_number = |kind: &Type| kind.class().is_number();
        let mut numbers = rows.kinds.iter().zip(&columns).filter(|it| is_number(it.0)).peekable();
        let is_all =
            numbers.peek().is_some() && numbers.all(|it| *it.1) || !columns.contains(&false);
        if is_all && (rows.len() == 0 || !gives_only_rows_that_matched(tree)) {
            Self::All
        } else {
            Self::Column
        }
    }
}

/// Whether a row of the result shows that a stored row met the filters, even if it is all zeros.
fn gives_only_rows_that_matched(tree: &Tree) -> bool {
    let Some(select) = tree.select_query().and_then(|it| it.only_select()) else { return false };
    let sums_up = |it: &Expr| matches!(it, Expr::Call(call) if is_aggregate(&call.name));
    select.from.len() == 1
        && select.sources().all(|source| matches!(source.relation, Relation::Table(_)))
        && select.with.items.is_empty()
        && !tree.has_value_subquery()
        && select.order.iter().all(|order| order.fill.is_none())
        && (!select.group.keys.is_empty() || !select.items.iter().any(|it| it.contains(sums_up)))
}

pub(super) fn has_blank_cell(rows: &RowSet) -> bool {
    rows.rows::<Vec<&RawValue>>().flatten().flatten().any(is_blank)
}

/// Whether the result's column of this name has `text` in some row.
pub(super) fn shows(rows: &RowSet, column: &str, text: &str) -> bool {
    let Some(at) = rows.columns.iter().position(|name| name == column) else { return false };
    let json = to_json(text);
    rows.rows::<Vec<&RawValue>>()
        .flatten()
        .any(|row| row.get(at).is_some_and(|it| it.get() == json))
}

fn is_blank(cell: &RawValue) -> bool {
    match cell.get().trim_matches('"') {
        "null" | "nan" | "[]" => true,
        text => text.bytes().all(|byte| matches!(byte, b'0' | b'.')),
    }
}

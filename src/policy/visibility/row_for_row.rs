//! Whether a LIMIT on a table also limits what is read beneath it.

use super::visible::VisibleTable;
use crate::{
    catalogue::Table,
    sql::{
        tree::{Expr, FromItem, Relation, Select},
        vocabulary::is_aggregate,
    },
};

impl VisibleTable {
    /// It does not through a view that filters, joins, groups, sorts or merges.
    pub(crate) fn stops_at_limit(&self) -> bool {
        !self.reads(|table| table.engine == "View" && !table.is_system() && !is_row_for_row(table))
    }
}

fn is_row_for_row(view: &Table) -> bool {
    let Some(tree) = view.query().and_then(|query| query.parse()) else { return false };
    let Some(select) = tree.select_query().and_then(|it| it.only_select()) else { return false };
    let [FromItem::Source(_, source)] = &select.from[..] else { return false };
    let needs_other_rows = |expr: &Expr| match expr {
        Expr::Call(call) => {
            call.over.is_some() || is_aggregate(&call.name) || call.name == "arrayJoin"
        }
        Expr::Matcher(matcher) => !matcher.transformers.is_empty(),
        _ => false,
    };
    let bare = Select { end: select.end, ..Select::of(select.items.clone(), source.clone()) };
    *select == bare
        && matches!(source.relation, Relation::Table(_))
        && !source.is_final
        && !tree.has_value_subquery()
        && source.sample.is_none()
        && !select.items.iter().any(|item| item.contains(needs_other_rows))
}

//! What the server may read of a table unasked, whatever its size.

use super::{
    joins::Joins,
    source::{ALIAS, unmerged},
    subject::Subject,
};
use crate::{
    advice::is_large,
    call::{Call, MAX_OWN_ROWS},
    policy::{VisibleTable, discovery},
    sql::quote::{self, literal},
};

/// The LIMIT of a read that nothing else bounds. Each thread reads on to the end of its block.
pub(crate) const MAX_SCANNED: u64 = MAX_OWN_ROWS / 5 * 4;

/// Whether `sql`, which reads `table`, may be run unasked. Where the table's size is hidden or not
/// known it may, and so it should have a LIMIT as well.
pub(crate) async fn affords(call: &Call, table: &VisibleTable, sql: &str) -> bool {
    !is_large(call, table).await
        || rows_to_read(call, table, sql).await.is_some_and(|rows| rows <= MAX_OWN_ROWS)
}

/// `None` if that cannot be told without reading any.
pub(super) async fn rows_to_read(call: &Call, table: &VisibleTable, sql: &str) -> Option<u64> {
    if discovery::runs_subqueries(table) {
        return None;
    }
    discovery::rows_to_read(&call.sampling().catalogue(), table, sql).await
}

/// What follows FROM to learn the type of an expression. Even under `LIMIT 0` a view runs its
/// subqueries, so for a large one, or a caller's SELECT, this is no rows with the same columns.
pub(super) async fn outline(call: &Call, subject: Subject<'_>) -> String {
    let joins = subject.joins().map(Joins::outline).unwrap_or_default();
    if let Some(schema) = subject.table()
        && (schema.table.engine() != "View" || !is_large(call, &schema.table).await)
    {
        return unmerged(schema) + &joins;
    }
    let columns = subject.columns().iter().map(|it| (&*it.name, it.type_name.clone()));
    format!("{} AS {ALIAS}{joins}", no_rows(columns))
}

/// A subquery that has columns of these names and types.
pub(super) fn no_rows<'a>(columns: impl Iterator<Item = (&'a str, String)>) -> String {
    let columns = columns.map(|(name, kind)| {
        format!("materialize(defaultValueOfTypeName({})) AS {}", literal(&kind), quote::name(name))
    });
    format!("(SELECT {} WHERE 0)", columns.collect::<Vec<_>>().join(", "))
}

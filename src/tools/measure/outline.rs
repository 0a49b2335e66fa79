//! Sources with the columns of a subject and no rows, from which ClickHouse can tell types.

use super::{
    joins::Joins,
    source::{ALIAS, unmerged},
    subject::Subject,
};
use crate::{
    call::{Call, allowance::is_large},
    sql::quote::{self, literal},
};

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

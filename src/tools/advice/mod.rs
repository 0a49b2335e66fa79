//! What to tell a model beyond the rows or the error. Advice never fails a call.

mod recover;
mod unmerged;

pub(super) use self::{
    recover::{keys_to_filter_on, next_step},
    unmerged::unmerged_rows,
};
use crate::sql::{Statement, is_allowed_table_function, outline::TableRef};

/// Each mention of a table or view, with its database and name.
pub(super) fn mentions<'a>(
    statement: &'a Statement,
    default_database: &'a str,
) -> Vec<(&'a TableRef<'a>, &'a str, &'a str)> {
    let outline = &statement.outline;
    let is_function =
        |table: &TableRef| table.is_call() && is_allowed_table_function(&table.parts.join("."));
    let tables =
        outline.tables.iter().filter(|table| !outline.names_cte(table) && !is_function(table));
    tables
        .filter_map(|table| {
            table.resolve(default_database).map(|(database, name)| (table, database, name))
        })
        .collect()
}

//! Whether a table's figures may take in rows that do not count, told without naming anything hidden.

use super::{runs_subqueries, stored_rows};
use crate::{
    call::MAX_OWN_ROWS,
    catalogue::{
        TTL,
        engines::{DELETE_FLAGS, Merging},
        lookups::{
            self,
            row_policies::{self, Filtering},
        },
    },
    error::Result,
    policy::{ScopedCatalogue, TableSchema, VisibleTable},
    store::Age,
    text::find_word,
};

/// For a view whose SELECT the caller may not know: whether it reads a table that keeps old or
/// deleted rows, and has none of the words with which it could leave them out.
pub(crate) async fn may_pass_on_stale_rows(
    scoped: &ScopedCatalogue,
    view: &TableSchema,
) -> Result<bool> {
    let gathered = &view.table.catalogue.tables;
    let tables = gathered.with_sources(std::slice::from_ref(&view.table.table));
    let says = |word: &str| {
        tables.iter().filter_map(|it| it.query()).any(|it| find_word(&it.sql, word).is_some())
    };
    for table in &tables {
        let Some(merging) = gathered.merging(table) else { continue };
        let idiom = if merging == Merging::Replacing { "argMax" } else { "GROUP" };
        if !["FINAL", "final", idiom].into_iter().any(says) {
            return Ok(true);
        }
        if gathered.get(&table.database, &table.name).is_none() {
            continue;
        }
        let columns = scoped.catalogue.columns(table, false, Age::AtMost(TTL)).await?.value;
        let mut flags = columns.every().filter(|it| DELETE_FLAGS.contains(&&*it.name));
        if flags.any(|flag| !says(&flag.name) && view.column(&flag.name).is_err()) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether the view gives the same rows as its SELECT would by itself. It may not if it has
/// parameters, rights or a row policy of its own.
pub(crate) async fn is_only_its_query(
    scoped: &ScopedCatalogue,
    view: &VisibleTable,
) -> Result<bool> {
    let runs_as_reader = view.table.parsed().is_some_and(|definition| !definition.has_own_rights);
    if !runs_as_reader || !view.table.parameters().is_empty() {
        return Ok(false);
    }
    let filtering = match view.catalogue.filtering(&view.table) {
        Some(tried) => tried.clone(),
        // A plan of the view would show its policy, but would also run its subqueries.
        None if runs_subqueries(view) && stored_rows(scoped, view).await > Some(MAX_OWN_ROWS) => {
            let declared = row_policies::is_declared(&scoped.reader, &view.table).await;
            return Ok(matches!(declared, Ok(false)));
        }
        None => row_policies::any(&scoped.reader_in(view.database()).await?, &view.table).await?,
    };
    Ok(matches!(filtering, Filtering::Missing))
}

/// Whether the table's size takes in rows that a lightweight DELETE has masked.
pub(crate) async fn has_masked_rows(
    scoped: &ScopedCatalogue,
    table: &VisibleTable,
) -> Result<bool> {
    if scoped.hides_size_of(table) {
        return Ok(false);
    }
    let reader = scoped.reader_in(table.database()).await?;
    lookups::has_masked_rows(&reader, &table.storage().table).await
}

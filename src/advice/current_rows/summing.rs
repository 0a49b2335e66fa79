//! What a Summing table does to its rows as it merges them.

use super::{Uses, condition::Condition, names};
use crate::{
    catalogue::{Column, engines::Merging},
    policy::TableSchema,
    sql::types::Class,
    text::list_some,
};

/// FINAL drops a row if the summed columns that the query reads are all zero, so all must be read.
pub(super) fn keep_zeros(schema: &TableSchema) -> Option<Condition> {
    // The engine also merges states, and Nested columns whose name ends in Map.
    let is_merged =
        |it: &&Column| matches!(it.class(), Class::State(_)) || it.name.contains("Map.");
    let columns = summed(schema).into_iter().chain(stored(schema).filter(is_merged));
    let columns: Vec<_> = columns.map(|column| column.name.clone()).collect();
    (columns.len() > 1).then_some(Condition::Reads(columns))
}

/// The stored columns that are not in the sorting key. There are none if the key is not known.
pub(super) fn outside_key(schema: &TableSchema) -> Vec<&Column> {
    let key = &schema.sorting_key;
    stored(schema).filter(|column| !key.is_empty() && !names(key, column)).collect()
}

fn stored(schema: &TableSchema) -> impl Iterator<Item = &Column> {
    schema.columns.iter().filter(|column| !column.is_alias() && !column.is_ephemeral())
}

/// The columns that the engine lists, or else every number outside the keys.
fn summed(schema: &TableSchema) -> Vec<&Column> {
    let listed = schema.engine_columns();
    if !listed.is_empty() {
        return listed.into_iter().flatten().collect();
    }
    let keys = [&schema.sorting_key, &schema.partition_key];
    let is_summed =
        |column: &&Column| column.class().is_number() && !keys.iter().any(|key| names(key, column));
    stored(schema).filter(is_summed).collect()
}

pub(super) const SPLIT_TOTALS: &str = "A key of this table may have a partial row on each shard. That changes no sum or merged state, but can change other metrics, and groups or filters by a column outside the sorting key.";

/// Whether a query gives the same however the rows of a key are split.
pub(super) fn takes_split_totals(schema: &TableSchema, uses: &Uses) -> bool {
    let is_in = |sql: &&str| outside_key(schema).iter().any(|column| names(sql, column));
    let merges_state = |sql: &&str| {
        stored(schema).any(|column| matches!(column.class(), Class::State(_)) && names(sql, column))
    };
    let sums = uses.only_sums && schema.table.merging() == Some(Merging::Summing);
    (sums || uses.metrics.iter().all(merges_state))
        && !uses.groups.iter().chain(&uses.filters).any(is_in)
}

pub(super) fn notes(schema: &TableSchema, uses: &Uses) -> Vec<String> {
    if schema.table.merging() != Some(Merging::Summing) {
        return Vec::new();
    }
    let is_in = |parts: &[&str], column: &Column| parts.iter().any(|sql| names(sql, column));
    let summed = summed(schema);
    let mut notes = Vec::new();

    let mut loose = outside_key(schema);
    // A filter on a summed column tests the key's total, which is a fair question.
    loose.retain(|column| {
        is_in(&uses.groups, column)
            || is_in(&uses.filters, column) && !summed.iter().any(|it| it.name == column.name)
    });
    if !loose.is_empty() {
        notes.push(format!(
            "This table sums the rows that share a sorting key, and does not keep apart the values of a column outside that key. So figures split or filtered by {} can be wrong. Use the key's columns: {}.",
            list_some(loose.iter().map(|column| format!("`{}`", column.name))),
            schema.sorting_key
        ));
    }
    for column in summed.iter().filter(|column| is_in(&uses.metrics, column)) {
        if let Class::Integer { bits: bits @ 8..=32, is_signed } = column.class() {
            notes.push(format!(
                "This table sums `{}` in its own type, {}, so a key's total that passes {} wraps round (overflows) and the figure is wrong. The column needs a wider type.",
                column.name,
                column.kind().shown(),
                (1_u64 << (bits - u16::from(*is_signed))) - 1
            ));
        }
    }
    if !uses.only_sums && schema.has_hidden_columns() {
        notes.push("A row of this table is left out if all its summed columns in your scope are zero. That changes no sum, but can change other metrics.".into());
    }
    notes
}

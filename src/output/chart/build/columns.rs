//! Which of a query's columns are the series and which the numbers. The first is x.

use std::{collections::HashSet, ops::Range};

use super::cells::{CellGrid, label};
use crate::{
    output::chart::model::{ChartKind, Unfit},
    sql::types::Class,
};

pub(super) struct Roles {
    /// Empty where each column of numbers is a series. The columns before it are x.
    pub(super) series: Range<usize>,
    pub(super) numbers: Vec<usize>,
    /// Columns among the numbers that hold something else.
    pub(super) unused: Vec<usize>,
}

pub(super) fn roles(table: &CellGrid, kind: ChartKind) -> Result<Roles, Unfit> {
    let types = &table.types;
    let width = table.types.len();
    let unfit = if kind == ChartKind::Heatmap { Unfit::NotAGrid } else { Unfit::NoNumbers };
    // A Bool before a number splits it into series. Alone, it is 0 or 1.
    let first = (1..width).find(|column| types[*column].is_number());
    let first = first.or((1..width).find(|column| types[*column] == Class::Bool));
    let Some(mut first) = first else { return Err(unfit) };
    if first == 1 && types.get(2).is_some_and(Class::is_number) && second_is_a_key(table, kind) {
        first = 2;
    }
    let (numbers, unused): (Vec<_>, _) =
        (first..width).partition(|at| types[*at].is_number() || types[*at] == Class::Bool);
    if kind == ChartKind::Heatmap && first == 1 && numbers.len() == 1 {
        return Err(unfit);
    }
    // Text that only describes each x, as a name does an id, makes no series.
    let can_be_named = match kind {
        ChartKind::Bar | ChartKind::Stacked => !types[0].is_time(),
        ChartKind::Line => !types[0].is_time() && !types[0].is_number(),
        ChartKind::Scatter | ChartKind::Heatmap => false,
    };
    let start = if can_be_named && !repeat(table, 0..1) { first } else { 1 };
    Ok(Roles { series: start..first, numbers, unused })
}

/// Whether two rows are the same in these columns.
fn repeat(table: &CellGrid, columns: Range<usize>) -> bool {
    let mut seen = HashSet::new();
    let mut keys = table.rows.iter().map(|row| row[columns.clone()].iter().map(label));
    keys.any(|key| !seen.insert(key.collect::<Vec<_>>()))
}

/// Whether a second column of numbers says which row of an x this is, as a status code or a
/// cohort's week does, rather than measuring something.
fn second_is_a_key(table: &CellGrid, kind: ChartKind) -> bool {
    let is_whole = matches!(table.types[1], Class::Integer { .. });
    repeat(table, 0..1)
        && match kind {
            ChartKind::Scatter => false,
            ChartKind::Heatmap => table.types.len() == 3 || !repeat(table, 0..2),
            _ => is_whole && !repeat(table, 0..2),
        }
}

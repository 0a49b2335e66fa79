//! Rows that are totals of other rows. Drawn beside them, they would count everything twice.

use std::collections::HashMap;

use serde_json::Value;

use super::sheet::{Sheet, number};
use crate::{
    output::chart::reading::{Role, Subtotals},
    sql::types::Type,
    text::{to_json, words},
};

/// A label that begins or ends with one of these may name a total.
const TOTAL_WORDS: [&str; 6] = ["total", "totals", "subtotal", "all", "overall", "grand"];

pub(super) fn take_out(sheet: &mut Sheet) {
    let columns = 0..sheet.columns.len();
    let keys: Vec<_> = columns.clone().filter(|at| *sheet.role(*at) == Role::Key).collect();
    let markers: Vec<_> = columns.clone().filter(|at| *sheet.role(*at) == Role::Subtotal).collect();
    let size = columns.clone().find(|at| sheet.quantity(*at).is_some_and(|it| it.is_total()));
    let is_marked = |row: &Vec<Value>| markers.iter().any(|at| number(&row[*at]) != Some(0.0));
    let are_totals: Vec<bool> = match sheet.reading.subtotals {
        Subtotals::None => match keys[..] {
            [key] => named_totals(sheet, key, size),
            _ => return,
        },
        _ if !markers.is_empty() => sheet.rows.iter().map(is_marked).collect(),
        _ => by_defaults(sheet, &keys, size),
    };
    let rows = std::mem::take(&mut sheet.rows).into_iter().zip(are_totals);
    let (totals, rows): (Vec<_>, Vec<_>) = rows.partition(|(_, is_total)| *is_total);
    let is_grand = |row: &Vec<Value>| {
        keys.iter().all(|at| stands_for_all(&row[*at], &sheet.columns[*at].kind))
    };
    let size_of = |row: &Vec<Value>| size.and_then(|at| number(&row[at])).unwrap_or(0.0).abs();
    sheet.had_subtotals = !totals.is_empty();
    let grand = totals.into_iter().map(|it| it.0).filter(is_grand);
    sheet.total = grand.max_by(|a, b| size_of(a).total_cmp(&size_of(b)));
    sheet.rows = rows.into_iter().map(|it| it.0).collect();
}

fn is_named_total(cell: &Value) -> bool {
    let words = words(cell.as_str().filter(|it| it.len() < 40).unwrap_or_default());
    [words.first(), words.last()].into_iter().flatten().any(|it| TOTAL_WORDS.contains(&&**it))
}

/// ClickHouse gives a key its type's default in a row that is of all its values.
fn stands_for_all(cell: &Value, kind: &Type) -> bool {
    match cell {
        Value::Null | Value::Bool(false) => true,
        _ if is_named_total(cell) => true,
        _ if kind.is_nullable() => false,
        Value::String(text) if kind.class().is_time() => {
            ["1970-01-01", "1969-12-31", "1900-01-01"].iter().any(|it| text.starts_with(it))
        }
        Value::String(text) if kind.is_enum() => {
            kind.members().is_some_and(|it| it.first() == Some(text))
        }
        _ if kind.class().is_number() => number(cell) == Some(0.0),
        Value::String(text) => {
            text.trim_matches(['\0', '0', '-', '.', ':']).is_empty() && text != "0"
        }
        _ => false,
    }
}

/// A real group may have the default too, as hour 0 has. It then has one row more than the totals
/// account for, and is the smallest of them.
fn by_defaults(sheet: &Sheet, keys: &[usize], size: Option<usize>) -> Vec<bool> {
    let mut alike = HashMap::<String, Vec<usize>>::new();
    for (at, row) in sheet.rows.iter().enumerate() {
        alike
            .entry(to_json(&keys.iter().map(|key| &row[*key]).collect::<Vec<_>>()))
            .or_default()
            .push(at);
    }
    let mut are_totals = vec![false; sheet.rows.len()];
    for mut rows in alike.into_values() {
        let is_open =
            |key: &&usize| stands_for_all(&sheet.rows[rows[0]][**key], &sheet.columns[**key].kind);
        let expected = match sheet.reading.subtotals {
            Subtotals::Rollup => keys.iter().rev().take_while(is_open).count(),
            _ => (1 << keys.iter().filter(is_open).count().min(16)) - 1,
        };
        let size_of =
            |row: &usize| size.and_then(|at| number(&sheet.rows[*row][at])).unwrap_or(0.0).abs();
        rows.sort_by(|a, b| size_of(a).total_cmp(&size_of(b)));
        rows.iter().rev().take(expected).for_each(|row| are_totals[*row] = true);
    }
    are_totals
}

/// A row that a UNION added, and that is called a total and is the sum of the others.
fn named_totals(sheet: &Sheet, key: usize, size: Option<usize>) -> Vec<bool> {
    let is_total = |row: &Vec<Value>| {
        let others = sheet.rows.iter().filter(|other| !std::ptr::eq(*other, row));
        let is_their_sum = |at: usize| {
            let sum: f64 = others.filter_map(|other| number(&other[at])).sum();
            number(&row[at]).is_some_and(|own| (own - sum).abs() <= own.abs() * 1e-6)
        };
        sheet.rows.len() > 2 && size.is_some_and(is_their_sum)
    };
    let named = sheet.rows.iter().position(|row| is_named_total(&row[key]));
    let found = named.filter(|at| is_total(&sheet.rows[*at]));
    (0..sheet.rows.len()).map(|at| Some(at) == found).collect()
}

//! Rows that are totals of other rows. Drawn beside them, they would count everything twice.

use std::collections::HashMap;

use serde_json::Value;

use super::sheet::{Column, Sheet, number};
use crate::{
    output::chart::reading::Role,
    text::{to_json, words},
};

/// A label that begins or ends with one of these may name a total.
const TOTAL_WORDS: [&str; 6] = ["total", "totals", "subtotal", "all", "overall", "grand"];

#[derive(Clone, Copy, PartialEq)]
enum Row {
    Group,
    Total,
    /// One of some rows with the same keys, of which it is not known which are the totals.
    Unsure,
}

struct Keyed<'a> {
    sheet: &'a Sheet,
    keys: Vec<usize>,
    /// A count or a sum with no negative value, which is never less in a total than in its parts.
    size: Option<usize>,
}

pub(super) fn take_out(sheet: &mut Sheet) {
    let with_role = |role: Role| {
        (0..sheet.columns.len()).filter(|at| *sheet.role(*at) == role).collect::<Vec<_>>()
    };
    let is_size = |at: &usize| {
        sheet.quantity(*at).is_some_and(|it| it.is_total())
            && sheet.numbers(*at).all(|it| it >= 0.0)
    };
    let keyed =
        Keyed { sheet, keys: with_role(Role::Key), size: (0..sheet.columns.len()).find(is_size) };
    let markers = with_role(Role::Subtotal);
    let marked = |row: &Vec<Value>| {
        if markers.iter().all(|at| number(&row[*at]) == Some(0.0)) {
            Row::Group
        } else {
            Row::Total
        }
    };
    let kinds = match sheet.reading.subtotals.is_empty() {
        true => keyed.keys.iter().take(3).find_map(|key| keyed.by_name(*key)).unwrap_or_default(),
        false if !markers.is_empty() && sheet.rows.iter().any(|it| marked(it) == Row::Group) => {
            sheet.rows.iter().map(marked).collect()
        }
        false => keyed.by_defaults(),
    };
    let grouped = sheet.reading.subtotals.iter().max_by_key(|it| it.len()).unwrap_or(&keyed.keys);
    let is_grand =
        |at: &usize| kinds[*at] == Row::Total && grouped.iter().all(|key| keyed.is_open(*at, *key));
    let grand = (0..kinds.len())
        .filter(is_grand)
        .max_by(|a, b| keyed.size_of(*a).total_cmp(&keyed.size_of(*b)));
    sheet.total = grand.map(|at| sheet.rows[at].clone());
    sheet.had_subtotals = kinds.iter().any(|it| *it != Row::Group);
    sheet.had_unsure_rows = kinds.contains(&Row::Unsure);
    let mut kinds = kinds.into_iter();
    sheet.rows.retain(|_| kinds.next().is_none_or(|it| it == Row::Group));
}

fn is_named_total(cell: &Value) -> bool {
    let words = words(cell.as_str().filter(|it| it.len() < 40).unwrap_or_default());
    [words.first(), words.last()].into_iter().flatten().any(|it| TOTAL_WORDS.contains(&&**it))
}

/// ClickHouse gives a key its type's default in a row that is of all its values.
fn stands_for_all(cell: &Value, column: &Column) -> bool {
    let kind = &column.kind;
    match cell {
        Value::String(text) if column.meaning.total_label.is_some() => {
            Some(text) == column.meaning.total_label.as_ref()
        }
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

impl Keyed<'_> {
    fn is_open(&self, row: usize, key: usize) -> bool {
        stands_for_all(&self.sheet.rows[row][key], &self.sheet.columns[key])
    }

    fn size_of(&self, row: usize) -> f64 {
        self.size.and_then(|at| number(&self.sheet.rows[row][at])).unwrap_or(0.0)
    }

    /// The rows that have the same values in all keys but these.
    fn alike_but_for(&self, open: &[usize]) -> impl Iterator<Item = Vec<usize>> {
        let mut alike = HashMap::<String, Vec<usize>>::new();
        for (at, row) in self.sheet.rows.iter().enumerate() {
            let values: Vec<_> =
                self.keys.iter().filter(|it| !open.contains(it)).map(|key| &row[*key]).collect();
            alike.entry(to_json(&values)).or_default().push(at);
        }
        alike.into_values()
    }

    /// A real group may have the default too, as hour 0 has. Each kind of total has one row among
    /// those that it covers, and that is the largest, unless a LIMIT has cut it off.
    fn by_defaults(&self) -> Vec<Row> {
        let mut kinds = vec![Row::Group; self.sheet.rows.len()];
        let mut subtotals: Vec<_> = self.sheet.reading.subtotals.iter().collect();
        subtotals.sort_by_key(|open| std::cmp::Reverse(open.len()));
        for open in subtotals {
            for mut rows in self.alike_but_for(open) {
                rows.retain(|at| kinds[*at] == Row::Group);
                let largest = rows.iter().map(|at| self.size_of(*at)).fold(0.0, f64::max);
                rows.retain(|at| {
                    self.size_of(*at) >= largest && open.iter().all(|key| self.is_open(*at, *key))
                });
                match rows[..] {
                    [_, _, ..] if self.size.is_none() => {
                        rows.iter().for_each(|at| kinds[*at] = Row::Unsure)
                    }
                    [.., last] => kinds[last] = Row::Total,
                    [] => {}
                }
            }
        }
        kinds
    }

    /// Rows that a UNION added, if this key calls them totals and each is the sum of its like.
    fn by_name(&self, key: usize) -> Option<Vec<Row>> {
        let is_named = |at: &usize| is_named_total(&self.sheet.rows[*at][key]);
        (0..self.sheet.rows.len()).find(is_named).and(self.size)?;
        let mut kinds = vec![Row::Group; self.sheet.rows.len()];
        let mut has_parts = false;
        for rows in self.alike_but_for(&[key]) {
            let Some(total) = rows.iter().copied().find(is_named) else { continue };
            let others: f64 =
                rows.iter().filter(|at| **at != total).map(|at| self.size_of(*at)).sum();
            ((self.size_of(total) - others).abs() <= others * 1e-6).then_some(())?;
            has_parts |= rows.len() > 2;
            kinds[total] = Row::Total;
        }
        has_parts.then_some(kinds)
    }
}

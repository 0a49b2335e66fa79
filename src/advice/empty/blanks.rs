//! How much of a result looks as if nothing had matched.

use serde_json::value::RawValue;

use crate::{clickhouse::RowSet, sql::types::Type, text::to_json};

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Blank {
    Nothing,
    /// It has only zeros, empty texts and NULLs.
    Column,
    /// Every number, or there are no rows.
    All,
}

impl Blank {
    pub(super) fn of(rows: &RowSet) -> Self {
        let mut columns = vec![true; rows.columns.len()];
        for row in rows.rows::<Vec<&RawValue>>().flatten() {
            columns.iter_mut().zip(row).for_each(|(column, cell)| *column &= is_blank(cell));
            if !columns.contains(&true) {
                return Self::Nothing;
            }
        }
        let is_number = |kind: &Type| kind.class().is_number();
        let mut numbers = rows.kinds.iter().zip(&columns).filter(|it| is_number(it.0)).peekable();
        if numbers.peek().is_some() && numbers.all(|it| *it.1) || !columns.contains(&false) {
            Self::All
        } else {
            Self::Column
        }
    }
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

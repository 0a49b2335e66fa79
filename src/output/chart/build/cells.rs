//! A result's cells as labels, numbers and positions.

use chrono::{NaiveDate, NaiveDateTime};
use serde_json::Value;

use crate::{clickhouse::RowSet, output::chart::model::Scale, sql::types::Class, text::to_json};

/// Bounds the time that a chart takes where the row cap has been raised.
const MAX_ROWS: usize = 10_000;
/// Beyond these, sums and differences of values overflow or vanish.
const MAGNITUDES: std::ops::Range<f64> = 1e-290..1e290;
const NULL: &str = "(null)";
const EMPTY: &str = "(empty)";

/// The rows to draw.
pub(super) struct CellGrid {
    pub(super) names: Vec<String>,
    pub(super) types: Vec<Class>,
    pub(super) rows: Vec<Vec<Value>>,
    /// Whether the query has more rows than these.
    pub(super) is_cut: bool,
    /// The zone of times whose type names none.
    pub(super) timezone: Option<String>,
}

impl CellGrid {
    pub(super) fn new(result: &RowSet, shown: usize) -> Self {
        let rows = result.rows::<Vec<Value>>().take(shown.min(MAX_ROWS)).map_while(Result::ok);
        let rows: Vec<_> = rows.take_while(|row| row.len() == result.columns.len()).collect();
        Self {
            names: result.columns.iter().map(|name| text_label(name)).collect(),
            types: result.kinds.iter().map(|it| it.class().clone()).collect(),
            is_cut: result.is_partial() || rows.len() < result.len(),
            timezone: result.timezone.clone(),
            rows,
        }
    }

    pub(super) fn scale(&self, column: usize) -> Scale {
        match self.types[column] {
            Class::Date { .. } => Scale::Time { has_clock: false },
            Class::DateTime { .. } => Scale::Time { has_clock: true },
            Class::Integer { .. } => Scale::Linear { is_whole: true },
            Class::Float | Class::Decimal => Scale::Linear { is_whole: false },
            _ => Scale::Category,
        }
    }

    /// The column's name, with its zone if it holds times.
    pub(super) fn axis_name(&self, column: usize) -> String {
        let zone = match &self.types[column] {
            Class::DateTime { zone, .. } => zone.as_ref().or(self.timezone.as_ref()),
            _ => None,
        };
        let name = &self.names[column];
        zone.map_or_else(|| name.clone(), |zone| format!("{name} ({zone})"))
    }

    pub(super) fn joined_names(&self, columns: impl IntoIterator<Item = usize>) -> String {
        columns.into_iter().map(|column| &*self.names[column]).collect::<Vec<_>>().join(", ")
    }
}

/// Different values have different labels, and none is blank.
pub(super) fn label(cell: &Value) -> String {
    match cell {
        Value::Null => NULL.into(),
        Value::String(text) => text_label(text),
        other => other.to_string(),
    }
}

pub(super) fn text_label(text: &str) -> String {
    match text {
        "" => EMPTY.into(),
        NULL | EMPTY => to_json(text),
        _ if text.trim() != text || text.contains(char::is_control) => to_json(text),
        _ => text.into(),
    }
}

pub(super) fn joined_label(cells: &[Value]) -> String {
    cells.iter().map(label).collect::<Vec<_>>().join(", ")
}

/// Decimals and large integers are strings. NULL, NaN and infinities give `None`.
pub(super) fn number(cell: &Value) -> Option<f64> {
    let number: f64 = match cell {
        Value::Bool(flag) => u8::from(*flag).into(),
        Value::String(text) => text.parse().ok()?,
        other => other.as_f64()?,
    };
    let is_tiny = number.abs() < MAGNITUDES.start;
    (number.abs() < MAGNITUDES.end).then_some(if is_tiny { 0.0 } else { number })
}

pub(super) fn position(cell: &Value, scale: Scale) -> Option<f64> {
    let time = match scale {
        Scale::Category => return None,
        Scale::Linear { .. } => return number(cell),
        Scale::Time { has_clock: false } => cell.as_str()?.parse::<NaiveDate>().ok()?.into(),
        Scale::Time { has_clock: true } => {
            NaiveDateTime::parse_from_str(cell.as_str()?, "%F %T%.f").ok()?
        }
    };
    Some(time.and_utc().timestamp_micros() as f64 / 1e6)
}

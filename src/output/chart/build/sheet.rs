//! A result's rows as labels and numbers, with what its query says of them.

use serde_json::Value;

use super::{subtotals, words};
use crate::{
    clickhouse::RowSet,
    output::chart::{
        model::MAX_SERIES,
        reading::{Meaning, Quantity, Reading, Role},
        scales::numbers::{brief, grouped},
    },
    sql::types::{Class, Type},
    text::{clip, to_json},
};

/// Beyond these, sums and differences of values overflow or vanish.
const MAGNITUDES: std::ops::Range<f64> = 1e-290..1e290;
const NULL: &str = "(null)";
const EMPTY: &str = "(empty)";
/// More than any picture has room for.
const LABEL_CHARS: usize = 400;

pub(super) struct Column {
    pub(super) name: String,
    pub(super) kind: Type,
    pub(super) meaning: Meaning,
}

pub(crate) struct Sheet {
    pub(super) columns: Vec<Column>,
    /// Without the rows of totals.
    pub(super) rows: Vec<Vec<Value>>,
    pub(super) reading: Reading,
    /// Whether the query has more rows than these.
    pub(super) is_cut: bool,
    pub(super) total: Option<Vec<Value>>,
    pub(super) had_subtotals: bool,
    /// Whether a group was taken out too, as it could not be told from a total.
    pub(super) had_unsure_rows: bool,
    /// The zone of times whose type names none.
    timezone: Option<String>,
}

impl Sheet {
    pub(crate) fn of(result: &RowSet, reading: &Reading) -> Self {
        let rows = result.rows::<Vec<Value>>().map_while(Result::ok);
        let rows = rows.take_while(|row| row.len() == result.columns.len());
        let columns = result.columns.iter().cloned().zip(result.kinds.iter().cloned());
        let mut sheet = Self::new(columns.collect(), rows.collect(), reading.clone());
        let totals = result.totals.as_deref().and_then(|it| serde_json::from_str(it).ok());
        sheet.total = sheet.total.or(totals.filter(|it: &Vec<_>| it.len() == result.columns.len()));
        Self { is_cut: result.is_partial(), timezone: result.timezone.clone(), ..sheet }
    }

    pub(super) fn new(
        columns: Vec<(String, Type)>,
        rows: Vec<Vec<Value>>,
        reading: Reading,
    ) -> Self {
        let column = |(at, (name, kind))| Column {
            name,
            kind,
            meaning: reading.columns.get::<usize>(at).cloned().unwrap_or_default(),
        };
        let columns = columns.into_iter().enumerate().map(column).collect();
        let mut sheet = Self {
            columns,
            rows,
            reading,
            is_cut: false,
            total: None,
            had_subtotals: false,
            had_unsure_rows: false,
            timezone: None,
        };
        sheet.split_quantiles();
        subtotals::take_out(&mut sheet);
        sheet
    }

    /// Adds a column for each level of the first array of quantiles.
    fn split_quantiles(&mut self) {
        let Some(at) = self.columns.iter().position(|it| !it.meaning.quantiles.is_empty()) else {
            return;
        };
        let Meaning { role, quantiles, .. } = self.columns[at].meaning.clone();
        for (index, level) in quantiles.into_iter().take(MAX_SERIES).enumerate() {
            let name = format!("p{}", (level * 1e4).round() / 100.0);
            self.columns.push(Column {
                name,
                kind: Type::of("Float64"),
                meaning: role.clone().into(),
            });
            self.rows.iter_mut().for_each(|row| row.push(row[at][index].clone()));
        }
    }

    pub(super) fn class(&self, column: usize) -> &Class {
        self.columns[column].kind.class()
    }

    pub(super) fn role(&self, column: usize) -> &Role {
        &self.columns[column].meaning.role
    }

    pub(super) fn quantity(&self, column: usize) -> Option<&Quantity> {
        match self.role(column) {
            Role::Measure(quantity) => Some(quantity),
            _ => None,
        }
    }

    pub(super) fn adds_up(&self, column: usize) -> bool {
        self.quantity(column).is_some_and(|it| it.adds_up)
    }

    pub(super) fn cells(&self, column: usize) -> impl Iterator<Item = &Value> + Clone {
        self.rows.iter().map(move |row| &row[column])
    }

    pub(super) fn numbers(&self, column: usize) -> impl Iterator<Item = f64> + Clone {
        self.cells(column).filter_map(number)
    }

    /// A column's name in words, as in the middle of a sentence.
    pub(super) fn name(&self, column: usize) -> String {
        words::of_column(&self.columns[column])
    }

    pub(super) fn names(&self, columns: &[usize]) -> String {
        words::listed(columns.iter().map(|at| self.name(*at)).collect())
    }

    /// Whether one of the words in a column's name is among these.
    pub(super) fn is_named(&self, column: usize, wanted: &[&str]) -> bool {
        crate::text::words(&self.columns[column].name).iter().any(|it| wanted.contains(&&**it))
    }

    /// That of the first column of times, or of dates that were made in a named zone.
    pub(crate) fn zone(&self) -> Option<&str> {
        self.columns.iter().find_map(|column| match column.kind.class() {
            Class::DateTime { zone, .. } => zone.as_deref().or(self.timezone.as_deref()),
            _ => column.meaning.zone.as_deref(),
        })
    }

    /// What holds for any chart of these rows.
    pub(super) fn remarks(&self) -> Vec<String> {
        let total = self.total.as_ref().map(|row| {
            let measures = (0..row.len()).filter(|at| self.quantity(*at).is_some()).take(4);
            let figures = measures.map(|at| format!("{} {}", self.name(at), written(&row[at])));
            format!("In all: {}.", figures.collect::<Vec<_>>().join("; "))
        });
        let count = grouped(&self.rows.len().to_string());
        let cut = self
            .is_cut
            .then(|| format!("Only the first {count} rows were read, and there are more."));
        let subtotals = self.had_subtotals.then(|| "Rows of totals are not drawn.".to_owned());
        let unsure = self
            .had_unsure_rows
            .then(|| "Nor is a group whose key is 0 or empty, as it looks like one.".to_owned());
        [cut, total, subtotals, unsure].into_iter().flatten().collect()
    }
}

/// Different values have different labels, and none is blank.
pub(super) fn label(cell: &Value) -> String {
    match cell {
        Value::Null => NULL.into(),
        Value::String(text) => text_label(text),
        other => clip(&other.to_string(), LABEL_CHARS).into(),
    }
}

pub(in crate::output::chart) fn text_label(text: &str) -> String {
    let text = &*clip(text, LABEL_CHARS);
    match text {
        "" => EMPTY.into(),
        NULL | EMPTY => to_json(text),
        _ if text.trim() != text || text.contains(char::is_control) => to_json(text),
        _ => text.into(),
    }
}

/// With every digit.
pub(in crate::output::chart) fn exact(cell: &Value) -> String {
    match cell {
        Value::Null => "NULL".into(),
        Value::String(text) => grouped(text),
        other => grouped(other.to_string().trim_end_matches(".0")),
    }
}

/// As [`exact`], but a float has only the digits that a person reads.
pub(super) fn written(cell: &Value) -> String {
    cell.as_f64().filter(|_| cell.is_f64()).map_or_else(|| exact(cell), brief)
}

/// Decimals and large integers are strings. NULL, NaN and infinities give `None`.
pub(in crate::output::chart) fn number(cell: &Value) -> Option<f64> {
    let number: f64 = match cell {
        Value::Bool(flag) => u8::from(*flag).into(),
        Value::String(text) => text.parse().ok()?,
        other => other.as_f64()?,
    };
    let is_tiny = number.abs() < MAGNITUDES.start;
    (number.abs() < MAGNITUDES.end).then_some(if is_tiny { 0.0 } else { number })
}

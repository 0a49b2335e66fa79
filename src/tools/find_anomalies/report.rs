//! The tool's answer.

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{dimensions::Dimension, figure::Course, period::Period};
use crate::{
    note::Notes,
    output::{Object, Summary, WordedNotes},
    sql::Caps,
    text::{QUOTED_CHARS, clip},
};

/// Significant digits. What was expected is an estimate, which more digits would hide.
const EXPECTED_DIGITS: usize = 4;
const ACTUAL_DIGITS: usize = 6;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum AnomalyKind {
    Spike,
    Dip,
    Shift,
    Gap,
    Stale,
    Duplicates,
}

#[derive(Serialize)]
pub(super) struct Anomaly {
    pub(super) kind: AnomalyKind,
    pub(super) from: String,
    pub(super) to: String,
    #[serde(rename = "where")]
    pub(super) terms: Map<String, Value>,
    expected: Value,
    actual: Value,
    /// Set if the figures count rows although the metric does not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) unit: Option<&'static str>,
}

impl Anomaly {
    pub(super) fn new(
        kind: AnomalyKind,
        [from, to]: [String; 2],
        terms: Map<String, Value>,
        [expected, actual]: [f64; 2],
        is_of_rows: bool,
    ) -> Self {
        let (expected, actual) =
            (rounded(expected, EXPECTED_DIGITS), rounded(actual, ACTUAL_DIGITS));
        Self { kind, from, to, terms, expected, actual, unit: is_of_rows.then_some("rows") }
    }
}

/// No digit before the point is lost, so a count stays exact.
fn rounded(number: f64, digits: usize) -> Value {
    let short = format!("{number:.*e}", digits - 1).parse().unwrap_or(number);
    match short.fract() == 0.0 && number.abs() < 1e15 {
        true => (number.round() as i64).into(),
        false => Value::from(short),
    }
}

#[derive(Default, Serialize)]
pub(super) struct Report {
    pub(super) anomalies: Vec<Anomaly>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) period: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) interval: Option<String>,
    pub(super) time_column: String,
    pub(super) dimensions: Vec<String>,
    pub(super) truncated: bool,
    pub(super) cached: bool,
    pub(super) rows_read: Option<u64>,
    /// These are gathered here, and handed over to the answer.
    #[serde(skip)]
    pub(super) notes: Notes,
    #[serde(skip)]
    pub(super) courses: Vec<Course>,
    #[serde(skip)]
    pub(super) has_rows: bool,
}

impl Report {
    pub(super) fn new(time_column: &str) -> Self {
        Self { time_column: time_column.into(), ..Self::default() }
    }

    /// Says what was examined.
    pub(super) fn describe<'a>(
        &mut self,
        period: &Period,
        dimensions: impl Iterator<Item = &'a Dimension>,
    ) {
        let buckets = period.examined();
        self.period =
            Some(json!({"from": period.label(buckets.start), "to": period.label(buckets.end)}));
        self.interval = Some(period.interval.clone());
        self.dimensions = dimensions.map(|it| it.name.clone()).collect();
    }
}

impl Object for Report {
    fn summary(&self) -> Summary {
        Summary {
            row_count: Some(self.anomalies.len()),
            cache_hit: Some(self.cached),
            export: None,
        }
    }

    fn fit(&mut self, notes: &mut WordedNotes, caps: Caps) {
        self.truncated |= self.anomalies.len() > caps.rows;
        self.anomalies.truncate(caps.rows);
        while notes.bytes_with(self) > caps.bytes {
            self.truncated = true;
            self.time_column = clip(&self.time_column, QUOTED_CHARS).into();
            if self.dimensions.pop().is_some() {
                continue;
            } else if self.anomalies.len() <= 1 && !notes.texts.is_empty() {
                notes.texts.pop();
            } else if self.anomalies.pop().is_none() {
                return;
            }
        }
    }
}

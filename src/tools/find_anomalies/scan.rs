//! The query that sums all rows, and each segment, in each bucket.

use serde_json::Value;

use super::{dimensions::Dimension, period::Period};
use crate::{
    error::Result,
    sql::{params::Params, types::Class},
    tools::measure::{Metric, Queries},
};

/// The rows that are measured, at any time.
#[derive(Clone)]
pub(super) struct Scan<'a> {
    pub(super) metric: &'a Metric,
    /// What follows FROM.
    pub(super) from: String,
    pub(super) conditions: Vec<String>,
    pub(super) params: Params,
}

/// Which rows a series is of. The numbers index the dimensions, and one's values.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    Whole,
    Segment(usize, usize),
    /// The rows that have none of a dimension's listed values.
    Others(usize),
}

impl Place {
    pub(super) fn dimension(self) -> Option<usize> {
        match self {
            Self::Whole => None,
            Self::Segment(dimension, _) | Self::Others(dimension) => Some(dimension),
        }
    }
}

/// The rows of one place in one bucket.
#[derive(Clone, Copy, Default)]
pub(super) struct Cell {
    pub(super) rows: f64,
    /// The metric, if it is a finite number.
    pub(super) value: Option<f64>,
    /// How many rows have a value, or for a ratio its divisor.
    pub(super) weight: f64,
    /// Of the rows' values, and of their squares.
    pub(super) sums: Option<(f64, f64)>,
    /// The Unix time of the last row.
    pub(super) last: i64,
}

pub(super) struct Part {
    pub(super) place: Place,
    /// One for each bucket.
    pub(super) cells: Vec<Cell>,
}

impl Scan<'_> {
    /// The FROM and WHERE of the rows that also meet `times`.
    pub(super) fn rows(&self, times: &[String]) -> String {
        format!("FROM {} WHERE {}", self.from, [times, &self.conditions].concat().join(" AND "))
    }

    /// Only the rows of one segment.
    pub(super) fn within(&self, dimension: &Dimension, value: usize) -> Self {
        let mut scan = self.clone();
        let name = format!("segment{}", scan.params.len());
        scan.conditions.push(format!("{} = {{{name}:String}}", dimension.text()));
        scan.params.insert(name, dimension.values[value].clone().into());
        scan
    }

    /// The first part is the whole.
    pub(super) async fn parts(
        &self,
        queries: &mut Queries<'_>,
        period: &Period,
        dimensions: &[Dimension],
    ) -> Result<Vec<Part>> {
        let mut params = self.params.clone();
        let mut places = vec![Place::Whole];
        let mut indexes = vec!["toUInt16(0)".to_owned()];
        for (at, dimension) in dimensions.iter().enumerate().filter(|it| !it.1.values.is_empty()) {
            let (name, text) = (format!("values{}", params.len()), dimension.text());
            let position = format!("ifNull(indexOf({{{name}:Array(String)}}, {text}), 0)");
            params.insert(name, dimension.values.clone().into());
            indexes.push(format!("toUInt16({} + {position})", places.len()));
            places.push(Place::Others(at));
            places.extend((0..dimension.values.len()).map(|value| Place::Segment(at, value)));
        }
        let Metric { sql, argument, weight, .. } = self.metric;
        let weight = match (weight, argument) {
            (Some(weight), _) => format!("sum({weight})"),
            (_, Some(field)) => format!("count({})", field.sql),
            _ => "count()".into(),
        };
        let number =
            argument.as_ref().filter(|it| it.class().is_number() || *it.class() == Class::Bool);
        let sums = number.map_or("NULL, NULL".into(), |field| {
            format!("sum(toFloat64({0})), sum(toFloat64({0}) * toFloat64({0}))", field.sql)
        });
        let sql = format!(
            "SELECT arrayJoin([{}]) AS _place, {} AS _bucket, count(), toFloat64({sql}), toFloat64({weight}), {sums}, {} {} GROUP BY _place, _bucket",
            indexes.join(", "),
            period.bucket,
            period.last_second(),
            self.rows(&period.conditions(0..period.len()))
        );

        let empty = |place| Part { place, cells: vec![Cell::default(); period.len()] };
        let mut parts: Vec<_> = places.into_iter().map(empty).collect();
        type Row = (usize, i64, f64, Value, Value, Value, Value, i64);
        for (place, bucket, rows, value, weight, sum, squares, last) in
            queries.rows::<Row>(sql, &params).await?
        {
            let cell = parts.get_mut(place).zip(usize::try_from(bucket).ok());
            if let Some(cell) = cell.and_then(|(part, bucket)| part.cells.get_mut(bucket)) {
                // A number that is not finite arrives as text.
                let (value, sums) = (value.as_f64(), sum.as_f64().zip(squares.as_f64()));
                *cell = Cell { rows, value, weight: weight.as_f64().unwrap_or(0.0), sums, last };
            }
        }
        Ok(parts)
    }
}

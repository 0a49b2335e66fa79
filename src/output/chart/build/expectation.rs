//! The chart of a `find_anomalies` result: a series, and what was expected of it.

use chrono::DateTime;

use super::cells::text_label;
use crate::output::chart::model::{
    Axis, Chart, ChartKind, Panel, Place, Point, Scale, Series, Unfit,
};

/// Each bucket has its start in seconds by the wall clock, and the expected and the actual value.
pub(crate) fn of_expectation(
    title: &str,
    metric: &str,
    buckets: &[(i64, [Option<f64>; 2])],
) -> Result<Chart, Unfit> {
    let mut places: Vec<Place> = Vec::new();
    let mut points = Vec::new();
    for (start, values) in buckets {
        // When the clocks go back, an hour comes twice.
        if places.last().is_some_and(|last| last.at >= *start as f64) {
            continue;
        }
        let value = |series: usize| values[series].filter(|it| it.is_finite());
        points.extend([0, 1].map(|series| Point {
            place: places.len(),
            series,
            value: value(series),
        }));
        let label = DateTime::from_timestamp(*start, 0).unwrap_or_default().naive_utc().to_string();
        places.push(Place { label, at: *start as f64, is_partial: false });
    }
    if points.iter().all(|point| point.value.is_none()) {
        return Err(Unfit::NoRows);
    }
    let scale = Scale::Time { has_clock: buckets.iter().any(|(start, _)| start % 86_400 != 0) };
    Ok(Chart {
        title: text_label(title),
        series: vec![Series { name: "expected".into(), is_muted: true }, Series::named("actual")],
        panels: vec![Panel { name: text_label(metric), points }],
        ..Chart::new(ChartKind::Line, Axis { name: String::new(), scale, places })
    })
}

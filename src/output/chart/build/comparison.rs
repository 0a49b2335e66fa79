//! The chart of a tool's findings: a bar, or a pair of bars, for each part of the rows.

use serde_json::Value;

use super::cells::{number, text_label};
use crate::output::chart::model::{Axis, Chart, ChartKind, Panel, Place, Point, Scale, Series};

/// Each part has a name, and the metric's baseline and current value.
pub(crate) fn of_comparison(table: &str, metric: &str, parts: &[(String, [Value; 2])]) -> Chart {
    let series = [Series { name: "baseline".into(), is_muted: true }, Series::named("current")];
    bars(table, metric, series, parts)
}

/// Each part has a name, and the metric's value.
pub(crate) fn of_values(table: &str, metric: &str, parts: &[(String, [Value; 1])]) -> Chart {
    bars(table, metric, [Series::named(metric)], parts)
}

fn bars<const N: usize>(
    table: &str,
    metric: &str,
    series: [Series; N],
    parts: &[(String, [Value; N])],
) -> Chart {
    let mut places = Vec::new();
    let mut points = Vec::new();
    for (place, (name, values)) in parts.iter().enumerate() {
        places.push(Place { label: text_label(name), at: place as f64, is_partial: false });
        let point = |(series, value)| Point { place, series, value: number(value) };
        points.extend(values.iter().enumerate().map(point));
    }
    Chart {
        title: text_label(table),
        series: series.into(),
        panels: vec![Panel { name: text_label(metric), points }],
        ..Chart::new(ChartKind::Bar, Axis { name: String::new(), scale: Scale::Category, places })
    }
}

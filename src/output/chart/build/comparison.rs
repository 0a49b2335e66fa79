//! The chart of an `explain_change` result: a pair of bars for each part of the rows.

use serde_json::Value;

use super::cells::{number, text_label};
use crate::output::chart::model::{Axis, Chart, ChartKind, Panel, Place, Point, Scale, Series};

/// Each part has a name, and the metric's baseline and current value.
pub(crate) fn of_comparison(table: &str, metric: &str, parts: &[(String, [Value; 2])]) -> Chart {
    let mut places = Vec::new();
    let mut points = Vec::new();
    for (place, (name, values)) in parts.iter().enumerate() {
        places.push(Place { label: text_label(name), at: place as f64, is_partial: false });
        points.extend([0, 1].map(|series| Point { place, series, value: number(&values[series]) }));
    }
    Chart {
        title: text_label(table),
        series: vec![Series { name: "baseline".into(), is_muted: true }, Series::named("current")],
        panels: vec![Panel { name: text_label(metric), points }],
        ..Chart::new(ChartKind::Bar, Axis { name: String::new(), scale: Scale::Category, places })
    }
}

//! The chart of an `aggregate` result: a panel for each metric, and a line or a bar for each group.

use std::collections::HashMap;

use serde_json::Value;

use super::{
    cells::{CellGrid, joined_label, label, number, position, text_label},
    limits::{by_size, keep_series},
};
use crate::{
    clickhouse::RowSet,
    output::chart::model::{
        Axis, Chart, ChartKind, MAX_PANELS, MAX_SERIES, Panel, Place, Point, Scale, Series,
    },
};

/// Three panels of as many bars fit a screen.
const MAX_BARS: usize = 11;

/// What a result's columns and rows are.
#[derive(Clone)]
pub(crate) struct Layout {
    pub(crate) title: String,
    /// Whether the first column is the bucket.
    pub(crate) has_buckets: bool,
    /// How many columns of groups come next. The metrics follow them.
    pub(crate) groups: usize,
    /// For each metric, whether it is 0 where there are no rows.
    pub(crate) totals: Vec<bool>,
    /// The buckets that are cut short.
    pub(crate) partial: Vec<Value>,
    /// The value that stands for all the smaller groups together.
    pub(crate) rest: Option<&'static str>,
}

/// Of the first `shown` rows.
pub(crate) fn of_aggregate(layout: &Layout, result: &RowSet, shown: usize) -> Chart {
    let table = CellGrid::new(result, shown);
    let groups = usize::from(layout.has_buckets)..usize::from(layout.has_buckets) + layout.groups;
    let metrics = (groups.end..table.types.len()).filter(|at| table.types[*at].is_number());
    let metrics: Vec<_> = metrics.collect();
    let mut chart = Chart {
        title: text_label(&layout.title),
        series_name: table.joined_names(groups.clone()),
        ..Chart::new(
            ChartKind::Line,
            Axis { name: table.axis_name(0), scale: table.scale(0), places: Vec::new() },
        )
    };
    let mut rows = add_keys(&mut chart, layout, &table);
    // The cap may have fallen inside the last bucket, whose missing groups would show as zero.
    if table.is_cut && layout.groups > 0 && chart.x.places.len() > 1 {
        chart.x.places.pop();
        rows.retain(|(place, _), _| *place < chart.x.places.len());
    }
    for &metric in metrics.iter().take(MAX_PANELS) {
        let point = |(&(place, series), row): (_, &&[Value])| Point {
            place,
            series,
            value: number(&row[metric]),
        };
        let mut points: Vec<_> = rows.iter().map(point).collect();
        points.sort_by_key(|point| (point.place, point.series));
        chart.panels.push(Panel { name: table.names[metric].clone(), points });
    }

    let mut kept = by_size(&chart);
    // The rest is no group, so it comes last, and is the first to give way.
    kept.sort_by_key(|series| chart.series[*series].is_muted);
    let count = kept.len();
    let most = if layout.has_buckets { MAX_SERIES } else { MAX_BARS };
    let knows_all = !table.is_cut && !chart.series.iter().any(|series| series.is_muted);
    let only = [
        (count > most).then(|| match knows_all {
            true => format!("the {most} largest of {count} groups"),
            false => format!("the {most} largest groups"),
        }),
        (metrics.len() > MAX_PANELS).then(|| format!("the first {MAX_PANELS} metrics")),
        (table.is_cut && layout.has_buckets).then(|| "the buckets before the row cap".into()),
    ];
    chart.only.extend(only.into_iter().flatten());
    keep_series(&mut chart, &kept[..count.min(most)]);
    if layout.has_buckets {
        let is_total = |at: &usize| layout.totals.get(at - groups.end) == Some(&true);
        fill_absent(&mut chart, metrics.iter().map(is_total));
    } else {
        groups_as_bars(&mut chart);
    }
    chart
}

/// Adds the buckets and the groups, and returns the row of each pair that has one.
fn add_keys<'a>(
    chart: &mut Chart,
    layout: &Layout,
    table: &'a CellGrid,
) -> HashMap<(usize, usize), &'a [Value]> {
    let mut rows = HashMap::new();
    let mut all_series = HashMap::new();
    let places = &mut chart.x.places;
    for row in &table.rows {
        let (bucket, rest) = row.split_at(layout.has_buckets.into());
        let (group, metrics) = rest.split_at(layout.groups);
        let name = if group.is_empty() { "all rows".into() } else { joined_label(group) };
        let label = bucket.first().map(label).unwrap_or_default();
        // When the clocks go back, two buckets have the same label.
        let is_taken = |series: &usize| rows.contains_key(&(places.len() - 1, *series));
        if places.last().is_none_or(|last| last.label != label)
            || layout.has_buckets && all_series.get(&name).is_some_and(is_taken)
        {
            let at = position(&row[0], chart.x.scale).unwrap_or(f64::NAN);
            places.push(Place { label, at, is_partial: layout.partial.contains(&row[0]) });
        }
        let is_filler = layout.has_buckets
            && !group.is_empty()
            && group.iter().all(Value::is_null)
            && metrics.iter().all(|cell| number(cell).is_none_or(|it| it == 0.0));
        if !is_filler {
            let series = *all_series.entry(name).or_insert_with_key(|name| {
                let is_muted = layout.rest.is_some_and(|rest| group.iter().all(|it| it == rest));
                chart.series.push(Series { name: name.clone(), is_muted });
                chart.series.len() - 1
            });
            rows.insert((places.len() - 1, series), &row[..]);
        }
    }
    if !places.is_sorted_by(|a, b| a.at < b.at) || places.iter().any(|place| place.at.is_nan()) {
        chart.x.make_categories();
    }
    rows
}

/// With no rows a total is zero, but an average has no value and leaves a gap.
fn fill_absent(chart: &mut Chart, totals: impl Iterator<Item = bool>) {
    let width = chart.series.len();
    for (panel, is_total) in chart.panels.iter_mut().zip(totals) {
        let value = is_total.then_some(0.0);
        let absent = |index| Point { place: index / width, series: index % width, value };
        let mut points: Vec<_> = (0..chart.x.places.len() * width).map(absent).collect();
        panel.points.iter().for_each(|point| points[point.place * width + point.series] = *point);
        panel.points = points;
    }
}

fn groups_as_bars(chart: &mut Chart) {
    let place = |series: Series| Place { label: series.name, at: 0.0, is_partial: false };
    let places = chart.series.drain(..).map(place).collect();
    chart.x = Axis { name: std::mem::take(&mut chart.series_name), scale: Scale::Category, places };
    chart.x.make_categories();
    chart.series.push(Series::named(""));
    chart.kind = ChartKind::Bar;
    for panel in &mut chart.panels {
        panel.points.iter_mut().for_each(|point| (point.place, point.series) = (point.series, 0));
        panel.points.sort_by_key(|point| point.place);
    }
}

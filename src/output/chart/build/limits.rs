//! Cuts a chart down to what a picture has room for.

use std::collections::BTreeMap;

use crate::output::chart::model::{Chart, Point, Series};

/// The series' indexes, the largest in the first panel first.
pub(super) fn by_size(chart: &Chart) -> Vec<usize> {
    let mut sizes = vec![0.0; chart.series.len()];
    for (point, value) in chart.panels.iter().take(1).flat_map(|panel| panel.marks()) {
        sizes[point.series] += value.abs();
    }
    let mut order: Vec<_> = (0..sizes.len()).collect();
    order.sort_by(|a, b| sizes[*b].total_cmp(&sizes[*a]));
    order
}

/// For each of `count` old indexes, where it is in `kept`.
fn new_indexes(count: usize, kept: &[usize]) -> Vec<Option<usize>> {
    let mut indexes = vec![None; count];
    kept.iter().enumerate().for_each(|(new, old)| indexes[*old] = Some(new));
    indexes
}

fn pick<T>(items: &mut Vec<T>, kept: &[usize]) {
    let mut old: Vec<_> = items.drain(..).map(Some).collect();
    items.extend(kept.iter().filter_map(|index| old[*index].take()));
}

/// Keeps these series, in this order.
pub(super) fn keep_series(chart: &mut Chart, kept: &[usize]) {
    let indexes = new_indexes(chart.series.len(), kept);
    pick(&mut chart.series, kept);
    for panel in &mut chart.panels {
        panel
            .points
            .retain_mut(|point| indexes[point.series].map(|it| point.series = it).is_some());
    }
}

/// Keeps these places, in this order.
pub(super) fn keep_places(chart: &mut Chart, kept: &[usize]) {
    let indexes = new_indexes(chart.x.places.len(), kept);
    pick(&mut chart.x.places, kept);
    for panel in &mut chart.panels {
        panel.points.retain_mut(|point| indexes[point.place].map(|it| point.place = it).is_some());
        panel.points.sort_by_key(|point| point.place);
    }
}

/// Keeps these series and adds up the others as one more, so that a stack keeps its height.
pub(super) fn merge_other_series(chart: &mut Chart, kept: &[usize]) {
    let indexes = new_indexes(chart.series.len(), kept);
    let rest = chart.series.len();
    for panel in &mut chart.panels {
        let mut sums = BTreeMap::new();
        for (point, value) in panel.marks().filter(|(point, _)| indexes[point.series].is_none()) {
            // Gains and losses stack apart.
            *sums.entry((point.place, value < 0.0)).or_default() += value;
        }
        let point = |((place, _), sum)| Point { place, series: rest, value: Some(sum) };
        panel.points.extend(sums.into_iter().map(point));
        panel.points.sort_by_key(|point| point.place);
    }
    chart.series.push(Series { name: format!("({} others)", rest - kept.len()), is_muted: true });
    keep_series(chart, &[kept, &[rest]].concat());
}

//! Where a panel's bars start and end, side by side or stacked, whichever way they point.

use std::collections::BTreeSet;

use crate::output::chart::model::{ChartKind, Panel, bounds};

pub(super) struct Bar {
    pub(super) place: usize,
    pub(super) series: usize,
    /// Which of its place's bars it is.
    pub(super) lane: usize,
    pub(super) from: f64,
    pub(super) to: f64,
}

pub(super) struct Bars {
    pub(super) all: Vec<Bar>,
    /// How many stand side by side at each place.
    pub(super) lanes: usize,
}

impl Bars {
    pub(super) fn new(panel: &Panel, kind: ChartKind) -> Self {
        let series = BTreeSet::from_iter(panel.points.iter().map(|point| point.series));
        let is_stacked = kind == ChartKind::Stacked;
        let mut marks: Vec<_> = panel.marks().collect();
        marks.sort_by_key(|(point, _)| (point.place, point.series));
        let mut all = Vec::new();
        for stack in marks.chunk_by(|a, b| is_stacked && a.0.place == b.0.place) {
            // Negative values stack away from the positive ones.
            let mut ends = [0.0; 2];
            for (point, value) in stack {
                let end = &mut ends[usize::from(*value < 0.0)];
                let from = std::mem::replace(end, *end + value);
                let lane = if is_stacked { 0 } else { series.range(..point.series).count() };
                all.push(Bar { place: point.place, series: point.series, lane, from, to: *end });
            }
        }
        Self { all, lanes: if is_stacked { 1 } else { series.len().max(1) } }
    }

    /// It always holds zero, as a bar's length is its value.
    pub(super) fn range(&self) -> (f64, f64) {
        bounds(self.all.iter().map(|bar| bar.to).chain([0.0]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::output::chart::model::Point;

    #[test]
    fn losses_stack_downwards_and_null_takes_no_room() {
        let values = [Some(5.0), Some(-2.0), None, Some(1.0), Some(-4.0)].into_iter().enumerate();
        let points = values.map(|(series, value)| Point { place: 0, series, value }).collect();
        let bars = Bars::new(&Panel { name: String::new(), points }, ChartKind::Stacked);
        let ends: Vec<_> = bars.all.iter().map(|bar| (bar.from, bar.to)).collect();
        assert_eq!(ends, [(0.0, 5.0), (0.0, -2.0), (5.0, 6.0), (-2.0, -6.0)]);
    }
}

//! Puts any metric's buckets into the form that detection takes, and its figures back again.

use super::{
    detection::{Nature, Point, Series, quantile},
    period::Period,
    scan::Cell,
};
use crate::tools::measure::{Metric, Shape};

/// A bucket that lacks less than this part of its length is as good as whole.
const MIN_MISSING: f64 = 0.03;
/// A percentile of fewer rows than this is little more than their extreme.
const MIN_RANKED_ROWS: f64 = 10.0;

/// What is needed of a metric, in a form that another thread can have.
#[derive(Clone, Copy)]
pub(super) struct Measure {
    shape: Shape,
    pub(super) is_total: bool,
    factor: f64,
    /// Whether it is the number of rows, whatever the cells' own values are.
    pub(super) is_rows: bool,
}

impl Measure {
    pub(super) const ROWS: Self =
        Self { shape: Shape::Count, is_total: true, factor: 1.0, is_rows: true };

    pub(super) fn of(metric: &Metric) -> Self {
        let (shape, factor) = (metric.shape, metric.factor);
        Self { shape, is_total: metric.is_total(), factor, is_rows: metric.is_row_count() }
    }

    /// Whether the values of buckets add up to that of the time that they span.
    fn adds_up(self) -> bool {
        matches!(self.shape, Shape::Count | Shape::Sum)
    }

    /// A cell as an amount of the metric's own unit, less its factor.
    fn point(self, cell: &Cell, covered: f64, are_rows_random: bool) -> Option<Point> {
        let (sum, squares) = cell.sums.unwrap_or_default();
        let value = cell.value.map(|value| value / self.factor);
        if self.is_total {
            let amount = match self.shape {
                _ if self.is_rows || cell.rows == 0.0 || cell.weight == 0.0 => {
                    cell.rows * f64::from(self.is_rows)
                }
                Shape::Sum => cell.sums?.0,
                _ => value?,
            };
            let scatter = if self.shape == Shape::Sum && are_rows_random { squares } else { 0.0 };
            let is_usable = covered > 0.0 && (self.adds_up() || covered >= 1.0);
            return is_usable.then_some(Point { amount, exposure: covered, scatter });
        }
        let exposure = Some(cell.weight).filter(|weight| *weight > 0.0)?;
        let amount = match self.shape {
            Shape::Average | Shape::Ratio => cell.sums?.0,
            _ => value? * exposure,
        };
        // One row alone could be anything.
        let of_rows = if exposure > 1.0 { squares - sum * sum / exposure } else { squares };
        let scatter = match self.shape {
            Shape::Average if are_rows_random => of_rows,
            // A percentile is taken to be somewhat less sure than the mean of the same rows.
            Shape::Quantile if are_rows_random && sum > 0.0 => {
                3.0 * of_rows * (amount / sum).powi(2)
            }
            _ => 0.0,
        };
        Some(Point { amount, exposure, scatter: scatter.max(0.0) })
    }
}

/// A series, and the way back to the metric.
pub(super) struct Measured {
    pub(super) series: Series,
    measure: Measure,
    /// What one of the series' amount is in the metric. It is negative if the series is upside down.
    pub(super) scale: f64,
    offset: f64,
}

impl Measured {
    pub(super) fn new(measure: Measure, cells: &[Cell], covered: &[f64]) -> Self {
        let filled: Vec<_> = cells.iter().filter(|cell| cell.rows > 0.0).collect();
        // A table of readings or of sums has the same rows each time, and so no noise from their number.
        let repeats = cells.windows(2).filter(|it| it[0].rows > 0.0 && it[0].rows == it[1].rows);
        let are_rows_random = repeats.count() * 10 < filled.len() * 6;
        let usual_weight = quantile(filled.iter().map(|cell| cell.weight).collect(), 0.5);
        let least_weight = match measure.shape {
            Shape::Quantile => MIN_RANKED_ROWS.min(usual_weight / 2.0),
            _ => 0.0,
        };
        let points = cells.iter().zip(covered).map(|(cell, covered)| {
            let point = measure.point(cell, *covered, are_rows_random);
            point.filter(|_| cell.weight >= least_weight).unwrap_or_default()
        });
        let series = Series { points: points.collect(), nature: Nature::Level };
        let mut this = Self { series, measure, scale: 1.0, offset: 0.0 };

        let values = this.series.points.iter().filter(|it| it.exposure > 0.0);
        let values: Vec<_> = values.map(|it| it.amount / it.exposure).collect();
        let least = values.iter().copied().fold(f64::INFINITY, f64::min);
        // What a row adds, weighted by itself. It is the same in all buckets if each row adds it or 0.
        let sizes = filled.iter().filter_map(|cell| cell.sums).filter(|(sum, _)| *sum > 0.0);
        let sizes: Vec<_> = sizes.map(|(sum, squares)| squares / sum).collect();
        let size = quantile(sizes.clone(), 0.5);
        let is_summed = matches!(measure.shape, Shape::Sum | Shape::Average | Shape::Ratio);
        if least < 0.0 {
            let spread = quantile(values.clone(), 0.9) - quantile(values, 0.1);
            this.rebase(least - 2.0 * spread.max(-least * 0.01), 1.0);
        } else if matches!(measure.shape, Shape::Count | Shape::Distinct) {
            this.series.nature = Nature::Events { grain: 1.0 };
        } else if is_summed && size > 0.0 && sizes.iter().all(|it| (it / size - 1.0).abs() < 1e-9) {
            this.count_events(size, quantile(values, 0.5));
        } else if measure.shape == Shape::Sum && are_rows_random && size > 0.0 {
            this.series.nature = Nature::Events { grain: size };
        } else if least == 0.0 {
            let amounts = this.series.points.iter().map(|it| it.amount).filter(|it| *it > 0.0);
            let smallest = amounts.reduce(f64::min).unwrap_or(1.0);
            let grain = if is_summed && are_rows_random { size.max(smallest) } else { smallest };
            // Zeros among large amounts are outages, and say nothing of the usual noise.
            let is_sparse = quantile(values, 0.25) == 0.0 || are_rows_random;
            this.series.nature =
                Nature::Events { grain: if is_sparse { grain } else { grain * 1e-4 } };
        }
        this.scale *= measure.factor;
        this.offset *= measure.factor;
        this
    }

    /// For a metric to which each row adds `size` or nothing. Of a rate near 100%, it counts the others.
    fn count_events(&mut self, size: f64, usual: f64) {
        let is_mostly = !self.measure.is_total && usual > size / 2.0 && usual <= size;
        if is_mostly {
            self.rebase(size, -size)
        } else {
            self.rebase(0.0, size)
        }
        self.series.points.iter_mut().for_each(|point| point.scatter = 0.0);
        self.series.nature = Nature::Events { grain: 1.0 };
    }

    fn rebase(&mut self, offset: f64, scale: f64) {
        (self.offset, self.scale) = (offset, scale);
        for point in &mut self.series.points {
            point.amount = ((point.amount - offset * point.exposure) / scale).max(0.0);
        }
    }

    /// The metric for an amount of the series. One that does not add up is given as its buckets' mean.
    pub(super) fn value(&self, amount: f64, exposure: f64) -> f64 {
        let total = self.offset * exposure + self.scale * amount;
        if self.measure.adds_up() { total } else { total / exposure }
    }
}

/// How much of each bucket the data covers, where 1 is the usual length and 0 rules the bucket out.
pub(super) fn coverage(period: &Period, whole: &[Cell]) -> Vec<f64> {
    let width = period.timeline.width as f64;
    let lengths = period.edges.windows(2).map(|pair| (pair[1].unix - pair[0].unix) as f64);
    let mut covered: Vec<_> = lengths.map(|length| length / width).collect();
    let has_rows = |cell: &Cell| cell.rows > 0.0;
    let Some((first, last)) = whole.iter().position(has_rows).zip(whole.iter().rposition(has_rows))
    else {
        return covered;
    };
    if first > 0 && !period.starts_with_data {
        covered[..=first].fill(0.0);
    }
    if period.edges[whole.len()].unix > period.end && last + 1 < whole.len() {
        covered[whole.len() - 1] = 0.0;
    }

    let (start, end) = (period.edges[last].unix, period.edges[last + 1].unix);
    let Some(before) = last.checked_sub(1).map(|at| &whole[at]).filter(|it| has_rows(it)) else {
        covered[last] *= f64::from(end <= period.end);
        return covered;
    };
    // The last rows may come before the bucket's end by chance, or because they always do.
    let allowed = (start - before.last) as f64 + width * MIN_MISSING.max(5.0 / before.rows);
    let reach = end.min(period.end);
    let reach = if (reach - whole[last].last) as f64 > allowed { whole[last].last } else { reach };
    let part = (reach - start) as f64 / (end - start) as f64;
    if part < 1.0 - MIN_MISSING {
        // Within a longer bucket, the daily cycle would make a part unlike the whole.
        let can_scale = part >= 0.25 && width <= 3600.0;
        covered[last] *=
            if can_scale { part.max((whole[last].rows / before.rows).min(1.0)) } else { 0.0 };
    }
    covered
}

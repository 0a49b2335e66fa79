use std::f64::consts::TAU;

use fastrand::Rng;

use super::*;

const HOURS: usize = 21 * 24;
const EXAMINED: usize = 14 * 24;

fn hours() -> Timeline {
    let starts = (0..HOURS as i64).map(|hour| 20_000 * DAY + hour * 3600).collect();
    Timeline { starts, width: 3600, first_examined: EXAMINED }
}

fn normal(random: &mut Rng) -> f64 {
    (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (TAU * random.f64()).cos()
}

fn poisson(random: &mut Rng, mean: f64) -> f64 {
    if mean > 50.0 {
        return (mean + mean.sqrt() * normal(random)).round();
    }
    let mut time = 0.0;
    let arrivals = std::iter::repeat_with(|| {
        time -= (1.0 - random.f64()).ln();
        time
    });
    arrivals.take_while(|time| *time < mean).count() as f64
}

/// Bursty counts with both cycles and a trend, times `factor` in the buckets of `fault`.
fn counts(seed: u64, size: f64, fault: Range<usize>, factor: f64) -> Series {
    let random = &mut Rng::with_seed(seed);
    let point = |at: usize| {
        let daily = 1.0 + 0.7 * (TAU * at as f64 / 24.0).sin();
        let weekly = if at / 24 % 7 == 1 || at / 24 % 7 == 2 { 0.6 } else { 1.0 };
        let sway = (0.08 * normal(random) + at as f64 * 0.0005).exp();
        let factor = if fault.contains(&at) { factor } else { 1.0 };
        let amount = poisson(random, size * daily * weekly * sway * factor);
        Point { amount, exposure: 1.0, scatter: 0.0 }
    };
    Series { points: (0..HOURS).map(point).collect(), nature: Nature::Events { grain: 1.0 } }
}

fn found(series: &Series) -> Vec<Range<usize>> {
    let runs = detect(series, &hours(), threshold(&hours(), 1));
    runs.into_iter().filter(|run| run.is_sure).map(|run| run.buckets).collect()
}

#[test]
fn healthy_counts_of_any_size_are_left_alone() {
    let sizes = [0.3, 3.0, 40.0, 5000.0].into_iter().cycle();
    let alarms = (0..16)
        .zip(sizes)
        .filter(|(seed, size)| !found(&counts(*seed, *size, 0..0, 1.0)).is_empty());
    assert_eq!(alarms.count(), 0);
}

#[test]
fn each_fault_is_found_once_to_within_a_bucket() {
    let faults =
        [(400..401, 3.0), (410..415, 0.4), (380..HOURS, 1.6), (450..456, 0.0), (490..HOURS, 0.0)];
    for (seed, (fault, factor)) in (0..10).zip(faults.into_iter().cycle()) {
        let runs = found(&counts(seed, 400.0, fault.clone(), factor));
        let is_near = |run: &Range<usize>| {
            run.start.abs_diff(fault.start) <= 1 && run.end.abs_diff(fault.end) <= 1
        };
        assert!(runs.len() == 1 && is_near(&runs[0]), "{seed}: {fault:?} as {runs:?}");
    }
}

#[test]
fn a_fault_in_the_history_is_not_reported_and_hides_no_other() {
    let mut series = counts(1, 400.0, 232..236, 50.0);
    series.points[400].amount *= 3.0;
    assert_eq!(found(&series), [Range { start: 400, end: 401 }]);
}

#[test]
fn a_mean_of_few_rows_may_stray_further_than_one_of_many() {
    let with_double_at = |fault: usize| {
        let random = &mut Rng::with_seed(7);
        let point = |at: usize| {
            let rows: f64 = if at % 24 < 6 { 4.0 } else { 400.0 };
            let value = if at == fault { 2.0 } else { (normal(random) / rows.sqrt()).exp() };
            Point { amount: value * rows, exposure: rows, scatter: 0.0 }
        };
        found(&Series { points: (0..HOURS).map(point).collect(), nature: Nature::Level })
    };
    assert_eq!([with_double_at(16 * 24 + 2).len(), with_double_at(16 * 24 + 12).len()], [0, 1]);
}

#[test]
fn a_series_with_nothing_to_learn_from_has_no_runs() {
    for count in [0, 1, 5, 30] {
        for point in [Point::default(), Point { exposure: 1.0, ..Point::default() }] {
            let starts = hours().starts[..count].to_vec();
            let timeline = Timeline { starts, width: 3600, first_examined: 0 };
            let series =
                Series { points: vec![point; count], nature: Nature::Events { grain: 1.0 } };
            assert!(detect(&series, &timeline, 5.0).is_empty());
        }
    }
}

//! Finds the runs of buckets in which one series departs from its habits. It does no I/O.
//!
//! [`cycles`] says what each bucket should hold, and [`noise`] how far chance takes it from that.
//! A [`Fit`] scores any run against the buckets before it. The strongest run is set aside, the
//! series is fitted again without it, and the search repeats.

mod cycles;
mod fit;
mod noise;
#[cfg(test)]
mod tests;

use std::ops::Range;

pub(super) use self::fit::Departure;
use self::fit::{Fit, Known};

pub(super) const DAY: i64 = 86_400;
const MAX_RUNS: usize = 10;
/// A run that scores less than this stays part of what is usual.
const MIN_SCORE: f64 = 3.8;
/// A series that has this many runs in one direction has a habit of them.
const HABIT: usize = 4;
/// How far a run must stand out from such a habit.
const BEYOND_HABIT: f64 = 1.3;
/// A smaller change, as the logarithm of a ratio, is not worth a reader's time.
const MIN_CHANGE: f64 = 0.13;
/// The same, where the series is so steady that the change scores twice what it needs to.
const MIN_PLAIN_CHANGE: f64 = 0.04;

/// The buckets that all series of a call share.
#[derive(Clone)]
pub(super) struct Timeline {
    /// When each begins, in seconds by the wall clock.
    pub(super) starts: Vec<i64>,
    /// The usual length of one, in seconds.
    pub(super) width: i64,
    /// The first that was asked about. Those before it are history.
    pub(super) first_examined: usize,
}

impl Timeline {
    /// Whether these buckets are days of the one weekend in the series, so that none shows what is usual.
    fn is_only_weekend(&self, buckets: &Range<usize>) -> bool {
        let weekend = |starts: &[i64]| {
            starts.iter().filter(|it| cycles::is_weekend(**it) == 1).count() as i64
        };
        let (inside, length) = (weekend(&self.starts[buckets.clone()]), buckets.len() as i64);
        let is_mostly = inside * 10 >= length * 9 && inside * self.width >= DAY / 2;
        is_mostly && weekend(&self.starts) * self.width <= 2 * DAY && self.width <= DAY
    }

    /// How many buckets give the level that the next ones are compared with.
    pub(super) fn memory(&self) -> usize {
        ((3 * DAY / self.width).clamp(21, 144) as usize).min(self.starts.len() / 2).max(1)
    }
}

/// One bucket. Its value is `amount / exposure`.
#[derive(Clone, Copy, Default)]
pub(super) struct Point {
    /// Never negative.
    pub(super) amount: f64,
    /// The rows of a mean, or the covered part of a total's bucket. It is 0 if there is no value.
    pub(super) exposure: f64,
    /// The variance that the bucket's own rows suggest for the amount, or 0 if they suggest none.
    pub(super) scatter: f64,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Nature {
    /// Things that are added up, such as errors. Their variance is at least `grain` times their amount.
    Events { grain: f64 },
    /// A positive measure, such as a latency, which is noisier in a bucket of few rows.
    Level,
}

pub(super) struct Series {
    pub(super) points: Vec<Point>,
    pub(super) nature: Nature,
}

impl Series {
    fn grain(&self) -> f64 {
        match self.nature {
            Nature::Events { grain } => grain,
            Nature::Level => 0.0,
        }
    }
}

#[derive(Clone)]
pub(super) struct Run {
    pub(super) buckets: Range<usize>,
    pub(super) departure: Departure,
    /// Whether it is beyond chance and large enough to report. The others are only suspect.
    pub(super) is_sure: bool,
}

/// The score that chance seldom reaches in the examined buckets of so many series.
pub(super) fn threshold(timeline: &Timeline, series: usize) -> f64 {
    // Runs of all lengths are as about three independent tests for each bucket.
    const TESTS_PER_BUCKET: f64 = 3.0;
    const FALSE_ALARMS: f64 = 0.01;
    let buckets = timeline.starts.len().saturating_sub(timeline.first_examined).max(24);
    (2.0 * (TESTS_PER_BUCKET * (buckets * series.max(1)) as f64 / FALSE_ALARMS).ln()).sqrt()
}

/// The runs that reach into the examined buckets.
pub(super) fn detect(series: &Series, timeline: &Timeline, threshold: f64) -> Vec<Run> {
    let mut runs: Vec<Run> = Vec::new();
    while runs.len() < MAX_RUNS {
        let known = Known::of(timeline, &runs);
        let seeds = Fit::new(series, timeline, &known, None).seeds();
        let found = seeds.into_iter().filter_map(|seed| grown(series, timeline, &known, seed));
        let mut found =
            found.filter(|run| runs.iter().all(|it| it.buckets.start != run.buckets.start));
        let Some(run) = found.next() else { break };
        runs.push(run);
    }
    // Each was scored while the weaker ones still passed for noise.
    for at in 0..runs.len().saturating_sub(1) {
        let buckets = &runs[at].buckets;
        // A step at its very start would take its change for the usual level.
        let others = runs.iter().filter(|it| {
            ![it.buckets.start, it.buckets.end].contains(&buckets.start)
                || it.buckets.len() < timeline.memory() && it.buckets != *buckets
        });
        let trial = Fit::new(series, timeline, &Known::of(timeline, others), Some(buckets));
        runs[at].departure = trial.departure(buckets).unwrap_or(runs[at].departure);
    }

    let scores: Vec<_> = runs.iter().map(|run| run.departure.score).collect();
    for run in &mut runs {
        let (score, change) = (run.departure.score, run.departure.change().abs());
        let alike = scores.iter().filter(|it| **it * score > 0.0).map(|it| it.abs());
        let mut alike: Vec<_> = alike.collect();
        alike.sort_by(|one, other| other.total_cmp(one));
        let habit = alike.get(HABIT - 1).map_or(0.0, |it| it * BEYOND_HABIT);
        let is_plain = score.abs() >= 2.0 * threshold;
        // At the very start there is hardly a level to compare with, and the trend is least sure.
        let before = series.points[..run.buckets.start].iter().filter(|it| it.exposure > 0.0);
        let has_past = before.count() >= timeline.memory() / 4;
        run.is_sure = match is_plain {
            true => change >= MIN_PLAIN_CHANGE,
            false => has_past && change >= MIN_CHANGE && score.abs() >= threshold.max(habit),
        };
    }
    runs.retain(|run| run.departure.actual == 0.0 || !timeline.is_only_weekend(&run.buckets));
    // A level that changed long ago is the usual one by now.
    let since = timeline.first_examined.saturating_sub(timeline.memory());
    runs.retain(|Run { buckets, departure, .. }| {
        buckets.end > timeline.first_examined && (buckets.start >= since || departure.actual == 0.0)
    });
    runs
}

/// The whole run of which `buckets` seem to be a part, if it stands out once it is set aside.
fn grown(
    series: &Series,
    timeline: &Timeline,
    known: &Known,
    mut buckets: Range<usize>,
) -> Option<Run> {
    let mut trial = Fit::new(series, timeline, known, Some(&buckets));
    for _ in 0..3 {
        let whole = trial.extent(&buckets, known);
        if whole == buckets {
            break;
        }
        buckets = whole;
        trial = Fit::new(series, timeline, known, Some(&buckets));
    }
    let departure = trial.departure(&buckets).filter(|it| it.score.abs() >= MIN_SCORE)?;
    Some(Run { buckets, departure, is_sure: false })
}

/// How the series behaved in these buckets, whether or not that was unusual.
pub(super) fn measure(
    series: &Series,
    timeline: &Timeline,
    buckets: &Range<usize>,
) -> Option<Departure> {
    Fit::new(series, timeline, &Known::of(timeline, []), Some(buckets)).departure(buckets)
}

/// The amount that each bucket would have had, but for whatever happened in `buckets`.
pub(super) fn expected(series: &Series, timeline: &Timeline, buckets: &Range<usize>) -> Vec<f64> {
    let held = Some(buckets).filter(|it| !it.is_empty());
    Fit::new(series, timeline, &Known::of(timeline, []), held).into_expected()
}

/// The value that this part of `values` lie below, or 0 if there are none.
pub(super) fn quantile(mut values: Vec<f64>, part: f64) -> f64 {
    let Some(last) = values.len().checked_sub(1) else { return 0.0 };
    *values.select_nth_unstable_by((last as f64 * part).round() as usize, f64::total_cmp).1
}

//! One fit of a series, which scores any run of buckets against those before it.

use std::ops::Range;

use super::{
    Run, Series, Timeline,
    cycles::{Forecast, forecast},
    noise::{Noise, score, with_doubt},
    quantile,
};

/// With fewer buckets than this to learn from, nothing can be called unusual.
const MIN_BUCKETS: usize = 8;
/// The most that one bucket counts for in setting a run's ends, as a squared score.
const MAX_GAIN: f64 = 30.0;
/// An excess must be more than one or two outlying rows, which alone score about 1 by their scatter.
const OVER_SCATTER: f64 = 2.2;

/// What earlier runs have shown.
pub(super) struct Known {
    /// The buckets that nothing is learnt from.
    set_aside: Vec<Range<usize>>,
    /// Where the level changes.
    steps: Vec<usize>,
}

impl Known {
    pub(super) fn of<'a>(timeline: &Timeline, runs: impl IntoIterator<Item = &'a Run>) -> Self {
        let mut known = Self { set_aside: Vec::new(), steps: Vec::new() };
        for Run { buckets, departure, .. } in runs {
            // A long run is a level of its own, in which more may go wrong.
            match buckets.len() >= timeline.memory() && departure.actual > 0.02 * departure.expected
            {
                true => known.steps.extend([buckets.start, buckets.end]),
                false => known.set_aside.push(buckets.clone()),
            }
        }
        known
    }

    /// The buckets between the steps on either side of this one, out of `count`.
    fn era(&self, at: usize, count: usize) -> Range<usize> {
        let before = self.steps.iter().copied().filter(|step| *step <= at).max();
        let after = self.steps.iter().copied().filter(|step| *step > at).min();
        before.unwrap_or(0)..after.unwrap_or(count)
    }
}

/// How a run differs from what was expected. The figures are sums over its buckets.
#[derive(Clone, Copy)]
pub(in crate::tools::find_anomalies) struct Departure {
    pub(in crate::tools::find_anomalies) actual: f64,
    pub(in crate::tools::find_anomalies) expected: f64,
    pub(in crate::tools::find_anomalies) exposure: f64,
    pub(in crate::tools::find_anomalies) variance: f64,
    /// As a normal score, which is negative for a fall.
    pub(in crate::tools::find_anomalies) score: f64,
}

impl Departure {
    /// The logarithm of the ratio, which is kept finite.
    pub(in crate::tools::find_anomalies) fn change(&self) -> f64 {
        (self.actual / self.expected).max(0.1).ln()
    }
}

#[derive(Clone, Copy, Default)]
struct Sums {
    actual: f64,
    /// As `actual`, with outliers cut down so that they do not set the level.
    tamed: f64,
    expected: f64,
    /// The part of the variance that grows as the square of the amount.
    swaying: f64,
    scatter: f64,
    exposure: f64,
}

impl Sums {
    fn plus(self, other: Self, sign: f64) -> Self {
        Self {
            actual: self.actual + sign * other.actual,
            tamed: self.tamed + sign * other.tamed,
            expected: self.expected + sign * other.expected,
            swaying: self.swaying + sign * other.swaying,
            scatter: self.scatter + sign * other.scatter,
            exposure: self.exposure + sign * other.exposure,
        }
    }
}

pub(super) struct Fit<'a> {
    series: &'a Series,
    memory: usize,
    /// The buckets that have a value and are in no earlier run.
    open: Vec<bool>,
    /// The buckets that were learnt from.
    used: Vec<usize>,
    /// The sums over the first so many of those.
    running: Vec<Sums>,
    /// With no step at the run that is on trial.
    expected: Vec<f64>,
    noise: Noise,
    /// Lengths of runs, each with how much more they vary than independent buckets would.
    spreads: Vec<(usize, f64)>,
}

impl<'a> Fit<'a> {
    /// The run that is on `trial` has no say in what is expected of it.
    pub(super) fn new(
        series: &'a Series,
        timeline: &Timeline,
        known: &Known,
        trial: Option<&Range<usize>>,
    ) -> Self {
        let count = series.points.len();
        let is_open = |at: usize| {
            series.points[at].exposure > 0.0 && !known.set_aside.iter().any(|it| it.contains(&at))
        };
        let open: Vec<_> = (0..count).map(is_open).collect();
        let memory = timeline.memory();
        // The rest of a long run still shows the cycles and the noise, at a level of its own.
        let held = trial.map_or(0..0, |it| it.start..it.end.min(it.start + memory.div_ceil(2)));
        let is_used: Vec<_> = (0..count).map(|at| open[at] && !held.contains(&at)).collect();
        let mut steps = known.steps.clone();
        // Right after a step, only the buckets that follow can tell the level.
        let era = known.era(held.start, count);
        let has_level = era.start == 0 || is_used[era.start..held.start].contains(&true);
        steps.extend(trial.filter(|_| has_level).into_iter().flat_map(|it| [held.end, it.end]));
        let Forecast { amounts, levels } = forecast(series, timeline, &is_used, &steps);
        let mut fit = Self {
            series,
            memory,
            open,
            used: (0..count).filter(|at| is_used[*at]).collect(),
            running: Vec::new(),
            expected: amounts,
            noise: Noise::learn(series, &[]),
            spreads: Vec::new(),
        };
        fit.learn_noise();
        let before = levels.get(held.start).copied().filter(|_| trial.is_some());
        let after =
            fit.expected.iter_mut().zip(&levels).take(era.end.max(trial.map_or(0, |it| it.end)));
        for (expected, level) in after.skip(held.end) {
            *expected *= before.map_or(1.0, |before| before / level);
        }
        fit
    }

    pub(super) fn into_expected(self) -> Vec<f64> {
        self.expected
    }

    fn learn_noise(&mut self) {
        if self.used.len() < MIN_BUCKETS {
            return;
        }
        self.add_up();
        let buckets = self.used.iter().enumerate().map(|(rank, at)| {
            let level = self.level(self.baseline(rank..rank + 1));
            (self.series.points[*at], self.expected[*at] * level)
        });
        self.noise = Noise::learn(self.series, &buckets.collect::<Vec<_>>());
        self.add_up();
        let mut spread = 1.0_f64;
        let lengths =
            std::iter::successors(Some(1), |length| Some((length + 1).max(length * 3 / 2)));
        for length in
            lengths.take_while(|it| *it <= self.memory.min(self.used.len() / 4)).collect::<Vec<_>>()
        {
            let scores = self.runs(length, length.div_ceil(4)).map(|(_, score)| score.abs());
            // Four in five normal scores are within 1.28.
            spread = spread.max(quantile(scores.collect(), 0.8) / 1.28);
            self.spreads.push((length, spread));
        }
    }

    fn add_up(&mut self) {
        let mut running = vec![Sums::default()];
        for (rank, at) in self.used.iter().enumerate() {
            running.push(running[rank].plus(self.bucket(*at), 1.0));
        }
        self.running = running;
    }

    fn bucket(&self, at: usize) -> Sums {
        let (point, expected) = (&self.series.points[at], self.expected[at]);
        Sums {
            actual: point.amount,
            tamed: point.amount.min(4.0 * expected + 10.0 * self.noise.grain),
            expected,
            swaying: self.noise.relative(point) * expected * expected,
            scatter: point.scatter,
            exposure: point.exposure,
        }
    }

    fn between(&self, ranks: Range<usize>) -> Sums {
        self.running[ranks.end].plus(self.running[ranks.start], -1.0)
    }

    /// The used buckets just before these. At the start of the series, those after make up the number.
    fn baseline(&self, ranks: Range<usize>) -> Sums {
        let before = ranks.start.saturating_sub(self.memory)..ranks.start;
        let lacking = (self.memory / 2).saturating_sub(before.len());
        let after = ranks.end..(ranks.end + lacking).min(self.used.len());
        self.between(before).plus(self.between(after), 1.0)
    }

    fn baseline_of(&self, buckets: &Range<usize>) -> Sums {
        let rank = |at: usize| self.used.partition_point(|used| *used < at);
        self.baseline(rank(buckets.start)..rank(buckets.end))
    }

    /// How many events' worth of trust the forecast has, beside a baseline.
    fn prior(&self) -> f64 {
        10.0 * self.noise.grain
    }

    fn level(&self, baseline: Sums) -> f64 {
        ((baseline.tamed + self.prior()) / (baseline.expected + self.prior())).max(1e-6)
    }

    /// As if the buckets were independent.
    fn compare(&self, run: Sums, baseline: Sums) -> Departure {
        let expected = run.expected * self.level(baseline);
        let known = baseline.expected + self.prior();
        let grain = self.noise.grain * (1.0 + run.expected / known);
        let relative = run.swaying / run.expected.powi(2) + baseline.swaying / known.powi(2);
        let mut score = score(run.actual.max(0.0), expected, grain, relative);
        if score > 0.0 && run.scatter > 0.0 {
            score = score.min(OVER_SCATTER * (run.actual - expected) / run.scatter.sqrt());
        }
        Departure {
            actual: run.actual,
            expected,
            exposure: run.exposure,
            variance: grain * expected + relative * expected * expected,
            score: if score.is_finite() { score } else { 0.0 },
        }
    }

    /// The first rank and the plain score of runs of used buckets.
    fn runs(&self, length: usize, step: usize) -> impl Iterator<Item = (usize, f64)> {
        (0..=self.used.len() - length).rev().step_by(step).map(move |first| {
            let ranks = first..first + length;
            (first, self.compare(self.between(ranks.clone()), self.baseline(ranks)).score)
        })
    }

    fn spread(&self, length: usize) -> f64 {
        let longer = self.spreads.iter().find(|(known, _)| *known >= length);
        longer.or(self.spreads.last()).map_or(1.0, |(_, spread)| *spread)
    }

    /// Allows for how runs of this length have varied, and for how few of them there have been.
    fn tempered(&self, score: f64, length: usize) -> f64 {
        with_doubt(score / self.spread(length), 4.0 + 1.5 * self.used.len() as f64 / length as f64)
    }

    /// Where a run may be, the likeliest first. A fault that has not been set aside yet inflates
    /// the noise, and a shift also bends the cycles, so the best score need not be the right place.
    pub(super) fn seeds(&self) -> Vec<Range<usize>> {
        let best = self.spreads.iter().filter_map(|&(length, _)| {
            let runs = self.runs(length, length.div_ceil(6));
            let (first, score) = runs.max_by(|one, other| one.1.abs().total_cmp(&other.1.abs()))?;
            let buckets = self.used[first]..self.used[first + length - 1] + 1;
            Some((buckets, self.tempered(score, length).abs()))
        });
        let best = best.max_by(|one, other| one.1.total_cmp(&other.1));
        let edges =
            [self.memory / 12, self.memory / 3].map(|length| self.sharpest_edge(length.max(2)));
        let mut seeds: Vec<_> = best
            .map(|(buckets, _)| buckets)
            .into_iter()
            .chain(edges.into_iter().flatten())
            .collect();
        seeds.dedup();
        seeds
    }

    /// The `length` buckets that differ most from as many just before them.
    fn sharpest_edge(&self, length: usize) -> Option<Range<usize>> {
        self.spreads.first()?;
        let edges = (length..=self.used.len().checked_sub(length)?).map(|rank| {
            let [before, after] =
                [rank - length, rank].map(|first| self.between(first..first + length));
            (rank, self.compare(after, before).score.abs())
        });
        let (rank, _) = edges.max_by(|one, other| one.1.total_cmp(&other.1))?;
        Some(self.used[rank]..self.used[rank + length - 1] + 1)
    }

    /// The score is that of the run's most telling start, so a run loses nothing by going on.
    pub(super) fn departure(&self, buckets: &Range<usize>) -> Option<Departure> {
        self.spreads.first()?;
        let baseline = self.baseline_of(buckets);
        let (mut sums, mut length, mut scores) = (Sums::default(), 0, Vec::new());
        for at in buckets.clone().filter(|at| self.open[*at]) {
            sums = sums.plus(self.bucket(at), 1.0);
            length += 1;
            if length <= self.memory {
                scores.push(self.tempered(self.compare(sums, baseline).score, length));
            }
        }
        let whole = self.compare(sums, baseline);
        let sign = whole.score.signum();
        let score = scores.into_iter().map(|score| score * sign).reduce(f64::max)?.max(0.0) * sign;
        let variance = whole.variance * self.spread(length).powi(2);
        (whole.expected > 0.0).then_some(Departure { score, variance, ..whole })
    }

    /// The buckets in and around `run` that are more like it than like the usual ones.
    pub(super) fn extent(&self, run: &Range<usize>, known: &Known) -> Range<usize> {
        let Some(departure) = self.departure(run) else { return run.clone() };
        let level = self.level(self.baseline_of(run));
        let ratio = (departure.actual / departure.expected).max(0.01);
        let gain = |at: usize| {
            if !self.open[at] {
                return 0.0;
            }
            let point = &self.series.points[at];
            let [usual, changed] = [level, level * ratio].map(|factor| {
                let expected = self.expected[at] * factor;
                score(point.amount, expected, self.noise.grain, self.noise.relative(point)).powi(2)
            });
            // Scaled as a whole, a bucket that is nearer to one side still counts for that side.
            (usual - changed) * (MAX_GAIN / usual.max(changed)).min(1.0)
        };
        let gains: Vec<_> = (0..self.open.len()).map(gain).collect();
        let core = run.clone().max_by(|one, other| gains[*one].total_cmp(&gains[*other]));
        let core = core.unwrap_or(run.start);
        // Each bucket has a small cost, so that a run does not drift on through those that say nothing.
        let cost = 0.1 * run.clone().map(|at| gains[at]).sum::<f64>().max(0.0) / run.len() as f64;
        let reach = |buckets: &mut dyn Iterator<Item = usize>| {
            let (mut sum, mut best) = (0.0, (0.0, core));
            for at in buckets.filter(|at| self.open[*at]) {
                sum += gains[at] - cost.min(1.0) * f64::from(gains[at].abs() > 0.5);
                if sum > best.0 + 0.5 {
                    best = (sum, at);
                }
            }
            (best.1, best.0 - sum)
        };
        let era = known.era(core, gains.len());
        let (first, _) = reach(&mut (era.start..core).rev());
        let (last, loss) = reach(&mut (core + 1..era.end));
        // A run goes on to the end unless the last buckets show that it is over.
        let goes_on = loss < 6.0 && (era.end - last) * 3 < last - first;
        first..if goes_on { era.end } else { last + 1 }
    }
}

//! What each bucket should hold, by the trend and the daily and weekly cycles.
//!
//! A bucket's place in a cycle is learnt only from other days. So a fault cannot explain itself, and
//! the errors in the history are those of a true forecast, by which finer cycles are taken or left.

use super::{DAY, Series, Timeline, noise::poisson_deviance, quantile};

const HOUR: i64 = 3600;
/// The most that a trend may change the level over the whole series, as a logarithm.
const MAX_GROWTH: f64 = 4.0;

pub(super) struct Forecast {
    pub(super) amounts: Vec<f64>,
    /// The factor that each bucket has from the steps before it.
    pub(super) levels: Vec<f64>,
}

/// It learns from the buckets that are `used`. The level may change freely at each of `steps`.
pub(super) fn forecast(
    series: &Series,
    timeline: &Timeline,
    used: &[bool],
    steps: &[usize],
) -> Forecast {
    let eras = (0..used.len()).map(|at| steps.iter().filter(|step| **step <= at).count());
    let learner = Learner { series, timeline, used, eras: eras.collect() };
    let slope = learner.slope();
    let trend =
        series.points.iter().zip(0..).map(|(it, at)| it.exposure * (slope * f64::from(at)).exp());
    let trend: Vec<_> = trend.collect();
    let mut levels = learner.levels(&trend);
    let mut amounts = learner.with_cycles(&times(&trend, &levels));
    if !steps.is_empty() {
        // The first levels took no account of where in its cycle each era lies.
        levels = times(&levels, &learner.levels(&amounts));
        amounts = learner.with_cycles(&times(&trend, &levels));
    }
    Forecast { amounts, levels }
}

struct Learner<'a> {
    series: &'a Series,
    timeline: &'a Timeline,
    used: &'a [bool],
    /// How many steps lie at or before each bucket.
    eras: Vec<usize>,
}

impl Learner<'_> {
    fn used(&self) -> impl Iterator<Item = usize> {
        (0..self.used.len()).filter(|at| self.used[*at])
    }

    fn amount(&self, at: usize) -> f64 {
        self.series.points[at].amount
    }

    /// What has never been seen is taken to be rare, not impossible.
    fn ratio(&self, amount: f64, base: f64) -> f64 {
        amount.max(self.series.grain() / 2.0).max(base * 1e-9) / base
    }

    /// The growth from one bucket to the next, as a logarithm. Only buckets of one era and at one
    /// place in the cycle are compared, so neither a step nor half a cycle passes for a trend.
    fn slope(&self) -> f64 {
        let Timeline { starts, width, .. } = self.timeline;
        let days = self.used().count() as i64 * width / DAY;
        let kind_of_day = match days {
            ..3 => return 0.0,
            3..15 => is_weekend,
            _ => weekday,
        };
        let place = |at: usize| match *width > DAY {
            true => 0,
            false => slot(starts[at], *width) * 7 + kind_of_day(starts[at]),
        };
        let mut keyed: Vec<_> = self.used().map(|at| ((self.eras[at], place(at)), at)).collect();
        keyed.sort_unstable();
        let limit = MAX_GROWTH / starts.len() as f64;
        let mut slope = 0.0_f64;
        // These are Newton's steps for a Poisson regression.
        for _ in 0..3 {
            let (mut gradient, mut curvature) = (0.0, 0.0);
            for alike in keyed.chunk_by(|one, next| one.0 == next.0).filter(|it| it.len() > 1) {
                let [mut amount, mut moment, mut weight, mut first, mut second] = [0.0; 5];
                for (_, at) in alike {
                    let time = *at as f64;
                    let own = self.series.points[*at].exposure * (slope * time).exp();
                    amount += self.amount(*at);
                    moment += self.amount(*at) * time;
                    weight += own;
                    first += own * time;
                    second += own * time * time;
                }
                gradient += moment - amount * first / weight;
                curvature += amount * (second / weight - (first / weight).powi(2));
            }
            // A few events are not enough to tell of a trend.
            curvature += 4.0 * self.series.grain() * (starts.len() as f64).powi(2);
            if curvature > 0.0 {
                slope = (slope + gradient / curvature).clamp(-limit, limit);
            }
        }
        slope
    }

    /// For each bucket, what `base` must be multiplied by to fit its era.
    fn levels(&self, base: &[f64]) -> Vec<f64> {
        let mut sums = vec![(0.0, 0.0); self.eras.last().map_or(0, |last| last + 1)];
        for at in self.used() {
            sums[self.eras[at]].0 += self.amount(at);
            sums[self.eras[at]].1 += base[at];
        }
        let level = |(amount, base): &(f64, f64)| (*base > 0.0).then(|| self.ratio(*amount, *base));
        let mut last = sums.iter().find_map(level).unwrap_or(1.0);
        let mut levels = Vec::new();
        for era in &sums {
            last = level(era).unwrap_or(last);
            levels.push(last);
        }
        self.eras.iter().map(|era| levels[*era]).collect()
    }

    fn with_cycles(&self, trend: &[f64]) -> Vec<f64> {
        let width = self.timeline.width;
        let mut best = trend.to_vec();
        if width > DAY {
            return best;
        }
        let mut spans = vec![3 * HOUR, HOUR, HOUR / 4];
        spans.retain(|span| *span > width);
        spans.extend((width < DAY).then_some(width));
        for span in &spans {
            self.refine(&mut best, trend, |start| slot(start, *span));
        }
        let daily = best.clone();
        self.refine(&mut best, &daily, is_weekend);
        self.refine(&mut best, &daily, weekday);
        // The shape of a day may differ at the weekend, or on one day of the week.
        let by_day =
            (0..best.len()).map(|at| trend[at] * best[at] / daily[at].max(f64::MIN_POSITIVE));
        let by_day: Vec<_> = by_day.collect();
        for span in &spans {
            self.refine(&mut best, &by_day, |start| slot(start, *span) * 2 + is_weekend(start));
        }
        for span in &spans {
            self.refine(&mut best, trend, |start| slot(start, *span) * 7 + weekday(start));
        }
        best
    }

    /// Scales `base` to fit the other days' buckets of the same `group`, and moves `best` towards
    /// that as far as improves it.
    fn refine(&self, best: &mut [f64], base: &[f64], group: impl Fn(i64) -> usize) {
        let starts = &self.timeline.starts;
        let groups: Vec<_> = starts.iter().map(|start| group(*start)).collect();
        let mut sums = vec![(0.0, 0.0, 0.0); groups.iter().max().map_or(0, |most| most + 1)];
        let add = |sums: &mut [(f64, f64, f64)], buckets: std::ops::Range<usize>, sign: f64| {
            for at in buckets.filter(|at| self.used[*at]) {
                let sum = &mut sums[groups[at]];
                *sum = (sum.0 + sign * self.amount(at), sum.1 + sign * base[at], sum.2 + sign);
            }
        };
        add(&mut sums, 0..starts.len(), 1.0);
        let mut other = best.to_vec();
        let mut first = 0;
        for day in starts.chunk_by(|one, next| one / DAY == next / DAY) {
            let day = first..first + day.len();
            add(&mut sums, day.clone(), -1.0);
            for at in day.clone() {
                let (amount, of_base, count) = sums[groups[at]];
                if count > 0.0 && of_base > 0.0 {
                    other[at] = base[at] * self.ratio(amount, of_base);
                }
            }
            first = day.end;
            add(&mut sums, day, 1.0);
        }

        let mixed = |at: usize, part: f64| best[at] * (1.0 - part) + other[at] * part;
        let errors = |part: f64| -> Vec<f64> {
            self.used().map(|at| poisson_deviance(self.amount(at), mixed(at, part))).collect()
        };
        let parts = [0.0, 0.3, 0.65, 1.0];
        let errors = parts.map(errors);
        // Errors beyond the usual count for little, so that a fault does not make the choice.
        let usual = 8.0 * quantile(errors[0].clone(), 0.75).max(self.series.grain()).max(1e-12);
        let losses = errors.map(|all| all.iter().map(|it| (it / usual).ln_1p()).sum::<f64>());
        let least = parts.into_iter().zip(losses).min_by(|one, other| one.1.total_cmp(&other.1));
        let part = least.map_or(0.0, |(part, _)| part);
        for (best, other) in best.iter_mut().zip(other) {
            *best = *best * (1.0 - part) + other * part;
        }
    }
}

fn times(one: &[f64], other: &[f64]) -> Vec<f64> {
    one.iter().zip(other).map(|(one, other)| one * other).collect()
}

fn slot(start: i64, span: i64) -> usize {
    (start.rem_euclid(DAY) / span) as usize
}

/// From Monday. The epoch began on a Thursday.
fn weekday(start: i64) -> usize {
    (start / DAY + 3).rem_euclid(7) as usize
}

pub(super) fn is_weekend(start: i64) -> usize {
    usize::from(weekday(start) >= 5)
}

//! Whether one set of rows changed differently from another, in standard errors.

use std::{
    iter::Sum,
    ops::{Add, Sub},
};

/// Past this many standard errors, one comparison that was chosen in advance is not noise.
pub(super) const NOTICEABLE: f64 = 2.0;
/// A difference below this part of a value is the rounding of floating-point sums.
const ROUNDING: f64 = 1e-9;
/// Fewer rows than this say nothing of their spread.
const MIN_ROWS: f64 = 3.0;
/// Rows are as good as absent from a period if their share of it is this part of the other's.
const TRACE: f64 = 0.05;

/// The values of some rows in one period.
#[derive(Clone, Copy, Default)]
pub(super) struct Moments {
    pub(super) rows: f64,
    pub(super) sum: f64,
    pub(super) squares: f64,
}

impl Moments {
    pub(super) fn mean(self) -> f64 {
        self.sum / self.rows
    }

    /// The sum of squared distances from the mean.
    pub(super) fn scatter(self) -> f64 {
        if self.rows > 0.0 { (self.squares - self.sum * self.mean()).max(0.0) } else { 0.0 }
    }

    fn plus(self, other: Self, sign: f64) -> Self {
        Self {
            rows: self.rows + sign * other.rows,
            sum: self.sum + sign * other.sum,
            squares: self.squares + sign * other.squares,
        }
    }

    pub(super) fn scaled(self, factor: f64) -> Self {
        Self::default().plus(self, factor)
    }

    /// The same rows, each with the value 1.
    fn counted(self) -> Self {
        Self { rows: self.rows, sum: self.rows, squares: self.rows }
    }
}

/// A set of rows in both periods.
#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    pub(super) baseline: Moments,
    pub(super) current: Moments,
}

impl Add for Tally {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            baseline: self.baseline.plus(other.baseline, 1.0),
            current: self.current.plus(other.current, 1.0),
        }
    }
}

impl Sub for Tally {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self {
            baseline: self.baseline.plus(other.baseline, -1.0),
            current: self.current.plus(other.current, -1.0),
        }
    }
}

impl Sum for Tally {
    fn sum<I: Iterator<Item = Self>>(tallies: I) -> Self {
        tallies.fold(Self::default(), Add::add)
    }
}

impl Tally {
    pub(super) fn scaled(self, factor: f64) -> Self {
        Self { baseline: self.baseline.scaled(factor), current: self.current.scaled(factor) }
    }

    pub(super) fn is_new(self, all: Self) -> bool {
        self.baseline.rows / all.baseline.rows < TRACE * self.current.rows / all.current.rows
    }

    pub(super) fn is_gone(self, all: Self) -> bool {
        self.current.rows / all.current.rows < TRACE * self.baseline.rows / all.baseline.rows
    }

    pub(super) fn both(self) -> Moments {
        self.baseline.plus(self.current, 1.0)
    }

    pub(super) fn is_in_both(self) -> bool {
        self.baseline.rows > 0.0 && self.current.rows > 0.0
    }

    pub(super) fn sum_change(self) -> f64 {
        self.current.sum - self.baseline.sum
    }

    pub(super) fn mean_change(self) -> f64 {
        self.current.mean() - self.baseline.mean()
    }

    pub(super) fn counted(self) -> Self {
        Self { baseline: self.baseline.counted(), current: self.current.counted() }
    }

    /// The variance of each period's mean: from its own spread or from that of both, whichever gives
    /// more in all. A small period's values may happen to be alike, as with a rate of 0.
    fn mean_variances(self) -> [f64; 2] {
        let both = self.both();
        let pooled = (self.baseline.scatter() + self.current.scatter()) / both.rows;
        let least = pooled.max(ROUNDING * ROUNDING * both.squares / both.rows);
        let periods = [self.baseline, self.current];
        let own = periods.map(|it| it.scatter() / it.rows / it.rows);
        let shared = periods.map(|it| least / it.rows);
        if own[0] + own[1] > shared[0] + shared[1] { own } else { shared }
    }

    /// How far the sum moved, if rows arrive independently.
    pub(super) fn sum_score(self) -> f64 {
        score(self.sum_change(), self.both().squares)
    }

    pub(super) fn mean_score(self) -> f64 {
        let [before, after] = self.mean_variances();
        as_normal_score(score(self.mean_change(), before + after), self.both().rows)
    }
}

/// What is compared between a segment and the rest.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Test {
    Rows,
    Sum,
    Mean,
}

impl Test {
    /// Positive where `segment` rose by more than `rest`, and 0 where that cannot be told.
    pub(super) fn score(self, segment: Tally, rest: Tally) -> f64 {
        match self {
            _ if segment.both().rows <= 0.0 || rest.both().rows <= 0.0 => 0.0,
            Self::Rows => growth_score(segment.counted(), rest.counted()),
            Self::Sum => growth_score(segment, rest),
            Self::Mean => shift_score(segment, rest),
        }
    }
}

/// How far apart two changes of a mean are, as amounts, in standard errors.
pub(super) fn amount_score(segment: Tally, other: Tally) -> f64 {
    let variances = [segment, other].map(Tally::mean_variances);
    score(segment.mean_change() - other.mean_change(), variances.iter().flatten().sum())
}

/// Against both sums growing by one factor.
fn growth_score(segment: Tally, rest: Tally) -> f64 {
    let all = segment + rest;
    // Sums of mixed sign have no meaningful ratio, so rows stand in for them.
    let fraction = |part: Moments| {
        Some(part.sum / all.both().sum)
            .filter(|fraction| (0.0..=1.0).contains(fraction))
            .unwrap_or(part.rows / all.both().rows)
    };
    let late = fraction(all.current);
    let inside = fraction(segment.both());
    let surplus = |it: Tally| it.current.sum * (1.0 - late) - it.baseline.sum * late;
    let variance = |it: Tally| {
        let seen = it.current.squares * (1.0 - late).powi(2) + it.baseline.squares * late.powi(2);
        seen.max(late * (1.0 - late) * it.both().squares)
    };
    score(
        surplus(segment) * (1.0 - inside) - surplus(rest) * inside,
        variance(segment) * (1.0 - inside).powi(2) + variance(rest) * inside.powi(2),
    )
}

/// Against both means moving by one amount, or by one factor: either is an even change.
fn shift_score(segment: Tally, rest: Tally) -> f64 {
    if [segment, rest].iter().any(|it| it.baseline.rows.min(it.current.rows) < MIN_ROWS) {
        return 0.0;
    }
    let ([own_before, own_after], [rest_before, rest_after]) =
        (segment.mean_variances(), rest.mean_variances());
    let rows = segment.both().rows.min(rest.both().rows);
    let by_amount = amount_score(segment, rest);
    let factor = rest.current.mean() / rest.baseline.mean();
    let size = segment.baseline.mean() / rest.baseline.mean();
    if rest.mean_score().abs() < NOTICEABLE || !factor.is_finite() || factor < 0.0 {
        return as_normal_score(by_amount, rows);
    }
    let by_factor = score(
        segment.current.mean() - factor * segment.baseline.mean(),
        own_after
            + factor.powi(2) * own_before
            + size.powi(2) * (rest_after + factor.powi(2) * rest_before),
    );
    as_normal_score(by_amount.clamp(by_factor.min(0.0), by_factor.max(0.0)), rows)
}

/// How far the segment's mean is above the rest's, in the periods that have both, and its score.
pub(super) fn gap(segment: Tally, rest: Tally) -> (f64, f64) {
    let own = segment.mean_variances();
    let other = rest.mean_variances();
    let gaps = [
        (segment.baseline.mean() - rest.baseline.mean(), own[0] + other[0]),
        (segment.current.mean() - rest.current.mean(), own[1] + other[1]),
    ];
    let known = gaps.iter().filter(|(gap, _)| gap.is_finite());
    let (count, sum, variance) =
        known.fold((0.0_f64, 0.0, 0.0), |all, it| (all.0 + 1.0, all.1 + it.0, all.2 + it.1));
    (sum / count.max(1.0), score(sum, variance))
}

fn score(difference: f64, variance: f64) -> f64 {
    Some(difference / variance.sqrt()).filter(|score| score.is_finite()).unwrap_or(0.0)
}

/// Student's t as a normal score, as a spread that comes from few rows is itself uncertain.
fn as_normal_score(t: f64, rows: f64) -> f64 {
    let freedom = (rows - 2.0).max(1.0);
    (freedom * (t * t / freedom).ln_1p()).sqrt().copysign(t)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// So many values with this mean and standard deviation.
    fn values(rows: f64, mean: f64, deviation: f64) -> Moments {
        Moments { rows, sum: rows * mean, squares: rows * (mean * mean + deviation * deviation) }
    }

    fn counts(before: f64, after: f64) -> Tally {
        Tally { baseline: values(before, 1.0, 0.0), current: values(after, 1.0, 0.0) }
    }

    /// A thousand rows a period, with a standard deviation of 2.
    fn means(before: f64, after: f64) -> Tally {
        Tally { baseline: values(1000.0, before, 2.0), current: values(1000.0, after, 2.0) }
    }

    #[track_caller]
    fn assert_near(found: f64, expected: f64, tolerance: f64) {
        assert!((found - expected).abs() <= tolerance, "{found} is not {expected}");
    }

    #[test]
    fn moments_give_the_mean_and_the_scatter() {
        // The values 1, 2, 3 and 6 lie 2, 1, 0 and 3 from their mean.
        let moments = Moments { rows: 4.0, sum: 12.0, squares: 50.0 };
        assert_eq!((moments.mean(), moments.scatter()), (3.0, 14.0));
        assert_eq!(Moments::default().scatter(), 0.0);
    }

    #[test]
    fn a_count_moves_as_the_difference_of_two_poisson_counts() {
        // (225 - 175) / sqrt(225 + 175)
        assert_near(counts(175.0, 225.0).sum_score(), 2.5, 1e-9);
        assert_near(counts(225.0, 175.0).sum_score(), -2.5, 1e-9);
        assert_eq!(Tally::default().sum_score(), 0.0);
    }

    #[test]
    fn growth_in_rows_scores_as_the_root_of_pearsons_chi_squared() {
        // 2000 * (100 * 800 - 200 * 900)^2 / (300 * 1700 * 1000 * 1000) is 39.216.
        let segment = counts(100.0, 200.0);
        let rest = counts(900.0, 800.0);
        assert_near(Test::Rows.score(segment, rest), 6.262, 0.001);
        assert_near(Test::Rows.score(rest, segment), -6.262, 0.001);
    }

    #[test]
    fn growth_by_one_factor_sets_no_segment_apart() {
        assert_near(Test::Sum.score(counts(100.0, 300.0), counts(900.0, 2700.0)), 0.0, 1e-9);
    }

    #[test]
    fn a_mean_moves_by_its_standard_error() {
        // 0.2 / sqrt(4 / 1000 + 4 / 1000)
        assert_near(means(10.0, 10.2).mean_score(), 2.236, 0.005);
        // 0.4 / sqrt(4 * 4 / 1000), against a rest that stays where it was.
        assert_near(Test::Mean.score(means(10.0, 10.4), means(10.0, 10.0)), 3.162, 0.005);
    }

    #[test]
    fn means_that_move_by_one_amount_or_by_one_factor_move_evenly() {
        let rest = means(10.0, 11.0);
        for current in [101.0, 105.0, 110.0] {
            assert_near(Test::Mean.score(means(100.0, current), rest), 0.0, 1e-6);
        }
        assert!(Test::Mean.score(means(100.0, 120.0), rest) > NOTICEABLE);
        assert!(Test::Mean.score(means(100.0, 99.0), rest) < -NOTICEABLE);
    }

    #[test]
    fn too_few_rows_score_nothing() {
        let two_rows = Tally { baseline: values(2.0, 10.0, 0.1), current: values(2.0, 900.0, 0.1) };
        assert_eq!(Test::Mean.score(two_rows, means(10.0, 10.0)), 0.0);
        assert_eq!(Test::Rows.score(counts(1.0, 500.0), Tally::default()), 0.0);
    }

    #[test]
    fn students_t_becomes_the_normal_score_of_the_same_tail() {
        // From a table of t, for the tail of 2.5% that a normal score of 1.960 leaves.
        for (freedom, t) in [(10.0, 2.228), (30.0, 2.042), (120.0, 1.980)] {
            assert_near(as_normal_score(t, freedom + 2.0), 1.960, 0.05);
            assert_near(as_normal_score(-t, freedom + 2.0), -1.960, 0.05);
        }
    }

    #[test]
    fn a_gap_is_averaged_over_the_periods_that_have_it() {
        let (size, score) = gap(means(14.0, 16.0), means(10.0, 10.0));
        assert_eq!(size, 5.0);
        // (4 + 6) / sqrt(4 * 4 / 1000)
        assert_near(score, 79.057, 0.001);
        let new = Tally { baseline: Moments::default(), current: values(1000.0, 16.0, 2.0) };
        assert_eq!(gap(new, means(10.0, 10.0)).0, 6.0);
    }
}

//! How far chance takes an amount from what was expected.

use super::{Nature, Point, Series, quantile};

/// No series is taken to be steadier than this, as a variance relative to its square.
const MIN_SWAY: f64 = 1e-5;
/// While the noise is learnt, a squared error counts for at most this many variances.
const MAX_ERROR: f64 = 12.0;

/// The variance of a bucket's amount `m` is `grain * m + (sway + of_row / rows) * m * m`.
#[derive(Clone, Copy)]
pub(super) struct Noise {
    /// 1 for a Poisson count, and more if events come in bursts or have sizes.
    pub(super) grain: f64,
    /// What does not average out, however many rows there are.
    sway: f64,
    of_row: f64,
}

impl Noise {
    /// From buckets and the amounts that were expected of them.
    pub(super) fn learn(series: &Series, buckets: &[(Point, f64)]) -> Self {
        let least = series.grain();
        let relative = buckets.iter().map(|(it, expected)| (it.amount / expected - 1.0).powi(2));
        let sway = (2.0 * quantile(relative.collect(), 0.5)).max(MIN_SWAY);
        let mut noise = Self { grain: least, sway, of_row: 0.0 };
        // Each round is a weighted regression of the squared errors on the two parts of the variance.
        for _ in 0..5 {
            let [mut aa, mut ab, mut bb, mut ay, mut by] = [0.0; 5];
            for (point, expected) in buckets {
                let square = expected * expected;
                let variance = noise.grain * expected + noise.relative(point) * square;
                let error = (point.amount - expected).powi(2).min(MAX_ERROR * variance);
                let of_few = match series.nature {
                    Nature::Events { .. } => *expected,
                    Nature::Level => square / point.exposure,
                };
                // A bucket in which hardly any event is expected tells little of the noise.
                let scale = variance + least * least / 4.0;
                let (a, b, y) =
                    (of_few / scale, square / scale, (error - least * expected) / scale);
                aa += a * a;
                ab += a * b;
                bb += b * b;
                ay += a * y;
                by += b * y;
            }
            let determinant = aa * bb - ab * ab;
            let both = ((ay * bb - by * ab) / determinant, (by * aa - ay * ab) / determinant);
            let (of_few, sway) = match both {
                // Where all buckets are alike in size, either part would do.
                _ if determinant <= 0.02 * aa * bb => (ay / aa / 2.0, by / bb / 2.0),
                (..0.0, _) => (0.0, by / bb),
                (_, ..0.0) => (ay / aa, 0.0),
                both => both,
            };
            let (of_few, sway) = (of_few.max(0.0), sway.max(MIN_SWAY));
            noise = match series.nature {
                Nature::Events { .. } => Self { grain: least + of_few, sway, of_row: 0.0 },
                Nature::Level => Self { grain: 0.0, sway, of_row: of_few },
            };
        }
        noise
    }

    /// The part of a bucket's variance that grows as the square of its amount, over that square.
    pub(super) fn relative(&self, point: &Point) -> f64 {
        self.sway + self.of_row / point.exposure
    }
}

/// The normal score of `actual`, if its variance is `grain * expected + relative * expected²`.
///
/// Each side has the longer of the likely tails: lognormal above, and negative binomial below.
pub(super) fn score(actual: f64, expected: f64, grain: f64, relative: f64) -> f64 {
    let grain = grain.max(expected * 1e-7);
    let square = if actual > expected {
        let as_count = poisson_deviance(actual, expected) / grain;
        let as_factor = (actual / expected).ln().powi(2) / relative;
        1.0 / (1.0 / as_count + 1.0 / as_factor)
    } else {
        let size = grain / relative;
        (poisson_deviance(actual, expected) - poisson_deviance(actual + size, expected + size))
            / grain
    };
    square.max(0.0).sqrt().copysign(actual - expected)
}

pub(super) fn poisson_deviance(actual: f64, expected: f64) -> f64 {
    let surprise = if actual > 0.0 { actual * (actual / expected).ln() } else { 0.0 };
    (2.0 * (surprise - actual + expected)).max(0.0)
}

/// Lowers a score whose scale was learnt from only so many `samples`, as Student's t does.
pub(super) fn with_doubt(score: f64, samples: f64) -> f64 {
    (samples * (score * score / samples).ln_1p()).sqrt().copysign(score)
}

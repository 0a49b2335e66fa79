//! How the rows make up a metric, and so what part some of them have in its change.

use crate::tools::explain_change::statistics::{NOTICEABLE, Tally, Test, gap};

/// A segment is severe if its own value moved by this factor more than the other rows' did.
const SEVERE_FACTOR: f64 = 2.5;

#[derive(Clone, Copy, PartialEq)]
pub(in crate::tools::explain_change) enum Model {
    /// Each row has a part of one thing that is counted.
    Count,
    Sum,
    Mean,
    /// Two sets of rows of any sizes. What is explained is the current set, as a whole of 1.
    Contrast,
}

/// A segment's part in the change.
#[derive(Clone, Copy)]
pub(in crate::tools::explain_change) struct Effect {
    /// From its own values.
    pub(crate) within: f64,
    /// From its share of the rows. Only a mean has this.
    pub(crate) mix: f64,
    /// The part of both that it would not have had by moving like the rest.
    pub(super) excess: f64,
}

impl Effect {
    pub(crate) fn total(self) -> f64 {
        self.within + self.mix
    }
}

impl Model {
    /// The first is the test of the metric itself.
    pub(crate) fn tests(self) -> &'static [Test] {
        match self {
            Self::Count | Self::Contrast => &[Test::Sum],
            // Where values vary widely, or rows are pre-aggregated, one factor shows what the sum hides.
            Self::Sum => &[Test::Sum, Test::Rows, Test::Mean],
            Self::Mean => &[Test::Mean, Test::Rows],
        }
    }

    pub(super) fn main_test(self) -> Test {
        if self == Self::Mean { Test::Mean } else { Test::Sum }
    }

    pub(crate) fn change(self, tally: Tally) -> f64 {
        match self {
            Self::Count | Self::Sum => tally.sum_change(),
            Self::Mean => tally.mean_change(),
            Self::Contrast => 1.0,
        }
    }

    /// Whether these rows moved by more than noise would move them.
    pub(crate) fn has_moved(self, tally: Tally) -> bool {
        let score = match self {
            Self::Count => tally.sum_score(),
            Self::Sum => tally.sum_score().abs().max(tally.mean_score().abs()),
            Self::Mean => tally.mean_score(),
            Self::Contrast => return true,
        };
        score.abs() >= NOTICEABLE
    }

    /// Whether the segment's own value is several times what it was, or a small part of it.
    pub(super) fn is_severe(self, segment: Tally, rest: Tally) -> bool {
        let factor = |it: Tally| match self {
            Self::Mean => it.current.mean() / it.baseline.mean(),
            _ => it.current.sum / it.baseline.sum,
        };
        let usual = Some(factor(rest)).filter(|it| it.is_normal()).unwrap_or(1.0);
        let is_far = |factor: f64| factor.ln().abs() >= SEVERE_FACTOR.ln();
        self != Self::Contrast && is_far(factor(segment)) && is_far(factor(segment) / usual)
    }

    /// `all` may hold more than `segment` and `rest`: the rows of drivers already found.
    pub(super) fn effect(self, segment: Tally, rest: Tally, all: Tally) -> Effect {
        if self != Self::Mean {
            let growth = Some(rest.current.sum / rest.baseline.sum)
                .filter(|growth| growth.is_finite() && *growth >= 0.0);
            let excess = segment.current.sum - segment.baseline.sum * growth.unwrap_or(1.0);
            let part = excess / all.current.sum;
            return match self {
                Self::Contrast => Effect { within: part, mix: 0.0, excess: part },
                _ => Effect { within: segment.sum_change(), mix: 0.0, excess },
            };
        }
        let before = segment.baseline.rows / all.baseline.rows;
        let after = segment.current.rows / all.current.rows;
        let weight = (before + after) / 2.0;
        let mix = (after - before) * gap(segment, rest).0;
        let drift = if rest.is_in_both() { weight * rest.mean_change() } else { 0.0 };
        let within = if segment.is_in_both() { weight * segment.mean_change() } else { drift };
        Effect { within, mix, excess: within - drift + mix }
    }
}

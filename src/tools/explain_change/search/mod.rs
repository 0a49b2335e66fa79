//! Picks the segments that account for a change, one at a time, each from the rows still unexplained.

use super::{
    segments::{Segment, Segments, Term},
    statistics::{NOTICEABLE, Tally, Test, gap},
};

/// A bound on the chance that noise alone lifts any segment over the threshold. It is
/// Chernoff's, and the real chance is about a fifth of it before a driver's other conditions.
const FALSE_ALARMS: f64 = 0.1;
/// Added to the threshold where the metric as a whole moved no more than noise would move it.
const QUIET_PENALTY: f64 = 0.5;
/// The score at which a part of a segment is taken to differ from the rest of it.
const DISTINCT: f64 = 3.0;
/// The least part of the change that a driver adds beyond what it would have by moving like the rest.
const MIN_EXCESS: f64 = 0.15;
/// A segment that moved by more than this many times the unexplained change is mostly offset by others.
const MAX_SHARE: f64 = 2.0;
/// A pair stands for a whole dimension's value unless the rest of that value adds this much again.
const MAX_REMAINDER: f64 = 0.2;
/// The fewest other values from which to judge how much segments ordinarily move.
const MIN_PEERS: usize = 5;
/// The median square of a score where rows are independent is 0.455. Few peers can double it by chance.
const ORDINARY_SQUARE: f64 = 0.9;

/// How the rows' values make up the metric.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Model {
    /// Each row has a part of one thing that is counted.
    Count,
    Sum,
    Mean,
}

/// A segment's part in the change.
#[derive(Clone, Copy)]
pub(super) struct Effect {
    /// From its own values.
    pub(super) within: f64,
    /// From its share of the rows. Only a mean has this.
    pub(super) mix: f64,
    /// The part of both that it would not have had by moving like the rest.
    excess: f64,
}

impl Effect {
    pub(super) fn total(self) -> f64 {
        self.within + self.mix
    }
}

impl Model {
    fn tests(self) -> &'static [Test] {
        match self {
            Self::Count => &[Test::Sum],
            // Where values vary widely, or rows are pre-aggregated, one factor shows what the sum hides.
            Self::Sum => &[Test::Sum, Test::Rows, Test::Mean],
            Self::Mean => &[Test::Mean, Test::Rows],
        }
    }

    pub(super) fn change(self, tally: Tally) -> f64 {
        if self == Self::Mean { tally.mean_change() } else { tally.sum_change() }
    }

    /// Whether these rows moved by more than noise would move them.
    pub(super) fn has_moved(self, tally: Tally) -> bool {
        let score = match self {
            Self::Count => tally.sum_score(),
            Self::Sum => tally.sum_score().abs().max(tally.mean_score().abs()),
            Self::Mean => tally.mean_score(),
        };
        score.abs() >= NOTICEABLE
    }

    /// `all` may hold more than `segment` and `rest`: the rows of drivers already found.
    fn effect(self, segment: Tally, rest: Tally, all: Tally) -> Effect {
        if self != Self::Mean {
            let growth = Some(rest.current.sum / rest.baseline.sum)
                .filter(|growth| growth.is_finite() && *growth >= 0.0);
            let excess = segment.current.sum - segment.baseline.sum * growth.unwrap_or(1.0);
            return Effect { within: segment.sum_change(), mix: 0.0, excess };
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

#[derive(Clone)]
pub(super) struct Driver {
    pub(super) segment: Segment,
    pub(super) effect: Effect,
    /// Its rows, less those of earlier drivers.
    tally: Tally,
    score: f64,
}

#[derive(Default)]
pub(super) struct Findings {
    /// The largest first.
    pub(super) drivers: Vec<Driver>,
    /// Where there is no driver: a segment that did move, but whose movement others cancel.
    pub(super) offset: Option<Segment>,
}

pub(super) fn search(segments: &Segments, model: Model, max_drivers: usize) -> Findings {
    let mut search = DriverSearch { segments, model, unexplained: segments.all, found: Vec::new() };
    let change = model.change(segments.all);
    while search.found.len() < max_drivers {
        // Once the change is accounted for, a further segment's gain is only another's loss.
        let left = change - search.found.iter().map(|it| it.effect.total()).sum::<f64>();
        if left / change < MIN_EXCESS {
            break;
        }
        let (mut drivers, offset): (Vec<_>, Vec<_>) =
            search.standing_out().into_iter().partition(|it| {
                it.effect.excess / change > 0.0 && it.effect.total() / left <= MAX_SHARE
            });
        drivers
            .retain(|it| (it.effect.excess / change).min(it.effect.total() / change) >= MIN_EXCESS);
        let Some(best) = drivers.first() else {
            if search.found.is_empty() {
                let is_large = |it: &Driver| it.effect.total().abs() > change.abs() * MAX_SHARE;
                let offset = offset.into_iter().find(is_large).map(|it| it.segment);
                return Findings { drivers, offset };
            }
            break;
        };
        let is_narrower = |it: &&Driver| {
            best.segment.len() < it.segment.len() && it.segment.contains(&best.segment[0])
        };
        let best = drivers.iter().find(is_narrower).unwrap_or(best).clone();
        search.unexplained = search.unexplained - best.tally;
        search.found.push(best);
    }
    search.found.sort_by(|a, b| b.effect.total().abs().total_cmp(&a.effect.total().abs()));
    Findings { drivers: search.found, offset: None }
}

struct DriverSearch<'a> {
    segments: &'a Segments,
    model: Model,
    unexplained: Tally,
    found: Vec<Driver>,
}

impl DriverSearch<'_> {
    /// The segments that changed unlike the other unexplained rows, the clearest first.
    fn standing_out(&self) -> Vec<Driver> {
        let thresholds = [1, 2].map(|width| self.threshold(width));
        let mut drivers = Vec::new();
        for (dimensions, grid) in &self.segments.grids {
            let open: Vec<_> = grid
                .iter()
                .filter_map(|(segment, tally)| Some((segment, self.unclaimed(segment, *tally)?)))
                .collect();
            let peers = if self.segments.is_complete(dimensions) { &open[..] } else { &[] };
            for (segment, tally) in &open {
                drivers.extend(self.judge(
                    segment,
                    *tally,
                    peers,
                    thresholds[dimensions.len() - 1],
                ));
            }
        }
        drivers.sort_by(|a, b| b.score.total_cmp(&a.score));
        drivers
    }

    /// The more segments are tried, the higher the best of them scores by chance.
    fn threshold(&self, width: usize) -> f64 {
        let grids = self.segments.grids.keys().filter(|dimensions| dimensions.len() <= width);
        let tried =
            grids.map(|it| self.segments.tried(it)).sum::<usize>() * self.model.tests().len();
        let penalty = if self.model.has_moved(self.unexplained) { 0.0 } else { QUIET_PENALTY };
        (2.0 * (tried.max(1) as f64 / FALSE_ALARMS).ln()).sqrt() + penalty
    }

    /// The segment's rows that are in no driver, if that can be told.
    fn unclaimed(&self, segment: &[Term], tally: Tally) -> Option<Tally> {
        let mut claimed = None;
        for driver in &self.found {
            let overlap = self.segments.overlap(segment, &driver.segment)?;
            // Two overlaps may themselves overlap.
            if overlap.both().rows > 0.0 && claimed.replace(overlap).is_some() {
                return None;
            }
        }
        Some(tally - claimed.unwrap_or_default()).filter(|left| left.both().rows > 0.0)
    }

    fn judge(
        &self,
        segment: &Segment,
        tally: Tally,
        peers: &[(&Segment, Tally)],
        threshold: f64,
    ) -> Option<Driver> {
        let rest = self.unexplained - tally;
        let effect = self.model.effect(tally, rest, self.segments.all);
        let passing = self.model.tests().iter().filter_map(|test| {
            let score = test.score(tally, rest);
            let passes = score.abs() >= threshold
                && self.bears_on_metric(*test, segment, tally, effect)
                && self.needs_each_term(*test, segment, tally, effect)
                && score.abs() >= threshold * peer_movement(*test, segment, rest, peers);
            passes.then_some(score.abs())
        });
        let score = passing.max_by(f64::total_cmp)?;
        Some(Driver { segment: segment.clone(), effect, tally, score })
    }

    /// Whether what the test saw is a real part of the segment's effect on a mean.
    fn bears_on_metric(&self, test: Test, segment: &Segment, tally: Tally, effect: Effect) -> bool {
        if self.model != Model::Mean {
            return true;
        }
        let mix = effect.mix / effect.excess;
        if test == Test::Mean {
            return 1.0 - mix >= MAX_REMAINDER;
        }
        // Of two values, each gains the share that the other loses. The cause is the one that moved.
        let rest = self.unexplained - tally;
        let movement = |it: Tally| (it.current.rows / it.baseline.rows).ln().abs();
        let is_bystander = self.segments.grid_of(segment).is_some_and(|grid| grid.len() == 2)
            && movement(tally) < movement(rest);
        mix >= MAX_REMAINDER && gap(tally, rest).1.abs() >= DISTINCT && !is_bystander
    }

    /// Whether, for each term of a pair, the change is in the pair and not in the term's other rows.
    fn needs_each_term(&self, test: Test, segment: &Segment, tally: Tally, effect: Effect) -> bool {
        let direction = test.score(tally, self.unexplained - tally).signum();
        segment.len() == 1
            || segment.chunks(1).all(|term| {
                let whole = self.segments.get(term).and_then(|whole| self.unclaimed(term, whole));
                whole.is_some_and(|whole| {
                    let remainder = whole - tally;
                    let outside = self.unexplained - whole;
                    let excess = self.model.effect(remainder, outside, self.segments.all).excess;
                    test.score(tally, remainder) * direction >= DISTINCT
                        && (test.score(remainder, outside) * direction < DISTINCT
                            || excess / effect.excess < MAX_REMAINDER)
                })
            })
    }
}

/// How many times more than independent rows would, the segment's peers move among themselves.
/// Real rows come in bursts, and a segment that moves no more than its peers do is no cause.
fn peer_movement(test: Test, segment: &Segment, rest: Tally, peers: &[(&Segment, Tally)]) -> f64 {
    let others = peers.iter().filter(|(peer, _)| *peer != segment);
    let mut squares: Vec<_> =
        others.map(|(_, tally)| test.score(*tally, rest - *tally).powi(2)).collect();
    if squares.len() < MIN_PEERS {
        return 1.0;
    }
    let middle = (squares.len() - 1) / 2;
    let (_, median, _) = squares.select_nth_unstable_by(middle, f64::total_cmp);
    (*median / ORDINARY_SQUARE).sqrt().max(1.0)
}

#[cfg(test)]
mod tests;

//! Finds the segments that changed unlike the other unexplained rows, by more than chance allows.

use super::{
    DISTINCT, Driver,
    labels::{Labels, MIN_OFFSET, Shift},
    model::{Effect, Model},
    sets::sets,
};
use crate::tools::explain_change::{
    segments::{Segment, Segments, Term, dimensions, terms_of},
    statistics::{Tally, Test, gap},
};

/// A bound on the chance that noise alone lifts any segment over the threshold. It is
/// Chernoff's, and the real chance is about a fifth of it before a driver's other conditions.
const FALSE_ALARMS: f64 = 0.1;
/// Added to the threshold where the metric as a whole moved no more than noise would move it.
const QUIET_PENALTY: f64 = 0.5;
/// The same for pairs, of which the smallest have so few rows that their scores run high.
const QUIET_PENALTY_OF_PAIRS: f64 = 1.5;
/// With fewer events behind a change of a rate, its score is far from normal.
const MIN_EVENTS: f64 = 10.0;
/// A pair stands for a whole dimension's value unless the rest of that value adds this much again.
const MAX_REMAINDER: f64 = 0.2;
/// To name a greater part of the rows is to say that the change is everywhere.
const MAX_ROWS: f64 = 0.95;
/// The greatest part of a value's rows to which a set of another dimension's values may narrow it.
const MAX_SET_ROWS: f64 = 0.7;
/// Rows shift with every rollout, so that counts only if it moves the mean by this many standard errors.
const MIN_MIX: f64 = 1.5;
/// The fewest other values from which to judge how much segments ordinarily move.
const MIN_PEERS: usize = 5;
/// The median square of a score where rows are independent is 0.455. Few peers can double it by chance.
const ORDINARY_SQUARE: f64 = 0.9;

/// A segment that may be a driver.
#[derive(Clone)]
pub(super) struct Part {
    pub(super) segment: Segment,
    /// All its rows.
    pub(super) stored: Tally,
    /// Those that are in no driver.
    pub(super) unclaimed: Tally,
    /// What is compared: those rows, but for a successor with its predecessors as the baseline.
    pub(super) tally: Tally,
    pub(super) is_successor: bool,
    /// The logarithm of how many more such parts there were to pick from than single values.
    pub(super) choices: f64,
}

pub(super) struct Judge<'a> {
    pub(super) segments: &'a Segments,
    pub(super) model: Model,
    pub(super) unexplained: Tally,
    pub(super) found: Vec<Driver>,
}

impl Judge<'_> {
    /// The clearest first. Of those with the same rows, the one of the earlier dimensions is first.
    pub(super) fn standing_out(&self) -> Vec<Driver> {
        let thresholds = [1, 2].map(|width| self.threshold(width));
        let direction = self.model.change(self.segments.all).signum();
        let mut drivers = Vec::new();
        for (dimensions, grid) in &self.segments.grids {
            let mut parts: Vec<_> =
                grid.iter().filter_map(|(segment, tally)| self.part(segment, *tally)).collect();
            let peers = if self.segments.is_complete(dimensions) { parts.clone() } else { vec![] };
            parts.retain(|it| !it.segment.iter().any(|term| self.segments.is_absence(term)));
            parts.extend(sets(&parts, self.unexplained, self.model.main_test(), direction));
            let threshold = thresholds[dimensions.len() - 1];
            drivers.extend(parts.into_iter().filter_map(|it| self.judge(it, &peers, threshold)));
        }
        // The last digits of a score depend on the order in which ClickHouse added the rows.
        drivers.sort_by_key(|it| (-(it.score * 1e4).round() as i64, it.part.segment.len()));
        drivers
    }

    fn labels(&self) -> Labels<'_> {
        Labels { segments: self.segments, model: self.model, unexplained: self.unexplained }
    }

    fn part(&self, segment: &[Term], stored: Tally) -> Option<Part> {
        let unclaimed = self.unclaimed(segment, stored)?;
        let baseline = match self.labels().shift(segment, stored) {
            Shift::Plain => None,
            Shift::Succeeds(baseline) => Some(baseline),
            Shift::Relabelled => return None,
        };
        let tally = baseline.map_or(unclaimed, |baseline| {
            let part = unclaimed.current.rows / stored.current.rows;
            Tally { baseline: baseline.scaled(part), ..unclaimed }
        });
        let is_successor = baseline.is_some();
        Some(Part {
            segment: segment.to_vec(),
            stored,
            unclaimed,
            tally,
            is_successor,
            choices: 0.0,
        })
    }

    /// The more segments are tried, the higher the best of them scores by chance.
    fn threshold(&self, width: usize) -> f64 {
        let grids = self.segments.grids.keys().filter(|dimensions| dimensions.len() <= width);
        let tried =
            grids.map(|it| self.segments.tried(it)).sum::<usize>() * self.model.tests().len();
        let penalty = match width {
            _ if self.model.has_moved(self.unexplained) => 0.0,
            2 if self.found.is_empty() => QUIET_PENALTY_OF_PAIRS,
            _ => QUIET_PENALTY,
        };
        (2.0 * (tried.max(1) as f64 / FALSE_ALARMS).ln()).sqrt() + penalty
    }

    /// The segment's rows that are in no driver, if that can be told.
    fn unclaimed(&self, segment: &[Term], tally: Tally) -> Option<Tally> {
        let mut claimed = None;
        for driver in &self.found {
            let overlap = self.segments.overlap(segment, driver.segment())?;
            // Two overlaps may themselves overlap.
            if overlap.both().rows > 0.0 && claimed.replace(overlap).is_some() {
                return None;
            }
        }
        Some(tally - claimed.unwrap_or_default()).filter(|left| left.both().rows > 0.0)
    }

    fn judge(&self, part: Part, peers: &[Part], threshold: f64) -> Option<Driver> {
        let all = self.segments.all;
        if part.stored.both().rows > MAX_ROWS * all.both().rows {
            return None;
        }
        let rest = self.unexplained - part.tally;
        let effect = self.model.effect(part.tally, rest, all);
        let passing = self.model.tests().iter().filter_map(|test| {
            let score = (test.score(part.tally, rest).powi(2) - 2.0 * part.choices).sqrt();
            let passes = score >= threshold
                && self.bears_on_metric(*test, &part, effect)
                && self.needs_each_term(*test, &part, effect)
                && (self.model != Model::Mean
                    || self.model.has_moved(all)
                    || self.is_sure_alone(&part))
                && score >= threshold * peer_movement(*test, &part.segment, rest, peers);
            // A shift of rows is only as sure a cause as it is sure that those rows differ.
            let is_mix = self.model == Model::Mean && *test == Test::Rows;
            let score = if is_mix { score.min(gap(part.tally, rest).1.abs()) } else { score };
            passes.then_some((score, *test))
        });
        let (score, test) = passing.max_by(|a, b| a.0.total_cmp(&b.0))?;
        let is_severe = score >= threshold + QUIET_PENALTY
            && self.model.is_severe(part.tally, rest)
            && match self.model {
                // A successor with a past of its own is severe only if it is unlike that past too.
                Model::Mean => {
                    test == Test::Mean
                        && (part.stored.is_new(all) || self.model.is_severe(part.unclaimed, rest))
                }
                _ => self.is_more_than_a_label(&part),
            };
        Some(Driver { part, effect, score, test, is_severe })
    }

    /// Whether a change of a mean can be believed although the whole shows nothing of it. Among
    /// thousands of pairs, some have a few rare events, or a new label on rows that always differed.
    fn is_sure_alone(&self, part: &Part) -> bool {
        let Tally { baseline, current } = part.tally;
        let is_rate = self.segments.all.both().sum == self.segments.all.both().squares;
        let events = part.tally.mean_change().abs() * baseline.rows.min(current.rows);
        dimensions(&part.segment).len() == 1
            || !part.is_successor && (!is_rate || events >= MIN_EVENTS)
    }

    /// Whether `driver` is a Map's value that came or went, while `other` moved in the rows
    /// without it. The value then only marks rows, and it is chance that they are as many.
    pub(super) fn is_outdone(&self, driver: &Driver, other: &Driver) -> bool {
        let all = self.segments.all;
        let is_mark = |it: &Driver| {
            self.labels().has_key(it.segment()) && (it.rows().is_new(all) || it.rows().is_gone(all))
        };
        let moved_apart = |shared: Tally| {
            let own = other.part.tally - shared;
            let rest = self.unexplained - driver.part.tally - own;
            // The rows outside both seem to have lost those that the value marks.
            let is_offset = -rest.sum_change() / driver.effect.total() >= MIN_OFFSET;
            is_offset
                && Test::Sum.score(own, rest) * driver.effect.total().signum() >= 2.0 * DISTINCT
                && own.sum_change() / driver.effect.total() >= MIN_OFFSET
        };
        matches!(self.model, Model::Count | Model::Sum)
            && is_mark(driver)
            && !is_mark(other)
            && self.segments.overlap(other.segment(), driver.segment()).is_some_and(moved_apart)
    }

    /// A Map's values, and a mark on rows that were all alike, come and go while the rows stay.
    fn is_more_than_a_label(&self, part: &Part) -> bool {
        let is_label = |term: &Term| {
            let values = self.segments.grids.get(&vec![term.0]).into_iter().flatten();
            self.segments.keys.contains(&term.0)
                || values.filter(|it| it.1.is_in_both()).count() < 2
        };
        !part.segment.iter().any(is_label)
            || self.labels().moves_its_host(&part.segment, part.stored)
    }

    /// Whether a Map's values, or a pair of values, seem to bring rows that they only mark. That is
    /// so where the whole did not move, and for a new key on a part of rows that all grew.
    fn is_only_a_label(&self, part: &Part) -> bool {
        let (labels, rest) = (self.labels(), self.unexplained - part.tally);
        let is_quiet = !self.model.has_moved(self.segments.all);
        if is_quiet && dimensions(&part.segment).len() == 2 {
            // Rows that only moved within a service leave that service's own number as it was.
            let all = self.segments.all;
            let is_plain =
                !part.stored.is_new(all) && !part.stored.is_gone(all) && part.segment.len() == 2;
            return !is_plain && !labels.moves_its_host(&part.segment, part.stored);
        }
        let marks_growth = part.stored.is_new(self.segments.all)
            && rest.sum_score().abs() >= DISTINCT
            && (rest.sum_change() / part.tally.sum_change()).abs() >= MAX_REMAINDER;
        labels.has_key(&part.segment)
            && (is_quiet || marks_growth)
            && !labels.moves_its_host(&part.segment, part.stored)
    }

    /// Whether what the test saw is a real part of the segment's effect on the metric.
    fn bears_on_metric(&self, test: Test, part: &Part, effect: Effect) -> bool {
        if self.model != Model::Mean {
            return self.model == Model::Contrast || !self.is_only_a_label(part);
        }
        let mix = effect.mix / effect.excess;
        if test == Test::Mean {
            return 1.0 - mix >= MAX_REMAINDER
                && (part.is_successor || !self.labels().is_recomposed(&part.segment, part.stored));
        }
        // Of two values, each gains the share that the other loses. The cause is the one that moved.
        let (tally, rest) = (part.tally, self.unexplained - part.tally);
        let movement = |it: Tally| (it.current.rows / it.baseline.rows).ln().abs();
        let is_bystander = self.segments.grid_of(&part.segment).is_some_and(|grid| grid.len() == 2)
            && movement(tally) < movement(rest);
        // Rows that an earlier driver took are not rows that the segment lost.
        let has_shifted =
            test.score(part.stored, self.segments.all - part.stored).abs() >= DISTINCT;
        let all = self.segments.all;
        let is_felt = (effect.mix / all.mean_change() * all.mean_score()).abs() >= MIN_MIX;
        let differs = gap(tally, rest).1.abs() >= DISTINCT;
        mix >= MAX_REMAINDER && differs && !is_bystander && has_shifted && is_felt
    }

    /// Whether, for each dimension of a pair, the change is in the pair and not in the other rows
    /// that have those values.
    fn needs_each_term(&self, test: Test, part: &Part, effect: Effect) -> bool {
        let tally = part.tally;
        let direction = test.score(tally, self.unexplained - tally).signum();
        dimensions(&part.segment).len() == 1
            || terms_of(&part.segment).all(|terms| {
                let whole = self.segments.get(terms).and_then(|whole| self.unclaimed(terms, whole));
                whole.is_some_and(|whole| {
                    let whole = match part.is_successor {
                        true => self.labels().as_successor(terms, whole),
                        false => whole,
                    };
                    let remainder = whole - tally;
                    let outside = self.unexplained - whole;
                    let excess = self.model.effect(remainder, outside, self.segments.all).excess;
                    // Some values can always be picked that moved more than the few others.
                    let is_most = part.choices > 0.0
                        && terms.len() == 1
                        && tally.both().rows > MAX_SET_ROWS * whole.both().rows;
                    // Rows that a total lost in one pair and gained in the next have only moved.
                    let has_only_moved = matches!(self.model, Model::Count | Model::Sum)
                        && test.score(remainder, outside) * direction <= -DISTINCT
                        && -excess / effect.excess >= MIN_OFFSET
                        && -remainder.sum_change() / tally.sum_change() >= MAX_REMAINDER;
                    !is_most
                        && !has_only_moved
                        && test.score(tally, remainder) * direction >= DISTINCT
                        && (test.score(remainder, outside) * direction < DISTINCT
                            || excess / effect.excess < MAX_REMAINDER)
                })
            })
    }
}

/// How many times more than independent rows would, the segment's peers move among themselves.
/// Real rows come in bursts, and a segment that moves no more than its peers do is no cause.
fn peer_movement(test: Test, segment: &Segment, rest: Tally, peers: &[Part]) -> f64 {
    let others = peers.iter().filter(|peer| !peer.segment.iter().all(|it| segment.contains(it)));
    let mut squares: Vec<_> =
        others.map(|peer| test.score(peer.tally, rest - peer.tally).powi(2)).collect();
    if squares.len() < MIN_PEERS {
        return 1.0;
    }
    let middle = (squares.len() - 1) / 2;
    let (_, median, _) = squares.select_nth_unstable_by(middle, f64::total_cmp);
    (*median / ORDINARY_SQUARE).sqrt().max(1.0)
}

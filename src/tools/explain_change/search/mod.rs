//! Picks the segments that account for a change, one at a time, each from the rows still unexplained.

mod judge;
mod labels;
mod model;
mod sets;

use self::judge::{Judge, Part};
pub(super) use self::model::{Effect, Model};
use super::{
    segments::{Segment, Segments, dimensions},
    statistics::{Tally, Test},
};

/// The score at which a part of a segment is taken to differ from the rest of it.
const DISTINCT: f64 = 3.0;
/// The least part of the change that a driver adds beyond what it would have by moving like the rest.
pub(super) const MIN_EXCESS: f64 = 0.15;
/// A segment that moved by more than this many times the unexplained change is mostly offset by others.
const MAX_SHARE: f64 = 2.0;
/// The other rows of a wider segment share a driver's change if each has this part of it.
const MIN_SHARED: f64 = 0.5;

#[derive(Clone)]
pub(super) struct Driver {
    part: Part,
    pub(super) effect: Effect,
    score: f64,
    /// The one that gave the score.
    test: Test,
    /// Whether its own change is so large that it matters however few its rows are.
    is_severe: bool,
}

impl Driver {
    pub(super) fn segment(&self) -> &Segment {
        &self.part.segment
    }

    pub(super) fn rows(&self) -> Tally {
        self.part.stored
    }

    /// If it took the place of other rows, their mean in the baseline.
    pub(super) fn predecessors_mean(&self) -> Option<f64> {
        self.part.is_successor.then(|| self.part.tally.baseline.mean())
    }
}

#[derive(Default)]
pub(super) struct Findings {
    /// The largest first.
    pub(super) drivers: Vec<Driver>,
    /// Where there is no driver: a segment that did move, but whose movement others cancel.
    pub(super) offset: Option<Segment>,
}

pub(super) fn search(segments: &Segments, model: Model, max_drivers: usize) -> Findings {
    let mut judge = Judge { segments, model, unexplained: segments.all, found: Vec::new() };
    let change = model.change(segments.all);
    let is_quiet = !model.has_moved(segments.all);
    while judge.found.len() < max_drivers {
        let left = change - judge.found.iter().map(|it| it.effect.total()).sum::<f64>();
        let is_large = |it: &Driver| {
            // Once the change is accounted for, a further segment's gain is only another's loss.
            change != 0.0
                && left / change >= MIN_EXCESS
                && it.effect.total() / left <= MAX_SHARE
                && (it.effect.excess / change).min(it.effect.total() / change) >= MIN_EXCESS
        };
        let is_severe = |it: &Driver| {
            let has_come_or_gone = model != Model::Mean && !it.rows().is_in_both();
            it.is_severe && (is_quiet || has_come_or_gone || it.effect.total() / change > 0.0)
        };
        let (drivers, others): (Vec<_>, Vec<_>) =
            judge.standing_out().into_iter().partition(|it| is_large(it) || is_severe(it));
        let Some(best) = best(&judge, &drivers) else {
            if judge.found.is_empty() {
                let is_offset = |it: &Driver| it.effect.total().abs() > change.abs() * MAX_SHARE;
                let offset = others.into_iter().find(is_offset).map(|it| it.part.segment);
                return Findings { drivers, offset };
            }
            break;
        };
        judge.unexplained = judge.unexplained - best.part.unclaimed;
        judge.found.push(best.clone());
    }
    judge.found.sort_by(|a, b| b.effect.total().abs().total_cmp(&a.effect.total().abs()));
    Findings { drivers: judge.found, offset: None }
}

/// The clearest of `drivers`, unless a wider one changed throughout or a narrower one holds the change.
fn best<'a>(judge: &Judge, drivers: &'a [Driver]) -> Option<&'a Driver> {
    let stands = |it: &&Driver| !drivers.iter().any(|other| judge.is_outdone(it, other));
    let clearest = drivers.iter().find(stands)?;
    let is_wider = |it: &&Driver| {
        let (own, others) = (clearest.part.tally, it.part.tally - clearest.part.tally);
        let shared = judge.segments.overlap(clearest.segment(), it.segment());
        let per_row = |tally: Tally| {
            let rest = judge.unexplained - it.part.tally;
            judge.model.effect(tally, rest, judge.segments.all).excess / tally.both().rows
        };
        it.segment().len() == 1
            && shared.is_some_and(|shared| shared.both().rows >= 0.99 * clearest.rows().both().rows)
            && others.current.rows.max(others.baseline.rows) >= 1.0
            && it.part.tally.both().rows > own.both().rows
            && clearest.test.score(own, others).abs() < DISTINCT
            && per_row(others) / per_row(own) >= MIN_SHARED
    };
    let best = drivers.iter().find(is_wider).unwrap_or(clearest);
    let is_narrower = |it: &&Driver| {
        dimensions(best.segment()).len() < dimensions(it.segment()).len()
            && best.segment().iter().all(|term| it.segment().contains(term))
    };
    Some(drivers.iter().find(is_narrower).unwrap_or(best))
}

#[cfg(test)]
mod tests;

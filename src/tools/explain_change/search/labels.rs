//! Tells rows that came or went from rows that only changed their label, as in a rollout.
//!
//! A new version has no past of its own, so it is compared with the rows that it took the place of.

use std::collections::BTreeMap;

use super::{DISTINCT, MIN_EXCESS, model::Model};
use crate::tools::explain_change::{
    screening::ANCHORS,
    segments::{Segments, Term, dimensions, terms_of},
    statistics::{Moments, NOTICEABLE, Tally, Test},
};

/// A gain is a change of label if other rows lost at least this part of it.
pub(super) const MIN_OFFSET: f64 = 0.5;
/// A value gave way to others, or took their place, if its rows changed by this part.
const MIN_TURNOVER: f64 = 0.25;
/// A host with a greater part of the rows leaves too few to show how rows grew in general.
const MAX_HOST: f64 = 0.6;
/// The least part of a segment's rows that a split must hold.
const MIN_COVER: f64 = 0.9;

/// How a segment's share of the rows changed.
pub(super) enum Shift {
    /// Its rows can be compared as they are.
    Plain,
    /// Its current rows are to be compared with these.
    Succeeds(Moments),
    /// Its rows only changed their label, and there is nothing more to say of them.
    Relabelled,
}

/// A segment's rows by the values of another dimension: for each, its own rows and all that have it.
struct Split(Vec<(Tally, Tally)>);

impl Split {
    /// The rows of all the values that the segment has.
    fn host(&self) -> Tally {
        self.0.iter().map(|(_, whole)| *whole).sum()
    }

    /// Each value's baseline rows, in the part that the segment has of its current ones.
    fn predecessors(&self) -> Moments {
        let known = self.0.iter().filter(|(_, whole)| whole.is_in_both());
        let parts = known.map(|(own, whole)| whole.scaled(own.current.rows / whole.current.rows));
        parts.sum::<Tally>().baseline
    }
}

pub(super) struct Labels<'a> {
    pub(super) segments: &'a Segments,
    pub(super) model: Model,
    /// The rows in no driver, which show how much rows grew in general.
    pub(super) unexplained: Tally,
}

impl Labels<'_> {
    pub(super) fn shift(&self, segment: &[Term], tally: Tally) -> Shift {
        let all = self.segments.all;
        let score = Test::Rows.score(tally, all - tally);
        if self.model == Model::Contrast || score.abs() < DISTINCT {
            return Shift::Plain;
        }
        let (is_new, has_gained) = (tally.is_new(all), score > 0.0);
        let mut splits = self.splits(segment, tally);
        let is_offset = splits.iter().any(|split| self.is_offset(tally, split));
        let may_trade = match self.model {
            // Of two values that trade rows, a mean is explained by the one that gains.
            Model::Mean => is_new || !has_gained,
            _ => {
                self.has_key(segment)
                    || Model::Count.is_severe(tally.counted(), (all - tally).counted())
            }
        };
        let is_relabelled = is_offset || may_trade && self.is_traded(segment, has_gained);
        if !(is_relabelled || is_new && self.model == Model::Mean) {
            return Shift::Plain;
        } else if !has_gained || self.model == Model::Count {
            return Shift::Relabelled;
        }
        splits.retain(|split| is_new || self.is_offset(tally, split));
        self.predecessors(tally, splits).map_or(Shift::Relabelled, Shift::Succeeds)
    }

    /// What a segment that gained rows would be compared with, had it only changed its label.
    pub(super) fn as_successor(&self, segment: &[Term], tally: Tally) -> Tally {
        let has_gained = Test::Rows.score(tally, self.segments.all - tally) >= DISTINCT;
        let baseline = has_gained.then(|| self.predecessors(tally, self.splits(segment, tally)));
        Tally { baseline: baseline.flatten().unwrap_or(tally.baseline), ..tally }
    }

    pub(super) fn has_key(&self, segment: &[Term]) -> bool {
        segment.iter().any(|term| self.segments.keys.contains(&term.0))
    }

    /// Whether the rows around a segment, by a leading dimension, grew or shrank with it. If not, a
    /// value that comes or goes may be no more than a label, such as a pod's name.
    pub(super) fn moves_its_host(&self, segment: &[Term], tally: Tally) -> bool {
        let direction = Test::Rows.score(tally, self.segments.all - tally).signum();
        let leading = self.segments.examined().take(ANCHORS);
        let host = |other: usize| match dimensions(segment)[..] {
            [own] if other < own => Some(self.split(segment, &[other, own]).host()),
            [_] => None,
            _ => self.segments.get(terms_of(segment).find(|terms| terms[0].0 == other)?),
        };
        leading.filter_map(host).any(|host| {
            host.both().rows <= MAX_HOST * self.segments.all.both().rows
                && Test::Rows.score(host, self.outside(host)) * direction >= DISTINCT
        })
    }

    /// Of the splits' predecessors, those that leave the least to explain.
    fn predecessors(&self, tally: Tally, mut splits: Vec<Split>) -> Option<Moments> {
        splits.push(Split(vec![(tally, self.segments.all)]));
        let distance = |it: &Moments| (it.mean() - tally.current.mean()).abs();
        let choices = splits.iter().map(|split| (split.predecessors(), split.host()));
        let (baseline, host) = choices
            .filter(|(baseline, _)| baseline.rows > 0.0)
            .min_by(|a, b| distance(&a.0).total_cmp(&distance(&b.0)))?;
        // A label that picks out rows which always differed moves the others the opposite way.
        let own = Tally { baseline, ..tally };
        let others = host - own;
        let moved = |it: Tally| it.mean_change() * it.current.rows;
        let only_sorts =
            others.mean_score().abs() >= NOTICEABLE && -moved(others) / moved(own) >= MIN_OFFSET;
        (!only_sorts).then_some(baseline)
    }

    fn outside(&self, host: Tally) -> Tally {
        Some(self.unexplained - host)
            .filter(|it| it.is_in_both())
            .unwrap_or(self.segments.all - host)
    }

    /// Whether the other rows with the same values lost what the segment gained, or the reverse.
    /// Those in which the segment itself changed are also tried alone, as the others add only noise.
    fn is_offset(&self, tally: Tally, split: &Split) -> bool {
        let all = self.segments.all;
        let direction = Test::Rows.score(tally, all - tally).signum();
        let changed =
            split.0.iter().filter(|it| Test::Rows.score(it.0, all - it.0) * direction >= DISTINCT);
        let changed =
            changed.fold(<(Tally, Tally)>::default(), |sum, it| (sum.0 + it.0, sum.1 + it.1));
        [(tally, split.host()), changed].into_iter().any(|(own, host)| {
            let (others, outside) = (host - own, self.outside(host));
            // The rows outside may have shifted for a reason of their own, so all rows must agree.
            let offset = |usual: Tally| {
                let growth = usual.current.rows / usual.baseline.rows;
                let excess = |it: Tally| it.current.rows - it.baseline.rows * growth;
                -excess(others) / excess(tally)
            };
            Test::Rows.score(others, outside).abs() >= DISTINCT
                && host.both().rows <= MAX_HOST * all.both().rows
                && offset(outside).min(offset(self.unexplained)) >= MIN_OFFSET
        })
    }

    /// Whether its mean moved because it has other rows now, as a machine's does when it is given
    /// a slow service's pods. Only the leading dimensions are asked, as others may be effects.
    pub(super) fn is_recomposed(&self, segment: &[Term], tally: Tally) -> bool {
        let [own] = dimensions(segment)[..] else { return false };
        let leading = self.segments.examined().take(ANCHORS).filter(|it| *it < own);
        leading.map(|other| self.split(segment, &[other, own])).any(|Split(parts)| {
            let known = parts.iter().filter(|(_, whole)| whole.is_in_both());
            let (rows, sum) = known.fold((0.0, 0.0), |(rows, sum), (own, whole)| {
                let before =
                    if own.is_new(self.segments.all) || !own.is_in_both() { whole } else { own };
                (rows + own.current.rows, sum + own.current.rows * before.baseline.mean())
            });
            rows >= MIN_COVER * tally.current.rows
                && (sum / rows - tally.baseline.mean()) / tally.mean_change() >= MIN_OFFSET
        })
    }

    /// Whether one of its terms gained rows as other values of that dimension lost them, or the reverse.
    fn is_traded(&self, segment: &[Term], has_gained: bool) -> bool {
        let all = self.segments.all;
        let overall = all.current.rows / all.baseline.rows;
        let (sign, growth) =
            if has_gained { (1.0, overall.min(1.0)) } else { (-1.0, overall.max(1.0)) };
        let excess = |it: &Tally| sign * (it.current.rows - it.baseline.rows * growth);
        let gave_way = |it: &&Tally| {
            let usual = it.current.rows.max(it.baseline.rows * growth);
            -excess(it) >= (MIN_TURNOVER * usual).max(DISTINCT * it.both().rows.sqrt())
        };
        terms_of(segment).any(|terms| {
            let own = self.segments.get(terms).unwrap_or_default();
            let others = self.segments.grid_of(terms).into_iter().flat_map(|grid| grid.values());
            let given: f64 = others.filter(gave_way).map(|it| -excess(it)).sum();
            sign * Test::Rows.score(own, all - own) >= DISTINCT
                && given > 0.0
                && given >= MIN_OFFSET * excess(&own)
                && (self.model == Model::Mean || self.is_even_trade(terms, growth))
        })
    }

    /// Whether the values that gained or lost rows, taken together, kept up with the other rows.
    /// If they did not, rows really came or went, and a total has to name them.
    fn is_even_trade(&self, terms: &[Term], growth: f64) -> bool {
        let has_turned = |it: &Tally| {
            let usual = it.baseline.rows * growth;
            (it.current.rows - usual).abs() >= MIN_TURNOVER * it.current.rows.max(usual)
        };
        let values = self.segments.grid_of(terms).into_iter().flatten();
        let traded = values.filter(|(value, it)| terms.contains(&value[0]) || has_turned(it));
        let traded = traded.map(|(_, it)| it.counted()).sum::<Tally>();
        let all = self.segments.all.counted();
        let net = Model::Count.effect(traded, all - traded, all).excess;
        Test::Rows.score(traded, all - traded).abs() < DISTINCT
            || net.abs() < MIN_EXCESS * all.sum_change().abs()
    }

    /// A segment of one dimension, by the other dimension of `pair`.
    fn split(&self, segment: &[Term], pair: &[usize]) -> Split {
        let mut parts = BTreeMap::<&Term, Tally>::new();
        for (terms, part) in self.segments.grids.get(pair).into_iter().flatten() {
            if let Some(at) = terms.iter().position(|it| segment.contains(it)) {
                let sum = parts.entry(&terms[1 - at]).or_default();
                *sum = *sum + *part;
            }
        }
        let whole = |term| self.segments.get(std::slice::from_ref(term));
        Split(parts.into_iter().filter_map(|(term, part)| Some((part, whole(term)?))).collect())
    }

    /// By each other dimension, or for a pair by each of its own. Values that came or went with the
    /// segment say nothing of where its rows were before.
    fn splits(&self, segment: &[Term], tally: Tally) -> Vec<Split> {
        let all = self.segments.all;
        let mut splits = Vec::new();
        if let [own] = dimensions(segment)[..] {
            let pairs = self.segments.grids.keys().filter(|it| it.len() == 2 && it.contains(&own));
            splits.extend(pairs.map(|pair| self.split(segment, pair)));
        } else {
            let wholes = terms_of(segment).filter_map(|terms| self.segments.get(terms));
            splits.extend(wholes.map(|whole| Split(vec![(tally, whole)])));
        }
        splits.retain_mut(|Split(parts)| {
            parts.retain(|(_, whole)| !whole.is_new(all) && !whole.is_gone(all));
            parts.iter().map(|(own, _)| own.both().rows).sum::<f64>()
                >= MIN_COVER * tally.both().rows
        });
        splits
    }
}

//! Decides whose fault each run is: that of all rows, or of one segment.
//!
//! One fault shows in the whole, and in every segment that shares rows with it. It is named once.

use std::ops::Range;

use super::{
    detection::{Departure, Run, Timeline, detect, measure, threshold},
    scan::{Part, Place},
    series::{Measure, Measured},
};

/// The most runs that are traced to a segment.
const MAX_FAULTS: usize = 20;
/// The score that confirms a run whose time is already known.
const CONFIRMING: f64 = 3.0;
/// A fault is a segment's own if the other rows changed by less than this part of its change.
const MAX_SPILL: f64 = 0.35;

/// A run, with its figures in the metric's own unit.
#[derive(Clone)]
pub(super) struct Fault {
    pub(super) place: Place,
    pub(super) run: Run,
    pub(super) expected: f64,
    pub(super) actual: f64,
    /// How much it adds to the metric or takes from it, over all its rows and buckets.
    pub(super) size: f64,
}

/// One metric's series for the whole and its segments.
pub(super) struct Split<'a> {
    timeline: &'a Timeline,
    is_total: bool,
    all: Vec<(Place, Measured)>,
}

/// A segment's departure, beside that of the other rows.
struct Contrast {
    place: Place,
    own: Departure,
    /// Of the other rows, in the segment's unit.
    excess: f64,
    expected: f64,
    variance: f64,
    /// How much of the metric's change it accounts for, and how sharply.
    weight: f64,
}

impl Contrast {
    fn is_confined(&self) -> bool {
        let Self { own, excess, expected, variance, .. } = self;
        let ratio = (1.0 + excess / expected).max(0.1);
        let of_others = variance * (own.expected / expected).powi(2);
        let error = ((own.variance + of_others) * ratio * ratio.max(1.0)).sqrt();
        own.score.abs() >= CONFIRMING
            && *expected > 0.0
            && ratio.ln() / own.change() < MAX_SPILL
            && (own.actual - own.expected * ratio).abs() >= 2.0 * error
    }

    /// Whether its rows are gone because others took their place, as in a rollout.
    fn is_replaced(&self) -> bool {
        self.own.actual < 0.1 * self.own.expected
            && self.excess > (0.6 * self.own.expected).max(CONFIRMING * self.variance.sqrt())
    }
}

impl<'a> Split<'a> {
    pub(super) fn new(
        timeline: &'a Timeline,
        measure: Measure,
        parts: &[Part],
        covered: &[f64],
    ) -> Self {
        let all = parts.iter().filter(|part| part.cells.iter().any(|cell| cell.rows > 0.0));
        let all = all.map(|part| (part.place, Measured::new(measure, &part.cells, covered)));
        Self { timeline, is_total: measure.is_total, all: all.collect() }
    }

    /// The strongest first, with those of the whole that are only suspect. `is_watched` says which
    /// segments are searched, and `may_turn_over` whether a dimension's values may replace each other.
    pub(super) fn faults(
        &self,
        is_watched: impl Fn(Place) -> bool,
        may_turn_over: bool,
    ) -> Vec<Fault> {
        let watched =
            || self.all.iter().filter(|(place, _)| *place == Place::Whole || is_watched(*place));
        let mut runs = Vec::new();
        for (place, measured) in watched() {
            let among = if *place == Place::Whole { 1 } else { watched().count() };
            let found = detect(&measured.series, self.timeline, threshold(self.timeline, among));
            let found = found.into_iter().filter(|run| run.is_sure || *place == Place::Whole);
            runs.extend(found.map(|run| (*place, run)));
        }
        runs.sort_by(|(_, one), (_, other)| {
            let strength = |run: &Run| run.departure.score.abs();
            other.is_sure.cmp(&one.is_sure).then(strength(other).total_cmp(&strength(one)))
        });
        let replaced = runs.iter().filter(|(place, run)| {
            let has_gone = run.departure.actual < 0.1 * run.departure.expected;
            let is_replaced = |it: &Contrast| it.place == *place && it.is_replaced();
            may_turn_over
                && self.is_total
                && has_gone
                && run.buckets.end == self.timeline.starts.len()
                && self.contrasts(&run.buckets, place.dimension()).iter().any(is_replaced)
        });
        let turning: Vec<_> = replaced.filter_map(|(place, _)| place.dimension()).collect();
        let is_steady = |place: Place| place.dimension().is_none_or(|it| !turning.contains(&it));
        runs.retain(|(place, _)| is_steady(*place));

        let mut faults: Vec<Fault> = Vec::new();
        for (place, run) in &runs {
            let is_told =
                |place: Place, run: &Run| faults.iter().any(|it| it.accounts_for(place, run));
            if faults.len() == MAX_FAULTS || is_told(*place, run) {
                continue;
            }
            let (place, run) = match run.is_sure {
                true => self.trace(*place, run, &runs, |it| is_watched(it) && is_steady(it)),
                false => (*place, run.clone()),
            };
            if !is_told(place, &run) {
                faults.extend(self.fault(place, run));
            }
        }
        faults
    }

    /// The segment that alone has a fault in these buckets, if one does.
    pub(super) fn narrowed(&self, run: &Run) -> Option<Fault> {
        let contrast = self.culprit(&run.buckets, |_| true)?;
        self.fault(contrast.place, Run { departure: contrast.own, ..run.clone() })
    }

    /// Where a run that was seen in `place` really is.
    fn trace(
        &self,
        place: Place,
        run: &Run,
        runs: &[(Place, Run)],
        may_be: impl Fn(Place) -> bool,
    ) -> (Place, Run) {
        let found = match self.culprit(&run.buckets, may_be) {
            Some(found) if found.place.dimension() == place.dimension() => None,
            Some(found) => Some((found.place, found.own)),
            None => self.all.first().and_then(|(whole, measured)| {
                let departure = measure(&measured.series, self.timeline, &run.buckets)?;
                let is_alike = departure.change() / run.departure.change() >= MAX_SPILL;
                (is_alike && departure.score.abs() >= CONFIRMING).then_some((*whole, departure))
            }),
        };
        let Some((found, departure)) = found.filter(|(found, _)| *found != place) else {
            return (place, run.clone());
        };
        // Its own search sets the ends better than that of a series in which it is diluted.
        let own = runs
            .iter()
            .find(|(place, own)| *place == found && are_alike(&own.buckets, &run.buckets));
        let own = own.map_or(Run { departure, ..run.clone() }, |(_, own)| own.clone());
        (found, Run { is_sure: true, ..own })
    }

    fn culprit(&self, buckets: &Range<usize>, may_be: impl Fn(Place) -> bool) -> Option<Contrast> {
        let confined = self.contrasts(buckets, None).into_iter();
        let confined = confined.filter(|it| may_be(it.place) && it.is_confined());
        confined.max_by(|one, other| one.weight.total_cmp(&other.weight))
    }

    /// For each segment, or only for those of one dimension.
    fn contrasts(&self, buckets: &Range<usize>, only: Option<usize>) -> Vec<Contrast> {
        let is_wanted =
            |place: Place| place != Place::Whole && (only.is_none() || place.dimension() == only);
        let measured =
            self.all.iter().filter(|(place, _)| is_wanted(*place)).filter_map(|(place, it)| {
                Some((*place, it.scale, measure(&it.series, self.timeline, buckets)?))
            });
        let measured: Vec<_> = measured.collect();
        let segments = measured.iter().filter(|(place, ..)| matches!(place, Place::Segment(..)));
        let contrast = |&(place, scale, own): &(Place, f64, Departure)| {
            let weight = (scale * (own.actual - own.expected) * own.change()).abs();
            let mut contrast =
                Contrast { place, own, excess: 0.0, expected: 0.0, variance: 0.0, weight };
            let others =
                measured.iter().filter(|it| it.0 != place && it.0.dimension() == place.dimension());
            for (_, their_scale, other) in others {
                let factor = their_scale / scale;
                contrast.excess += factor * (other.actual - other.expected);
                contrast.expected += factor.abs() * other.expected;
                contrast.variance += factor * factor * other.variance;
            }
            contrast
        };
        segments.map(contrast).collect()
    }

    fn fault(&self, place: Place, run: Run) -> Option<Fault> {
        let (_, measured) = self.all.iter().find(|(own, _)| *own == place)?;
        let Departure { expected, actual, exposure, .. } = run.departure;
        let size = (measured.scale * (actual - expected)).abs();
        let [expected, actual] = [expected, actual].map(|amount| measured.value(amount, exposure));
        Some(Fault { place, run, expected, actual, size })
    }
}

impl Fault {
    /// Whether `run` is this fault again, as it shows in `place`.
    pub(super) fn accounts_for(&self, place: Place, run: &Run) -> bool {
        let are_apart = place != self.place && place.dimension() == self.place.dimension();
        // A diluted fault may show in only a few of its buckets, and then by less.
        let is_faint = place != self.place
            && shared(&self.run.buckets, &run.buckets) > 0
            && run.departure.change().abs() <= self.run.departure.change().abs() * 1.2
            && run.buckets.len() <= 4 * self.run.buckets.len() + 4;
        !are_apart && (is_faint || are_alike(&self.run.buckets, &run.buckets))
    }
}

fn shared(one: &Range<usize>, other: &Range<usize>) -> usize {
    one.end.min(other.end).saturating_sub(one.start.max(other.start))
}

fn are_alike(one: &Range<usize>, other: &Range<usize>) -> bool {
    shared(one, other) * 3 >= one.len().max(other.len())
}

/// Whether a segment has rows in most of the buckets where its share would give it some. One that
/// does not, such as a month or a short-lived pod, comes and goes by nature.
pub(super) fn is_lasting(part: &Part, whole: &Part) -> bool {
    let rows = |part: &Part| part.cells.iter().map(|cell| cell.rows).sum::<f64>();
    let share = rows(part) / rows(whole);
    let due = part.cells.iter().zip(&whole.cells).filter(|(_, all)| all.rows * share >= 3.0);
    due.clone().filter(|(own, _)| own.rows > 0.0).count() * 5 >= due.count() * 2
}

/// Whether a dimension only tells the time, as a day or a batch does: most buckets have just one of
/// its values, and that is not always the same one.
pub(super) fn follows_time(dimension: usize, parts: &[Part]) -> bool {
    let Some(whole) = parts.first() else { return false };
    let own = || parts.iter().filter(|part| part.place.dimension() == Some(dimension));
    let filled = whole.cells.iter().enumerate().filter(|(_, cell)| cell.rows >= 5.0);
    let only =
        filled.clone().filter_map(|(at, all)| own().position(|it| it.cells[at].rows == all.rows));
    let only: Vec<_> = only.collect();
    only.len() * 5 >= filled.count() * 4 && only.windows(2).any(|pair| pair[0] != pair[1])
}

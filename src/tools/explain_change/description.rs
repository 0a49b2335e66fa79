//! A driver as the reader gets it: its values, what else its rows share, and its cause.

use serde_json::{Map, Value};

use super::{
    analysis::Analysis,
    dimensions::Dimension,
    method::Method,
    report::{BRIEF_DIGITS, Cause, DriverReport, rounded},
    scans::Measured,
    screening::names_release,
    search::{Driver, Model},
    segments::{Segment, Segments, Term, terms_of},
};

/// Significant digits. A share is an estimate, which more digits would hide.
const SHARE_DIGITS: usize = 3;
const MAX_ALSO: usize = 4;
/// A value that a greater part of all rows has says little about a driver.
const MAX_COMMON: f64 = 0.5;

pub(super) struct Description<'a> {
    pub(super) analysis: &'a Analysis<'a>,
    pub(super) dimensions: &'a [Dimension],
    pub(super) segments: &'a Segments,
}

impl Description<'_> {
    /// The report, and the segment that it shows, which may have one more term than the driver's.
    pub(super) fn of(
        &self,
        driver: &Driver,
        measured: &[Option<Measured>; 2],
    ) -> (DriverReport, Segment) {
        let (method, effect) = (self.analysis.method, driver.effect);
        let has_units = matches!(method, Method::Average | Method::Ratio);
        let factor = self.analysis.scans.metric.factor;
        let in_units = |part: f64| has_units.then(|| rounded(part * factor, BRIEF_DIGITS));
        let mut segment = driver.segment().clone();
        let mut figures = self.analysis.figures(measured);
        let mut shared = self.shared(&segment, measured);
        let mut cause = match measured {
            _ if method == Method::Contrast => None,
            [None, _] => Some(Cause::New),
            [_, None] => Some(Cause::Gone),
            _ if method.model() != Model::Mean => None,
            _ if effect.mix.abs() > effect.within.abs() || self.only_spread(driver) => {
                Some(Cause::Mix)
            }
            _ => Some(Cause::Within),
        };
        // The metric may add a constant, so the predecessors' value is reckoned from the driver's own.
        let mut expected =
            driver.predecessors_mean().filter(|_| measured[0].is_none()).and_then(|mean| {
                let own = measured[1].as_ref()?.value.as_f64()?;
                has_units.then(|| own + (mean - driver.rows().current.mean()) * factor)
            });
        // Where a new version replaced the old in all its rows, that is a part of what happened.
        if let Some(Cause::Within) = cause
            && let Some(at) = shared.iter().position(|term| self.has_replaced(term, measured))
        {
            segment.push(shared.remove(at));
            expected = figures.numbers().map(|[baseline, _]| baseline);
            figures = self.analysis.figures(&[None, measured[1].clone()]);
            cause = Some(Cause::New);
        } else if let Some(baseline) = &measured[0] {
            shared.retain(|(at, value)| baseline.shared.get(*at) == Some(value));
        }
        let rare = shared.iter().filter(|term| self.is_rare(term.0, &shared, &segment));
        let also: Vec<_> = rare.take(MAX_ALSO).cloned().collect();
        let share = effect.total() / method.model().change(self.segments.all);
        let is_split =
            matches!(cause, Some(Cause::Within | Cause::Mix)) && !self.only_spread(driver);
        let report = DriverReport {
            terms: terms(&segment, self.dimensions),
            also: terms(&also, self.dimensions),
            figures,
            expected: expected.map(|it| rounded(it, BRIEF_DIGITS)),
            share: share.is_finite().then(|| rounded(share, SHARE_DIGITS)),
            cause,
            within: in_units(effect.within).filter(|_| is_split),
            mix: in_units(effect.mix).filter(|_| is_split),
        };
        (report, segment)
    }

    /// Whether it took the place of other rows, and was already as unlike them as it is now.
    fn only_spread(&self, driver: &Driver) -> bool {
        let rows = driver.rows();
        driver
            .predecessors_mean()
            .is_some_and(|mean| rows.mean_change().abs() < (rows.baseline.mean() - mean).abs())
    }

    /// The values of other dimensions that all its rows have, in the last period that has any.
    /// Those that pick out just the same rows come first, after the leading dimension.
    fn shared(&self, segment: &Segment, measured: &[Option<Measured>; 2]) -> Vec<Term> {
        let values = measured.iter().flatten().next_back().into_iter().flat_map(|it| &it.shared);
        let mut shared: Vec<_> = values.cloned().enumerate().filter(|it| it.1.is_some()).collect();
        shared.retain(|term| {
            !segment.iter().any(|it| it.0 == term.0) && !self.dimensions[term.0].is_presence
        });
        let restates = |at| segment.iter().any(|it| self.segments.are_alike(it.0, at));
        shared.sort_by_key(|term| (term.0 > 0, !restates(term.0)));
        shared
    }

    fn has_replaced(&self, term: &Term, [baseline, _]: &[Option<Measured>; 2]) -> bool {
        // Only its name tells a release that reached all rows at once from a month.
        if self.segments.turns_over(term.0) && !names_release(&self.dimensions[term.0].name) {
            return false;
        }
        let before = baseline.as_ref().and_then(|it| it.shared.get(term.0)?.as_ref());
        self.segments.get(std::slice::from_ref(term)).is_some_and(|rows| {
            rows.baseline.rows <= 0.0 || before.is_some_and(|it| Some(it) != term.1.as_ref())
        })
    }

    /// A dimension that was merged into another has that one's tallies, and a misleading one has none.
    fn is_rare(&self, dimension: usize, shared: &[Term], segment: &Segment) -> bool {
        let is_same = |at: &usize| *at == dimension || self.segments.are_alike(*at, dimension);
        self.segments.examined().find(is_same).is_some_and(|kept| {
            let term = shared.iter().chain(segment).find(|term| term.0 == kept);
            let rows = term.and_then(|term| self.segments.get(std::slice::from_ref(term)));
            rows.is_some_and(|it| it.both().rows <= MAX_COMMON * self.segments.all.both().rows)
        })
    }
}

/// Each dimension's name, with its value or a list of its values.
pub(super) fn terms(segment: &[Term], dimensions: &[Dimension]) -> Map<String, Value> {
    let entry = |terms: &[Term]| {
        let dimension = &dimensions[terms[0].0];
        let value = |term: &Term| dimension.value(term.1.as_deref());
        let values = match terms {
            [term] => value(term),
            _ => terms.iter().map(value).collect(),
        };
        (dimension.name.clone(), values)
    };
    terms_of(segment).map(entry).collect()
}

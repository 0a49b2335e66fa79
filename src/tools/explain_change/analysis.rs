//! From a survey of both periods to the drivers of the change.

use serde_json::{Map, Value};

use super::{
    dimensions::{Candidates, Dimension, MAX_DIMENSIONS},
    grids::{Grids, MAX_PAIRED},
    method::Method,
    queries::Queries,
    report::{DriverReport, Figures, Report, rounded},
    scans::{PeriodSurvey, Scans},
    search::{Driver, Model, search},
    segments::{Segment, Segments},
};
use crate::{
    error::Result,
    text::{list_some, to_json},
};

const MAX_DRIVERS: usize = 5;
/// Significant digits. Both are estimates, which more digits would hide.
const SHARE_DIGITS: usize = 3;
const EFFECT_DIGITS: usize = 4;
/// A quantile has changed evenly if the rows in no driver moved by this part of the whole.
const EVEN_QUANTILE: f64 = 0.6;
const EVEN: &str = "No segment stands out: the change is spread evenly over the dimensions examined, or lies in one that was not.";

pub(super) struct Analysis<'a> {
    pub(super) scans: &'a Scans<'a>,
    pub(super) method: Method,
    pub(super) candidates: &'a Candidates,
}

impl Analysis<'_> {
    /// Adds the drivers, or a note on why there are none.
    pub(super) async fn add_drivers(
        &self,
        queries: &mut Queries<'_>,
        [baseline, current]: [&PeriodSurvey; 2],
        report: &mut Report,
    ) -> Result<()> {
        let Some(whole) = report.figures.numbers() else {
            report.notes.push(match report.figures.values().contains(&Value::Null) {
                true => "The metric has no value in one of the periods, so there is no change to split.",
                false => "The metric is not a finite number. Filter out nan and inf, as with isFinite(x) = 1.",
            });
            return Ok(());
        };
        let unscaled = whole.map(|it| it / self.scans.metric.factor);
        let Some(value) = self.method.row_value(unscaled, [baseline, current]) else {
            report.notes.push("The change was not split among segments, because some rows take away from the divisor. Ask about each part of the ratio by itself.");
            return Ok(());
        };
        let mut dimensions = self
            .candidates
            .choose([&baseline.counts, &current.counts], baseline.rows + current.rows);
        if dimensions.is_empty() {
            report.notes.push(
                "No column has a few repeated values to split by. Name some in `dimensions`.",
            );
            return Ok(());
        } else if dimensions.len() > MAX_PAIRED {
            let skipped = dimensions.split_off(dimensions.len().min(MAX_DIMENSIONS));
            report
                .notes
                .push(format!("Only the first {MAX_PAIRED} dimensions were tried in pairs."));
            report.notes.extend((!skipped.is_empty()).then(|| {
                let names = list_some(skipped.iter().map(|it| &it.name));
                format!("Not examined, unless named in `dimensions`: {names}.")
            }));
        }
        let rows = [baseline.rows, current.rows];
        let grids = Grids { scans: self.scans, dimensions: &dimensions, value, rows };
        let mut segments = grids.sum(queries).await?;
        self.drop_misleading(&mut segments, &dimensions, report);

        let model = self.method.model();
        let findings = search(&segments, model, MAX_DRIVERS);
        if findings.drivers.is_empty() || whole[0] == whole[1] {
            let has_moved = model.has_moved(segments.all) && whole[0] != whole[1];
            let note = if has_moved { EVEN } else { "The change is within what noise would give." };
            report.notes.push(note);
            report.notes.extend(findings.offset.map(|segment| {
                let terms = to_json(&terms(&segment, &dimensions));
                format!("{terms} did move, but against the whole or offset by other segments.")
            }));
            return Ok(());
        }

        let found: Vec<_> = findings.drivers.iter().map(|driver| &driver.segment).collect();
        let figures = self.scans.figures(queries, &dimensions, &found).await?;
        let mut figures =
            figures.into_iter().map(|it| Figures::new(it, self.scans.metric.is_total()));
        let rest = figures.next_back();
        let has_followed = rest.as_ref().and_then(Figures::numbers).is_some_and(|rest| {
            let by_amount = (rest[1] - rest[0]) / (whole[1] - whole[0]);
            by_amount.max(by_amount * whole[0] / rest[0]) >= EVEN_QUANTILE
        });
        if self.method == Method::Quantile && has_followed {
            report.notes.push(EVEN);
            return Ok(());
        }
        let change = model.change(segments.all);
        let drivers = findings.drivers.iter().zip(figures);
        report.drivers = drivers
            .map(|(driver, figures)| self.describe(driver, figures, change, &dimensions))
            .collect();
        report.rest = rest;
        report.notes.extend(self.method.share_note());
        Ok(())
    }

    /// Leaves out the chosen dimensions that would seem to explain any change, and lists the others.
    fn drop_misleading(
        &self,
        segments: &mut Segments,
        dimensions: &[Dimension],
        report: &mut Report,
    ) {
        let mut dropped = Vec::new();
        for (at, dimension) in dimensions.iter().enumerate() {
            let restates = self.method != Method::Quantile && segments.restates_rate(at);
            if !self.candidates.are_given && (restates || segments.turns_over(at)) {
                segments.remove(at);
                dropped.push(&dimension.name);
            } else {
                report.dimensions.push(dimension.name.clone());
            }
        }
        report.notes.extend((!dropped.is_empty()).then(|| {
            format!(
                "Left out, as they restate the metric or have other values in each period: {}.",
                list_some(dropped)
            )
        }));
    }

    fn describe(
        &self,
        driver: &Driver,
        figures: Figures,
        change: f64,
        dimensions: &[Dimension],
    ) -> DriverReport {
        let effect = driver.effect;
        let has_units = matches!(self.method, Method::Average | Method::Ratio);
        let in_units =
            |part: f64| has_units.then(|| rounded(part * self.scans.metric.factor, EFFECT_DIGITS));
        let cause = if effect.mix.abs() > effect.within.abs() { "mix" } else { "within" };
        DriverReport {
            terms: terms(&driver.segment, dimensions),
            figures,
            share: rounded(effect.total() / change, SHARE_DIGITS),
            cause: (self.method.model() == Model::Mean).then_some(cause),
            within: in_units(effect.within),
            mix: in_units(effect.mix),
        }
    }
}

fn terms(segment: &Segment, dimensions: &[Dimension]) -> Map<String, Value> {
    let term = |(at, value): &(usize, Option<String>)| {
        (dimensions[*at].name.clone(), dimensions[*at].value(value.as_deref()))
    };
    segment.iter().map(term).collect()
}

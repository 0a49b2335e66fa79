//! From a survey of both periods to the drivers of the change.

use serde_json::Value;

use super::{
    description::{Description, terms},
    dimensions::{Candidates, MAX_EXAMINED},
    grids::Grids,
    method::Method,
    report::{Figures, Report},
    scans::{Measured, PeriodSurvey, Scans},
    screening::Screening,
    search::{MIN_EXCESS, search},
};
use crate::{
    blocking::off_thread,
    error::Result,
    text::{list_some, to_json},
    tools::measure::Queries,
};

const MAX_DRIVERS: usize = 5;
/// How many of the dimensions that the server chose are listed.
const MAX_LISTED: usize = 6;
/// A quantile has changed evenly if the rows in no driver moved by this part of the whole.
const EVEN_QUANTILE: f64 = 0.6;
/// Unless a driver's own quantile moved by this factor more than theirs.
const UNEVEN_FACTOR: f64 = 1.5;
const EVEN: &str = "No segment stands out: the change is spread evenly over the dimensions examined, or lies in one that was not.";
const NOISE: &str = "The change is within what noise would give.";

pub(super) struct Analysis<'a> {
    pub(super) scans: &'a Scans<'a>,
    pub(super) method: Method,
    pub(super) candidates: &'a Candidates,
    /// Whether a period has duplicates, which explain an even change.
    pub(super) has_copies: bool,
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
        let rows = [baseline.rows, current.rows];
        let mut dimensions = self.candidates.choose([&baseline.counts, &current.counts], rows);
        if dimensions.is_empty() {
            report.notes.push(
                "No column has a few repeated values to split by. Name some in `dimensions`.",
            );
            return Ok(());
        }
        let skipped = dimensions.split_off(dimensions.len().min(MAX_EXAMINED));
        let model = self.method.model();
        let screening = Screening {
            dimensions: &dimensions,
            model,
            has_own_values: matches!(self.method, Method::Sum | Method::Average | Method::Ratio),
            are_given: self.candidates.are_given,
        };
        let grids = Grids { scans: self.scans, dimensions: &dimensions, value, rows };
        let (segments, misleading) = grids.sum(queries, &screening).await?;
        let is_listed =
            |at: &usize| self.candidates.are_given || segments.examined().any(|it| it == *at);
        let listed = (0..dimensions.len()).filter(is_listed);
        report.dimensions = listed.map(|at| dimensions[at].name.clone()).collect();
        if !self.candidates.are_given && report.dimensions.len() > MAX_LISTED {
            report.more_dimensions = Some(report.dimensions.split_off(MAX_LISTED).len());
        }
        report.notes.extend((!misleading.is_empty()).then(|| {
            let names = list_some(misleading.iter().map(|at| &dimensions[*at].name));
            format!("Left out, as they restate the metric or the time: {names}.")
        }));

        // Many dimensions take seconds to search, and other calls share this thread.
        let work = move || (search(&segments, model, MAX_DRIVERS), segments);
        let (findings, segments) = off_thread(work).await?;
        let has_moved = model.has_moved(segments.all) && whole[0] != whole[1];
        if findings.drivers.is_empty() {
            let undivided = (self.method == Method::Ratio && has_moved)
                .then(|| segments.without_divisor(MIN_EXCESS))
                .flatten();
            report.notes.extend(undivided.map(|segment| {
                let terms = to_json(&terms(segment, &dimensions));
                format!("The change was not split, as some of it lies in rows whose divisor is 0 in one period, such as {terms}. Ask about each part of the ratio by itself.")
            }));
            report.notes.extend(match self.method {
                _ if self.has_copies || undivided.is_some() => None,
                Method::Contrast => Some("No dimension examined tells the two sets of rows apart."),
                _ => Some(if has_moved { EVEN } else { NOISE }),
            });
            report.notes.extend(findings.offset.filter(|_| self.method != Method::Contrast).map(
                |segment| {
                    let terms = to_json(&terms(&segment, &dimensions));
                    format!("{terms} did move, but against the whole or offset by other segments.")
                },
            ));
            report.notes.extend((!skipped.is_empty()).then(|| {
                let names = list_some(skipped.iter().map(|it| &it.name));
                format!("Not examined, unless named in `dimensions`: {names}.")
            }));
            return Ok(());
        }

        let found: Vec<_> = findings.drivers.iter().map(|driver| driver.segment()).collect();
        let mut measured = self.scans.figures(queries, &dimensions, &found).await?;
        let mut rest = measured.pop().map(|it| self.figures(&it));
        if self.method == Method::Quantile && self.is_even(whole, rest.as_ref(), &measured) {
            report.notes.push(if has_moved { EVEN } else { NOISE });
            return Ok(());
        }
        let description =
            Description { analysis: self, dimensions: &dimensions, segments: &segments };
        let drivers = findings.drivers.iter().zip(&measured);
        let (reports, shown): (Vec<_>, Vec<_>) =
            drivers.map(|(driver, it)| description.of(driver, it)).unzip();
        let shown: Vec<_> = shown.iter().collect();
        // An added term leaves a driver's baseline rows to the rest.
        if shown != found {
            let mut measured = self.scans.figures(queries, &dimensions, &shown).await?;
            rest = measured.pop().map(|it| self.figures(&it));
        }
        report.drivers = reports;
        report.tests = Some(self.scans.tests(&dimensions, &shown));
        report.rest = rest;
        report.notes.extend(self.method.share_note());
        Ok(())
    }

    pub(super) fn figures(&self, measured: &[Option<Measured>; 2]) -> Figures {
        let values = measured.each_ref().map(|it| it.as_ref().map(|it| it.value.clone()));
        let is_total = self.scans.metric.is_total();
        let figures = Figures::new(values, is_total);
        if is_total { figures } else { figures.brief() }
    }

    /// When all rows slow down alike, those nearest the quantile cross it and seem to be its cause.
    fn is_even(
        &self,
        whole: [f64; 2],
        rest: Option<&Figures>,
        drivers: &[[Option<Measured>; 2]],
    ) -> bool {
        let Some(rest) = rest.and_then(Figures::numbers) else { return false };
        let by_amount = (rest[1] - rest[0]) / (whole[1] - whole[0]);
        let stands_apart = |driver| {
            self.figures(driver).numbers().is_none_or(|own| {
                (own[1] / own[0] * rest[0] / rest[1]).ln().abs() >= UNEVEN_FACTOR.ln()
                    && (own[1] - own[0]).abs() >= UNEVEN_FACTOR * (rest[1] - rest[0]).abs()
            })
        };
        by_amount.max(by_amount * whole[0] / rest[0]) >= EVEN_QUANTILE
            && !drivers.iter().any(stands_apart)
    }
}

//! From the scan to the findings: the search, and then the further queries that some faults call for.

use std::{ops::Range, sync::Arc};

use serde_json::Map;
use tokio_util::sync::CancellationToken;

use super::{
    absence,
    attribution::{Fault, Split, follows_time, is_lasting},
    detection::{self, Timeline},
    dimensions::Dimension,
    figure::{Course, MAX_COURSES},
    period::{Moment, Period},
    report::{Anomaly, AnomalyKind, Report},
    scan::{Cell, Part, Place, Scan},
    series::{Measure, Measured, coverage},
};
use crate::{
    blocking::off_thread,
    error::Result,
    note::Note,
    output::chart::Bucket,
    tools::measure::{Queries, Subject, duplicates},
};

const MAX_FINDINGS: usize = 10;
/// Each of these costs a scan: to look for a second dimension, and to look for copies.
const MAX_NARROWED: usize = 2;
const MAX_COPY_CHECKS: usize = 3;
/// A run that is still going on is a shift once it has lasted so many buckets.
const MIN_SHIFT: usize = 4;
/// With fewer buckets than this, hardly any fault could be told from noise.
const FEW_BUCKETS: usize = 14;

pub(super) struct Inquiry<'a> {
    pub(super) subject: Subject<'a>,
    pub(super) scan: &'a Scan<'a>,
    pub(super) period: &'a Period,
    /// One that has no values is not examined.
    pub(super) dimensions: Vec<Dimension>,
    /// Whether the server chose the dimensions.
    pub(super) are_chosen: bool,
}

/// What one scan gave, in a form that another thread can have.
struct Scanned {
    timeline: Timeline,
    parts: Vec<Part>,
    covered: Vec<f64>,
}

struct Finding {
    fault: Fault,
    measure: Measure,
    /// Each is a dimension and one of its values.
    terms: Vec<(usize, usize)>,
    /// Those of the rows that it is in.
    cells: Vec<Cell>,
}

impl Scanned {
    fn split(&self, measure: Measure) -> Split<'_> {
        Split::new(&self.timeline, measure, &self.parts, &self.covered)
    }

    fn finding(&self, fault: Fault, measure: Measure, mut terms: Vec<(usize, usize)>) -> Finding {
        if let Place::Segment(dimension, value) = fault.place {
            terms.push((dimension, value));
        }
        let part = self.parts.iter().find(|part| part.place == fault.place);
        Finding {
            cells: part.map(|it| it.cells.clone()).unwrap_or_default(),
            fault,
            measure,
            terms,
        }
    }

    /// The faults in the rows come first, since a gap or a repeated load explains a change in the metric.
    fn search(&self, metric: Measure, are_chosen: bool, stop: &CancellationToken) -> Vec<Finding> {
        let watched = self.parts.iter().filter(|part| {
            matches!(part.place, Place::Segment(..))
                && (!are_chosen || is_lasting(part, &self.parts[0]))
        });
        let watched: Vec<_> = watched.map(|part| part.place).collect();
        let measures = [Measure::ROWS].into_iter().chain((!metric.is_rows).then_some(metric));
        let findings = measures.flat_map(|measure| {
            let faults = self
                .split(measure)
                .faults(|place| watched.contains(&place) && !stop.is_cancelled(), are_chosen);
            faults.into_iter().map(move |fault| self.finding(fault, measure, Vec::new()))
        });
        findings.collect()
    }
}

impl Finding {
    /// The buckets without rows, if they are nearly all of a fall in the rows.
    fn gap(&self) -> Option<Range<usize>> {
        let buckets = self.fault.run.buckets.clone();
        let is_empty = |at: &usize| self.cells.get(*at).is_some_and(|cell| cell.rows == 0.0);
        let empty = buckets.clone().find(is_empty)?..buckets.clone().rfind(is_empty)? + 1;
        // A gap may begin and end within a bucket.
        let is_gap = empty.clone().all(|at| is_empty(&at)) && empty.len() + 2 >= buckets.len();
        (self.measure.is_rows && is_gap && self.fault.actual < self.fault.expected).then_some(empty)
    }
}

impl Inquiry<'_> {
    /// Says whether the window has any rows.
    pub(super) async fn fill(
        mut self,
        queries: &mut Queries<'_>,
        report: &mut Report,
        wants_chart: bool,
    ) -> Result<bool> {
        let (period, metric) = (self.period, Measure::of(self.scan.metric));
        let mut parts = self.scan.parts(queries, period, &self.dimensions).await?;
        for (at, dimension) in self.dimensions.iter_mut().enumerate() {
            if self.are_chosen && follows_time(at, &parts) {
                dimension.values.clear();
                parts.retain(|part| part.place.dimension() != Some(at));
            }
        }
        let whole = parts.first().map(|it| it.cells.clone()).unwrap_or_default();
        let covered = coverage(period, &whole);
        let scanned = Arc::new(Scanned { timeline: period.timeline.clone(), parts, covered });
        let (shared, are_chosen) = (scanned.clone(), self.are_chosen);
        // The thread would otherwise go on after the call has timed out or been cancelled.
        let stop = CancellationToken::new();
        let _guard = stop.clone().drop_guard();
        let mut candidates = off_thread(move || shared.search(metric, are_chosen, &stop)).await?;
        if absence::is_monthly(period, &whole) {
            candidates.clear();
            report.notes.push("The rows are all at the start of a month. Set `interval` to month.");
        }

        let mut found: Vec<(Finding, Anomaly)> = Vec::new();
        let (mut narrowed, mut checked) = (0, 0);
        for mut finding in candidates {
            let Fault { place, run, expected, actual, .. } = finding.fault.clone();
            let is_echo = |(earlier, _): &(Finding, Anomaly)| {
                earlier.measure.is_rows != finding.measure.is_rows
                    && earlier.fault.accounts_for(place, &run)
            };
            if found.iter().any(is_echo) {
                continue;
            }
            if let Some(empty) = finding.gap().filter(|_| finding.terms.is_empty())
                && whole[empty.end..].iter().all(|cell| cell.rows == 0.0)
                && !period.may_have_later_rows
                && absence::may_be_unloaded(period, empty.start)
            {
                report.notes.push(format!(
                    "There are no rows since {}, which is a fault only if the table is not loaded late or nightly.",
                    period.label(empty.start)
                ));
                continue;
            }
            let mut copies = None;
            if finding.measure.is_rows && actual > expected * 1.15 && checked < MAX_COPY_CHECKS {
                checked += 1;
                copies = self.copies(queries, &finding).await;
            }
            let is_of_metric = finding.measure.is_rows == metric.is_rows;
            if copies.is_none() && !(run.is_sure && (is_of_metric || finding.gap().is_some())) {
                continue;
            }
            let can_narrow = !finding.terms.is_empty() && self.examined().count() > 1;
            if can_narrow && copies.is_none() && finding.gap().is_none() && narrowed < MAX_NARROWED
            {
                narrowed += 1;
                finding = self.narrow(queries, finding, &scanned.covered).await?;
            }
            let anomaly = self.describe(&finding, copies, &scanned.covered);
            found.push((finding, anomaly));
        }
        sort_by_importance(&mut found);

        if wants_chart {
            let mut courses: Vec<Course> = Vec::new();
            for (finding, anomaly) in found.iter().take(MAX_FINDINGS) {
                if courses.len() < MAX_COURSES && !courses.iter().any(|it| it.shows(anomaly)) {
                    courses.push(self.course(Some(finding), &whole, &scanned.covered));
                }
            }
            if courses.iter().all(|it| !it.terms.is_empty()) {
                courses.push(self.course(None, &whole, &scanned.covered));
            }
            report.courses = courses;
        }

        report.anomalies = found.into_iter().map(|(_, anomaly)| anomaly).collect();
        let has_rows = whole[period.examined()].iter().any(|cell| cell.rows > 0.0);
        if let Some(run) = absence::without_values(period, &whole) {
            let rows = whole[run.clone()].iter().map(|cell| cell.rows).sum();
            let span = [run.start, run.end].map(|edge| period.label(edge));
            report.notes.push(format!(
                "From {}, the metric is null or not finite, although there are rows.",
                span[0]
            ));
            report
                .anomalies
                .insert(0, Anomaly::new(AnomalyKind::Gap, span, Map::new(), [rows, 0.0], true));
        }
        // That the data has stopped matters more than anything in it.
        report.anomalies.splice(..0, self.silence(&whole));
        self.add_notes(report, &scanned, has_rows);
        report.truncated = report.anomalies.len() > MAX_FINDINGS;
        report.anomalies.truncate(MAX_FINDINGS);
        report.describe(period, self.examined());
        report.has_rows = has_rows;
        Ok(has_rows)
    }

    fn examined(&self) -> impl Iterator<Item = &Dimension> {
        self.dimensions.iter().filter(|it| !it.values.is_empty())
    }

    fn within(&self, terms: &[(usize, usize)]) -> Scan<'_> {
        let mut scan = self.scan.clone();
        for (dimension, value) in terms {
            scan = scan.within(&self.dimensions[*dimension], *value);
        }
        scan
    }

    async fn copies(&self, queries: &Queries<'_>, finding: &Finding) -> Option<duplicates::Copies> {
        let buckets = &finding.fault.run.buckets;
        // The bucket next to the run may have some of the copies.
        let end = buckets.start.checked_sub(1).filter(|end| *end > 0)?;
        let before = end.saturating_sub(buckets.len().max(6))..end;
        let [before, during] =
            [before, buckets.clone()].map(|it| self.period.conditions(it).join(" AND "));
        let Scan { from, conditions, params, .. } = &self.within(&finding.terms);
        let rows = duplicates::Rows { from, conditions, params };
        let copies = duplicates::find(queries.call, self.subject, rows, [&before, &during]).await?;
        // Copies are the cause only if they are most of the excess.
        (copies.share() >= (1.0 - finding.fault.expected / finding.fault.actual) / 2.0)
            .then_some(copies)
    }

    /// Splits a segment by the other dimensions, in case its fault is in only one part of it.
    async fn narrow(
        &self,
        queries: &mut Queries<'_>,
        finding: Finding,
        covered: &[f64],
    ) -> Result<Finding> {
        let mut others = self.dimensions.clone();
        for (dimension, _) in &finding.terms {
            others[*dimension].values.clear();
        }
        let parts = self.within(&finding.terms).parts(queries, self.period, &others).await?;
        let scanned =
            Scanned { timeline: self.period.timeline.clone(), parts, covered: covered.to_vec() };
        off_thread(move || match scanned.split(finding.measure).narrowed(&finding.fault.run) {
            Some(fault) => scanned.finding(fault, finding.measure, finding.terms),
            None => finding,
        })
        .await
    }

    fn terms(&self, finding: &Finding) -> Map<String, serde_json::Value> {
        let term = |(dimension, value): &(usize, usize)| {
            let dimension = &self.dimensions[*dimension];
            (dimension.name.clone(), dimension.value(*value))
        };
        finding.terms.iter().map(term).collect()
    }

    fn describe(
        &self,
        finding: &Finding,
        copies: Option<duplicates::Copies>,
        covered: &[f64],
    ) -> Anomaly {
        let period = self.period;
        let Fault { mut expected, mut actual, .. } = finding.fault;
        let mut buckets = finding.fault.run.buckets.clone();
        let goes_on = covered[buckets.end..].iter().all(|part| *part < 1.0)
            && buckets.end + 1 >= period.len();
        let kind = if let Some(copies) = copies {
            (expected, actual) = (copies.distinct as f64, copies.rows as f64);
            AnomalyKind::Duplicates
        } else if let Some(empty) = finding.gap() {
            (expected, actual) = (expected - actual, 0.0);
            buckets = empty;
            let has_ended = finding.cells[buckets.end..].iter().any(|cell| cell.rows > 0.0);
            if has_ended || period.may_have_later_rows {
                AnomalyKind::Gap
            } else {
                AnomalyKind::Stale
            }
        } else if goes_on && buckets.len() >= MIN_SHIFT || buckets.len() >= period.timeline.memory()
        {
            AnomalyKind::Shift
        } else if actual > expected {
            AnomalyKind::Spike
        } else {
            AnomalyKind::Dip
        };
        if kind == AnomalyKind::Stale {
            buckets.end = period.len();
        }
        let span = [buckets.start, buckets.end].map(|edge| period.label(edge));
        let is_aside = finding.measure.is_rows && !self.scan.metric.is_row_count();
        Anomaly::new(kind, span, self.terms(finding), [expected, actual], is_aside)
    }

    /// The time since an old table's last row, unless it has paused for as long before.
    fn silence(&self, whole: &[Cell]) -> Option<Anomaly> {
        let period = Some(self.period).filter(|it| it.is_moved)?;
        let (width, end) = (period.timeline.width, period.edges[period.len()]);
        let since_first = &whole[whole.iter().position(|cell| cell.rows > 0.0)?..];
        let longest = since_first.split(|cell| cell.rows > 0.0).map(<[_]>::len).max().unwrap_or(0);
        let buckets = (period.now.unix - end.unix) / width;
        let rate = since_first.iter().map(|cell| cell.rows).sum::<f64>() / since_first.len() as f64;
        (buckets > longest as i64 * 3 / 2).then(|| {
            let span = [end, period.now].map(|time: Moment| period.written(time));
            let is_aside = !self.scan.metric.is_row_count();
            Anomaly::new(
                AnomalyKind::Stale,
                span,
                Map::new(),
                [rate * buckets as f64, 0.0],
                is_aside,
            )
        })
    }

    fn add_notes(&self, report: &mut Report, scanned: &Scanned, has_rows: bool) {
        let period = self.period;
        let whole =
            Measured::new(Measure::of(self.scan.metric), &scanned.parts[0].cells, &scanned.covered);
        let usable = whole.series.points.iter().filter(|point| point.exposure > 0.0).count();
        if period.is_moved {
            report.notes.push("The data ends well before now, so its last stretch was examined.");
        }
        if !report.anomalies.is_empty() {
            report.notes.push(Note::pointer(
                &["explain_change"],
                "For a cause, give explain_change a finding's `from` and `to`.",
            ));
        } else if has_rows && usable < FEW_BUCKETS {
            report.notes.push(format!(
                "Only {usable} buckets have a value, which is too few to tell what is usual. Try a shorter `interval`."
            ));
        } else if has_rows {
            let segments =
                self.examined().next().map_or("", |_| " or in the larger segments of `dimensions`");
            report.notes.push(format!(
                "Nothing is unusual in `{}` over {} buckets, with {} more as history, in all rows{segments}.",
                self.scan.metric.name,
                period.examined().len(),
                period.timeline.first_examined
            ));
        }
    }

    /// The series of a finding, or else of the whole, against what was expected.
    fn course(&self, finding: Option<&Finding>, whole: &[Cell], covered: &[f64]) -> Course {
        let period = self.period;
        let measure = finding.map_or(Measure::of(self.scan.metric), |it| it.measure);
        let measured = Measured::new(measure, finding.map_or(whole, |it| &it.cells), covered);
        let run = finding.map_or(0..0, |it| it.fault.run.buckets.clone());
        let expected = detection::expected(&measured.series, &period.timeline, &run);
        let buckets = period.examined().map(|at| {
            let point = measured.series.points[at];
            let value =
                |amount| (point.exposure > 0.0).then(|| measured.value(amount, point.exposure));
            let values = vec![value(expected[at]).into(), value(point.amount).into()];
            Bucket { start: period.label(at), is_partial: covered[at] < 1.0, values }
        });
        Course {
            terms: finding.map(|it| self.terms(it)).unwrap_or_default(),
            metric: if measure.is_rows { "count".into() } else { self.scan.metric.name.clone() },
            is_of_rows: measure.is_rows && !Measure::of(self.scan.metric).is_rows,
            buckets: buckets.collect(),
        }
    }
}

/// By how sure each is, and how large beside the others in its unit.
fn sort_by_importance(found: &mut [(Finding, Anomaly)]) {
    let largest = [false, true].map(|is_rows| {
        let alike = found.iter().filter(|(it, _)| it.measure.is_rows == is_rows);
        alike.map(|(it, _)| it.fault.size).fold(f64::MIN_POSITIVE, f64::max)
    });
    let importance = |Finding { fault, measure, .. }: &Finding| {
        fault.run.departure.score.abs()
            * (fault.size / largest[usize::from(measure.is_rows)]).sqrt()
    };
    found.sort_by(|(one, _), (other, _)| importance(other).total_cmp(&importance(one)));
}

//! The findings as charts: each one's series against what was expected, with the findings marked.

use serde_json::{Map, Value};

use super::report::{Anomaly, AnomalyKind, Report};
use crate::{
    output::chart::{Bucket, Figure, Heading, capitalised, phrase, reading::Context},
    tools::measure::context::segment,
};

/// Of segments. All rows together may have one more.
pub(super) const MAX_COURSES: usize = 3;

/// A metric in each bucket, for one segment or for all rows.
pub(super) struct Course {
    pub(super) terms: Map<String, Value>,
    pub(super) metric: String,
    /// Whether it counts rows although the call's metric does not.
    pub(super) is_of_rows: bool,
    /// Each has the expected and the actual value.
    pub(super) buckets: Vec<Bucket>,
}

impl Course {
    /// Rows that are missing or doubled bear on every metric, but a metric's spike is none in rows.
    pub(super) fn shows(&self, anomaly: &Anomaly) -> bool {
        self.terms == anomaly.terms && (anomaly.unit.is_some() || !self.is_of_rows)
    }
}

fn name(anomaly: &Anomaly) -> &'static str {
    match anomaly.kind {
        AnomalyKind::Spike => "spike",
        AnomalyKind::Dip => "dip",
        AnomalyKind::Shift => "shift",
        AnomalyKind::Gap => "gap",
        AnomalyKind::Stale => "no new data",
        AnomalyKind::Duplicates => "duplicates",
    }
}

/// A chart has at most `most` buckets.
pub(super) fn of(report: &Report, context: &Context, most: usize) -> Figure {
    let mut charts = Vec::new();
    for course @ Course { terms, metric, buckets, .. } in &report.courses {
        let own: Vec<_> = report.anomalies.iter().filter(|it| course.shows(it)).collect();
        let measure = &phrase(metric);
        let subject = if terms.is_empty() {
            measure.clone()
        } else {
            format!("{measure} where {}", segment(terms))
        };
        let finding = match &own[..] {
            [] if !report.has_rows => "no rows in this period".into(),
            [] if report.anomalies.is_empty() => "nothing unusual".into(),
            [] => continue,
            [only] => format!("{} from {}", name(only), only.from),
            [first, others @ ..] => {
                format!("{} from {}, and {} more", name(first), first.from, others.len())
            }
        };
        let heading = Heading {
            title: capitalised(&format!("{subject}: {finding}")),
            context: charts.is_empty().then_some(context),
            measure,
            series: vec!["expected".into(), "actual".into()],
        };
        let bands: Vec<_> =
            own.iter().map(|it| (name(it).into(), [it.from.clone(), it.to.clone()])).collect();
        charts.push(heading.timeline(buckets, &bands, most));
    }
    let undrawn =
        report.anomalies.iter().filter(|it| report.courses.iter().all(|course| !course.shows(it)));
    let undrawn = undrawn.count();
    if let Some(last) = charts.last_mut().filter(|_| undrawn > 0) {
        last.remark(format!("Other findings, which are not drawn: {undrawn}."));
    }
    Figure::Findings(charts)
}

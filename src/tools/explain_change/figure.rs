//! The report as charts: a sentence over a timeline, and each part's baseline and current value.

use serde_json::Value;

use super::{
    report::{Cause, DriverReport, Report},
    timeline::Timeline,
};
use crate::{
    output::chart::{Figure, Heading, brief, capitalised, percent, phrase, reading::Context},
    tools::measure::context::{filter, segment},
};

/// So many drivers have a line of their own.
pub(super) const MAX_LINES: usize = 3;

/// The parts are at most `rows`, as are the timeline's buckets.
pub(super) fn of(
    report: &Report,
    metric: &str,
    context: &Context,
    timeline: Option<Timeline>,
    rows: usize,
) -> Figure {
    let measure = &phrase(metric);
    let mut heading = Some((sentence(report, measure), context));
    let mut next_heading = |series| {
        let (title, context) =
            heading.take().map_or((String::new(), None), |it| (it.0, Some(it.1)));
        Heading { title, context, measure, series }
    };
    let mut charts = Vec::new();
    if let Some(Timeline { buckets, step, current }) = timeline {
        let rest = match report.drivers.len() {
            0 => "all rows",
            1..=MAX_LINES => "the rest",
            _ => "all other rows",
        };
        let drivers = report.drivers.iter().take(MAX_LINES).map(name);
        let series = [rest.to_owned()].into_iter().chain(drivers).collect();
        let bands = [("current period".into(), current)];
        let mut chart = next_heading(series).timeline(&buckets, &bands, rows);
        chart.remark(format!("Each point stands for {step}."));
        charts.push(chart);
    }
    let mut parts: Vec<(String, Vec<Value>)> =
        vec![("all rows".into(), report.figures.values().into())];
    parts.extend(
        report
            .drivers
            .iter()
            .take(rows)
            .map(|driver| (name(driver), driver.figures.values().into())),
    );
    parts.extend(report.rest.iter().map(|rest| ("the rest".into(), rest.values().into())));
    charts.push(next_heading(vec!["baseline".into(), "current".into()]).parts(&parts));
    report.cautions.iter().for_each(|caution| charts[0].remark(caution.clone()));
    Figure::Findings(charts)
}

/// What is compared with what.
pub(super) fn periods(report: &Report, baseline_filters: &[Value]) -> String {
    let span = |period: &Value| {
        Some(format!("{} to {}", period["from"].as_str()?, period["to"].as_str()?))
    };
    let [current, baseline] =
        [&report.period, &report.baseline_period].map(|it| it.as_ref().and_then(span));
    let filters: Vec<_> = baseline_filters.iter().map(filter).collect();
    let rows = (!filters.is_empty()).then(|| format!("rows with {}", filters.join(" and ")));
    let against: Vec<_> =
        baseline.filter(|it| Some(it) != current.as_ref()).into_iter().chain(rows).collect();
    format!("{} against {}", current.as_deref().unwrap_or("all time"), against.join(", "))
}

/// What happened, and its cause.
fn sentence(report: &Report, measure: &str) -> String {
    let Some([before, after]) = report.figures.numbers() else {
        return capitalised(&format!("{measure} has no value in one of the periods."));
    };
    let is_one_period = report.period == report.baseline_period;
    let (from, to) = (brief(before), brief(after));
    let by = Some((after - before) / before.abs()).filter(|it| it.is_finite());
    let by = by
        .map(|part| format!(" ({}{})", if part > 0.0 { "+" } else { "" }, percent(part)))
        .unwrap_or_default();
    let change = match after.total_cmp(&before) {
        _ if is_one_period => format!("is {to} in these rows, and {from} in the baseline's"),
        std::cmp::Ordering::Equal => format!("stayed at {to}"),
        std::cmp::Ordering::Greater => format!("rose from {from} to {to}{by}"),
        std::cmp::Ordering::Less => format!("fell from {from} to {to}{by}"),
    };
    let cause = match report.drivers.first() {
        None if report.dimensions.is_empty() => {
            return capitalised(&format!("{measure} {change}."));
        }
        None => "and no segment was found to account for that".into(),
        Some(first) => match first.share {
            Some(share) if share >= 0.5 => format!("mostly where {}", name(first)),
            Some(share) if share > 0.0 => format!("{} of it where {}", percent(share), name(first)),
            _ => format!("while it changed sharply where {}", name(first)),
        },
    };
    capitalised(&format!("{measure} {change}, {cause}."))
}

fn name(driver: &DriverReport) -> String {
    let name = segment(&driver.terms);
    match driver.cause {
        Some(Cause::New) => name + " (new)",
        Some(Cause::Gone) => name + " (gone)",
        _ => name,
    }
}

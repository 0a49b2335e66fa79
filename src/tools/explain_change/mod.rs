//! `explain_change`: the segments that account for a metric's change between two periods.

mod analysis;
mod dimensions;
mod grids;
mod method;
pub(super) mod periods;
mod picture;
pub(super) mod queries;
mod report;
mod scans;
mod search;
mod segments;
mod statistics;
mod unlike;

use serde_json::Value;

use self::{
    analysis::Analysis,
    dimensions::Candidates,
    method::{Method, NOT_SPLIT},
    periods::Wanted,
    picture::ChartTitle,
    queries::Queries,
    report::{Figures, Report},
    scans::Scans,
};
use super::{
    framework::{
        arguments::{DATABASE, QUERY, Sql, TABLE, arguments},
        tool::Spec,
    },
    measure::{
        Metric, Question, Subject, Window, choose_clock, conditions, count_note, filtered,
        find_origin, load_time_note,
    },
};
use crate::{
    advice::Uses,
    call::{Advice, Call},
    error::Result,
    note::{Note, Notes},
    output::Answer,
    sql::params::Params,
};

pub(super) const SPEC: Spec<Arguments> = Spec {
    name: "explain_change",
    title: "Explain a change",
    description: || {
        "Why did a metric change? Compares a period with a baseline and returns the few segments that account for the change, or none if it is noise or even.".into()
    },
    read_only: true,
    reads_clickhouse: true,
    has_view: true,
    run: |call, arguments| Box::pin(run(call, arguments)),
};

arguments! {
    table: Option<String> = TABLE,
    database: Option<String> = DATABASE,
    query: Option<Sql> = QUERY,
    metric: Option<String> = Note::pointer_or(&["aggregate"], "As in aggregate, such", "Such")
        .then(" as p95(latency) or sum(a) / sum(b). Default count."),
    from: Option<String> = "ISO date or time, inclusive.",
    to: Option<String> = "Exclusive. Default: now.",
    last: Option<String> = "A span such as 24h, in place of from.",
    baseline_from: Option<String> = "Default: the span or month just before.",
    baseline_to: Option<String> = "Exclusive.",
    time_column: Option<String> = "Chosen if left out.",
    dimensions: Vec<String> = "Columns, even joined ones, or expressions. Chosen if left out.",
    filters: Vec<Value> = Note::pointer_or(&["aggregate"], "As in aggregate.", "Joined by AND."),
    timezone: Option<String> = "IANA name.",
    chart: bool = "Also return a PNG.",
}

impl Arguments {
    /// Those that can name a column.
    fn texts(&self) -> Vec<&str> {
        let texts = self.metric.iter().chain(&self.dimensions).chain(&self.time_column);
        texts.map(String::as_str).chain(filtered(&self.filters)).collect()
    }
}

async fn run(call: Call, arguments: Arguments) -> Result<Answer> {
    let (table, database) = (arguments.table.as_deref(), arguments.database.as_deref());
    let mut origin = find_origin(
        &call,
        (table, database),
        arguments.query.as_ref(),
        arguments.metric.as_slice(),
    )
    .await?;
    origin.join(&call, &arguments.texts()).await?;
    let mut report = Box::pin(explain(&call, &arguments, origin.subject())).await;
    if let Err(error) = &report
        && origin.refresh_after(&call, error).await?
    {
        report = Box::pin(explain(&call, &arguments, origin.subject())).await;
    }
    let mut report = report?;
    if arguments.chart {
        let metric = arguments.metric.as_deref().unwrap_or("count").into();
        report.chart = Some(ChartTitle { table: origin.subject().title().into(), metric });
    }
    let notes = std::mem::take(&mut report.notes);
    Ok(Answer::object(report, notes))
}

async fn explain(call: &Call, arguments: &Arguments, subject: Subject<'_>) -> Result<Report> {
    let metric = Metric::new(call, subject, arguments.metric.as_deref().unwrap_or("count")).await?;
    let method = Method::of(&metric)?;
    let timezone = arguments.timezone.as_deref();
    let wanted = Wanted {
        from: arguments.from.as_deref(),
        to: arguments.to.as_deref(),
        last: arguments.last.as_deref(),
        baseline_from: arguments.baseline_from.as_deref(),
        baseline_to: arguments.baseline_to.as_deref(),
    };
    let clock = choose_clock(call, subject, arguments.time_column.as_deref(), timezone).await?;
    let question = Question {
        window: &Window::new(wanted.from, wanted.to, wanted.last, &clock)?,
        filters: &arguments.filters,
        is_about_days: arguments.time_column.as_deref().or(timezone).is_none() && wanted.are_days(),
    };
    let clock = clock.narrowed(call, subject, question).await;
    let mut params = Params::new();
    let mut conditions =
        conditions(call, subject, &arguments.filters, timezone, &mut params).await?;
    let taken = metric.reads.iter().cloned().chain([clock.name.clone()]);
    let mut candidates =
        Candidates::new(call, subject, &arguments.dimensions, taken.collect()).await?;
    candidates.list.retain(|_| method.is_some());
    let time_sql = clock.value();
    let given = candidates.list.iter().filter(|_| candidates.are_given);
    let uses = Uses {
        groups: given.map(|it| &*it.sql).chain([&*time_sql]).collect(),
        filters: conditions.iter().map(String::as_str).collect(),
        metrics: vec![&metric.sql],
        only_sums: metric.only_sums,
    };
    let rows = subject.current_rows(call, &uses).await?;
    conditions.extend(rows.conditions);

    let mut queries = Queries::new(call);
    let periods = periods::resolve(&mut queries, &wanted, &clock).await?;
    let in_either = format!("({} OR {})", periods[0].condition, periods[1].condition);
    conditions.push(in_either);
    conditions.extend(metric.argument.iter().map(|field| format!("isNotNull({})", field.sql)));
    let table = rows.from + subject.join_clauses();
    let is_current = &*periods[1].condition;
    let scans = Scans { metric: &metric, table, conditions, params, is_current };
    queries.rows_read = Some(0);
    // A caller's SELECT gets the notes that it would get by itself, once.
    queries.advice = subject.table().map_or(Advice::NotesAndHints, |_| Advice::Hints);
    let surveys = scans.survey(&mut queries, &clock.column(), &candidates).await?;
    queries.advice = Advice::Hints;

    let values = surveys.each_ref().map(|survey| survey.as_ref().map(|it| it.value.clone()));
    let mut report = Report {
        figures: Figures::new(values, metric.is_total()),
        drivers: Vec::new(),
        rest: None,
        period: periods[1].to_json(),
        baseline_period: periods[0].to_json(),
        time_column: clock.name.clone(),
        dimensions: Vec::new(),
        truncated: false,
        cached: false,
        rows_read: None,
        notes: Notes::default(),
        chart: None,
    };
    report.notes.extend(rows.notes);
    report
        .notes
        .extend(load_time_note(subject, &clock).filter(|_| arguments.time_column.is_none()));
    for (period, survey) in periods.iter().zip(&surveys) {
        report.notes.extend(match survey {
            Some(survey) => period.partial_note(survey.rows as f64, survey.times),
            None => Some(period.empty_note()),
        });
    }
    let totals =
        report.figures.numbers().filter(|_| matches!(method, Some(Method::Count | Method::Sum)));
    report.notes.extend(unlike::note(call, subject, &clock, &periods, totals).await);
    report.notes.extend(method.is_none().then_some(NOT_SPLIT));
    if let (Some(method), [Some(baseline), Some(current)]) = (method, &surveys) {
        let analysis = Analysis { scans: &scans, method, candidates: &candidates };
        analysis.add_drivers(&mut queries, [baseline, current], &mut report).await?;
    } else if let Some((at, table)) =
        surveys.iter().rposition(Option::is_none).zip(subject.table_of(&clock))
    {
        let window = [periods[at].condition.clone()];
        report.notes.extend(clock.range_note(call, table, &window).await);
    }
    if let Some(joins) = subject.joins() {
        let mut terms = report.drivers.iter().flat_map(|driver| &driver.terms);
        let shows_null = terms.any(|(name, value)| value.is_null() && candidates.is_joined(name));
        report.notes.extend(joins.notes(Some(&clock), shows_null));
    }
    report.notes.extend(subject.table().and_then(count_note).filter(|_| metric.counts_rows));
    report.notes.extend(clock.note().into_iter().chain(metric.notes.clone()));
    report.notes.extend(queries.notes);
    Ok(Report { cached: queries.are_all_cached, rows_read: queries.rows_read, ..report })
}

//! `find_anomalies`: when a metric left its usual course, and in which rows.
//!
//! [`period`] fixes the buckets, [`dimensions`] picks the segments, and [`scan`] sums each segment in
//! each bucket. [`detection`] judges one series at a time, [`attribution`] says whose fault a run is,
//! and [`findings`] asks ClickHouse what is left to know about it.

mod absence;
mod attribution;
mod detection;
mod dimensions;
mod figure;
mod findings;
mod period;
mod report;
mod scan;
mod series;

use serde_json::Value;

use self::{
    findings::Inquiry,
    period::{Period, Wanted},
    report::Report,
    scan::Scan,
};
use super::{
    framework::{
        arguments::{DATABASE, Sql, TABLE, arguments},
        tool::Spec,
    },
    measure::{
        Metric, Queries, Question, Shape, Subject, Window, choose_clock, conditions, context,
        count_note, filtered, find_origin, labels::Taken, load_time_note, of_timezone,
    },
};
use crate::{
    advice::Uses, call::Call, error::Result, note::Note, output::Answer, sql::params::Params,
};

pub(super) const SPEC: Spec<Arguments> = Spec {
    name: "find_anomalies",
    title: "Find anomalies",
    description: || {
        "Is anything wrong? Finds spikes, dips, shifts, gaps, stale data and duplicates, with when and where.".into()
    },
    read_only: true,
    reads_clickhouse: true,
    has_view: true,
    run: |call, arguments| Box::pin(run(call, arguments)),
};

arguments! {
    table: Option<String> = TABLE,
    database: Option<String> = DATABASE,
    query: Option<Sql> = "Or a SELECT.",
    metric: Option<String> = "Such as p95(x). Default count.",
    from: Option<String> = "Default: recent data.",
    to: Option<String> = "Exclusive.",
    last: Option<String> = "Such as 24h.",
    interval: Option<String> = "Such as hour.",
    time_column: Option<String> = "Optional.",
    dimensions: Vec<String> = "Chosen if left out.",
    filters: Vec<Value> = Note::pointer_or(&["aggregate"], "As in aggregate: {column, op, value}.", "Joined by AND."),
    timezone: Option<String> = "IANA name.",
    chart: bool = "Also a PNG.",
}

impl Arguments {
    /// Those that can name a column.
    fn texts(&self) -> Vec<&str> {
        let texts = self.metric.iter().chain(&self.dimensions).chain(&self.time_column);
        texts.map(String::as_str).chain(filtered(&self.filters)).collect()
    }
}

async fn run(call: Call, arguments: Arguments) -> Result<Answer> {
    let table = (arguments.table.as_deref(), arguments.database.as_deref());
    let mut origin =
        find_origin(&call, table, arguments.query.as_ref(), arguments.metric.as_slice()).await?;
    origin.join(&call, &arguments.texts()).await?;
    let mut answer = Box::pin(examine(&call, &arguments, origin.subject())).await;
    if let Err(error) = &answer
        && origin.refresh_after(&call, error).await?
    {
        answer = Box::pin(examine(&call, &arguments, origin.subject())).await;
    }
    if arguments.timezone.is_some() { answer.map_err(of_timezone) } else { answer }
}

async fn examine(call: &Call, arguments: &Arguments, subject: Subject<'_>) -> Result<Answer> {
    let metric = Metric::new(call, subject, arguments.metric.as_deref().unwrap_or("count")).await?;
    let timezone = arguments.timezone.as_deref();
    let [from, to, last] = [&arguments.from, &arguments.to, &arguments.last].map(Option::as_deref);
    let clock = choose_clock(call, subject, arguments.time_column.as_deref(), timezone).await?;
    // The history makes every window a bounded one.
    let window = &Window::new(from, to, last.or(from.is_none().then_some("5w")), &clock)?;
    let question = Question { window, filters: &arguments.filters, is_about_days: false };
    let clock = clock.narrowed(call, subject, question).await;
    let mut params = Params::new();
    let mut conditions =
        conditions(call, subject, &arguments.filters, timezone, &mut params).await?;
    let taken = Taken(metric.reads.iter().chain([&clock.name]).cloned().collect());
    let candidates =
        dimensions::Candidates::new(call, subject, &arguments.dimensions, taken).await?;
    let time_sql = clock.value();
    let uses = Uses {
        groups: candidates.given_sql().chain([&*time_sql]).collect(),
        filters: conditions.iter().map(String::as_str).collect(),
        metrics: vec![&metric.sql],
        only_sums: metric.only_sums,
    };
    let rows = subject.current_rows(call, &uses).await?;
    conditions.extend(rows.conditions);
    let scan =
        Scan { metric: &metric, from: rows.from + subject.join_clauses(), conditions, params };

    let wanted = Wanted {
        from,
        to,
        last,
        interval: arguments.interval.as_deref(),
        names_zone: timezone.is_some(),
        has_filters: !arguments.filters.is_empty(),
        keeps_values: !matches!(
            metric.shape,
            Shape::Count | Shape::Sum | Shape::Average | Shape::Ratio
        ),
    };
    let mut queries = Queries::new(call);
    let period = Period::resolve(&mut queries, subject, &scan, &clock, &wanted).await?;
    let mut report = Report::new(&clock.name);
    report.notes.extend(rows.notes);
    let mut has_rows = false;
    if let Some(period) = &period {
        let dimensions = candidates.choose(&mut queries, &scan, period).await?;
        let are_chosen = arguments.dimensions.is_empty();
        let inquiry = Inquiry { subject, scan: &scan, period, dimensions, are_chosen };
        has_rows =
            inquiry.fill(&mut queries, &mut report, call.needs_figure(arguments.chart)).await?;
    }
    if !has_rows {
        let inside =
            period.map_or_else(|| window.conditions(&clock), |it| it.examined_conditions());
        let range = match subject.table_of(&clock) {
            Some(table) => clock.range_note(call, table, &inside).await,
            None => None,
        };
        report.notes.push(range.unwrap_or("The window has no rows to measure.".into()));
    }
    let chose_time = arguments.time_column.is_none();
    report.notes.extend(load_time_note(subject, &clock).filter(|_| chose_time));
    report.notes.extend(subject.joins().into_iter().flat_map(|it| it.notes(Some(&clock), false)));
    report.notes.extend(subject.table().and_then(count_note).filter(|_| metric.counts_rows));
    report.notes.extend(clock.note().into_iter().chain(metric.notes.clone()));
    report.notes.extend(queries.notes);
    let notes = std::mem::take(&mut report.notes);
    let report = Report { cached: queries.are_all_cached, rows_read: queries.rows_read, ..report };
    if !call.needs_figure(arguments.chart) {
        return Ok(Answer::object(report, notes));
    }
    let context = context(subject, &arguments.filters, [from, to, last], Some(&clock));
    let figure = figure::of(&report, &context, call.chart_caps().rows);
    Ok(Answer::object(report, notes).with_figure(figure, arguments.chart))
}

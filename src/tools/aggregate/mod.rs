//! `aggregate`: metrics over time buckets, without writing SQL.

mod buckets;
mod data_ends;
mod extent;
mod figure;
mod fit;
mod notes;
mod partial;
mod plan;

use serde_json::Value;

pub(super) use self::buckets::Buckets;
use self::{
    fit::{Fitted, MAX_TOP},
    plan::{AggregatePlan, Groups, Time},
};
use super::{
    framework::{
        arguments::{DATABASE, QUERY, Sql, TABLE, arguments},
        timeout_argument::{TIMEOUT, run_within},
        tool::Spec,
    },
    measure::{
        Field, Metric, Question, Subject, Window, are_dates, choose_clock, conditions, filtered,
        find_origin, invalid, load_time_note, of_timezone, span,
    },
};
use crate::{
    advice::Uses,
    call::Call,
    error::Result,
    note::{NoteKind, Notes},
    output::{Answer, Extras},
    sql::params::Params,
};

pub(super) const SPEC: Spec<Arguments> = Spec {
    name: "aggregate",
    title: "Aggregate over time",
    description: || {
        "Compute metrics per time bucket or group without writing SQL. Handles FINAL, time zones and empty buckets, and returns the SQL it ran.".into()
    },
    read_only: true,
    reads_clickhouse: true,
    has_view: true,
    run: |call, arguments| {
        Box::pin(run_within(call, arguments.timeout, async |call| run(call, arguments).await))
    },
};

arguments! {
    table: Option<String> = TABLE,
    database: Option<String> = DATABASE,
    query: Option<Sql> = QUERY,
    time_column: Option<String> = "Chosen if left out.",
    interval: Option<String> = "minute, hour, day (default), week, month, quarter, year, a multiple such as \"15 minutes\", or none.",
    metrics: Vec<String> = "Any aggregate expressions, such as [\"p95(latency)\", \"countIf(status = 'Error') / count() AS rate\"]. Default [\"count\"].",
    group_by: Vec<String> = "Columns or expressions, such as attrs['route'] or a joined table's users.country.",
    top: Option<usize> = "Keep this many groups, by the first metric; the rest become \"(other)\".",
    filters: Vec<Value> = "Joined by AND. column may be an expression.",
    from: Option<String> = "ISO date or time, inclusive.",
    to: Option<String> = "ISO date or time, exclusive.",
    last: Option<String> = "A span such as 24h or 7d, in place of from.",
    timezone: Option<String> = "IANA name. Default: the column's.",
    timeout: Option<f64> = TIMEOUT,
    chart: bool = "Also return a PNG.",
}

impl Arguments {
    /// Those that can name a column.
    fn texts(&self) -> Vec<&str> {
        let texts = self.metrics.iter().chain(&self.group_by).chain(&self.time_column);
        texts.map(String::as_str).chain(filtered(&self.filters)).collect()
    }
}

/// The arguments, checked against the table.
struct Parts {
    /// `None` where there are neither buckets nor a window.
    time: Option<Time>,
    groups: Vec<Field>,
    metrics: Vec<Metric>,
    filters: Vec<String>,
    params: Params,
}

async fn run(call: Call, arguments: Arguments) -> Result<Answer> {
    let output = Box::pin(aggregate(&call, &arguments)).await;
    if arguments.timezone.is_some() { output.map_err(of_timezone) } else { output }
}

async fn aggregate(call: &Call, arguments: &Arguments) -> Result<Answer> {
    if arguments.top.is_some_and(|top| top > MAX_TOP) {
        return Err(invalid(format!("`top` is over {MAX_TOP}."), "Lower it, or leave it out."));
    }
    let (table, database) = (arguments.table.as_deref(), arguments.database.as_deref());
    let mut origin =
        find_origin(call, (table, database), arguments.query.as_ref(), &arguments.metrics).await?;
    origin.join(call, &arguments.texts()).await?;
    let interval = Some(arguments.interval.as_deref().unwrap_or("day"))
        .filter(|interval| !interval.trim().eq_ignore_ascii_case("none"));
    let mut parts = read(call, arguments, origin.subject(), interval.is_some()).await;
    if let Err(error) = &parts
        && origin.refresh_after(call, error).await?
    {
        parts = read(call, arguments, origin.subject(), interval.is_some()).await;
    }
    let subject = origin.subject();
    let Parts { time, groups, metrics, filters, params } = parts?;
    let window = time.as_ref().map_or(Vec::new(), |time| time.window.conditions(&time.clock));
    let buckets = interval.zip(time.as_ref());
    let buckets = buckets.map(|(interval, time)| Buckets::new(interval, &time.clock, &time.window));
    let time_sql = time.as_ref().map(|time| time.clock.value());
    let uses = Uses {
        groups: groups.iter().map(|it| &*it.sql).chain(time_sql.as_deref()).collect(),
        filters: filters.iter().map(String::as_str).collect(),
        metrics: metrics.iter().map(|it| &*it.sql).collect(),
        only_sums: metrics.iter().all(|it| it.only_sums),
    };
    let current = subject.current_rows(call, &uses).await?;
    let plan = AggregatePlan {
        table: current.from,
        joins: subject.join_clauses(),
        buckets: buckets.transpose()?,
        window,
        current: current.conditions,
        filters,
        groups,
        metrics,
        params,
    };

    let top = arguments.top.filter(|_| !plan.groups.is_empty()).map_or(Groups::All, Groups::Top);
    let fitted = fit::run(call, &plan, top, call.caps()).await?;
    let Fitted { sql, answer, kept, extent } = &fitted;
    let mut notes = Notes::default();
    notes.extend(current.notes);
    notes.extend((*kept != top).then(|| fit::note(&plan, *kept)));
    notes.extend(extent.as_ref().map(|extent| extent.note.clone()));
    let mut fields = vec![("sql", sql.clone().into())];
    fields.extend((!plan.params.is_empty()).then(|| ("params", plan.params.clone().into())));
    let mut partial = Vec::new();
    if let Some(time) = &time {
        fields.push(("time_column", time.clock.name.clone().into()));
        // The advice on empty results covers plain columns in tables that are quick to read.
        let about_time = NoteKind::ValuesOf(time.clock.name.as_str().into());
        let has_range = answer.rows.notes.iter().any(|note| note.kind == about_time);
        if let Some(table) = subject.table_of(&time.clock)
            && time.window.is_bounded()
            && !has_range
            && notes::is_blank(&answer.rows, &plan)
        {
            notes.extend(time.clock.range_note(call, table, &plan.window).await);
        }
        if let Some(found) = partial::of_result(call, subject, &plan, time, &fitted).await {
            notes.extend(notes::on_partial(&found.labels));
            if !found.knows_window || !found.knows_data {
                notes.push("Whether the first and last buckets are partial could not be checked.");
            }
            fields.extend(found.knows_window.then(|| ("partial", found.labels.clone().into())));
            partial = found.labels;
        }
        notes.extend(time.clock.note());
        notes.extend(
            load_time_note(subject, &time.clock).filter(|_| arguments.time_column.is_none()),
        );
        notes.extend(notes::on_pruning(call, subject, time, answer).await);
    }
    if let Some(joins) = subject.joins() {
        let clock = time.as_ref().map(|time| &time.clock);
        notes.extend(joins.notes(clock, notes::shows_joined_null(&answer.rows, &plan)));
    }
    notes.extend(notes::on_reading(subject, &plan));

    let is_reduced = fitted.is_reduced(top);
    let extras = Extras { age: answer.age, fields, notes, is_reduced, ..Extras::default() };
    let shown = Answer::Rows { rows: answer.rows.clone(), extras };
    if !call.needs_figure(arguments.chart) {
        return Ok(shown);
    }
    let asked = figure::Asked { arguments, subject, plan: &plan, time: time.as_ref(), top };
    Ok(shown.with_figure(asked.figure(call, fitted, partial).await, arguments.chart))
}

async fn read(
    call: &Call,
    arguments: &Arguments,
    subject: Subject<'_>,
    has_buckets: bool,
) -> Result<Parts> {
    let zone = arguments.timezone.as_deref();
    let [from, to, last] = [&arguments.from, &arguments.to, &arguments.last].map(Option::as_deref);
    let mut time = None;
    if has_buckets || from.or(to).or(last).is_some() {
        let clock = choose_clock(call, subject, arguments.time_column.as_deref(), zone).await?;
        let is_timed = |(_, unit)| ["SECOND", "MINUTE", "HOUR"].contains(&unit);
        let is_about_days = arguments.time_column.as_deref().or(zone).or(last).is_none()
            && are_dates(&[from, to])
            && !arguments.interval.as_deref().and_then(span).is_some_and(is_timed);
        let window = &Window::new(from, to, last, &clock)?;
        let question = Question { window, filters: &arguments.filters, is_about_days };
        let clock = clock.narrowed(call, subject, question).await;
        let window = Window::new(from, to, last, &clock)?;
        time = Some(Time { clock, window });
    }
    let mut metrics = Vec::new();
    let mut groups = Vec::new();
    let mut params = Params::new();
    for text in &arguments.metrics {
        metrics.push(Metric::new(call, subject, text).await?);
    }
    if metrics.is_empty() {
        metrics.push(Metric::new(call, subject, "count").await?);
    }
    for text in &arguments.group_by {
        groups.push(Field::new(call, subject, text).await?);
    }
    plan::check_names(has_buckets, &groups, &metrics)?;
    let filters = conditions(call, subject, &arguments.filters, zone, &mut params).await?;
    Ok(Parts { time, groups, metrics, filters, params })
}

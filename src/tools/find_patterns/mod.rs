//! `find_patterns`: the templates of a text column, with exact counts.
//!
//! ClickHouse counts every row by its [`shape`], in a [`census`]. Each shape then gets a
//! [`template`], and [`grouping`] merges the templates that are alike. A pattern is thus a set of
//! shapes, which is why its count is exact and its [`filter`] selects just its rows.

mod census;
mod column;
mod family;
mod filter;
mod grouping;
mod ranking;
mod report;
mod shape;
mod template;

use serde_json::Value;

use self::{census::Rows, column::TextColumn, report::Report};
use super::{
    explain_change::periods::{self, Period, Wanted},
    framework::{
        arguments::{DATABASE, TABLE, arguments},
        tool::Spec,
    },
    measure::{
        Clock, Origin, Queries, Question, Subject, Window, choose_clock, conditions, context,
        count_note, filtered, load_time_note, of_timezone,
    },
};
use crate::{
    advice::Uses,
    blocking::off_thread,
    call::Call,
    error::{Kind, Result},
    note::{Note, Notes},
    output::Answer,
    sql::params::Params,
};

pub(super) const SPEC: Spec<Arguments> = Spec {
    name: "find_patterns",
    title: "Find patterns",
    description: || {
        "Group log lines into templates, changed ones first. Use a `filter` in WHERE, or in filters as a column = 1.".into()
    },
    read_only: true,
    reads_clickhouse: true,
    has_view: false,
    run: |call, arguments| Box::pin(run(call, arguments)),
};

arguments! {
    table: String = TABLE,
    database: Option<String> = DATABASE,
    column: Option<String> = "Chosen if left out.",
    from: Option<String> = "ISO time.",
    to: Option<String> = "Exclusive.",
    last: Option<String> = "Such as 24h.",
    baseline_from: Option<String> = "Default: just before.",
    baseline_to: Option<String> = "Exclusive.",
    time_column: Option<String> = "Optional.",
    filters: Vec<Value> = Note::pointer_or(&["aggregate"], "As in aggregate: {column, op, value}.", "Joined by AND."),
    timezone: Option<String> = "IANA name.",
    limit: Option<usize> = "Up to 500.",
    chart: bool = "Add a PNG.",
}

const DEFAULT_LIMIT: usize = 10;
const MAX_LIMIT: usize = 500;

impl Arguments {
    fn wanted(&self) -> Wanted<'_> {
        Wanted {
            from: self.from.as_deref(),
            to: self.to.as_deref(),
            last: self.last.as_deref(),
            baseline_from: self.baseline_from.as_deref(),
            baseline_to: self.baseline_to.as_deref(),
        }
    }

    fn names_baseline(&self) -> bool {
        self.baseline_from.is_some() || self.baseline_to.is_some()
    }

    fn needs_clock(&self) -> bool {
        let about_time = [&self.from, &self.to, &self.last, &self.time_column];
        self.names_baseline() || about_time.iter().any(|it| it.is_some())
    }
}

async fn run(call: Call, arguments: Arguments) -> Result<Answer> {
    let database = arguments.database.as_deref();
    let mut origin = Origin::find(&call, Some(&arguments.table), database, None).await?;
    let texts = arguments.column.iter().chain(&arguments.time_column).map(String::as_str);
    origin.join(&call, &texts.chain(filtered(&arguments.filters)).collect::<Vec<_>>()).await?;
    let answer = Box::pin(find(&call, &arguments, origin.subject())).await;
    match &answer {
        Err(error) if origin.refresh_after(&call, error).await? => {}
        _ => return answer,
    }
    Box::pin(find(&call, &arguments, origin.subject())).await
}

async fn find(call: &Call, arguments: &Arguments, subject: Subject<'_>) -> Result<Answer> {
    let column = TextColumn::choose(call, subject, arguments.column.as_deref()).await?;
    let clock = clock(call, arguments, subject).await?;
    let mut params = Params::new();
    let timezone = arguments.timezone.as_deref();
    let mut conditions =
        conditions(call, subject, &arguments.filters, timezone, &mut params).await?;
    let time = clock.as_ref().map(Clock::value);
    let uses = Uses {
        groups: [&*column.sql].into_iter().chain(time.as_deref()).collect(),
        filters: conditions.iter().map(String::as_str).collect(),
        metrics: vec!["count()"],
        only_sums: false,
    };
    let reading = subject.current_rows(call, &uses).await?;
    conditions.extend(reading.conditions);

    let mut queries = Queries::new(call);
    let mut compared = None;
    let mut window = Vec::new();
    if let Some(clock) = &clock {
        compared = compared_periods(&mut queries, arguments, clock).await?;
        let Wanted { from, to, last, .. } = arguments.wanted();
        window = match &compared {
            Some([before, now]) => vec![format!("({} OR {})", before.condition, now.condition)],
            None => Some(Window::new(from, to, last, clock)?)
                .filter(Window::is_bounded)
                .map_or_else(Vec::new, |window| window.conditions(clock)),
        };
    }
    conditions.extend(window.iter().cloned());
    let rows = Rows {
        table: reading.from + subject.join_clauses(),
        conditions,
        params,
        column: &column,
        clock: clock.as_ref(),
        is_current: compared.as_ref().map_or("1", |[_, current]| &current.condition),
    };
    let census = rows.census(&mut queries).await.map_err(of_timezone)?;

    let mut notes = Notes::default();
    notes.extend(census.leftover_note());
    if let Some([baseline, _]) = compared.as_ref().filter(|_| census.rows.baseline == 0) {
        notes.push(baseline.empty_note());
        // Against a baseline that nobody asked for and that is empty, every pattern would be new.
        compared = compared.filter(|_| arguments.names_baseline());
    }
    if census.rows.current == 0 {
        notes.push("No rows are in the window and meet the filters.");
    }
    notes.extend(reading.notes);
    notes.extend(subject.table().and_then(count_note));
    notes.extend(subject.joins().into_iter().flat_map(|joins| joins.notes(clock.as_ref(), false)));
    if let Some(clock) = &clock {
        if let Some(table) = subject.table_of(clock).filter(|_| census.groups.is_empty()) {
            notes.extend(clock.range_note(call, table, &window).await);
        }
        notes.extend(load_time_note(subject, clock).filter(|_| arguments.time_column.is_none()));
        notes.extend(clock.note());
    }
    notes.extend(queries.notes);

    let limit = arguments.limit.unwrap_or(DEFAULT_LIMIT).min(MAX_LIMIT);
    let seconds = if clock.as_ref().is_some_and(|it| it.is_date) { 86_400.0 } else { 1.0 };
    let start = census.start().map_or(i64::MIN, |it| (it * seconds * 1e6) as i64);
    let lengths =
        compared.as_ref().map(|periods| periods.each_ref().map(|it| it.length_since(start)));
    let (name, lines) = (column.name.clone(), census.rows.current);
    // Thousands of templates take long enough to hold up other calls.
    let ranked = move || ranking::patterns(&census, &column.in_filter, lengths, limit);
    let (patterns, total_patterns) = off_thread(ranked).await?;
    let report = Report {
        patterns,
        total_patterns,
        lines,
        column: name,
        period: compared.as_ref().map(|[_, current]| current.to_json()),
        baseline_period: compared.as_ref().map(|[baseline, _]| baseline.to_json()),
        truncated: false,
        cached: queries.are_all_cached,
        rows_read: queries.rows_read,
        has_own_limit: arguments.limit.is_some(),
    };
    if !arguments.chart {
        return Ok(Answer::object(report, notes));
    }
    let window = [&arguments.from, &arguments.to, &arguments.last].map(Option::as_deref);
    let context = context(subject, &arguments.filters, window, clock.as_ref());
    let figure = report.figure(&context, call.caps().rows);
    Ok(Answer::object(report, notes).with_figure(figure, true))
}

/// `None` if the table has no plain choice of a time, and the call can do without one.
async fn clock(call: &Call, arguments: &Arguments, subject: Subject<'_>) -> Result<Option<Clock>> {
    let (name, timezone) = (arguments.time_column.as_deref(), arguments.timezone.as_deref());
    let clock = match choose_clock(call, subject, name, timezone).await {
        Err(error) if error.kind == Kind::InvalidArgument && !arguments.needs_clock() => {
            return Ok(None);
        }
        clock => clock?,
    };
    let wanted = arguments.wanted();
    let question = Question {
        window: &Window::new(wanted.from, wanted.to, wanted.last, &clock)?,
        filters: &arguments.filters,
        // `first_seen` needs the time itself.
        is_about_days: false,
    };
    Ok(Some(clock.narrowed(call, subject, question).await))
}

/// The baseline and the current period, unless the window can have no baseline and none is named.
async fn compared_periods(
    queries: &mut Queries<'_>,
    arguments: &Arguments,
    clock: &Clock,
) -> Result<Option<[Period; 2]>> {
    match periods::resolve(queries, &arguments.wanted(), clock).await {
        Err(error) if error.kind == Kind::InvalidArgument && !arguments.names_baseline() => {
            Ok(None)
        }
        periods => periods.map(Some),
    }
}

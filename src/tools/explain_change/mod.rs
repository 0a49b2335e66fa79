//! `explain_change`: the segments that account for a metric's change between two periods.

mod analysis;
mod description;
mod dimensions;
mod figure;
mod grids;
mod method;
pub(super) mod periods;
mod report;
mod scans;
mod screening;
mod search;
mod segments;
mod sides;
mod statistics;
mod timeline;
mod unlike;

use serde_json::Value;

use self::{
    analysis::Analysis,
    dimensions::Candidates,
    method::{Method, NOT_SPLIT},
    periods::Wanted,
    report::{Figures, Report},
    scans::Scans,
    sides::Filters,
};
use super::{
    framework::{
        arguments::{DATABASE, QUERY, Sql, TABLE, arguments},
        tool::Spec,
    },
    measure::{
        Metric, Queries, Question, Subject, Window, choose_clock, context, count_note, filtered,
        find_origin, invalid, labels::Taken, load_time_note,
    },
};
use crate::{
    advice::Uses,
    call::{Advice, Call},
    error::Result,
    note::{Note, Notes},
    output::Answer,
    text::find_word,
};

pub(super) const SPEC: Spec<Arguments> = Spec {
    name: "explain_change",
    title: "Explain a change",
    description: || {
        "Why did a metric change? Gives the few segments that account for it against a baseline, if any do.".into()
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
    filters: Vec<Value> = Note::pointer_or(&["aggregate"], "As in aggregate: {column, op, value}.", "Joined by AND."),
    baseline_filters: Vec<Value> = "Like filters: other rows of the period to compare with, as fast ones.",
    timezone: Option<String> = "IANA name.",
    chart: bool = "Also return a PNG.",
}

impl Arguments {
    /// Those that can name a column.
    fn texts(&self) -> Vec<&str> {
        let texts = self.metric.iter().chain(&self.dimensions).chain(&self.time_column);
        let filtered = filtered(&self.filters).chain(filtered(&self.baseline_filters));
        texts.map(String::as_str).chain(filtered).collect()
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
    let mut answer = Box::pin(explain(&call, &arguments, origin.subject())).await;
    if let Err(error) = &answer
        && origin.refresh_after(&call, error).await?
    {
        answer = Box::pin(explain(&call, &arguments, origin.subject())).await;
    }
    answer
}

async fn explain(call: &Call, arguments: &Arguments, subject: Subject<'_>) -> Result<Answer> {
    let metric = Metric::new(call, subject, arguments.metric.as_deref().unwrap_or("count")).await?;
    let timezone = arguments.timezone.as_deref();
    let wanted = Wanted {
        from: arguments.from.as_deref(),
        to: arguments.to.as_deref(),
        last: arguments.last.as_deref(),
        baseline_from: arguments.baseline_from.as_deref(),
        baseline_to: arguments.baseline_to.as_deref(),
    };
    let clock = choose_clock(call, subject, arguments.time_column.as_deref(), timezone).await?;
    let has_own_filters = !arguments.baseline_filters.is_empty();
    let question = Question {
        window: &Window::new(wanted.from, wanted.to, wanted.last, &clock)?,
        filters: &arguments.filters,
        is_about_days: arguments.time_column.as_deref().or(timezone).is_none() && wanted.are_days(),
    };
    let clock = clock.narrowed(call, subject, question).await;
    let lists = [&*arguments.baseline_filters, &arguments.filters];
    let filters = Filters::new(call, subject, lists, timezone).await?;
    let is_one_period = has_own_filters && wanted.baseline_from.or(wanted.baseline_to).is_none();
    if is_one_period && filters.dividing.is_empty() {
        return Err(invalid(
            "`baseline_filters` are the same as `filters`, so both pick the same rows.",
            "Make them differ, or leave them out to compare two periods.",
        ));
    }
    // Slow rows are slower than fast ones by definition, so what is left to ask is which they are.
    let divides =
        |read: &String| filters.dividing.iter().any(|text| find_word(text, read).is_some());
    let is_contrast =
        |method| is_one_period && (method == Method::Count || metric.reads.iter().any(divides));
    let method = Method::of(&metric)?.map(|it| if is_contrast(it) { Method::Contrast } else { it });
    let taken = metric.reads.iter().chain(&filters.dividing).cloned().chain([clock.name.clone()]);
    let mut candidates =
        Candidates::new(call, subject, &arguments.dimensions, Taken(taken.collect())).await?;
    candidates.list.retain(|_| method.is_some());
    let time_sql = clock.value();
    let given = candidates.list.iter().filter(|_| candidates.are_given);
    let uses = Uses {
        groups: given.map(|it| &*it.sql).chain([&*time_sql]).collect(),
        filters: filters.all(),
        metrics: vec![&metric.sql],
        only_sums: metric.only_sums,
    };
    let rows = subject.current_rows(call, &uses).await?;

    let mut queries = Queries::new(call);
    let periods = match is_one_period && wanted.from.or(wanted.to).or(wanted.last).is_none() {
        true => None,
        false => Some(periods::resolve(&mut queries, &wanted, &clock).await?),
    };
    let compared = periods.as_ref().map(|it| [&it[usize::from(is_one_period)], &it[1]]);
    let sides = filters.sides(compared);
    let may_overlap = filters.may_overlap();
    let mut conditions = [filters.common, rows.conditions].concat();
    conditions.push(format!("({} OR {})", sides[0], sides[1]));
    conditions.extend(metric.argument.iter().map(|field| format!("isNotNull({})", field.sql)));
    let table = rows.from + subject.join_clauses();
    let scans =
        Scans { metric: &metric, table, conditions, params: filters.params, is_current: &sides[1] };
    // A caller's SELECT gets the notes that it would get by itself, once.
    queries.advice = subject.table().map_or(Advice::NotesAndHints, |_| Advice::Hints);
    let surveys = scans.survey(&mut queries, &clock.column(), &candidates).await?;
    queries.advice = Advice::Hints;

    let values = surveys.each_ref().map(|survey| survey.as_ref().map(|it| it.value.clone()));
    let mut report = Report {
        figures: Figures::new(values, metric.is_total()),
        drivers: Vec::new(),
        rest: None,
        period: compared.map(|it| it[1].to_json()),
        baseline_period: compared.map(|it| it[0].to_json()),
        time_column: clock.name.clone(),
        dimensions: Vec::new(),
        more_dimensions: None,
        truncated: false,
        cached: false,
        rows_read: None,
        notes: Notes::default(),
        cautions: Vec::new(),
        tests: None,
    };
    report.notes.extend(rows.notes);
    report
        .notes
        .extend(load_time_note(subject, &clock).filter(|_| arguments.time_column.is_none()));
    // Two sets of rows from one period have the same gaps and the same cycles.
    let periods = periods.filter(|_| !is_one_period);
    let mut has_copies = false;
    if let Some(periods) = &periods {
        for (period, survey) in periods.iter().zip(&surveys) {
            report.cautions.extend(match survey {
                Some(survey) => period.partial_note(survey.rows as f64, survey.times),
                None => Some(period.empty_note()),
            });
        }
        report.notes.extend(report.cautions.clone());
        let totals = report
            .figures
            .numbers()
            .filter(|_| matches!(method, Some(Method::Count | Method::Sum)));
        report.notes.extend(unlike::note(call, subject, &clock, periods, totals).await);
        if let (Some(_), [Some(baseline), Some(current)]) = (totals, &surveys) {
            let rows = [baseline.rows, current.rows];
            let note = unlike::copies_note(call, subject, &scans, periods, rows).await;
            has_copies = note.is_some();
            report
                .cautions
                .extend(has_copies.then(|| "Some rows seem to have been loaded twice.".into()));
            report.notes.extend(note);
        }
    } else {
        let empty =
            ["baseline_filters", "filters"].iter().zip(&surveys).filter(|it| it.1.is_none());
        report.notes.extend(empty.map(|(name, _)| match surveys[1] {
            Some(_) if may_overlap => format!("There is nothing to compare: either `{name}` match no rows, or all their rows also meet `filters` and so count as current. Make the two lists exclude each other."),
            _ => format!("`{name}` leave no rows to measure, so there is nothing to compare."),
        }));
    }
    report.notes.extend(method.is_none().then_some(NOT_SPLIT));
    if let (Some(method), [Some(baseline), Some(current)]) = (method, &surveys) {
        let analysis = Analysis { scans: &scans, method, candidates: &candidates, has_copies };
        analysis.add_drivers(&mut queries, [baseline, current], &mut report).await?;
    } else if let Some(periods) = &periods
        && let Some(at) = surveys.iter().rposition(Option::is_none)
        && let Some(table) = subject.table_of(&clock)
    {
        let window = [periods[at].condition.clone()];
        report.notes.extend(clock.range_note(call, table, &window).await);
    }
    if let Some(joins) = subject.joins() {
        let mut terms = report.drivers.iter().flat_map(|driver| &driver.terms);
        let shows_null = terms.any(|(name, value)| {
            (value.is_null() || value.as_array().is_some_and(|it| it.contains(&Value::Null)))
                && candidates.is_joined(name)
        });
        report.notes.extend(joins.notes(Some(&clock), shows_null));
    }
    report.notes.extend(subject.table().and_then(count_note).filter(|_| metric.counts_rows));
    report.notes.extend(clock.note().into_iter().chain(metric.notes.clone()));
    report.notes.extend(queries.notes);
    let notes = std::mem::take(&mut report.notes);
    let report = Report { cached: queries.are_all_cached, rows_read: queries.rows_read, ..report };
    if !call.needs_figure(arguments.chart) {
        return Ok(Answer::object(report, notes));
    }
    let timeline = match &periods {
        Some(periods) => timeline::read(call, &scans, &clock, periods, report.tests.as_ref()).await,
        None => None,
    };
    let mut context = context(subject, &arguments.filters, [None; 3], Some(&clock));
    context.period = Some(figure::periods(&report, &arguments.baseline_filters));
    let figure = figure::of(&report, &metric.name, &context, timeline, call.chart_caps().rows);
    Ok(Answer::object(report, notes).with_figure(figure, arguments.chart))
}

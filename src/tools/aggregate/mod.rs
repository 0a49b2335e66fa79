//! `aggregate`: metrics over time buckets, without writing SQL.

mod buckets;
mod partial;
mod plan;

use serde_json::Value;

use self::{
    buckets::Buckets,
    plan::{Groups, OTHER, Plan, Time},
};
use super::{
    advice,
    answer::answer,
    arguments::{DATABASE, TABLE, arguments},
    charted::charted,
    measure::{
        Field, Metric, Window, choose_clock, conditions, count_note, from_table, invalid,
        of_timezone,
    },
    timeout_argument::{TIMEOUT, run_within},
    tool::{Output, Spec},
};
use crate::{
    access::policy::TableSchema,
    actors::{Answer, Call},
    db::{RowSet, catalogue::TTL},
    error::{Kind, Result},
    results::{Extras, chart},
    sql::{Request, params::Params},
    store::Age,
    text::{find_word, list_some},
};

pub(super) const SPEC: Spec<Arguments> = Spec {
    name: "aggregate",
    title: "Aggregate over time",
    description: "Compute metrics per time bucket or group without writing SQL. Handles FINAL, time zones and empty buckets, and returns the SQL it ran.",
    read_only: true,
    reads_clickhouse: true,
    run: |call, arguments| {
        Box::pin(run_within(call, arguments.timeout, async |call| run(call, arguments).await))
    },
};

arguments! {
    table: String = TABLE,
    database: Option<String> = DATABASE,
    time_column: Option<String> = "Default: the table's own time. May hold Unix time or ISO text.",
    interval: Option<String> = "minute, hour, day (default), week, month, quarter, year, a multiple such as \"15 minutes\", or none.",
    metrics: Vec<String> = "Such as [\"count\", \"p95(latency)\", \"avg(status = 'Error')\"], from count, sum, avg, min, max, uniq, median and pNN. Default [\"count\"].",
    group_by: Vec<String> = "Columns or expressions, such as attrs['http.route'].",
    top: Option<usize> = "Keep this many groups, by the first metric; the rest become \"(other)\".",
    filters: Vec<Value> = "Joined by AND. column may be an expression.",
    from: Option<String> = "ISO date or time, inclusive.",
    to: Option<String> = "ISO date or time, exclusive.",
    last: Option<String> = "A span such as 24h or 7d, in place of from.",
    timezone: Option<String> = "IANA name, for the buckets, from, to and filters. Default: the column's.",
    timeout: Option<f64> = TIMEOUT,
    chart: bool = "Also return a PNG.",
}

/// Below this many rows, a full scan is not worth a note.
const LARGE_TABLE: u64 = 100_000;
/// Each row is compared with each of the top groups.
const MAX_TOP: usize = 1000;
/// Set aside for `partial` and the notes that are written once the rows are known.
const LATE_NOTES_BYTES: usize = 1000;

/// The arguments, checked against the table.
struct Parts {
    /// `None` where there are neither buckets nor a window.
    time: Option<Time>,
    groups: Vec<Field>,
    metrics: Vec<Metric>,
    filters: Vec<String>,
    params: Params,
}

/// The query that ran, and what it gave.
struct Outcome {
    sql: String,
    answer: Answer,
    kept: Groups,
}

async fn run(call: Call, arguments: Arguments) -> Result<Output> {
    let output = Box::pin(aggregate(&call, &arguments)).await;
    if arguments.timezone.is_some() { output.map_err(of_timezone) } else { output }
}

async fn aggregate(call: &Call, arguments: &Arguments) -> Result<Output> {
    if arguments.top.is_some_and(|top| top > MAX_TOP) {
        return Err(invalid(format!("`top` is over {MAX_TOP}."), "Lower it, or leave it out."));
    }
    let catalogue = call.catalogue();
    let table =
        catalogue.find(&arguments.table, arguments.database.as_deref(), Age::AtMost(TTL)).await?;
    let interval = Some(arguments.interval.as_deref().unwrap_or("day"))
        .filter(|interval| !interval.trim().eq_ignore_ascii_case("none"));
    let mut subject = catalogue.schema(&table, Age::AtMost(TTL)).await?;
    let mut parts = read(call, arguments, &subject, interval.is_some()).await;
    if parts.as_ref().is_err_and(|error| matches!(error.kind, Kind::NotFound | Kind::Forbidden)) {
        // The column may have been added a moment ago.
        subject = catalogue.schema(&table, Age::FRESH).await?;
        parts = read(call, arguments, &subject, interval.is_some()).await;
    }
    let Parts { time, groups, metrics, filters, params } = parts?;
    let window = time.as_ref().map_or(Vec::new(), |time| time.window.conditions(&time.clock));
    let buckets = interval.zip(time.as_ref());
    let buckets = buckets.map(|(interval, time)| Buckets::new(interval, &time.clock, &time.window));
    let plan = Plan {
        table: from_table(&subject),
        buckets: buckets.transpose()?,
        conditions: [window.clone(), filters].concat(),
        groups,
        metrics,
        params,
    };

    let top = arguments.top.filter(|_| !plan.groups.is_empty()).map_or(Groups::All, Groups::Top);
    let Outcome { sql, answer, kept } = fitting(call, &plan, top).await?;
    let mut notes = Vec::from_iter((kept != top).then(|| fitting_note(&plan, kept)));
    if plan.buckets.is_some() && answer.rows.is_partial() {
        notes.push(
            "The newest buckets are cut off. Widen `interval`, or shorten the window.".into(),
        );
    }
    let mut fields = vec![("sql", sql.into())];
    fields.extend((!plan.params.is_empty()).then(|| ("params", plan.params.clone().into())));
    let mut partial = Vec::new();
    if let Some(time) = &time {
        fields.push(("time_column", time.clock.name.clone().into()));
        // The advice on empty results covers plain columns in tables that are quick to read.
        let about_time = format!("`{}` in ", time.clock.name);
        let has_range = answer.rows.notes.iter().any(|note| note.starts_with(&about_time));
        if time.window.is_bounded() && !has_range && is_blank(&answer.rows, &plan) {
            notes.extend(time.clock.range_note(call, &subject, &window).await);
        }
        if let Some(buckets) = &plan.buckets {
            let (labels, age) = (labels(&answer.rows), answer.age.unwrap_or_default());
            let reaches_end = !answer.rows.is_partial();
            let found = partial::find(call, (time, buckets), &labels, reaches_end, age).await;
            notes.extend(partial_note(found.as_deref()));
            fields.extend(found.clone().map(|found| ("partial", found.into())));
            partial = found.unwrap_or_default();
        }
        notes.extend(time.clock.note());
        notes.extend(pruning_note(call, &subject, time, &answer).await);
    }
    notes.extend(reading_notes(&subject, &plan));

    let extras =
        Extras { fields: &fields, notes: &notes, is_reduced: kept != top, ..Extras::default() };
    if !arguments.chart {
        return Ok(Output::rows(call, &answer, extras));
    }
    let layout = chart::Layout {
        title: table.name().into(),
        groups: plan.groups.len(),
        has_buckets: plan.buckets.is_some(),
        partial,
        rest: kept.count().map(|_| OTHER),
    };
    let build = move |rows: &RowSet, shown| Ok(chart::of_aggregate(&layout, rows, shown));
    Ok(charted(call, &answer, extras, build).await)
}

async fn read(
    call: &Call,
    arguments: &Arguments,
    subject: &TableSchema,
    has_buckets: bool,
) -> Result<Parts> {
    let zone = arguments.timezone.as_deref();
    let [from, to, last] = [&arguments.from, &arguments.to, &arguments.last].map(Option::as_deref);
    let mut time = None;
    if has_buckets || from.or(to).or(last).is_some() {
        let mut clock = choose_clock(call, subject, arguments.time_column.as_deref(), zone).await?;
        let window = Window::new(from, to, last, &clock)?;
        if window.is_bounded() {
            clock.prune_by_date(call, subject).await;
        }
        time = Some(Time { clock, window });
    }
    let (mut metrics, mut groups, mut params) = (Vec::new(), Vec::new(), Params::new());
    for text in &arguments.metrics {
        metrics.push(Metric::new(call, subject, text).await?);
    }
    if metrics.is_empty() {
        metrics.push(Metric::new(call, subject, "count").await?);
    }
    for text in &arguments.group_by {
        groups.push(Field::new(call, subject, text).await?);
    }
    let filters = conditions(call, subject, &arguments.filters, zone, &mut params).await?;
    Ok(Parts { time, groups, metrics, filters, params })
}

/// Runs the plan. If the caps would cut off its later buckets, runs it again with fewer groups.
async fn fitting(call: &Call, plan: &Plan<'_>, top: Groups) -> Result<Outcome> {
    let request = |sql: String| Request::new(sql, plan.params.clone());
    let ask = async |kept: Groups| {
        let sql = plan.sql(kept);
        let answer = answer(call, &request(sql.clone())?, false).await?;
        Result::<_>::Ok(Outcome { sql, answer, kept })
    };
    // How many rows can be shown, if not all can.
    let room = |Outcome { sql, answer, .. }: &Outcome| {
        let fields = [("sql", sql.clone().into()), ("params", plan.params.clone().into())];
        let extras = Extras { fields: &fields, ..Extras::default() };
        let bytes = call.max_bytes() - LATE_NOTES_BYTES.min(call.max_bytes() / 4);
        let (_, shown) = answer.rows.render(&extras, bytes);
        (answer.rows.is_partial() || shown < answer.rows.len()).then_some(shown)
    };
    let mut outcome: Outcome = ask(top).await?;
    let Some(count_sql) = plan.bucket_count_sql().filter(|_| !plan.groups.is_empty()) else {
        return Ok(outcome);
    };
    if room(&outcome).is_none() {
        return Ok(outcome);
    }
    let (buckets, _): (usize, Value) =
        answer(call, &request(count_sql)?, false).await?.rows.first()?;
    // The largest groups' rows may be longer than the rows that were measured, hence a second try.
    for _ in 0..2 {
        let Some(rows) = room(&outcome).filter(|_| outcome.kept != Groups::Largest) else { break };
        let fewer = outcome.kept.count().map_or(MAX_TOP, |before| before - 1);
        // One row of each bucket goes to the rest.
        outcome = match (rows / buckets.max(1)).saturating_sub(1).min(fewer) {
            0 => ask(Groups::Largest).await?,
            count => ask(Groups::Top(count)).await?,
        };
    }
    Ok(outcome)
}

fn fitting_note(plan: &Plan, kept: Groups) -> String {
    let (largest, rest) = match kept {
        Groups::Top(count) => (format!("the {count} largest"), format!("\"{OTHER}\"")),
        _ => ("only the largest".into(), "left out".into()),
    };
    format!(
        "Not all groups would fit, so this has {largest} by `{}` over the whole window, and the rest are {rest}. For more, widen `interval`, or set it to \"none\".",
        plan.metrics[0].name
    )
}

/// Each bucket's label, once.
fn labels(rows: &RowSet) -> Vec<Value> {
    let rows = rows.rows::<Vec<Value>>().flatten();
    let mut labels: Vec<_> = rows.filter_map(|row| row.into_iter().next()).collect();
    labels.dedup();
    labels
}

/// Whether the result looks as it would if no row matched.
fn is_blank(rows: &RowSet, plan: &Plan) -> bool {
    let is_zero = |cell: &Value| {
        cell.is_null() || cell == 0.0 || cell.as_str().is_some_and(|it| it.parse() == Ok(0.0))
    };
    let has_zeros = |row: Vec<Value>| {
        let mut metrics = row.iter().rev().zip(plan.metrics.iter().rev());
        metrics.all(|(cell, metric)| is_zero(cell) || !metric.is_total())
    };
    let has_totals = plan.metrics.iter().any(Metric::is_total);
    rows.rows::<Vec<Value>>().flatten().all(|row| match has_totals {
        true => has_zeros(row),
        false => row.last().is_none_or(Value::is_null),
    })
}

fn partial_note(partial: Option<&[Value]>) -> Option<String> {
    let Some(partial) = partial else {
        return Some("The first and last buckets may be partial.".into());
    };
    (!partial.is_empty()).then(|| {
        format!(
            "These buckets are partial, cut short by the window or still running, so do not compare their totals with the others': {}.",
            list_some(partial.iter().filter_map(Value::as_str))
        )
    })
}

/// What must be known to read the rows rightly.
fn reading_notes(subject: &TableSchema, plan: &Plan) -> Vec<String> {
    let notes = [
        (
            !plan.groups.is_empty() && plan.buckets.is_some(),
            "A group with no row in a bucket had no data there. A bucket with no data at all is one row with null groups.",
        ),
        (
            plan.groups.iter().any(|group| group.repeats_rows),
            "With arrayJoin a row counts once for each item, so the groups do not add up to the total.",
        ),
    ];
    let mut notes: Vec<_> = notes.into_iter().filter(|it| it.0).map(|it| it.1.to_owned()).collect();
    let counts = plan.metrics.iter().any(|metric| metric.name == "count");
    notes.extend(count_note(subject).filter(|_| counts));
    notes.extend(plan.metrics.iter().filter_map(|metric| metric.note.clone()));
    notes.dedup();
    notes
}

async fn pruning_note(
    call: &Call,
    subject: &TableSchema,
    time: &Time,
    answer: &Answer,
) -> Option<String> {
    let rows_read = answer.rows.shown_rows_read()?;
    let (storage, name) = (subject.table.storage(), &time.clock.name);
    let leads_sorting = find_word(subject.sorting_key.split(',').next()?, name).is_some();
    let prunes = leads_sorting
        || time.clock.date_key.is_some()
        || find_word(&subject.partition_key, name).is_some();
    if prunes || rows_read < LARGE_TABLE || !storage.engine().ends_with("MergeTree") {
        return None;
    }
    // Later in the sorting key, or with a skipping index, it may prune after all: go by what was read.
    let may_prune = find_word(&subject.sorting_key, name).is_some();
    // One node's count of rows says nothing of what all the shards hold.
    let has_pruned = if time.window.is_bounded() && !subject.table.is_sharded() {
        rows_read < call.catalogue().total_rows(&storage).await.ok()?? / 10 * 9
    } else {
        may_prune
    };
    let keys =
        advice::keys_to_filter_on(&call.catalogue(), &subject.table).await.unwrap_or_default();
    (!has_pruned).then(|| {
        format!("`{name}` prunes nothing in this table, so {rows_read} rows were read. {keys}")
            .trim_end()
            .into()
    })
}

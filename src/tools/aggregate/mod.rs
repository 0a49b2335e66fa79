//! `aggregate`: metrics over time buckets, without writing SQL.

mod buckets;
mod chart;
mod filters;
mod metrics;
mod operand;
mod window;

use std::time::Duration;

use self::{
    buckets::Buckets,
    metrics::Metric,
    window::{Clock, Window},
};
use super::{
    Output, Spec, advice,
    answer::{answer, output},
    arguments::{Arguments, DATABASE, Shape, TABLE, optional},
    table_argument::{Subject, sight_for},
};
use crate::{
    access::Sight,
    actors::{Answer, Call},
    db::{
        catalogue::{self, Column},
        engines::Merging,
        row_set::Extras,
    },
    error::{Error, Kind, Result},
    sql::{params::Params, quote, types::Type},
    text::{find_word, list_some},
};

pub(super) const SPEC: Spec = Spec {
    name: "aggregate",
    title: "Aggregate over time",
    description: "Compute metrics per time bucket without writing SQL. Handles FINAL, time zones and empty buckets, returns the SQL it ran, and can draw a chart.",
    parameters: &[
        TABLE,
        DATABASE,
        optional("time_column", Shape::Text, "Needed only if the table has several candidates."),
        optional(
            "interval",
            Shape::Text,
            "minute, hour, day (default), week, month, quarter, year, or a multiple such as \"15 minutes\".",
        ),
        optional(
            "metrics",
            Shape::Texts,
            "Such as [\"count\", \"sum(amount)\", \"p95(latency)\"], from count, sum, avg, min, max, uniq, median and pNN. Default [\"count\"].",
        ),
        optional("group_by", Shape::Texts, "Column names."),
        optional("filters", Shape::Filters, "Conditions {column, op, value}, joined by AND."),
        optional("from", Shape::Text, "ISO date or time, inclusive."),
        optional("to", Shape::Text, "ISO date or time, exclusive."),
        optional("last", Shape::Text, "A span such as 24h or 7d, in place of from."),
        optional(
            "timezone",
            Shape::Text,
            "IANA name, for the buckets, from and to. Default: the column's.",
        ),
        optional("chart", Shape::Flag, "Also return a PNG chart."),
    ],
    read_only: true,
    run: |call, arguments| Box::pin(run(call, arguments)),
};

/// Below this many rows, a full scan is not worth a note.
const LARGE_TABLE: u64 = 100_000;

/// Columns are always named through the table's alias, so that no output name can shadow one.
fn source(column: &Column) -> String {
    format!("src.{}", quote::name(&column.name))
}

fn kind_of(column: &Column) -> Type {
    Type::parse(&column.type_name).unwrap_or(Type::Other)
}

fn invalid(message: impl Into<String>, hint: impl Into<String>) -> Error {
    Kind::InvalidArgument.because(message).hint(hint)
}

struct Query {
    sql: String,
    params: Params,
    time_column: String,
    groups: usize,
    is_windowed: bool,
    notes: Vec<String>,
}

async fn run(call: Call, arguments: Arguments) -> Result<Output> {
    let (name, database) = (arguments.required("table"), arguments.text("database"));
    let sight = sight_for(&call, name, database).await?;
    let mut subject = Subject::named(&call, &sight, name, database, catalogue::TTL).await?;
    let mut query = build(&arguments, &sight, &subject);
    if query.as_ref().is_err_and(|error| error.kind != Kind::InvalidArgument) {
        // The column may have been added a moment ago.
        subject = Subject::of(&call, &sight, subject.table, Duration::ZERO).await?;
        query = build(&arguments, &sight, &subject);
    }
    let mut query = query?;
    let answer =
        answer(&call, &query.sql, &query.params, false).await.map_err(|error| {
            match error.message.contains("time zone") {
                true => invalid(
                    "ClickHouse does not know that time zone.",
                    "Use an IANA name such as Europe/Berlin or UTC.",
                ),
                false => error,
            }
        })?;
    query.notes.extend(pruning_note(&call, &sight, &subject, &query, &answer).await);

    let mut png = None;
    if arguments.flag("chart") {
        let (rows, groups, title) = (answer.rows.clone(), query.groups, subject.table.name.clone());
        let drawing = tokio::task::spawn_blocking(move || chart::draw(&title, &rows, groups)).await;
        let chart = drawing.ok().and_then(Result::ok);
        query.notes.extend(
            chart
                .as_ref()
                .map_or(Some("The chart could not be drawn.".into()), |chart| chart.note.clone()),
        );
        png = chart.map(|chart| chart.png);
    }
    let mut fields = vec![("sql", query.sql.into())];
    fields.extend((!query.params.is_empty()).then(|| ("params", query.params.into())));
    Ok(Output {
        png,
        ..output(&call, &answer, Extras { age: None, fields: &fields, notes: &query.notes })
    })
}

fn build(arguments: &Arguments, sight: &Sight, subject: &Subject) -> Result<Query> {
    let time = match arguments.text("time_column") {
        Some(name) => subject.column(name)?,
        None => only_time_column(sight, subject)?,
    };
    let clock = Clock::new(time, arguments.text("timezone"))?;
    let window = Window::new(arguments, &clock)?;
    let buckets = Buckets::new(arguments.text("interval").unwrap_or("day"), &clock, &window)?;
    let mut metrics = arguments
        .texts("metrics")
        .map(|text| Metric::new(text, subject))
        .collect::<Result<Vec<_>>>()?;
    if metrics.is_empty() {
        metrics.push(Metric::new("count", subject)?);
    }
    let groups =
        arguments.texts("group_by").map(|name| subject.column(name)).collect::<Result<Vec<_>>>()?;

    let mut names = vec!["bucket".to_owned()];
    let mut alias = |wanted: &str| {
        let unique =
            std::iter::successors(Some(wanted.to_owned()), |name| Some(format!("{name}_")))
                .find(|name| !names.contains(name));
        names.extend(unique.clone());
        quote::name(&unique.unwrap_or_default())
    };
    let mut select = vec![format!("{} AS bucket", buckets.key(&clock.column()))];
    for column in &groups {
        // An empty bucket's row then has NULL here, rather than a value that looks real.
        let value = if kind_of(column).is_scalar() {
            format!("toNullable({})", source(column))
        } else {
            source(column)
        };
        select.push(format!("{value} AS {}", alias(&column.name)));
    }
    select
        .extend(metrics.iter().map(|metric| format!("{} AS {}", metric.sql, alias(&metric.name))));
    let names: Vec<_> = names[1..].iter().map(|name| quote::name(name)).collect();
    let group_names: String =
        names[..groups.len()].iter().map(|name| format!(", {name}")).collect();

    let mut params = Params::new();
    let mut conditions = window.conditions(&clock);
    conditions.extend(
        time.type_name.contains("Nullable").then(|| format!("{} IS NOT NULL", source(time))),
    );
    for filter in arguments.list("filters") {
        conditions.push(filters::condition(filter, subject, &mut params)?);
    }
    let merging = sight.tables.merging(subject.table);
    let sql = format!(
        "SELECT {} FROM {} AS src{}{}{} GROUP BY bucket{group_names} ORDER BY bucket {}{group_names}",
        select.join(", "),
        quote::table(&subject.table.database, &subject.table.name),
        if merging.is_some() { " FINAL" } else { "" },
        if conditions.is_empty() { "" } else { " WHERE " },
        conditions.join(" AND "),
        buckets.fill(),
    );
    let counts_merged = matches!(merging, Some(Merging::Summing | Merging::Aggregating))
        && metrics.iter().any(|metric| metric.name == "count");
    let notes = [
        (
            counts_merged,
            "This table holds pre-aggregated rows, so `count` counts those, not the original events.",
        ),
        (
            !groups.is_empty(),
            "A group with no row in a bucket had no data there. A bucket with no data at all is one row with null groups.",
        ),
        (arguments.text("last").is_some(), "The first and last buckets may be partial."),
    ];
    Ok(Query {
        sql: buckets.labelled(sql, &names.join(", "), &group_names),
        params,
        time_column: time.name.clone(),
        groups: groups.len(),
        is_windowed: window.is_bounded(),
        notes: notes.into_iter().filter(|note| note.0).map(|note| note.1.into()).collect(),
    })
}

/// The one time column, or failing that the one in the partition key, or in the sorting key.
fn only_time_column<'a>(sight: &Sight, subject: &'a Subject) -> Result<&'a Column> {
    let times: Vec<_> = subject.columns.iter().filter(|column| kind_of(column).is_time()).collect();
    let storage = sight.tables.storage(subject.table);
    let within = |key: &str| {
        times.iter().copied().filter(|column| find_word(key, &column.name).is_some()).collect()
    };
    let narrowings: [Vec<_>; 3] =
        [times.clone(), within(&storage.partition_key), within(&storage.sorting_key)];
    match narrowings.iter().find(|candidates| candidates.len() == 1) {
        Some(candidates) => Ok(candidates[0]),
        None if times.is_empty() => Err(invalid(
            "The table has no Date or DateTime column that you can read.",
            "Use run_query.",
        )),
        None => Err(invalid(
            "The table has several time columns.",
            format!("Set time_column to one of: {}.", list_some(times.iter().map(|c| &c.name))),
        )),
    }
}

async fn pruning_note(
    call: &Call,
    sight: &Sight,
    subject: &Subject<'_>,
    query: &Query,
    answer: &Answer,
) -> Option<String> {
    let (storage, name) = (sight.tables.storage(subject.table), &query.time_column);
    let leads_sorting = find_word(storage.sorting_key.split(',').next()?, name).is_some();
    let prunes = leads_sorting || find_word(&storage.partition_key, name).is_some();
    if prunes || answer.rows.rows_read < LARGE_TABLE || !storage.engine.ends_with("MergeTree") {
        return None;
    }
    // Later in the sorting key, or with a skipping index, it may prune after all: go by what was read.
    let may_prune = find_word(&storage.sorting_key, name).is_some();
    let has_pruned = if query.is_windowed {
        answer.rows.rows_read < storage.total_rows(call).await.ok()?? / 10 * 9
    } else {
        may_prune
    };
    let keys = advice::keys_to_filter_on(call, sight, subject.table).await.unwrap_or_default();
    (!has_pruned).then(|| {
        format!(
            "`{name}` prunes nothing in this table, so {} rows were read. {keys}",
            answer.rows.rows_read
        )
        .trim_end()
        .into()
    })
}

//! Picks the time column that a person would, or asks.

use super::{
    clock::Clock,
    field::Field,
    sample::SAMPLE_ROWS,
    source::{invalid, probe, unmerged},
    subject::Subject,
};
use crate::{
    call::Call,
    catalogue::{Column, engines::DELETE_FLAGS},
    error::{Error, Kind, Result},
    note::Note,
    policy::TableSchema,
    sql::types::Class,
    text::{find_word, list_some, words},
};

/// Each integer or text column that may be a time costs a query.
const MAX_SAMPLED: usize = 4;
#[rustfmt::skip]
const TIME_WORDS: &[&str] = &[
    "at", "date", "datetime", "day", "dt", "epoch", "stamp", "t", "time", "timestamp", "ts", "unix",
    "unixtime", "utc",
];
const UNIT_WORDS: &[&str] = &["micros", "millis", "ms", "nanos", "ns", "sec", "seconds", "us"];
/// How words begin in the name of a column that says when a row was loaded.
#[rustfmt::skip]
const LOAD_WORDS: &[&str] = &[
    "airbyte", "cdc", "etl", "fivetran", "import", "ingest", "insert", "load", "peerdb", "sync",
];

/// The column or expression in `name`, or else the table's own time.
pub(in crate::tools) async fn choose_clock(
    call: &Call,
    subject: impl Into<Subject<'_>>,
    name: Option<&str>,
    timezone: Option<&str>,
) -> Result<Clock> {
    let subject = subject.into();
    if let Some(name) = name {
        return Clock::new(call, subject, Field::single(call, subject, name).await?, timezone)
            .await;
    }
    let Some(subject) = subject.table() else {
        return Clock::new(call, subject, Field::column(only_time(subject.columns())?), timezone)
            .await;
    };
    if let Some(column) = subject.declared_time() {
        return Clock::new(call, subject, Field::column(column), timezone).await;
    }
    let mut times = Vec::new();
    for column in candidates(subject) {
        match Clock::new(call, subject, Field::column(column), timezone).await {
            Ok(clock) => times.push((column, clock)),
            Err(error) if error.kind == Kind::InvalidArgument => {}
            Err(error) => return Err(error),
        }
    }
    let all: Vec<_> = times.iter().collect();
    let events = preferring(&all, |column| !is_load_time(column));
    let within = |key: &str| {
        let keyed = events.iter().copied().filter(|it| find_word(key, &it.0.name).is_some());
        keyed.collect::<Vec<_>>()
    };
    let partition = within(&subject.partition_key);
    let sorting = within(&subject.sorting_key);
    let keyed = [partition.clone(), sorting.clone()].concat();
    // A time that the INSERT gave beats one that the server filled in.
    let has_given = keyed.iter().any(|it| !is_filled_in(it.0));
    for mut narrowed in [events.clone(), partition, sorting] {
        narrowed.retain(|it| !(has_given && is_filled_in(it.0) && is_keyed(subject, it.0)));
        let dates: Vec<_> = narrowed.iter().filter(|it| it.1.is_date).collect();
        if let [(date, _)] = dates[..]
            && is_keyed(subject, date)
            && let Some(time) = time_of_date(call, subject, date, &events).await
        {
            return Ok(time.clone());
        }
        // An integer with no telling name may be an id that only looks like a time.
        if let [(column, clock)] = narrowed[..]
            && (column.class().is_time() || is_named_as_time(subject, column))
        {
            // A key that is named as a time, but could not be read as one, may be what is meant.
            let is_unread_time = |other: &&Column| {
                other.name != column.name
                    && is_keyed(subject, other)
                    && is_named_as_time(subject, other)
            };
            return match subject.columns.iter().find(is_unread_time) {
                Some(key) if is_load_time(column) => Err(invalid(
                    format!(
                        "`{}` seems to be when rows were loaded, and `{}` could not be read as a time.",
                        column.name, key.name
                    ),
                    "Set time_column to the first, or to an expression that makes a time of the second.",
                )),
                _ => Ok(clock.clone()),
            };
        }
    }
    Err(question(&all))
}

/// A SELECT has no keys to go by, and its columns are not sampled, as each sample would run it.
fn only_time(columns: &[Column]) -> Result<&Column> {
    let is_named_as_time = |column: &Column| {
        matches!(column.class(), Class::Integer { bits: 32.., .. } | Class::String)
            && words(&column.name).iter().any(|word| TIME_WORDS.contains(&&**word))
    };
    let rank = |column: &Column| (is_load_time(column), !column.class().is_time());
    let mut times: Vec<_> =
        columns.iter().filter(|it| it.class().is_time() || is_named_as_time(it)).collect();
    let best = times.iter().map(|it| rank(it)).min();
    times.retain(|it| Some(rank(it)) == best);
    match times[..] {
        [only] => Ok(only),
        [] => Err(invalid(
            "`query` gives no Date or DateTime column.",
            Note::from("Select one, or set time_column")
                .then_pointer(&["aggregate"], ", or use aggregate with interval \"none\"")
                .then("."),
        )),
        _ => Err(invalid(
            "`query` gives several time columns.",
            format!("Set time_column to one of: {}.", list_some(times.iter().map(|it| &it.name))),
        )),
    }
}

/// What must be said of a time that was chosen for the caller, if it tells when rows were copied.
pub(in crate::tools) fn load_time_note(subject: Subject<'_>, clock: &Clock) -> Option<String> {
    let is_declared = subject.table().is_some_and(|table| table.declared_time().is_some());
    (!is_declared && subject.column(&clock.name).is_ok_and(is_load_time)).then(|| {
        format!(
            "`{}` was taken as the time, but it seems to say when a row was loaded or last synced, not when its event happened. If another column says that, set time_column to it.",
            clock.name
        )
    })
}

type Candidate<'a> = (&'a Column, Clock);

fn question(times: &[&Candidate]) -> Error {
    match times {
        [] => invalid(
            "The table has no Date or DateTime column that you can read.",
            Note::from("Set time_column to a column of Unix time or ISO text")
                .then_pointer(
                    &["aggregate"],
                    ", or use aggregate with interval \"none\" and no window",
                )
                .then("."),
        ),
        _ => invalid(
            if times.len() > 1 {
                "The table has several time columns."
            } else {
                "It is not clear that the table has a time column."
            },
            format!("Set time_column to one of: {}.", list_some(times.iter().map(|it| &it.0.name))),
        ),
    }
}

/// The columns of a time type and, unless one of those is plainly the table's time, the integers
/// and texts that may be times.
fn candidates(subject: &TableSchema) -> Vec<&Column> {
    let is_usable = |it: &&Column| !it.is_ephemeral() && !DELETE_FLAGS.contains(&&*it.name);
    let columns = || subject.columns.iter().filter(is_usable);
    let mut times: Vec<_> = columns().filter(|column| column.class().is_time()).collect();
    let given: Vec<_> = times.iter().filter(|it| !is_load_time(it) && !is_filled_in(it)).collect();
    if given.iter().any(|it| is_keyed(subject, it) && matches!(it.class(), Class::DateTime { .. }))
    {
        return times;
    }
    let has_timed = given.iter().any(|it| matches!(it.class(), Class::DateTime { .. }));
    let may_be_time = |column: &&Column| match column.class() {
        Class::Integer { bits: 32.., .. } | Class::String if is_named_as_time(subject, column) => {
            !has_timed || is_keyed(subject, column)
        }
        Class::Integer { bits: 32.., .. } => {
            let unit = words(&column.name).pop().unwrap_or_default();
            let may_be = UNIT_WORDS.contains(&&*unit)
                || times.iter().all(|it| is_load_time(it)) && !unit.ends_with("id");
            may_be && given.is_empty() && is_keyed(subject, column)
        }
        _ => false,
    };
    let mut others: Vec<_> = columns().filter(may_be_time).collect();
    others.sort_by_key(|column| !is_keyed(subject, column));
    times.extend(others.into_iter().take(MAX_SAMPLED));
    times
}

/// The one time of which `date` is the day: by its definition, its name, or a sample of the rows.
async fn time_of_date<'a>(
    call: &Call,
    subject: &TableSchema,
    date: &Column,
    candidates: &[&'a Candidate<'a>],
) -> Option<&'a Clock> {
    let times: Vec<_> = candidates.iter().copied().filter(|it| !it.1.is_date).collect();
    let stem = |column: &Column| {
        let mut words = words(&column.name);
        words.retain(|word| !TIME_WORDS.contains(&&**word));
        words
    };
    if let Some(time) = times.iter().find(|it| find_word(&date.default, &it.0.name).is_some()) {
        return Some(&time.1);
    }
    let namesakes: Vec<_> = times.iter().filter(|it| stem(it.0) == stem(date)).collect();
    if let [time] = namesakes[..] {
        return Some(&time.1);
    }
    let times: Vec<_> = times.into_iter().filter(|it| !is_filled_in(it.0)).collect();
    let gaps: Vec<_> = times
        .iter()
        .map(|it| format!("ifNull(abs({}), 2)", it.1.days_to(date, ", 'UTC'")))
        .collect();
    times.first()?;
    // Whatever the Date's zone, most times fall on the same date in UTC, and none further than a day.
    let sql = format!(
        "SELECT arrayMap((most, sum) -> toUInt8(most <= 1 AND sum <= count() / 2), maxForEach(gaps), sumForEach(gaps)) FROM (SELECT [{}] AS gaps FROM {} LIMIT {SAMPLE_ROWS})",
        gaps.join(", "),
        unmerged(subject)
    );
    let [agrees]: [Vec<u8>; 1] = probe(&call.sampling(), sql).await?;
    let mut agreeing = times.into_iter().zip(agrees).filter(|(_, agrees)| *agrees == 1);
    agreeing.next().filter(|_| agreeing.next().is_none()).map(|(time, _)| &time.1)
}

/// Those that pass `test`, or all if none does.
fn preferring<'a>(all: &[&'a Candidate<'a>], test: fn(&Column) -> bool) -> Vec<&'a Candidate<'a>> {
    let passed: Vec<_> = all.iter().copied().filter(|it| test(it.0)).collect();
    if passed.is_empty() { all.to_vec() } else { passed }
}

fn is_keyed(subject: &TableSchema, column: &Column) -> bool {
    [&subject.partition_key, &subject.sorting_key]
        .iter()
        .any(|key| find_word(key, &column.name).is_some())
}

/// By its own name, or by a partition key that makes a date of it.
fn is_named_as_time(subject: &TableSchema, column: &Column) -> bool {
    let key = &subject.partition_key;
    words(&column.name).iter().any(|word| TIME_WORDS.contains(&&**word))
        || find_word(key, &column.name).is_some_and(|at| {
            let around = key[..at].rsplit(',').next().unwrap_or_default();
            ["toDate", "UnixTimestamp"].iter().any(|function| around.contains(function))
        })
}

pub(super) fn is_load_time(column: &Column) -> bool {
    let is_load_word = |word: &String| LOAD_WORDS.iter().any(|start| word.starts_with(start));
    // Debezium adds the time at which it read the change.
    column.name == "__ts_ms" || words(&column.name).iter().any(is_load_word)
}

fn is_filled_in(column: &Column) -> bool {
    ["now", "now64", "today"].iter().any(|clock| find_word(&column.default, clock).is_some())
}

//! Where a table's rows lie in time, as far as that can be learnt without a long scan.

use serde::de::DeserializeOwned;

use super::{
    clock::Clock,
    date_key::keyed_date,
    field::Field,
    source::{PROBE_TIME, probe, unmerged},
    time_span::{self, REPLY_BYTES, TimeSpan},
};
use crate::{
    call::allowance::{MAX_SCANNED, affords, is_large, rows_to_read},
    call::{CacheUse, Call, MAX_OWN_ROWS, QueryOptions},
    error::Result,
    policy::{TableSchema, discovery},
    sql::{Caps, Request},
    text::find_word,
};

const CAPS: Caps = Caps { rows: 1, bytes: REPLY_BYTES };

/// The first and last value of a time, over all of a table's rows.
pub(in crate::tools) struct Coverage<T> {
    /// The time that was asked about, or else the Date of the table's key.
    pub(in crate::tools) clock: Clock,
    /// `None` if no row has a time.
    pub(in crate::tools) ends: Option<(T, T)>,
}

/// `None` if it would take a long scan. `is_local` asks for text in the clock's zone, where the
/// ends are otherwise as ClickHouse gives them.
pub(in crate::tools) async fn of<T: DeserializeOwned>(
    call: &Call,
    subject: &TableSchema,
    clock: &Clock,
    is_local: bool,
    cache: CacheUse,
) -> Result<Option<Coverage<T>>> {
    let mut clocks = vec![clock.clone()];
    if let Some(date) = keyed_date(subject, clock) {
        clocks.push(Clock::new(call, subject, Field::column(date), None).await?);
    }
    let stored_rows = discovery::stored_rows(&call.catalogue(), &subject.table).await;
    for clock in clocks {
        let (sql, call) = match stored_rows {
            Some(_) => (query(&clock, is_local, &unmerged(subject)), call.bounded(MAX_OWN_ROWS)),
            None => {
                let times = format!("{} AS _time FROM {}", clock.source, unmerged(subject));
                let first_rows = format!("(SELECT {times} LIMIT {MAX_SCANNED})");
                (query(&clock.reading("_time"), is_local, &first_rows), call.sampling())
            }
        };
        let is_on_shards =
            subject.table.engine() == "Distributed" && is_in_statistics(subject, &clock);
        if !is_on_shards && !affords(&call, &subject.table, &sql).await {
            continue;
        }
        let answer =
            call.fetch(Request::plain(sql)?, QueryOptions::plain(CAPS).cache(cache)).await?;
        let span: TimeSpan<T> = answer.rows.first()?;
        let is_whole = stored_rows.is_some() || span.rows < MAX_SCANNED;
        return Ok(is_whole.then(|| Coverage { clock, ends: span.ends() }));
    }
    Ok(None)
}

fn query(clock: &Clock, is_local: bool, source: &str) -> String {
    let ends = clock.extremes().map(|end| match is_local && !clock.is_date {
        true => format!("toString({end}{})", clock.zone),
        false => end,
    });
    time_span::sql(ends, source)
}

/// By the wall clock. `None` also if the query fails or takes long.
pub(in crate::tools) async fn local(
    call: &Call,
    subject: &TableSchema,
    clock: &Clock,
) -> Option<Coverage<String>> {
    of(&call.with_time_limit(PROBE_TIME), subject, clock, true, CacheUse::Reuse).await.ok()?
}

/// Each part knows the range of the columns in its partition key, and of the first that it is sorted by.
fn is_in_statistics(subject: &TableSchema, clock: &Clock) -> bool {
    clock.keeps_order()
        && (find_word(&subject.partition_key, &clock.name).is_some()
            || subject.sorting_key.split(',').next() == Some(&clock.name))
}

/// Whether any row meets `window`. `None` if that cannot be learnt quickly.
pub(in crate::tools) async fn has_rows(
    call: &Call,
    subject: &TableSchema,
    window: &[String],
) -> Option<bool> {
    let call = call.with_time_limit(PROBE_TIME * 2);
    let inside = format!("SELECT 1 FROM {} WHERE {}", unmerged(subject), window.join(" AND "));
    if is_large(&call, &subject.table).await {
        let rows = rows_to_read(&call, &subject.table, &inside).await?;
        if rows > MAX_OWN_ROWS {
            // Where the keys rule out some rows but not so many, those are in the window or near it.
            let all = discovery::stored_rows(&call.catalogue(), &subject.table).await?;
            return (rows < all).then_some(true);
        }
    }
    let sql = format!("SELECT count() FROM ({inside} LIMIT 1)");
    probe::<[u8; 1]>(&call.bounded(MAX_OWN_ROWS), sql).await.map(|found| found != [0])
}

impl Clock {
    /// What the table does cover, unless it has a row that meets `window`.
    pub(in crate::tools) async fn range_note(
        &self,
        call: &Call,
        subject: &TableSchema,
        window: &[String],
    ) -> Option<String> {
        let finding = match has_rows(call, subject, window).await {
            Some(true) => return None,
            Some(false) => "No row is in this window",
            None => "Whether the table has any row in this window was not checked",
        };
        Some(match local(call, subject, self).await {
            Some(Coverage { clock, ends: Some((first, last)) }) => format!(
                "{finding}: `{}` runs from {first} to {last}. Set `from` and `to` by that.",
                clock.name
            ),
            Some(Coverage { clock, ends: None }) => {
                format!("The table has no row with a value in `{}`.", clock.name)
            }
            None => format!("{finding}. Try a wider one."),
        })
    }
}

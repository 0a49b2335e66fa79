//! The table that is measured, and small questions about it.

use std::time::Duration;

use crate::{
    actors::Fetched,
    call::{CacheUse, Call, QueryOptions},
    catalogue::engines::Merging,
    error::{Cause, Error, Kind, Result},
    note::Note,
    policy::TableSchema,
    sql::{Caps, Request, quote},
};

/// The longest that a call waits for something that it can do without.
pub(in crate::tools) const PROBE_TIME: Duration = Duration::from_secs(3);
/// Columns are always named through this alias of the table, so that no output name can shadow one.
pub(in crate::tools) const ALIAS: &str = "src";
pub(super) const SMALL_ANSWER: Caps = Caps { rows: 1, bytes: 16 << 10 };

pub(in crate::tools) fn invalid(message: impl Into<String>, hint: impl Into<Note>) -> Error {
    Kind::InvalidArgument.because(message).hint(hint)
}

/// Puts ClickHouse's complaint about the `timezone` argument plainly.
pub(in crate::tools) fn of_timezone(error: Error) -> Error {
    match error.cause == Cause::TimeZone {
        true => invalid(
            "ClickHouse does not know that time zone.",
            "Use an IANA name such as Europe/Berlin or UTC.",
        ),
        false => error,
    }
}

/// What must be known of a count of the table's rows.
pub(in crate::tools) fn count_note(subject: &TableSchema) -> Option<String> {
    let note =
        "This table holds pre-aggregated rows, so `count` counts those, not the original events.";
    matches!(subject.table.merging(), Some(Merging::Summing | Merging::Aggregating))
        .then(|| note.into())
}

pub(super) fn qualified(column: &str) -> String {
    format!("{ALIAS}.{}", quote::name(column))
}

/// The table as it is stored, which is enough to learn what its values look like.
pub(super) fn unmerged(subject: &TableSchema) -> String {
    format!("{} AS {ALIAS}", subject.table.quoted())
}

/// Runs a query with a small answer, under the caller's scope and through their cache.
pub(super) async fn ask(call: &Call, sql: String) -> Result<Fetched> {
    call.fetch(Request::plain(sql)?, QueryOptions::plain(SMALL_ANSWER).cache(CacheUse::Reuse)).await
}

/// The one row of `sql`, unless that fails or takes long.
pub(crate) async fn probe<T: serde::de::DeserializeOwned>(call: &Call, sql: String) -> Option<T> {
    ask(&call.with_time_limit(PROBE_TIME), sql).await.ok()?.rows.first().ok()
}

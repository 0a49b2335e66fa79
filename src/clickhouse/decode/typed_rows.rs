//! The reply to a look-up, read as typed rows by the clickhouse crate.
//!
//! A profile can cut a result short without an error, and a missing row must not be taken for a
//! table that does not exist. So the rows travel in batches, each of which says how many rows there
//! are in all. A batch is one row to ClickHouse, and so most limits on results are never met.

use std::{any::Any, time::Duration};

use clickhouse::{Row, RowOwned, query::Query};
use futures_util::future::BoxFuture;
use serde::{Deserialize, Deserializer, de::DeserializeOwned};

use super::row_set::unexpected_form;
use crate::{error::Result, sql::quote};

/// The crate decodes a batch from its start whenever more of it arrives, so batches are kept small.
pub(crate) const ROWS_A_BATCH: usize = 1000;

/// A struct whose fields have the names and types of a look-up's columns.
pub(crate) trait LookupRow: RowOwned + DeserializeOwned + Send {}

impl<T: RowOwned + DeserializeOwned + Send> LookupRow for T {}

/// For a field that holds a name or SQL. ClickHouse allows any bytes there, and one name that is not
/// UTF-8 must not spoil a listing.
pub(crate) fn lossy<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    <&[u8]>::deserialize(input).map(|bytes| String::from_utf8_lossy(bytes).into_owned())
}

/// One row of the query that [`in_batches`] writes.
#[derive(Row, Deserialize)]
struct Batch<T> {
    rows: Vec<T>,
    /// This comes last, because the crate takes a reply for an error if it ends in the text of one.
    total: u64,
}

/// A query for the rows of `source`, which is what follows FROM, at most `size` to a batch. With no
/// rows, it gives one empty batch. It replies only once it has read them all, so ClickHouse's
/// figures for it are final.
pub(crate) fn in_batches<T: Row>(source: &str, size: usize) -> String {
    let fields: Vec<_> = T::COLUMN_NAMES.iter().map(|name| quote::name(name)).collect();
    format!(
        "SELECT arrayJoin(emptyArrayToSingle(arraySplit((item, place) -> place % {size} = 0, \
         groupArray(tuple({})) AS items, arrayEnumerate(items)))), length(items) \
         FROM {source}",
        fields.join(", ")
    )
}

/// Sends a query that [`in_batches`] wrote, and reads about so many bytes of its reply at most.
pub(crate) type Fetch =
    fn(Query, usize) -> BoxFuture<'static, clickhouse::error::Result<TypedRows>>;

/// The type of the rows is hidden here, so that one kind of job can carry any look-up.
pub(crate) struct TypedRows {
    rows: Box<dyn Any + Send>,
    pub(crate) count: usize,
    /// How many rows ClickHouse found. `None` if no batch came, or if the reply was too large.
    total: Option<u64>,
    pub(crate) rows_read: u64,
    pub(crate) bytes_read: u64,
    pub(crate) elapsed: Duration,
    /// These name the settings of the profile that may be to blame if rows are missing.
    pub(in crate::clickhouse) notes: Vec<String>,
}

impl TypedRows {
    /// The [`Fetch`] for rows of `T`.
    pub(crate) fn fetch<T: LookupRow>(
        query: Query,
        max_bytes: usize,
    ) -> BoxFuture<'static, clickhouse::error::Result<Self>> {
        Box::pin(async move {
            let mut cursor = query.fetch::<Batch<T>>()?;
            let mut rows = Vec::new();
            let mut total = None;
            while let Some(batch) = cursor.next().await? {
                if cursor.decoded_bytes() > max_bytes as u64 {
                    total = None;
                    break;
                }
                rows.extend(batch.rows);
                total = Some(batch.total);
            }
            let summary = cursor.summary();
            Ok(Self {
                count: rows.len(),
                rows: Box::new(rows),
                total,
                rows_read: summary.and_then(|it| it.read_rows()).unwrap_or(0),
                bytes_read: summary.and_then(|it| it.read_bytes()).unwrap_or(0),
                elapsed: Duration::ZERO,
                notes: Vec::new(),
            })
        })
    }

    /// Whether the reply ended well, but without its later batches.
    pub(crate) fn lacks_batches(&self) -> bool {
        self.total.is_some_and(|total| total > self.count as u64)
    }

    /// Fails unless every row has come.
    pub(crate) fn all<T: LookupRow>(self) -> Result<Vec<T>> {
        match self.rows.downcast() {
            Ok(rows) if self.total == Some(self.count as u64) => Ok(*rows),
            _ => Err(unexpected_form(&self.notes)),
        }
    }
}

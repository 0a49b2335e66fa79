//! The query for the first and last value of a time, over all of a table's rows.

use serde::Deserialize;

/// Room for the row that [`sql`] gives.
pub(crate) const REPLY_BYTES: usize = 1024;

/// The row that [`sql`] gives.
#[derive(Deserialize)]
pub(crate) struct TimeSpan<T> {
    pub(crate) rows: u64,
    first: Option<T>,
    last: Option<T>,
}

impl<T> TimeSpan<T> {
    /// `None` if no row has a time. With no rows at all, ClickHouse gives 1970 for both.
    pub(crate) fn ends(self) -> Option<(T, T)> {
        self.first.zip(self.last).filter(|_| self.rows > 0)
    }
}

/// Plain min, max and count are what ClickHouse can answer from metadata.
pub(crate) fn sql([first, last]: [String; 2], source: &str) -> String {
    format!("SELECT count(), {first}, {last} FROM {source}")
}

//! The query for the first and last value of a time, over all of a table's rows.

use serde::Deserialize;

use crate::policy::VisibleTable;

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

/// `time` names the table as `src`. `zone` is a further argument such as `, 'UTC'`, or empty for
/// the time's own zone.
pub(crate) fn sql(table: &VisibleTable, time: &str, zone: &str) -> String {
    // Plain min, max and count are what ClickHouse can answer from metadata.
    let [first, last] = ["min", "max"].map(|function| match zone {
        "" => format!("{function}({time})"),
        _ => format!("toString({function}({time}){zone})"),
    });
    format!("SELECT count(), {first}, {last} FROM {} AS src", table.quoted())
}

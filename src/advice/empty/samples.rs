//! Which of a table's rows a probe reads. A LIMIT with no filter before it bounds every one.

use super::columns::Stored;
use crate::{call::Call, error::Result, policy::VisibleTable, sql::quote};

/// The most rows that one probe reads.
pub(super) const MAX_ROWS: u64 = 3_000_000;
/// Room for a granule or two in each part, around the place where a key's value would be.
const SPELLING_ROWS: u64 = 1_000_000;
/// Most texts that are spelt rightly are among so many rows, which are read first.
const GLANCE_ROWS: u64 = 60_000;

#[derive(Clone)]
pub(super) struct Sample {
    pub(super) rows: u64,
    pub(super) place: Place,
}

#[derive(Clone, PartialEq)]
pub(super) enum Place {
    Start,
    /// Where the table's keys put the usual spellings of what is sought, by this condition.
    Spellings(String),
    /// Where they put the rows that meet the query's other filters.
    Filters(String),
}

impl Sample {
    /// `indexHint` picks granules by the keys and drops none of their rows, so the LIMIT holds.
    pub(super) fn sql(&self, table: &VisibleTable, value: &str) -> String {
        let hint = match &self.place {
            Place::Start => String::new(),
            Place::Spellings(filter) | Place::Filters(filter) => {
                format!(" WHERE indexHint({filter})")
            }
        };
        format!("SELECT {value} AS probe_value FROM {}{hint} LIMIT {}", table.quoted(), self.rows)
    }

    pub(super) fn glance() -> Self {
        Self { rows: GLANCE_ROWS, place: Place::Start }
    }

    /// Whether it has every row of a table of `size`.
    pub(super) fn is_whole(&self, size: u64) -> bool {
        self.place == Place::Start && size <= self.rows
    }

    /// Those to try after a [`Self::glance`]. `filters` are the query's, on the table's other keys.
    pub(super) fn wider(
        stored: &Stored,
        size: u64,
        texts: &[&str],
        filters: &[String],
    ) -> Vec<Self> {
        let mut all = Vec::new();
        if size > MAX_ROWS && stored.is_key() && !texts.is_empty() {
            let spellings = texts.iter().flat_map(|text| spellings(text));
            let list = Vec::from_iter(spellings.map(|it| quote::literal(&it))).join(", ");
            let filter = format!("{} IN ({list})", quote::name(&stored.column.name));
            all.push(Self { rows: SPELLING_ROWS, place: Place::Spellings(filter) });
        }
        if size > MAX_ROWS && !filters.is_empty() {
            all.push(Self { rows: MAX_ROWS, place: Place::Filters(filters.join(" AND ")) });
        }
        all.push(Self { rows: MAX_ROWS, place: Place::Start });
        all
    }
}

fn spellings(text: &str) -> [String; 4] {
    let lower = text.trim().to_lowercase();
    let mut letters = lower.chars();
    let capitalised = letters.next().into_iter().flat_map(char::to_uppercase).chain(letters);
    [text.into(), capitalised.collect(), lower.to_uppercase(), lower]
}

/// No fewer than the caller's rows in the table, unless it is over [`MAX_ROWS`].
pub(super) async fn size(call: &Call, table: &VisibleTable) -> Result<u64> {
    if table.engine().ends_with("MergeTree")
        && let Some(rows) = call.catalogue().total_rows(table).await?
    {
        return Ok(rows);
    }
    let rows = Sample { rows: MAX_ROWS + 1, place: Place::Start }.sql(table, "1");
    Ok(call.one_row::<(u64,)>(format!("SELECT count() FROM ({rows})"), 1024).await?.0)
}

//! A query's result.

use std::{sync::Arc, time::Duration};

use serde::de::DeserializeOwned;

use crate::{
    error::{Kind, Result},
    note::Note,
    sql::{Caps, types::Type},
    telemetry::audit,
};

/// Which cap stopped the reading.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Overflow {
    Rows,
    Bytes,
}

/// A corrected query.
#[derive(Debug, Clone)]
pub(crate) struct Fix {
    pub(crate) sql: String,
    /// Its result, if that was cheap to get.
    pub(crate) rows: Option<Arc<RowSet>>,
}

/// How far the checks for misleading SQL got.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Checks {
    Finished,
    /// One was stopped by something that may pass, so the result is not to be cached.
    Interrupted,
    /// One cannot be made of this query.
    Impossible,
}

#[derive(Debug, Clone)]
pub(crate) struct RowSet {
    pub(crate) columns: Vec<String>,
    /// The name of each column's type, as ClickHouse wrote it.
    pub(crate) types: Vec<String>,
    /// The same types, parsed.
    pub(crate) kinds: Vec<Type>,
    pub(crate) notes: Vec<Note>,
    pub(crate) fix: Option<Box<Fix>>,
    pub(crate) checks: Checks,
    pub(crate) rows_read: u64,
    /// Whether `rows_read` may count rows that a policy hides from the caller, or is far too low.
    pub(crate) hides_rows_read: bool,
    pub(crate) bytes_read: u64,
    pub(crate) elapsed: Duration,
    /// The rows as JSON arrays, joined by commas.
    pub(crate) json: String,
    /// Where in `json` each row ends.
    pub(crate) ends: Vec<usize>,
    pub(crate) totals: Option<String>,
    pub(crate) lost_totals: bool,
    pub(crate) overflow: Option<Overflow>,
    pub(crate) has_cut_cells: bool,
    pub(super) has_zoneless_times: bool,
    pub(crate) timezone: Option<String>,
    pub(crate) max_rows: usize,
    /// The queries behind it, for the audit lines of later calls that get it.
    pub(crate) origin: Vec<Arc<audit::QueryRecord>>,
}

impl RowSet {
    pub(in crate::clickhouse) fn empty(caps: Caps) -> Self {
        Self {
            columns: Vec::new(),
            types: Vec::new(),
            kinds: Vec::new(),
            notes: Vec::new(),
            fix: None,
            checks: Checks::Finished,
            rows_read: 0,
            hides_rows_read: false,
            bytes_read: 0,
            elapsed: Duration::ZERO,
            json: String::new(),
            ends: Vec::new(),
            totals: None,
            lost_totals: false,
            overflow: None,
            has_cut_cells: false,
            has_zoneless_times: false,
            timezone: None,
            max_rows: caps.rows,
            origin: Vec::new(),
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.ends.len()
    }

    /// `rows_read`, if the caller may know it.
    pub(crate) fn shown_rows_read(&self) -> Option<u64> {
        (!self.hides_rows_read).then_some(self.rows_read)
    }

    /// Whether reading stopped at a cap with rows still to come.
    pub(crate) fn is_partial(&self) -> bool {
        self.overflow.is_some()
    }

    /// Whether a higher cap would give no more.
    pub(crate) fn is_whole(&self) -> bool {
        !self.is_partial() && !self.has_cut_cells
    }

    /// The same result, had it been read with a cap of `max_rows`.
    pub(crate) fn capped(self: &Arc<Self>, max_rows: usize) -> Arc<Self> {
        if self.len() <= max_rows {
            return self.clone();
        }
        let mut set = Self { overflow: Some(Overflow::Rows), max_rows, ..(**self).clone() };
        set.ends.truncate(max_rows);
        set.json.truncate(set.ends.last().map_or(0, |end| *end));
        set.into()
    }

    pub(crate) fn bytes(&self) -> usize {
        let origin: usize = self.origin.iter().map(|query| query.bytes()).sum();
        let names: usize = self.columns.iter().map(String::len).sum();
        let types: usize = self.types.iter().map(String::len).sum();
        let fix = |fix: &Fix| fix.sql.len() + fix.rows.as_deref().map_or(0, Self::bytes);
        self.fix.as_deref().map_or(0, fix)
            + origin
            + self.json.len()
            + names
            + types * Type::BYTES_PER_CHAR
    }

    /// The rows as values of the server's own.
    pub(crate) fn rows<'a, T: serde::Deserialize<'a>>(&'a self) -> impl Iterator<Item = Result<T>> {
        let starts = std::iter::once(0).chain(self.ends.iter().map(|end| end + 1));
        starts.zip(&self.ends).map(|(start, end)| {
            serde_json::from_str(&self.json[start..*end]).map_err(|_| self.unexpected())
        })
    }

    pub(crate) fn all<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        if self.is_partial() {
            return Err(self.unexpected());
        }
        self.rows().collect()
    }

    /// A reply of one column of text, such as EXPLAIN's.
    pub(crate) fn lines(&self) -> Result<Vec<String>> {
        #[derive(serde::Deserialize)]
        #[serde(untagged)]
        enum Line {
            Text(String),
            Binary { hex: String },
        }
        let lines = self.all()?.into_iter().map(|(line,)| match line {
            Line::Text(text) => text,
            Line::Binary { hex } => {
                String::from_utf8_lossy(&hex::decode(hex).unwrap_or_default()).into()
            }
        });
        Ok(lines.collect())
    }

    pub(crate) fn first<T: DeserializeOwned>(&self) -> Result<T> {
        self.rows().next().unwrap_or_else(|| Err(self.unexpected()))
    }

    fn unexpected(&self) -> crate::error::Error {
        unexpected_form(&self.notes)
    }
}

/// The notes name any setting of the profile that may be the cause.
pub(super) fn unexpected_form(notes: &[impl std::fmt::Display]) -> crate::error::Error {
    let message = "ClickHouse's answer to a catalogue query was not in the expected form.";
    Kind::Unavailable
        .because(notes.iter().fold(message.to_owned(), |text, note| format!("{text} {note}")))
        .hint("Check its version and the account's profile, with `clickhouse-mcp-server check`.")
}

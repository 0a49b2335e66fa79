//! Runs the queries whose rows a tool reads for itself, and keeps count of what they cost.

use serde::de::DeserializeOwned;

use super::source::invalid;
use crate::{
    call::{Advice, CacheUse, Call, QueryOptions},
    error::Result,
    note::Note,
    sql::{Caps, Request, params::Params},
};

/// The most rows that one query may give.
pub(in crate::tools) const MAX_CELLS: usize = 100_000;
const CAPS: Caps = Caps { rows: MAX_CELLS + 1, bytes: 32 << 20 };

pub(in crate::tools) struct Queries<'a> {
    pub(crate) call: &'a Call,
    /// `None` if the caller may not know it.
    pub(crate) rows_read: Option<u64>,
    pub(crate) are_all_cached: bool,
    pub(crate) advice: Advice,
    pub(crate) notes: Vec<Note>,
}

impl<'a> Queries<'a> {
    pub(crate) fn new(call: &'a Call) -> Self {
        Self {
            call,
            rows_read: Some(0),
            are_all_cached: true,
            advice: Advice::Hints,
            notes: Vec::new(),
        }
    }

    /// For a query that reads no table. It is kept although it may read the clock, so that a
    /// repeated call finds its scans in the cache.
    pub(crate) async fn constants<T: DeserializeOwned>(&self, sql: String) -> Result<Vec<T>> {
        let options = QueryOptions::plain(CAPS).cache(CacheUse::ReuseEvenIfVolatile);
        self.call.fetch(Request::plain(sql)?, options.advice(self.advice)).await?.rows.all()
    }

    pub(crate) async fn rows<T: DeserializeOwned>(
        &mut self,
        sql: String,
        params: &Params,
    ) -> Result<Vec<T>> {
        let options = QueryOptions::plain(CAPS).cache(CacheUse::Reuse).advice(self.advice);
        let answer = self.call.fetch(Request::new(sql, params.clone())?, options).await?;
        // A bucket or a segment that was cut off would pass for one with no rows.
        if answer.rows.is_partial() {
            return Err(invalid(
                "The figures did not all fit in ClickHouse's answer.",
                "Ask about less, as with a shorter window or a filter.",
            ));
        }
        self.rows_read =
            self.rows_read.zip(answer.rows.shown_rows_read()).map(|(sum, rows)| sum + rows);
        self.are_all_cached &= answer.age.is_some();
        for note in &answer.rows.notes {
            if !self.notes.contains(note) {
                self.notes.push(note.clone());
            }
        }
        answer.rows.all()
    }
}

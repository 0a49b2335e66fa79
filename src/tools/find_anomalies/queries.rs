//! Runs this tool's queries, and keeps count of what they cost.

use serde::de::DeserializeOwned;

use crate::{
    call::{Advice, CacheUse, Call, QueryOptions},
    error::Result,
    note::Note,
    sql::{Caps, Request, params::Params},
    tools::measure::invalid,
};

/// The most buckets of all segments together.
pub(super) const MAX_CELLS: usize = 100_000;
const CAPS: Caps = Caps { rows: MAX_CELLS + 1, bytes: 32 << 20 };

pub(super) struct Queries<'a> {
    pub(super) call: &'a Call,
    /// `None` if the caller may not know it.
    pub(super) rows_read: Option<u64>,
    pub(super) are_all_cached: bool,
    pub(super) notes: Vec<Note>,
}

impl<'a> Queries<'a> {
    pub(super) fn new(call: &'a Call) -> Self {
        Self { call, rows_read: Some(0), are_all_cached: true, notes: Vec::new() }
    }

    /// For a query that reads no table. It is kept although it may read the clock, so that a
    /// repeated call finds its scans in the cache.
    pub(super) async fn constants<T: DeserializeOwned>(&mut self, sql: String) -> Result<Vec<T>> {
        let options = QueryOptions::plain(CAPS).cache(CacheUse::ReuseEvenIfVolatile);
        self.call.fetch(Request::plain(sql)?, options).await?.rows.all()
    }

    pub(super) async fn rows<T: DeserializeOwned>(
        &mut self,
        sql: String,
        params: &Params,
    ) -> Result<Vec<T>> {
        let options = QueryOptions::plain(CAPS).cache(CacheUse::Reuse).advice(Advice::Hints);
        let answer = self.call.fetch(Request::new(sql, params.clone())?, options).await?;
        // A bucket that was cut off would pass for a gap.
        if answer.rows.is_partial() {
            return Err(invalid(
                "The buckets did not all fit in ClickHouse's answer.",
                "Use a longer `interval`, a shorter window or fewer `dimensions`.",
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

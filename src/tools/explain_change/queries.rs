//! Runs this tool's queries, whose rows the caller never sees as they are.

use std::sync::Arc;

use serde::de::DeserializeOwned;

use crate::{
    call::{Advice, CacheUse, Call, QueryOptions},
    error::Result,
    note::Note,
    sql::{Caps, Request},
};

/// Room for every grid of segments to be full.
const CAPS: Caps = Caps { rows: 100_000, bytes: 32 << 20 };

pub(in crate::tools) struct Queries<'a> {
    call: &'a Call,
    /// `None` if the caller may not know it.
    pub(in crate::tools) rows_read: Option<u64>,
    pub(in crate::tools) are_all_cached: bool,
    pub(in crate::tools) advice: Advice,
    pub(in crate::tools) notes: Vec<Note>,
}

impl<'a> Queries<'a> {
    pub(in crate::tools) fn new(call: &'a Call) -> Self {
        Self {
            call,
            rows_read: Some(0),
            are_all_cached: true,
            advice: Advice::Hints,
            notes: Vec::new(),
        }
    }

    pub(in crate::tools) async fn rows<T: DeserializeOwned>(
        &mut self,
        request: Arc<Request>,
    ) -> Result<Vec<T>> {
        self.rows_with(request, CacheUse::Reuse).await
    }

    pub(in crate::tools) async fn rows_with<T: DeserializeOwned>(
        &mut self,
        request: Arc<Request>,
        cache: CacheUse,
    ) -> Result<Vec<T>> {
        let options = QueryOptions::plain(CAPS).cache(cache).advice(self.advice);
        let answer = self.call.fetch(request, options).await?;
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

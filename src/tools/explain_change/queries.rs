//! Runs this tool's queries, whose rows the caller never sees as they are.

use std::sync::Arc;

use serde::de::DeserializeOwned;

use crate::{
    advice,
    call::Call,
    error::Result,
    sql::{Caps, Request},
};

/// Room for every grid of segments to be full.
const CAPS: Caps = Caps { rows: 50_000, bytes: 32 << 20 };

pub(super) struct Queries<'a> {
    call: &'a Call,
    /// `None` if the caller may not know it.
    pub(super) rows_read: Option<u64>,
    pub(super) are_all_cached: bool,
    pub(super) notes: Vec<String>,
}

impl<'a> Queries<'a> {
    pub(super) fn new(call: &'a Call) -> Self {
        Self { call, rows_read: Some(0), are_all_cached: true, notes: Vec::new() }
    }

    pub(super) async fn rows<T: DeserializeOwned>(
        &mut self,
        request: Arc<Request>,
    ) -> Result<Vec<T>> {
        self.rows_kept_as(&request.clone(), request).await
    }

    /// The answer is cached under `key`, apart from run_query's, which has smaller caps.
    pub(super) async fn rows_kept_as<T: DeserializeOwned>(
        &mut self,
        key: &Request,
        request: Arc<Request>,
    ) -> Result<Vec<T>> {
        let work = move |call: Call| {
            let request = request.clone();
            async move {
                match call.query(request.clone(), CAPS).await {
                    Err(error) => Err(Box::pin(advice::next_step(&call, &request, error)).await),
                    rows => rows,
                }
            }
        };
        let answer = self.call.cached(&key.private_key(), false, work).await?;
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

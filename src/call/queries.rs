//! Two common ways to run a query, written in terms of [`Call::query`].

use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::Call;
use crate::{
    actors::cache::Fetched,
    error::Result,
    sql::{Caps, Request},
};

impl Call {
    /// The one row of a query that a tool wrote, which may take up to `max_bytes`.
    pub(crate) async fn one_row<T: DeserializeOwned>(
        &self,
        sql: String,
        max_bytes: usize,
    ) -> Result<T> {
        self.query(Request::plain(sql)?, Caps { rows: 1, bytes: max_bytes }).await?.first()
    }

    /// By way of the cache, with no advice added.
    pub(crate) async fn cached_query(
        &self,
        request: Arc<Request>,
        caps: Caps,
        is_fresh: bool,
    ) -> Result<Fetched> {
        let shared = request.clone();
        let work = move |call: Self| {
            let request = shared.clone();
            async move { call.query(request, caps).await }
        };
        self.cached(&request, is_fresh, work).await
    }
}

//! The path that every query of a call takes.

use std::sync::{Arc, atomic::Ordering};

use serde::de::DeserializeOwned;

use super::{
    Call,
    options::{Advice, CacheUse, QueryOptions},
};
use crate::{
    actors::cache::{CacheKey, Fetched, Lookup},
    advice,
    clickhouse::RowSet,
    error::Result,
    policy::Prepared,
    sql::{Caps, Request, is_volatile},
};

impl Call {
    /// Gives the rows of `request` as this caller may see them. The tool then makes its answer of
    /// them, which the framework fits to the byte cap and records.
    pub(crate) async fn fetch(
        &self,
        request: Arc<Request>,
        options: QueryOptions,
    ) -> Result<Fetched> {
        // 1. Read the cache. It holds only what has passed this caller's checks, so a hit is not
        //    even parsed.
        let cache = &self.backend.cache;
        let key = self.cache_key(&request, &options);
        if let Some(hit) = self.kept(&key, &options) {
            return Ok(self.reused(hit));
        }

        // 2. Parse, which the request does once for all the steps below. Unless the answer changes
        //    from moment to moment, wait for the same query if it is under way, or else take a slot.
        let is_kept = match options.cache {
            CacheUse::Reuse | CacheUse::Refresh => !is_volatile(&request, self.default_database()),
            CacheUse::ReuseEvenIfVolatile => true,
            CacheUse::Bypass => false,
        };
        let mut slot = None;
        if is_kept {
            if options.cache.may_reuse() {
                // All who share the query then look up its progress under one tag.
                self.state.tag.store(cache.tag(&key), Ordering::Relaxed);
            }
            match cache.join_or_reserve(key, options.cache.may_reuse(), self.deadline).await? {
                Lookup::Shared(Ok(fetched)) => return Ok(self.reused(fetched)),
                Lookup::Shared(Err(error)) => {
                    self.add_to_audit(&request).await;
                    return Err(error);
                }
                Lookup::Reserved(reserved) => slot = Some(reserved),
            }
        }

        // The steps in this block go on for those who have joined, even if this call is cancelled.
        // It is boxed so that a cache hit's future stays small.
        let call = self.with_own_trail();
        let work = Box::pin(async move {
            let audited = call.add_to_audit(&request).await;

            // 3. The validator gathers the tables that the statement names, and checks it against
            //    the read-only rules and the caller's scope.
            let prepared = call.prepare(request.clone(), options.caps).await;

            // 4. An executor runs it, unless the catalogue has the answer, as for SHOW TABLES.
            let result = match (prepared, options.export) {
                (Ok(Prepared::Query(query)), export) => call.run(query, export, audited).await,
                (Ok(Prepared::Rows(rows)), None) => Ok(*rows),
                (Ok(Prepared::Rows(rows)), Some(order)) => {
                    Box::pin(call.export_listing(&request, *rows, &order)).await
                }
                (Err(error), _) => Err(error),
            };

            // 5. Advise, with notes on the rows or a hint on the error, and a fix for either.
            let mut rows = match result {
                Ok(rows) => rows,
                Err(error) if options.advice == Advice::None => return Err(error),
                Err(error) if options.advice == Advice::Fixes => {
                    return Err(Box::pin(advice::with_correction(&call, &request, error)).await);
                }
                Err(error) => return Err(Box::pin(advice::next_step(&call, &request, error)).await),
            };
            if matches!(options.advice, Advice::NotesAndHints | Advice::Fixes) {
                Box::pin(advice::on_result(&call, &request, &mut rows, options.advice)).await;
            }
            rows.origin = call.audited_queries();
            Ok(rows)
        });

        // 6. Keep the rows, and hand them to all who wait.
        let rows = match slot {
            Some(slot) => slot.fill(work).await?,
            None => Arc::new(work.await?),
        };
        Ok(Fetched { rows, age: None })
    }

    pub(super) fn cache_key(&self, request: &Request, options: &QueryOptions) -> CacheKey {
        CacheKey {
            query: self.key(request, options.caps),
            advice: options.advice,
            declared: self.declared.as_ref().map(|it| it.version()),
        }
    }

    pub(super) fn kept(&self, key: &CacheKey, options: &QueryOptions) -> Option<Fetched> {
        options.cache.may_reuse().then(|| self.backend.cache.get(key))?
    }

    /// The rows of a query that the server wrote, with no cache and no advice.
    pub(crate) async fn query(&self, request: Arc<Request>, caps: Caps) -> Result<Arc<RowSet>> {
        Ok(self.fetch(request, QueryOptions::plain(caps)).await?.rows)
    }

    /// The one row of such a query, which may take up to `max_bytes`.
    pub(crate) async fn one_row<T: DeserializeOwned>(
        &self,
        sql: String,
        max_bytes: usize,
    ) -> Result<T> {
        self.query(Request::plain(sql)?, Caps { rows: 1, bytes: max_bytes }).await?.first()
    }
}

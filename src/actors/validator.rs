//! Turns a caller's SQL into a query that may run, and briefly remembers what a scope made of it.

use std::sync::Arc;

use actix::{Actor, Context, Handler, Message};

use super::{
    cache::QueryKey,
    reply::{Reply, answer_unless_left},
};
use crate::{
    catalogue::TTL,
    error::Result,
    policy::{Prepared, Review, ScopedQuery},
    store::{HeapBytes, TtlMap},
};

const REMEMBERED_BYTES: usize = 8 << 20;

pub(crate) struct Validate {
    pub(crate) review: Review,
    pub(crate) key: QueryKey,
    pub(crate) reply: Reply<Prepared>,
}

impl Message for Validate {
    type Result = ();
}

type Remembered = TtlMap<QueryKey, Arc<ScopedQuery>>;

/// Clones share what they remember.
#[derive(Clone)]
pub(crate) struct Validator(Remembered);

impl Default for Validator {
    fn default() -> Self {
        Self(TtlMap::new(REMEMBERED_BYTES, TTL))
    }
}

impl Actor for Validator {
    type Context = Context<Self>;
}

impl Handler<Validate> for Validator {
    type Result = ();

    fn handle(&mut self, Validate { review, key, reply }: Validate, _: &mut Context<Self>) {
        // Boxed, or its many kilobytes would be moved with the task.
        actix::spawn(answer_unless_left(reply, Box::pin(prepare(review, key, self.0.clone()))));
    }
}

async fn prepare(review: Review, key: QueryKey, remembered: Remembered) -> Result<Prepared> {
    if review.is_reusable()
        && let Some(query) = remembered.get(&key)
    {
        return Ok(Prepared::Query(query));
    }
    let prepared = review.prepare().await?;
    // Rows are not kept, since a list of names can change at any moment.
    if let Prepared::Query(query) = &prepared
        && review.is_reusable()
    {
        remembered.insert(key, query.clone(), query.heap_bytes());
    }
    Ok(prepared)
}

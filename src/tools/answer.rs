//! The path from SQL to a row set that `run_query` and `aggregate` share.

use super::{Output, advice};
use crate::{
    actors::{Answer, CacheKey, Call},
    db::row_set::Extras,
    error::Result,
    sql::params::Params,
};

/// Only what has passed validation under this caller's scope is in the cache, so a hit needs none.
pub(super) async fn answer(call: &Call, sql: &str, params: &Params, fresh: bool) -> Result<Answer> {
    let (cache, key) = (&call.backend.cache, CacheKey::new(&call.caller, sql, params));
    if let Some(hit) = (!fresh).then(|| cache.get(&key)).flatten() {
        return Ok(hit);
    }
    let (sql, params) = (sql.to_owned(), params.clone());
    let work = async move |call: Call| match call.query(&sql, &params, call.caps()).await {
        Ok(mut rows) => {
            rows.notes.extend(advice::unmerged_rows(&call, &sql, &params).await);
            Ok(rows)
        }
        Err(error) => Err(Box::pin(advice::next_step(&call, &sql, &params, error)).await),
    };
    cache.fill(call, key, fresh, work).await
}

pub(super) fn output(call: &Call, answer: &Answer, extras: Extras) -> Output {
    let (text, row_count) =
        answer.rows.render(&Extras { age: answer.age, ..extras }, call.max_bytes());
    Output { text, png: None, row_count: Some(row_count), cache_hit: Some(answer.age.is_some()) }
}

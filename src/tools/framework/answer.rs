//! The path from SQL to a row set, with advice, that the tools which run SQL share.

use std::sync::Arc;

use crate::{actors::Fetched, advice, call::Call, clickhouse::RowSet, error::Result, sql::Request};

pub(in crate::tools) async fn answer(
    call: &Call,
    request: &Arc<Request>,
    is_fresh: bool,
) -> Result<Fetched> {
    let shared = request.clone();
    let work = move |call: Call| {
        let request = shared.clone();
        async move { with_advice(&call, &request, call.query(request.clone(), call.caps()).await).await }
    };
    call.cached(request, is_fresh, work).await
}

pub(in crate::tools) async fn with_advice(
    call: &Call,
    request: &Arc<Request>,
    result: Result<RowSet>,
) -> Result<RowSet> {
    match result {
        Ok(mut rows) => {
            let notes = advice::on_result(call, request, &rows).await;
            rows.notes.extend(notes);
            Ok(rows)
        }
        Err(error) => Err(Box::pin(advice::next_step(call, request, error)).await),
    }
}

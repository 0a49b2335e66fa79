//! The path from SQL to a row set, with advice, that the tools which run SQL share.

use std::sync::Arc;

use super::advice;
use crate::{
    actors::{Answer, Call},
    error::Result,
    sql::Request,
};

pub(super) async fn answer(call: &Call, request: &Arc<Request>, is_fresh: bool) -> Result<Answer> {
    let shared = request.clone();
    let work = move |call: Call| {
        let request = shared.clone();
        async move {
            match call.query(request.clone(), call.caps()).await {
                Ok(mut rows) => {
                    let notes = advice::on_result(&call, &request, &rows).await;
                    rows.notes.extend(notes);
                    Ok(rows)
                }
                Err(error) => Err(Box::pin(advice::next_step(&call, &request, error)).await),
            }
        }
    };
    call.cached(request, is_fresh, work).await
}

//! Reads request bodies within a time limit, and within one memory budget for them all.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use futures_util::StreamExt;
use http::StatusCode;
use tokio::time::Instant;

use super::timed_socket::Arrival;
use crate::{
    mcp::message::{MAX_BYTES, too_long_text},
    memory::{CallerShare, Half},
};

/// From the first byte of the headers, so that a slow request cannot have their time and this too.
const TIMEOUT: Duration = Duration::from_secs(25);
/// A body this small is outside the budget, so stalled uploads cannot hold up ordinary calls.
const SMALL_BYTES: usize = 16 << 10;

type Failure = (StatusCode, String);

/// Only a large body comes with a share of `budget`.
pub(super) async fn read(
    body: Body,
    arrival: Option<Arrival>,
    budget: &Half,
) -> Result<(Bytes, Option<CallerShare>), Failure> {
    let deadline = arrival.map_or_else(Instant::now, |Arrival(at)| at) + TIMEOUT;
    tokio::time::timeout_at(deadline, collect(body, budget)).await.unwrap_or_else(|_| {
        let text =
            format!("The request did not arrive within {} s. Send it again.", TIMEOUT.as_secs());
        Err((StatusCode::REQUEST_TIMEOUT, text))
    })
}

async fn collect(body: Body, budget: &Half) -> Result<(Bytes, Option<CallerShare>), Failure> {
    let most = body.size_hint().upper().unwrap_or(u64::MAX).min(MAX_BYTES as u64) as usize;
    let mut chunks = body.into_data_stream();
    let mut whole = Vec::new();
    let mut share = None;
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(|error| {
            (StatusCode::BAD_REQUEST, format!("The body cannot be read: {error}"))
        })?;
        let length = whole.len() + chunk.len();
        if length > MAX_BYTES {
            return Err((StatusCode::PAYLOAD_TOO_LARGE, too_long_text()));
        }
        if length > SMALL_BYTES && share.is_none() {
            share = Some(budget.take(most).await);
            whole.reserve_exact(most.saturating_sub(whole.len()));
        }
        whole.extend_from_slice(&chunk);
    }
    Ok((whole.into(), share))
}

#[cfg(test)]
mod tests {
    use std::io;

    use futures_util::stream;
    use tokio::time::sleep;

    use super::*;
    use crate::memory::Budget;

    #[tokio::test(start_paused = true)]
    async fn stalled_uploads_delay_only_other_large_ones_and_only_until_they_time_out() {
        static BUDGET: Budget = Budget::new(8 * MAX_BYTES);
        let started = Instant::now();
        for _ in 0..20 {
            let stalled = stream::iter([io::Result::Ok(vec![0; 100_000])]).chain(stream::pending());
            tokio::spawn(async {
                read(Body::from_stream(stalled), None, &Half::of(&BUDGET)).await
            });
        }
        sleep(Duration::from_secs(1)).await;
        for (bytes, second) in [(1000, 1), (100_000, 25)] {
            let (body, _) = read(vec![0; bytes].into(), None, &Half::of(&BUDGET)).await.unwrap();
            assert_eq!(body.len(), bytes);
            assert_eq!(started.elapsed().as_secs(), second);
        }
    }
}

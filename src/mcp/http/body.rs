//! Reads request bodies within a time limit, and within one memory budget for them all.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use futures_util::StreamExt;
use http::StatusCode;
use tokio::{sync::Semaphore, time::Instant};

use super::timed_socket::Arrival;
use crate::mcp::message::{MAX_BYTES, too_long_text};

/// From the first byte of the headers, so that a slow request cannot have their time and this too.
const TIMEOUT: Duration = Duration::from_secs(25);
/// A body this small is outside the budget, so stalled uploads cannot hold up ordinary calls.
const SMALL_BYTES: usize = 16 << 10;
const BUDGET_BYTES: usize = 8 * MAX_BYTES;

type Failure = (StatusCode, String);

pub(super) struct BodyReader {
    budget: Semaphore,
}

impl BodyReader {
    pub(in crate::mcp) fn new() -> Self {
        Self { budget: Semaphore::new(BUDGET_BYTES) }
    }

    pub(in crate::mcp) async fn read(
        &self,
        body: Body,
        arrival: Option<Arrival>,
    ) -> Result<Bytes, Failure> {
        let deadline = arrival.map_or_else(Instant::now, |Arrival(at)| at) + TIMEOUT;
        tokio::time::timeout_at(deadline, self.collect(body)).await.unwrap_or_else(|_| {
            let text = format!(
                "The request did not arrive within {} s. Send it again.",
                TIMEOUT.as_secs()
            );
            Err((StatusCode::REQUEST_TIMEOUT, text))
        })
    }

    async fn collect(&self, body: Body) -> Result<Bytes, Failure> {
        let most = body.size_hint().upper().unwrap_or(u64::MAX).min(MAX_BYTES as u64);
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
                // Its whole share at once: bodies that each held a part could block one another.
                share = self.budget.acquire_many(most as u32).await.ok();
                whole.reserve_exact((most as usize).saturating_sub(whole.len()));
            }
            whole.extend_from_slice(&chunk);
        }
        Ok(whole.into())
    }
}

#[cfg(test)]
mod tests {
    use std::{io, sync::Arc};

    use futures_util::stream;
    use tokio::time::sleep;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn stalled_uploads_delay_only_other_large_ones_and_only_until_they_time_out() {
        let reader = Arc::new(BodyReader::new());
        let started = Instant::now();
        for reader in vec![reader.clone(); 20] {
            let stalled = stream::iter([io::Result::Ok(vec![0; 100_000])]).chain(stream::pending());
            tokio::spawn(async move { reader.read(Body::from_stream(stalled), None).await });
        }
        sleep(Duration::from_secs(1)).await;
        for (bytes, second) in [(1000, 1), (100_000, 25)] {
            assert_eq!(reader.read(vec![0; bytes].into(), None).await.unwrap().len(), bytes);
            assert_eq!(started.elapsed().as_secs(), second);
        }
    }
}

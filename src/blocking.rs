//! Work that would hold up other calls if it ran on a thread that serves them.

use crate::error::{Error, Result};

pub(crate) async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|_| Error::internal())
}

//! Where the bytes of a query's reply go.

use std::time::Duration;

use bytes::Bytes;

use super::exact::Transcoder;
use crate::{clickhouse::account::Account, error::Result};

#[derive(Debug, PartialEq)]
pub(crate) enum Flow {
    More,
    Enough,
}

/// ClickHouse's figures, as they stood when its reply began.
#[derive(Clone, Copy, Default)]
pub(crate) struct Summary {
    pub(in crate::clickhouse) rows_read: u64,
    pub(in crate::clickhouse) bytes_read: u64,
    /// Known only if the query had ended by then.
    pub(crate) result_rows: Option<u64>,
    /// Our own measure, up to the last byte read.
    pub(crate) elapsed: Duration,
    /// Whether a value of a mixed column is given as text, though it may be none.
    pub(super) has_untyped_values: bool,
}

pub(crate) trait Sink {
    type Output;

    /// Whether it takes so much that speed matters more than an early first byte.
    const IS_BULK: bool = false;

    /// Whether a local time will not do, because it may stand for either of two instants.
    fn needs_instants(&self) -> bool {
        false
    }

    /// Says, before anything is fed, that this attempt's reply is not TSV.
    fn transcode(&mut self, transcoder: Transcoder);

    /// Forgets all that was fed, because the attempt failed and another may follow.
    fn restart(&mut self);

    /// No more is read from ClickHouse while this waits.
    async fn feed(&mut self, chunk: Bytes) -> Flow;

    /// Fails unless what was fed is well formed, with ClickHouse's code if it holds a marked error.
    /// The output is dropped if the reply proves to be incomplete.
    async fn finish(&mut self, summary: Summary, account: &Account) -> Result<Self::Output>;
}

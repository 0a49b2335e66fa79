//! The sink that keeps a reply in memory, as a row set within the query's caps.

use bytes::Bytes;

use super::{
    decoder::Decoder,
    exact::Transcoder,
    row_mask::RowMask,
    row_set::RowSet,
    sink::{Flow, Sink, Summary},
};
use crate::{
    clickhouse::account::{Account, scope_settings::ScopeSettings},
    error::Result,
    memory::{REPLIES, Share},
    sql::ValidatedQuery,
};

const UNTYPED: &str = "Dynamic and Variant values are all given as text here, numbers too, as this \
    query's reply does not show their types. Cast the column to the type that you want.";

/// A reply this small waits for no memory.
const SMALL_BYTES: usize = 1 << 20;

pub(crate) struct RowSink<'a> {
    query: &'a ValidatedQuery,
    scope_settings: &'a ScopeSettings,
    /// Gives each attempt its mask.
    mask: &'a (dyn Fn() -> Option<RowMask> + Sync),
    decoder: Decoder,
    transcoder: Option<Transcoder>,
    fed_bytes: usize,
    share: Option<Share<'static>>,
}

impl<'a> RowSink<'a> {
    pub(crate) fn new(
        query: &'a ValidatedQuery,
        scope_settings: &'a ScopeSettings,
        mask: &'a (dyn Fn() -> Option<RowMask> + Sync),
    ) -> Self {
        let decoder = Decoder::new(query.caps(), query.may_have_totals()).with_mask(mask());
        Self { query, scope_settings, mask, decoder, transcoder: None, fed_bytes: 0, share: None }
    }
}

impl Sink for RowSink<'_> {
    type Output = RowSet;

    fn transcode(&mut self, transcoder: Transcoder) {
        self.transcoder = Some(transcoder);
    }

    fn restart(&mut self) {
        *self = Self::new(self.query, self.scope_settings, self.mask);
    }

    async fn feed(&mut self, chunk: Bytes) -> Flow {
        self.fed_bytes += chunk.len();
        let most = self.query.caps().bytes;
        if self.fed_bytes.min(most) > SMALL_BYTES && self.share.is_none() {
            self.share = Some(REPLIES.take(most).await);
        }
        match &mut self.transcoder {
            Some(transcoder) => self.decoder.feed(&transcoder.feed(&chunk)),
            None => self.decoder.feed(&chunk),
        }
    }

    async fn finish(&mut self, summary: Summary, account: &Account) -> Result<RowSet> {
        let Self { query, scope_settings, mut decoder, transcoder, .. } =
            std::mem::replace(self, Self::new(self.query, self.scope_settings, self.mask));
        if let Some(transcoder) = transcoder {
            decoder.feed(&transcoder.finish());
        }
        let mut rows = decoder.finish(summary.result_rows)?;
        rows.describe(query, scope_settings, summary, account);
        Ok(rows)
    }
}

impl RowSet {
    /// Adds what the reply's text does not say.
    pub(crate) fn describe(
        &mut self,
        query: &ValidatedQuery,
        scope_settings: &ScopeSettings,
        summary: Summary,
        account: &Account,
    ) {
        self.rows_read = summary.rows_read;
        self.hides_rows_read = scope_settings.is_tenant();
        self.bytes_read = summary.bytes_read;
        self.elapsed = summary.elapsed;
        self.timezone =
            self.has_zoneless_times.then(|| account.timezone_for(query, scope_settings).into());
        self.notes.extend(summary.has_untyped_values.then(|| UNTYPED.into()));
        self.notes.extend(account.notes(query, &self.types).into_iter().map(Into::into));
    }
}

impl Account {
    /// The zone of a result's times whose type names none.
    pub(crate) fn timezone_for<'a>(
        &'a self,
        query: &'a ValidatedQuery,
        scope_settings: &'a ScopeSettings,
    ) -> &'a str {
        query.timezone().or(scope_settings.timezone()).unwrap_or(&self.timezone)
    }
}

//! The sink that keeps a reply in memory, as a row set within the query's caps.

use super::{
    account::Account,
    decoder::Decoder,
    imposed::Imposed,
    row_set::RowSet,
    sink::{Flow, Sink, Summary},
};
use crate::{error::Result, sql::ValidatedQuery};

pub(crate) struct RowSink<'a> {
    query: &'a ValidatedQuery,
    imposed: &'a Imposed,
    decoder: Decoder,
}

impl<'a> RowSink<'a> {
    pub(crate) fn new(query: &'a ValidatedQuery, imposed: &'a Imposed) -> Self {
        Self { query, imposed, decoder: Decoder::new(query.caps(), query.may_have_totals()) }
    }
}

impl Sink for RowSink<'_> {
    type Output = RowSet;

    fn format(&self) -> &'static str {
        self.query.format()
    }

    fn restart(&mut self) {
        *self = Self::new(self.query, self.imposed);
    }

    fn feed(&mut self, chunk: &[u8]) -> Flow {
        self.decoder.feed(chunk)
    }

    fn finish(&mut self, summary: Summary, account: &Account) -> Result<RowSet> {
        let Self { query, imposed, decoder } =
            std::mem::replace(self, Self::new(self.query, self.imposed));
        let mut rows = decoder.finish(summary.result_rows)?;
        rows.rows_read = summary.rows_read;
        rows.reads_hidden_rows = imposed.is_tenant();
        rows.bytes_read = summary.bytes_read;
        rows.elapsed = summary.elapsed;
        let timezone =
            || query.timezone().or(imposed.timezone()).unwrap_or(&account.timezone).to_owned();
        rows.timezone = rows.has_zoneless_times.then(timezone);
        rows.notes.extend(account.notes(query.purpose(), &rows.types));
        Ok(rows)
    }
}

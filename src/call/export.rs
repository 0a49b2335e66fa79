//! A call's query as a file. It takes the same path as any other, but for the cache.

use std::sync::Arc;

use super::{Advice, CacheUse, Call, QueryOptions};
use crate::{
    clickhouse::RowSet,
    error::{Error, Kind, Result},
    output::export::{Export, ExportOrder, Exports, Format, Written},
    policy::Prepared,
    sql::{Caps, Request},
};

impl Call {
    pub(crate) fn may_export(&self) -> bool {
        self.exports().is_ok_and(|exports| exports.max_rows(&self.caller).is_some())
    }

    fn exports(&self) -> Result<&Exports> {
        self.backend.exports.as_ref().ok_or_else(|| {
            Kind::InvalidArgument.because("Exports are off on this server.").hint(
                "Leave `export` out, or ask whoever runs the server to set CLICKHOUSE_MCP_EXPORT_DIR.",
            )
        })
    }

    /// The file, which nobody can see until it is published, and its first rows, within `preview`.
    pub(crate) async fn export(
        &self,
        request: Arc<Request>,
        format: Format,
        preview: Caps,
    ) -> Result<(RowSet, Written)> {
        let target = self.exports()?.target(&self.caller, format)?;
        let caps = Caps { rows: target.max_rows, ..Caps::INTERNAL };
        let order = ExportOrder::new(target, preview);
        let options = QueryOptions::advised(caps).cache(CacheUse::Bypass).advice(Advice::Fixes);
        let fetched = self.fetch(request, QueryOptions { export: Some(order.clone()), ..options });
        let rows = Arc::into_inner(fetched.await?.rows).ok_or_else(Error::internal)?;
        Ok((rows, order.take()?))
    }

    /// Writes the file for a list of names that the catalogue gave, and returns its first rows.
    pub(super) async fn export_listing(
        &self,
        request: &Arc<Request>,
        mut listing: RowSet,
        order: &ExportOrder,
    ) -> Result<RowSet> {
        // The file says that it is cut only if it is offered a row too many.
        if listing.is_partial()
            && let Prepared::Rows(whole) = self.prepare(request.clone(), Caps::INTERNAL).await?
        {
            listing = *whole;
        }
        let (preview, written) = order.write_listing(&listing).await?;
        order.fill(written);
        Ok(preview)
    }

    /// The file is named after `subject`.
    pub(crate) async fn publish(&self, written: Written, subject: &str) -> Result<Export> {
        let origin = self.origin.as_deref();
        let connection = self.connection_name();
        self.exports()?
            .publish((written, subject), origin, &self.caller, self.id(), connection)
            .await
    }
}

//! A call's query as a file. It takes the same path as any other, but for the cache.

use std::sync::Arc;

use super::Call;
use crate::{
    actors::job::Work,
    clickhouse::RowSet,
    error::{Kind, Result},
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

    /// The file, which nobody can see until it is published, and its first `shown` rows.
    pub(crate) async fn export(
        &self,
        request: Arc<Request>,
        format: Format,
        shown: usize,
    ) -> Result<(RowSet, Written)> {
        let (target, usual) = (self.exports()?.target(&self.caller, format)?, self.caps());
        let caps = Caps { rows: target.max_rows, ..Caps::INTERNAL };
        let order = ExportOrder::new(target, Caps { rows: shown.min(usual.rows), ..usual });
        let noted = self.note(&request).await;
        let query = match self.prepare(request.clone(), caps).await? {
            Prepared::Query(query) => Arc::new(query),
            Prepared::Rows(rows) if !rows.is_partial() => return order.write_listing(&rows).await,
            // The file says that it is cut only if it is offered a row too many.
            Prepared::Rows(_) => {
                return order.write_listing(&self.query(request, Caps::INTERNAL).await?).await;
            }
        };
        let preview = self.run(Work::Export(query.clone(), order.clone()), &query, noted).await?;
        Ok((preview, order.take()?))
    }

    pub(crate) async fn publish(&self, written: Written) -> Result<Export> {
        let (origin, connection) = (self.origin.as_deref(), self.connection_name());
        self.exports()?.publish(written, origin, &self.caller, self.id(), connection).await
    }
}

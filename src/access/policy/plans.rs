//! What a query would read, of the tables that its caller can see.

use std::sync::Arc;

use super::{Prepared, ScopedCatalogue, ScopedQuery, ScopedSql, VisibleTable};
use crate::{
    db::{
        catalogue::TTL,
        plan::{self, Scan},
    },
    error::Result,
    sql::{Caps, Request, params::Params},
    store::Age,
};

pub(crate) struct VisiblePlan {
    pub(crate) scans: Vec<(VisibleTable, Scan)>,
    /// Whether the query reads a view over something hidden.
    pub(crate) is_partial: bool,
    pub(crate) reads_other_nodes: bool,
}

impl ScopedCatalogue {
    /// `None` if the request is answered without running a query.
    pub(crate) async fn plan(&self, request: &Arc<Request>) -> Result<Option<VisiblePlan>> {
        let scoped = match self.rules.is_restricted() {
            true => self.review(request.clone()).await?,
            false => ScopedSql::as_written(request, self.has_raw_sql),
        };
        // No row cap applies, since no rows come back.
        let prepared = scoped.prepare(Caps { rows: u32::MAX as usize, ..Caps::INTERNAL })?;
        match self.guard_system_tables(prepared, &request.params).await? {
            Prepared::Query(query) => self.plan_of(&query, &request.params).await.map(Some),
            Prepared::Rows(_) => Ok(None),
        }
    }

    async fn plan_of(&self, query: &ScopedQuery, params: &Params) -> Result<VisiblePlan> {
        let plan::Plan { scans: all, reads_other_nodes } =
            match plan::of(&*self.reader, query.query.sql(), params).await {
                Ok(plan) => plan,
                Err(error) => return Err(self.shown_error(query, error).await),
            };
        let gathered = self
            .gather(all.iter().map(|scan| (&*scan.database, &*scan.table)), Age::AtMost(TTL))
            .await?;
        let mut scans = Vec::new();
        for mut scan in all {
            let Some(table) = gathered.get(&scan.database, &scan.table) else { continue };
            scan.total_rows = self.total_rows(&table).await?;
            if let Some(total) = scan.total_rows.filter(|_| scan.lacks_rows) {
                let share = scan.granules as f64 / scan.total_granules.max(1) as f64;
                scan.rows = (share * (total * scan.reads) as f64).round() as u64;
            }
            if self.rules.is_restricted() && scan.projection.is_some() {
                let layout = self.layout(&self.schema(&table, Age::AtMost(TTL)).await?).await?;
                scan.projection
                    .take_if(|name| layout.projections.iter().all(|it| it.name != *name));
            }
            if table.has_hidden_columns() {
                let schema = self.schema(&table, Age::AtMost(TTL)).await?;
                scan.keys_used.retain(|key| schema.redact(key) == *key);
            }
            let scan = if self.hides_size_of(&table) { scan.without_figures() } else { scan };
            scans.push((table, scan));
        }
        Ok(VisiblePlan {
            scans,
            reads_other_nodes,
            is_partial: query.redactor.as_ref().is_some_and(|redactor| redactor.is_opaque),
        })
    }
}

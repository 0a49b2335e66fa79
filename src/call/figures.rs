//! The rows for a chart or for the view, which may be more than a model gets, and their reuse.

use std::{sync::Arc, time::Duration};

use sha2::{Digest, Sha256};

use super::{Call, QueryOptions};
use crate::{
    actors::Fetched,
    clickhouse::RowSet,
    error::Result,
    output::chart::Figure,
    sql::{Caps, Request},
    store::TtlMap,
    telemetry::audit::QueryRecord,
    text::to_json,
};

/// Room for 1,000 rows of 8 KB.
const CHART_BYTES: usize = 8 << 20;
const KEPT_BYTES: usize = 32 << 20;
/// For as long as a person is likely to go on changing a chart.
const KEPT_FOR: Duration = Duration::from_secs(600);

/// Who sees an answer.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Viewer {
    Model,
    /// The client has the view, which will ask for the figure next.
    ModelAndView,
    /// The view asked for a figure that was not kept.
    View,
}

/// A caller, and a digest of a tool and of a call to it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct FigureKey(u64, [u8; 32]);

/// Each figure has the queries behind it, for the audit line of the view's call.
pub(super) struct KeptFigures(TtlMap<FigureKey, (Arc<Figure>, Vec<Arc<QueryRecord>>)>);

impl Default for KeptFigures {
    fn default() -> Self {
        Self(TtlMap::new(KEPT_BYTES, KEPT_FOR))
    }
}

impl Call {
    /// Whether a tool should give its answer a figure. `wants_png` is its `chart` argument.
    pub(crate) fn needs_figure(&self, wants_png: bool) -> bool {
        wants_png || self.viewer != Viewer::Model
    }

    /// Whether the figure should have the rows past a model's caps.
    pub(crate) fn needs_all_rows(&self, wants_png: bool) -> bool {
        wants_png || self.viewer == Viewer::View
    }

    pub(crate) fn chart_caps(&self) -> Caps {
        Caps { rows: self.caller.max_chart_rows(), bytes: CHART_BYTES.max(self.max_bytes()) }
    }

    /// Whether a chart would get no more rows than these by asking again.
    pub(crate) fn has_all_rows(&self, rows: &RowSet) -> bool {
        rows.is_whole() || rows.len() >= self.chart_caps().rows && !rows.has_cut_cells
    }

    /// As [`Self::fetch`], up to the caps of a chart if the figure needs that. A kept result that
    /// has every row serves as well.
    pub(crate) async fn fetch_for_figure(
        &self,
        request: Arc<Request>,
        options: QueryOptions,
        wants_png: bool,
    ) -> Result<Fetched> {
        if !self.needs_all_rows(wants_png) {
            return self.fetch(request, options).await;
        }
        match self.kept(&self.cache_key(&request, &options), &options) {
            Some(hit) if self.has_all_rows(&hit.rows) => Ok(self.reused(hit)),
            _ => {
                Box::pin(self.fetch(request, QueryOptions { caps: self.chart_caps(), ..options }))
                    .await
            }
        }
    }

    /// `id` is that of the call that made the figure. A tool that has been redefined has other keys.
    pub(crate) fn figure_key(&self, tool: &str, sql: Option<&str>, id: &str) -> FigureKey {
        FigureKey(self.caller.id, Sha256::digest(to_json(&(tool, sql, id))).into())
    }

    /// So that the view shows the very rows that the model got, even of a query that reads the
    /// clock.
    pub(crate) fn keep_figure(&self, tool: &str, sql: Option<&str>, figure: Option<&Arc<Figure>>) {
        if let Some(figure) = figure.filter(|it| it.is_whole()) {
            let queries = self.audited_queries();
            let bytes = figure.bytes() + queries.iter().map(|it| it.bytes()).sum::<usize>();
            let key = self.figure_key(tool, sql, &self.id());
            self.backend.figures.0.insert(key, (figure.clone(), queries), bytes);
        }
    }

    pub(crate) fn kept_figure(&self, key: FigureKey) -> Option<Arc<Figure>> {
        let (figure, queries) = self.backend.figures.0.get(&key)?;
        self.audit_reuse(&queries);
        Some(figure)
    }

    pub(super) fn forget_figures(&self) {
        self.backend.figures.0.retain(|key| key.0 != self.caller.id);
    }
}

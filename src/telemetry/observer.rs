//! Follows a call's queries for the audit log and for traces. With neither on, it does nothing.

use std::sync::Arc;

use super::{
    Outcome,
    audit::{self, trail::Trail},
    logs::LOGGED_SQL,
    traces::{KeyValue, Span},
};
use crate::sql::{LogText, ValidatedQuery};

#[derive(Clone, Default)]
pub(crate) struct Observer {
    pub(crate) trail: Option<Arc<Trail>>,
    /// The trail's entry for the query that this goes with, unless that is a look-up.
    pub(crate) query: Option<Arc<audit::QueryRecord>>,
    call: Option<Arc<Span>>,
}

impl Observer {
    pub(crate) fn new(trail: Option<Arc<Trail>>, call: Option<Span>) -> Self {
        Self { trail, query: None, call: call.map(Arc::new) }
    }

    /// An executor has taken the query. Returns its span.
    pub(crate) fn query_begins(
        &self,
        id: &str,
        query: &ValidatedQuery,
        database: &str,
    ) -> Option<Span> {
        if let Some(trail) = &self.trail {
            let _ = self.query.clone().unwrap_or_else(|| trail.add(None)).id.set(id.into());
        }
        let span = self.call.as_ref()?.client("clickhouse")?;
        span.set([
            KeyValue::new("db.system.name", "clickhouse"),
            KeyValue::new("db.namespace", database.to_owned()),
            KeyValue::new("db.query.text", LogText::of_query(query).sql(LOGGED_SQL)),
            KeyValue::new("clickhouse.query_id", id.to_owned()),
        ]);
        Some(span)
    }

    pub(crate) fn query_ends(&self, span: Option<&Span>, outcome: Outcome, rows: Option<usize>) {
        if let Some((query, rows)) = self.query.as_ref().zip(rows) {
            let _ = query.rows.set(rows);
        }
        if let Some(span) = span {
            span.set(rows.map(|rows| KeyValue::new("db.response.returned_rows", rows as i64)));
            span.end(outcome.error());
        }
    }
}

//! What a call gathers for the audit log as it runs.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::{QueryRecord, QueryUse, StatementRecord};
use crate::sql::{
    LogText,
    params::Params,
    targets::{Target, names_of},
};

#[derive(Default)]
pub(crate) struct Trail {
    gathered: Mutex<Gathered>,
    /// The whole call's, if this one is for a part of it. It gets all that this one does.
    outer: Option<Arc<Trail>>,
}

#[derive(Default, Clone)]
pub(crate) struct Gathered {
    /// The name and default database of the connection that the call has moved to.
    pub(crate) connection: Option<(Arc<str>, Arc<str>)>,
    pub(crate) queries: Vec<QueryUse>,
}

/// The whole of the SQL and its parameters, but for their secrets.
pub(crate) fn statement(text: &LogText, params: &Params, targets: &[Target]) -> StatementRecord {
    StatementRecord {
        sql: text.sql(usize::MAX),
        params: text.params(params),
        tables: names_of(targets),
    }
}

impl Trail {
    /// For work whose answer other calls may get.
    pub(crate) fn part(self: &Arc<Self>) -> Arc<Self> {
        Arc::new(Self { outer: Some(self.clone()), ..Self::default() })
    }

    fn lock(&self) -> MutexGuard<'_, Gathered> {
        self.gathered.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn and_outer(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |trail| trail.outer.as_deref())
    }

    pub(crate) fn gathered(&self) -> Gathered {
        self.lock().clone()
    }

    pub(crate) fn queries(&self) -> Vec<Arc<QueryRecord>> {
        self.lock().queries.iter().map(|used| used.query.clone()).collect()
    }

    pub(crate) fn move_to(&self, name: &Arc<str>, default_database: &Arc<str>) {
        for trail in self.and_outer() {
            trail.lock().connection = Some((name.clone(), default_database.clone()));
        }
    }

    pub(crate) fn add(&self, statement: Option<StatementRecord>) -> Arc<QueryRecord> {
        let query = Arc::new(QueryRecord { statement, ..QueryRecord::default() });
        for trail in self.and_outer() {
            trail.lock().queries.push(QueryUse { query: query.clone(), is_reused: false });
        }
        query
    }

    /// Adds those of the queries behind an answer that this call did not run itself.
    pub(crate) fn reuse(&self, queries: &[Arc<QueryRecord>]) {
        for trail in self.and_outer() {
            let known = &mut trail.lock().queries;
            for query in queries {
                if !known.iter().any(|used| Arc::ptr_eq(&used.query, query)) {
                    known.push(QueryUse { query: query.clone(), is_reused: true });
                }
            }
        }
    }
}

//! What an operator may learn of a scope, which includes the names that it hides.

use std::sync::Arc;

use super::{RowSources, ScopeMemory, ScopedCatalogue, enforcement::Enforcement};
use crate::{
    access::Caller,
    db::catalogue::{Catalogue, Reader},
    error::Result,
};

/// It is made from the raw catalogue, which no tool has, and not from a [`ScopedCatalogue`].
pub(crate) struct ScopeInspector(ScopedCatalogue);

impl ScopeInspector {
    pub(crate) fn new(
        caller: &Caller,
        default_database: Arc<str>,
        catalogue: Arc<dyn Catalogue>,
        reader: Arc<dyn Reader>,
        memory: Arc<ScopeMemory>,
    ) -> Self {
        Self(ScopedCatalogue::new(caller, default_database, catalogue, reader, memory))
    }

    /// As the grants are now. `None` for a scope that restricts nothing.
    pub(crate) async fn enforcement(&self) -> Option<Result<Enforcement>> {
        self.0.enforcement().await
    }

    /// The lines that give `role`, which has no rights yet, those of this scope.
    pub(crate) async fn role_grants(&self, role: &str) -> Result<Vec<String>> {
        self.0.role_grants(role).await
    }

    /// For each of the scope's tables, but those that read a stream.
    pub(crate) async fn row_sources(&self) -> Result<Vec<RowSources>> {
        self.0.row_sources().await
    }

    /// The restricting rules that match no table. A misspelt one hides nothing.
    pub(crate) async fn unmatched_rules(&self) -> Result<Vec<String>> {
        self.0.unmatched_rules().await
    }
}

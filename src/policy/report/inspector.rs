//! What an operator may learn of a scope, which includes the names that it hides.

use std::sync::Arc;

use super::{
    enforcement::{self, Enforcement},
    findings, roles,
};
use crate::{
    auth::Caller,
    catalogue::Reader,
    error::Result,
    policy::{Logins, ScopeFinding, ScopeMemory, ScopedCatalogue, discovery},
};

/// It is made from the raw catalogue, which no tool has, and not from a [`ScopedCatalogue`].
pub(crate) struct ScopeInspector(ScopedCatalogue);

impl ScopeInspector {
    pub(crate) fn new(
        caller: Arc<Caller>,
        default_database: Arc<str>,
        logins: Logins,
        reader: Reader,
        memory: Arc<ScopeMemory>,
    ) -> Self {
        Self(ScopedCatalogue::new(caller, default_database, logins, reader, memory))
    }

    /// As the grants are now. `None` for a scope that restricts nothing.
    pub(crate) async fn enforcement(&self) -> Option<Result<Enforcement>> {
        enforcement::enforcement(&self.0).await
    }

    /// The lines that give `role`, which has no rights yet, those of this scope.
    pub(crate) async fn role_grants(&self, role: &str) -> Result<Vec<String>> {
        roles::role_grants(&self.0, role).await
    }

    /// What is closed although no rule of `scope` says so, and why.
    pub(crate) async fn findings(&self, scope: &str) -> Result<Vec<ScopeFinding>> {
        findings::findings(&self.0, scope).await
    }

    /// The restricting rules that match no table, and resemble none.
    pub(crate) async fn unmatched_rules(&self) -> Result<Vec<String>> {
        discovery::unmatched_rules(&self.0).await
    }
}

//! One entry of the scopes JSON.

use std::{collections::BTreeSet, sync::Arc};

use sha2::{Digest, Sha256};

use super::{rules::TableRules, settings::DeclaredSettings};
use crate::config::DEFAULT_CONNECTION;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Credential {
    Key,
    Jwt,
}

#[derive(Clone, PartialEq)]
pub(super) enum Connections {
    /// No scope can ask for this, so adding a connection widens none.
    All,
    Only(Arc<[String]>),
}

impl Default for Connections {
    fn default() -> Self {
        Self::Only([DEFAULT_CONNECTION.into()].into())
    }
}

impl Connections {
    pub(crate) fn contains(&self, name: &str) -> bool {
        match self {
            Self::All => true,
            Self::Only(names) => names.iter().any(|own| own.eq_ignore_ascii_case(name)),
        }
    }

    pub(crate) fn is_within(&self, other: &Self) -> bool {
        match self {
            Self::All => *other == Self::All,
            Self::Only(names) => names.iter().all(|name| other.contains(name)),
        }
    }
}

/// How many rows one export may have.
#[derive(Default, Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum ExportRows {
    #[default]
    None,
    UpTo(usize),
    /// The server's own limit. No scope can ask for this.
    Usual,
}

/// What may be read of the system tables that hold other users' SQL.
#[derive(Default, Clone, Copy, PartialEq)]
pub(crate) enum SystemTables {
    /// The caller has no scope, and so may read all. No scope can ask for this.
    #[default]
    Unscoped,
    /// The scope has `systemTables`.
    Open,
    Closed,
    /// The scope's rules on tables decide.
    ByRules,
}

/// Stands for a key and its scope as written, in any process. Zero if there is no key.
#[derive(Default, Clone, Copy)]
pub(super) struct Fingerprint(pub(crate) [u8; 32]);

impl Fingerprint {
    pub(crate) fn of(key: &str, scope_json: &str) -> Self {
        let mut scope = scope_json.parse::<serde_json::Value>().unwrap_or_default();
        scope.sort_all_objects();
        Self(Sha256::digest(format!("{key}\0{scope}")).into())
    }
}

/// Scopes are equal by what they allow, however they are written.
impl PartialEq for Fingerprint {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

#[derive(Default, Clone, PartialEq)]
pub(crate) struct Scope {
    pub(super) fingerprint: Fingerprint,
    pub(super) export_rows: ExportRows,
    pub(super) connections: Connections,
    /// `None` for all.
    pub(super) tools: Option<Arc<BTreeSet<String>>>,
    pub(crate) tables: Arc<TableRules>,
    pub(crate) system_tables: SystemTables,
    pub(crate) settings: DeclaredSettings,
    pub(super) max_bytes_to_read: Option<usize>,
    pub(super) max_rows: Option<usize>,
    pub(crate) name: Option<String>,
    pub(crate) user: Option<String>,
    pub(super) password: Option<String>,
    pub(crate) role: Option<String>,
    pub(super) calls_per_minute: Option<usize>,
    pub(super) concurrent_queries: Option<usize>,
    pub(super) credential: Option<Credential>,
}

impl Scope {
    pub(super) fn has_no_more_tools_than(&self, other: &Self) -> bool {
        other
            .tools
            .as_ref()
            .is_none_or(|all| self.tools.as_ref().is_some_and(|own| own.is_subset(all)))
    }

    pub(super) fn has_own_login(&self) -> bool {
        self.user.is_some() || self.role.is_some()
    }

    pub(crate) fn is_restricted(&self) -> bool {
        self.tables.is_restricted()
    }
}

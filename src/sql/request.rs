//! A caller's SQL with its parameters.

use std::sync::{Arc, OnceLock};

use sha2::{Digest, Sha256};

use super::{
    params::{self, Params},
    tokens::Tokens,
    tree::{self, Tree},
};
use crate::{error::Result, store::HeapBytes, text::to_json};

/// A parsed JSON value takes up to this many bytes for each of its text, as in `[1,2]`.
const BYTES_PER_JSON_BYTE: usize = 40;

/// Shared rather than copied, as parameters can be large.
pub(crate) struct Request {
    pub(crate) sql: String,
    pub(crate) params: Params,
    key: RequestKey,
    params_bytes: usize,
    tree: OnceLock<Tree>,
}

/// Stands for a request in whatever is remembered of it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct RequestKey {
    /// A digest of the SQL and its parameters.
    text: [u8; 32],
    origin: Origin,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Origin {
    Query,
    Export,
    /// The operator wrote the SQL. Where it reads a view, `version` changes with the view.
    DefinedTool {
        version: [u8; 32],
    },
}

impl Request {
    pub(crate) fn new(sql: String, params: Params) -> Result<Arc<Self>> {
        Self::of(sql, params, Origin::Query)
    }

    pub(crate) fn plain(sql: String) -> Result<Arc<Self>> {
        Self::new(sql, Params::new())
    }

    pub(crate) fn for_export(sql: String, params: Params) -> Result<Arc<Self>> {
        Self::of(sql, params, Origin::Export)
    }

    pub(crate) fn defined(sql: String, params: Params, version: &[u8; 32]) -> Result<Arc<Self>> {
        Self::of(sql, params, Origin::DefinedTool { version: *version })
    }

    fn of(sql: String, mut params: Params, origin: Origin) -> Result<Arc<Self>> {
        params::check_size(&params)?;
        params.sort_keys();
        let json = if params.is_empty() { String::new() } else { to_json(&params) };
        // The length says where the SQL ends and the parameters begin.
        let text = Sha256::new().chain_update(sql.len().to_le_bytes()).chain_update(&sql);
        let key = RequestKey { text: text.chain_update(&json).finalize().into(), origin };
        Ok(Arc::new(Self { sql, params, key, params_bytes: json.len(), tree: OnceLock::new() }))
    }

    pub(crate) fn key(&self) -> RequestKey {
        self.key
    }

    /// Whether the operator wrote the SQL, for a defined tool.
    pub(crate) fn is_defined(&self) -> bool {
        matches!(self.key.origin, Origin::DefinedTool { .. })
    }

    /// Whether a LIMIT above the cap is cut rather than refused: in an export, and in a defined
    /// tool, whose SQL the caller cannot change.
    pub(crate) fn cuts_large_limit(&self) -> bool {
        self.key.origin != Origin::Query
    }

    /// The statement, with its Identifier parameters filled in. It is parsed on first use, so a
    /// cache hit does not pay for it.
    pub(crate) fn tree(&self) -> &Tree {
        self.tree.get_or_init(|| {
            let tokens = Tokens::within_limit(&self.sql).ok();
            let inlined =
                tokens.and_then(|it| params::inline_identifiers(&it, &self.params).ok()?);
            tree::parse(inlined.as_deref().unwrap_or(&self.sql))
        })
    }
}

impl HeapBytes for Request {
    fn heap_bytes(&self) -> usize {
        self.sql.len() + self.params_bytes * BYTES_PER_JSON_BYTE
    }
}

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
    /// Stands for both in whatever is remembered of the request.
    pub(crate) digest: [u8; 32],
    /// Whether a LIMIT above the cap is cut rather than refused: in an export, and in a defined
    /// tool, whose SQL the caller cannot change.
    pub(crate) cuts_large_limit: bool,
    /// Whether the operator wrote the SQL, for a defined tool.
    pub(crate) is_defined: bool,
    params_bytes: usize,
    tree: OnceLock<Tree>,
}

impl Request {
    pub(crate) fn new(sql: String, params: Params) -> Result<Arc<Self>> {
        Self::of(sql, params, None)
    }

    /// Its digest is not that of the same SQL from a caller, nor of another `version` of the tool.
    pub(crate) fn defined(sql: String, params: Params, version: &[u8; 32]) -> Result<Arc<Self>> {
        Self::of(sql, params, Some(version))
    }

    fn of(sql: String, mut params: Params, version: Option<&[u8; 32]>) -> Result<Arc<Self>> {
        params::check_size(&params)?;
        params.sort_keys();
        let json = if params.is_empty() { String::new() } else { to_json(&params) };
        let digest = Sha256::new()
            .chain_update(sql.len().to_le_bytes())
            .chain_update(&sql)
            .chain_update(&json)
            .chain_update(version.map_or(&[][..], |version| version));
        Ok(Arc::new(Self {
            digest: digest.finalize().into(),
            cuts_large_limit: version.is_some(),
            is_defined: version.is_some(),
            params_bytes: json.len(),
            tree: OnceLock::new(),
            sql,
            params,
        }))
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

    pub(crate) fn plain(sql: String) -> Result<Arc<Self>> {
        Self::new(sql, Params::new())
    }

    /// What a scope makes of it is remembered apart from the plain request's.
    pub(crate) fn for_export(&self) -> Arc<Self> {
        let digest = Sha256::new().chain_update((usize::MAX - 1).to_le_bytes());
        let digest = digest.chain_update(self.digest).finalize().into();
        let (sql, params) = (self.sql.clone(), self.params.clone());
        Arc::new(Self {
            sql,
            params,
            digest,
            cuts_large_limit: true,
            tree: OnceLock::new(),
            ..*self
        })
    }

    /// The same request under a digest that no caller's SQL has, as none is this long. For caching
    /// an answer that is not held to the caller's caps.
    pub(crate) fn private_key(&self) -> Self {
        let digest = Sha256::new().chain_update(usize::MAX.to_le_bytes()).chain_update(self.digest);
        let (sql, params) = (self.sql.clone(), self.params.clone());
        Self { sql, params, digest: digest.finalize().into(), tree: OnceLock::new(), ..*self }
    }
}

impl HeapBytes for Request {
    fn heap_bytes(&self) -> usize {
        self.sql.len() + self.params_bytes * BYTES_PER_JSON_BYTE
    }
}

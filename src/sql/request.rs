//! A caller's SQL with its parameters.

use std::sync::{Arc, OnceLock};

use sha2::{Digest, Sha256};

use super::{
    Caps, CheckedStatement, LargeLimit, ParsedStatement, ValidatedQuery,
    params::{self, Params},
    targets::{Target, targets_in},
    tree::Tree,
};
use crate::{error::Result, store::HeapBytes, text::to_json};

/// A parsed JSON value takes up to this many bytes for each of its text, as in `[1,2]`.
const BYTES_PER_JSON_BYTE: usize = 40;

/// Shared rather than copied, so that every step of a call reads the same tree. The SQL is parsed
/// and checked on first use, and so a cache hit pays for neither.
pub(crate) struct Request {
    pub(crate) sql: String,
    pub(crate) params: Params,
    key: RequestKey,
    params_bytes: usize,
    parsed: OnceLock<Result<Arc<ParsedStatement>>>,
    checked: OnceLock<Result<Arc<CheckedStatement>>>,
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
        Ok(Arc::new(Self {
            sql,
            params,
            key,
            params_bytes: json.len(),
            parsed: OnceLock::new(),
            checked: OnceLock::new(),
        }))
    }

    /// Other SQL, with the same parameters and for the same use.
    pub(crate) fn with_sql(&self, sql: String) -> Result<Arc<Self>> {
        Self::of(sql, self.params.clone(), self.key.origin)
    }

    pub(crate) fn is_export(&self) -> bool {
        self.key.origin == Origin::Export
    }

    pub(crate) fn key(&self) -> RequestKey {
        self.key
    }

    /// Whether the operator wrote the SQL, for a defined tool.
    pub(crate) fn is_defined(&self) -> bool {
        matches!(self.key.origin, Origin::DefinedTool { .. })
    }

    /// A LIMIT above the cap is cut in an export, and in a defined tool, whose SQL the caller
    /// cannot change.
    pub(crate) fn large_limit(&self) -> LargeLimit {
        if self.key.origin == Origin::Query { LargeLimit::Refuse } else { LargeLimit::Cut }
    }

    pub(crate) fn parsed(&self) -> Result<&Arc<ParsedStatement>> {
        let parse = || ParsedStatement::new(&self.sql, &self.params).map(Arc::new);
        self.parsed.get_or_init(parse).as_ref().map_err(Clone::clone)
    }

    /// The statement, if it passes the read-only rules.
    pub(crate) fn checked(&self) -> Result<&Arc<CheckedStatement>> {
        let check = || CheckedStatement::new(self.parsed()?.clone(), &self.params).map(Arc::new);
        self.checked.get_or_init(check).as_ref().map_err(Clone::clone)
    }

    /// The statement's tree, with its Identifier parameters filled in. All of it is unknown if the
    /// SQL is malformed.
    pub(crate) fn tree(&self) -> &Tree {
        static MALFORMED: Tree = Tree::MALFORMED;
        self.parsed().map_or(&MALFORMED, |statement| statement.tree())
    }

    /// The tables that it names, whether or not it may run or even parses.
    pub(crate) fn targets(&self, default_database: &str) -> Vec<Target> {
        match self.parsed() {
            Ok(statement) => statement.targets(&self.params, default_database),
            Err(_) => targets_in(&self.sql, &self.params, default_database),
        }
    }

    /// The query that sends the SQL as it was written.
    pub(crate) fn validate(&self, caps: Caps) -> Result<ValidatedQuery> {
        ValidatedQuery::new(self.checked()?.clone(), &self.params, caps, self.large_limit())
    }
}

/// It counts the checked statement, and so checks the request if nothing has yet.
impl HeapBytes for Request {
    fn heap_bytes(&self) -> usize {
        let statement = match self.checked() {
            Ok(checked) => checked.heap_bytes(),
            Err(_) => self.parsed().map_or(0, HeapBytes::heap_bytes),
        };
        self.sql.len() + self.params_bytes * BYTES_PER_JSON_BYTE + statement
    }
}

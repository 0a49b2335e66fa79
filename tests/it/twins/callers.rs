//! Who asks, and what each of them may see of `tests/data/twins.sql`.

use crate::support::*;

/// A key with no restrictions, to which the twins must look different.
pub(super) const OWNER: &str = "owner";

const WHOLLY_OPEN: &[&str] = &["events", "purchases_made", "events_over", "kind_dict"];
const WITH_HIDDEN_COLUMNS: &[&str] = &["people", "people_all", "users", "purchases", "documents"];
const WITH_A_POLICY: &[&str] = &["invoices", "invoices_all", "orders", "invoice_list"];
const VIEWS: &[&str] = &["own_invoices", "own_spread", "own_orders", "own_over", "directory"];
const DENIED: &[&str] = &[
    "billing",
    "closed_row",
    "ledger",
    "payroll",
    "archive.*",
    "closed_set",
    "card_join",
    "invoices",
    "orders",
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Login {
    /// The account may read everything, so only the server's own checks hold.
    Shared,
    /// With the role that `grants` prints.
    Role,
    /// With a JWT, as an account that has a row policy.
    Tenant,
}

#[derive(Clone)]
pub(super) struct Caller {
    pub(super) name: &'static str,
    pub(super) login: Login,
    pub(super) scope: Value,
    /// Those that it may read, in whole or in part.
    pub(super) tables: Vec<&'static str>,
    /// Such a key has no rule on tables, and could name any as the subject of a call. So it only
    /// ever names `events`, and tries to reach the others from within an expression.
    pub(super) only_tool: Option<&'static str>,
    /// Its share of the calls.
    pub(super) weight: u32,
}

pub(super) const WITH_HIDDEN_ROWS: [&str; 3] = ["tenant", "tenant_narrow", "viewer"];

/// The embedded engine has no custom settings.
pub(super) fn tenant_setting() -> &'static str {
    if ENGINE.is_full_server() { "SQL_tenant" } else { "log_comment" }
}

impl Caller {
    fn new(name: &'static str, weight: u32, tables: &[&[&'static str]], rules: Value) -> Self {
        let scope = merged(json!({"name": name, "auth": "key", "maxExportRows": 5000}), rules);
        Self { name, login: Login::Shared, scope, tables: tables.concat(), only_tool: None, weight }
    }

    fn with_role(&self, name: &'static str) -> Self {
        let login = json!({"name": name, "clickhouseUser": name, "clickhousePassword": PASSWORD});
        let scope = merged(self.scope.clone(), login);
        Self { name, login: Login::Role, scope, weight: 2, ..self.clone() }
    }

    fn tenant(name: &'static str, weight: u32, rules: Value) -> Self {
        let scope = json!({
            "auth": "jwt", "clickhouseUser": "tenant", "clickhousePassword": PASSWORD,
            "allowedTables": WITH_A_POLICY,
            "clickhouseSettings": {tenant_setting(): {"claim": "tenant"}},
        });
        let caller = Self::new(name, weight, &[WITH_A_POLICY], merged(scope, rules));
        Self { login: Login::Tenant, ..caller }
    }

    fn with_only(name: &'static str, tool: &'static str) -> Self {
        let caller = Self::new(name, 1, &[&["events"]], json!({"allowedTools": [tool]}));
        Self { only_tool: Some(tool), ..caller }
    }

    fn all() -> Vec<Self> {
        let columns = json!({
            "people": ["id", "name"],
            "people_all": ["id", "name"],
            "users": ["id", "name", "city", "tags", "attrs", "score", "balance", "seen", "initial", "email_hash", "band", "bonus"],
            "purchases": ["id", "name", "total", "placed", "version", "place.city"],
            "documents": ["id", "body"],
        });
        let tables = [WITH_HIDDEN_COLUMNS, WHOLLY_OPEN];
        let allowed = json!({"allowedTables": tables.concat(), "allowedColumns": columns});
        let allow = Self::new("columns_allow", 4, &tables, allowed);
        let denied = json!({"deniedTables": DENIED, "allowedColumns": columns});
        let deny = Self::new("columns_deny", 3, &tables, denied);
        let narrow = ["id", "customer", "code", "tags", "score", "seen"];
        let narrow = json!({"allowedColumns": {"invoices": narrow, "invoices_all": narrow}});
        let [tenant, narrow_tenant, viewer] = WITH_HIDDEN_ROWS;
        vec![
            allow.with_role("columns_allow_role"),
            deny.with_role("columns_deny_role"),
            allow,
            deny,
            Self::tenant(tenant, 5, json!({})),
            Self::tenant(narrow_tenant, 2, narrow),
            Self::new(viewer, 5, &[VIEWS], json!({"allowedTables": VIEWS})),
            Self::with_only("aggregator", "aggregate"),
            Self::with_only("explainer", "explain_query"),
        ]
    }

    /// Those that `TWINS_CALLERS` names, or else all.
    pub(super) fn chosen() -> Vec<Self> {
        let mut callers = Self::all();
        if let Ok(names) = std::env::var("TWINS_CALLERS") {
            let find =
                |name| callers.iter().find(|caller| caller.name == name).expect(name).clone();
            callers = names.split(',').map(find).collect();
        }
        callers
    }

    pub(super) fn may_read(&self, table: &str, column: &str) -> bool {
        let allowed = self.scope["allowedColumns"][table].as_array();
        allowed.is_none_or(|allowed| allowed.iter().any(|name| name == column))
    }
}

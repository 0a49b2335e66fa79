//! The settings that a scope puts on each of a caller's queries, and what they come to on an account.

use std::collections::BTreeMap;

use super::{
    Account,
    profile::{BYTES_TO_READ, CONDITION_CACHE},
};
use crate::{
    clickhouse::client::failure::code,
    error::{Cause, Error, Kind, Result},
    sql::{Purpose, ValidatedQuery, rules::settings::may_only_be_lowered},
};

/// What a tenant's own SETTINGS may not name, beyond those of the scope.
const CLOSED_TO_TENANTS: [&str; 4] = [
    CONDITION_CACHE,
    // With FINAL, PREWHERE comes before the row policy.
    "optimize_move_to_prewhere_if_final",
    // These are held against the rows of all tenants, and so would tell their number.
    "max_rows_to_read",
    "max_rows_to_read_leaf",
];

#[derive(Default, Clone)]
pub(crate) struct ScopeSettings {
    /// Sent as they are. A query may not name them.
    pub(crate) fixed: Vec<(String, String)>,
    /// The account's profile or the query may have a lower one.
    pub(crate) limits: Vec<(String, f64)>,
    /// The scope's `maxBytesToRead`.
    pub(crate) budget: Option<f64>,
    /// The names in `fixed` that a row policy may read. With any, the caller is a tenant.
    pub(crate) for_policies: Vec<String>,
}

/// The settings that must be in force for one query on one account.
#[derive(Default)]
pub(in crate::clickhouse) struct Required {
    pub(crate) settings: Vec<(String, String)>,
    /// Whether a row policy would go on with another value if ours were lost.
    pub(crate) has_fallback: bool,
}

impl ScopeSettings {
    pub(crate) fn is_empty(&self) -> bool {
        self.fixed.is_empty() && self.limits.is_empty() && self.budget.is_none()
    }

    pub(crate) fn is_tenant(&self) -> bool {
        !self.for_policies.is_empty()
    }

    /// The settings that make the caller a tenant, and their values.
    pub(crate) fn tenant(&self) -> BTreeMap<String, String> {
        self.fixed.iter().filter(|(name, _)| self.for_policies.contains(name)).cloned().collect()
    }

    pub(in crate::clickhouse) fn timezone(&self) -> Option<&str> {
        self.fixed.iter().find(|(name, _)| name == "session_timezone").map(|(_, zone)| &**zone)
    }

    fn ceilings(&self) -> impl Iterator<Item = (&str, f64)> {
        let limits = self.limits.iter().map(|(name, most)| (&**name, *most));
        limits.chain(self.budget.map(|bytes| (BYTES_TO_READ, bytes)))
    }

    /// Refuses a query whose own SETTINGS would undo any of these.
    pub(crate) fn check(&self, query: &ValidatedQuery) -> Result<()> {
        let is_closed = |name: &&String| {
            self.fixed.iter().any(|(fixed, _)| fixed == *name)
                || self.is_tenant() && CLOSED_TO_TENANTS.contains(&name.as_str())
        };
        if let Some(name) = query.setting_names().find(is_closed) {
            return Err(Kind::NotReadOnly
                .because(format!("The setting `{name}` may not be changed in your scope."))
                .hint("Remove it."));
        }
        for (name, most) in self.ceilings() {
            if query.limits().any(|(own, wanted)| own == name && *wanted > most) {
                return Err(
                    may_only_be_lowered(name).hint(format!("Remove it, or use {most} or less."))
                );
            }
        }
        Ok(())
    }

    /// Those of `for_policies` that have a value on this account even when none is sent.
    pub(crate) fn fallbacks<'a>(&'a self, account: &'a Account) -> impl Iterator<Item = &'a str> {
        self.for_policies.iter().map(String::as_str).filter(|it| account.profile.get(it).is_some())
    }

    pub(in crate::clickhouse) fn required(
        &self,
        query: &ValidatedQuery,
        account: &Account,
    ) -> Result<Required> {
        let mut settings = self.fixed.clone();
        let mut require = |name: &str, value: &str| settings.push((name.into(), value.into()));
        if self.is_tenant() {
            require("use_query_cache", "0");
            // 25.8 notes that a granule has no match when it is the row policy that emptied it,
            // and then skips it for the tenant whose rows are there.
            if account.profile.get(CONDITION_CACHE).is_some() {
                require(CONDITION_CACHE, "0");
            }
        }
        for (name, most) in self.ceilings().filter(|(name, _)| binds(name, query)) {
            let own = account.profile.ceiling(name).ok_or_else(|| {
                Kind::Unavailable
                    .because(format!("This scope's `{name}` cannot be compared with the account's own, which could not be read."))
                    .hint("Raise the limits in the account's profile, so that it can read system.settings.")
            })?;
            require(name, &most.min(own).to_string());
            if name == BYTES_TO_READ {
                require("read_overflow_mode", "throw");
            }
        }
        Ok(Required { settings, has_fallback: self.fallbacks(account).next().is_some() })
    }

    /// Puts `required` in `settings`, where a lower limit that is there already stays.
    pub(in crate::clickhouse) fn add(
        &self,
        required: &Required,
        settings: &mut Vec<(String, String)>,
    ) {
        for (name, value) in &required.settings {
            let Some((_, present)) = settings.iter_mut().find(|(other, _)| other == name) else {
                settings.insert(0, (name.clone(), value.clone()));
                continue;
            };
            let [old, new] = [&*present, value].map(|text| text.parse::<f64>().unwrap_or(0.0));
            if !(self.ceilings().any(|(limit, _)| limit == name) && old > 0.0 && old < new) {
                present.clone_from(value);
            }
        }
    }

    /// `error` in plain words, if it is the budget that the query met and not a lower limit.
    pub(in crate::clickhouse) fn over_budget(
        &self,
        query: &ValidatedQuery,
        account: &Account,
        error: &Error,
    ) -> Option<Error> {
        let budget = self.budget.filter(|_| binds(BYTES_TO_READ, query))?;
        let own = query.limits().filter(|(name, _)| name == BYTES_TO_READ);
        let mut others = own.map(|(_, bytes)| *bytes).chain(account.profile.ceiling(BYTES_TO_READ));
        let is_met = error.code == Some(code::TOO_MANY_BYTES)
            && error.message.contains("bytes to read exceeded")
            && !error.message.contains("on leaf node")
            && others.all(|other| other >= budget);
        is_met.then(|| Error {
            message: format!(
                "The query reads more than your budget of {budget} bytes a query (maxBytesToRead), counted uncompressed. (TOO_MANY_BYTES)"
            ),
            cause: Cause::OverBudget, ..error.clone()
        })
    }
}

/// Our own look-ups are free of the caller's limits. An EXPLAIN of the caller's SQL is not, since
/// ClickHouse runs its scalar subqueries and sets, but its size is our concern alone.
fn binds(limit: &str, query: &ValidatedQuery) -> bool {
    match query.purpose() {
        Purpose::Answer => true,
        Purpose::Inspection => {
            query.sql().starts_with("EXPLAIN") && !limit.starts_with("max_result_")
        }
        Purpose::Catalogue => false,
    }
}

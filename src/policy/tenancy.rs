//! The routes by which ClickHouse goes round a row policy, or tells of the rows that one hides.

use crate::{auth::settings::may_carry_tenant, catalogue::Table, sql::definition::settings_of};

/// Whether the row policies of the tables that `proxy` reads hold for whoever reads it. They do
/// not through a Buffer, a dictionary or a materialized view, nor for a Merge's count on 24.8.
pub(super) fn keeps_row_policies(proxy: &Table) -> bool {
    if proxy.engine != "View" {
        return proxy.is_distributed();
    }
    let runs_as_reader = proxy.parsed().is_some_and(|definition| !definition.has_own_rights);
    runs_as_reader && proxy.query().is_some_and(|query| !may_set_tenant(&query.sql))
}

/// Whether a SETTINGS clause, at any depth, could replace the value that a row policy reads.
fn may_set_tenant(query: &str) -> bool {
    let could_replace = |name: &String| may_carry_tenant(name) || name == "profile";
    settings_of(query).is_none_or(|names| names.iter().any(could_replace))
}

/// Whether a join, an IN or `joinGet` can look rows up by key, with no regard to a row policy.
pub(super) fn is_read_by_key(table: &Table) -> bool {
    let engine = table.engine.trim_start_matches("Shared");
    ["Join", "Set", "EmbeddedRocksDB", "KeeperMap", "Redis"].contains(&engine)
}

//! The routes by which ClickHouse goes round a row policy, or tells of the rows that one hides.

use crate::{
    auth::settings::may_carry_tenant,
    catalogue::Table,
    sql::{lexer::TokenKind, tokens::Tokens},
};

/// Whether the row policies of the tables that `proxy` reads hold for whoever reads it. They do
/// not through a Buffer, a dictionary or a materialized view, nor for a Merge's count on 24.8.
pub(super) fn keeps_row_policies(proxy: &Table) -> bool {
    let runs_as_reader = |tokens: &Tokens| {
        let mut head = tokens.level(0..tokens.len()).take_while(|at| !tokens.is(*at, "AS"));
        !head.any(|at| {
            tokens.is(at, "SQL") && tokens.is(at + 1, "SECURITY") && !tokens.is(at + 2, "INVOKER")
        })
    };
    match proxy.engine.as_str() {
        "View" => Tokens::new(&proxy.definition)
            .is_ok_and(|tokens| runs_as_reader(&tokens) && !sets_tenant(&tokens)),
        _ => proxy.is_distributed(),
    }
}

/// Whether a SETTINGS clause, at any depth, could replace the value that a row policy reads.
fn sets_tenant(tokens: &Tokens) -> bool {
    let is_clause = |at: &usize| {
        tokens.is(*at, "SETTINGS")
            && tokens.is_name(at + 1)
            && !tokens.is_any(at + 1, &["AS", "FROM"])
    };
    let goes_on =
        |at: &usize| tokens.kind(*at) != Some(TokenKind::Close) && !tokens.is(*at, "SELECT");
    let is_tenants = |at: usize| {
        let name = tokens.value(at);
        tokens.follows(at, &["SETTINGS", ","]) && (may_carry_tenant(&name) || name == "profile")
    };
    (0..tokens.len())
        .filter(is_clause)
        .any(|keyword| tokens.level(keyword + 1..tokens.len()).take_while(goes_on).any(is_tenants))
}

/// Whether a join, an IN or `joinGet` can look rows up by key, with no regard to a row policy.
pub(super) fn is_read_by_key(table: &Table) -> bool {
    let engine = table.engine.trim_start_matches("Shared");
    ["Join", "Set", "EmbeddedRocksDB", "KeeperMap", "Redis"].contains(&engine)
}

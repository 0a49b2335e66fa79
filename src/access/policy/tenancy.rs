//! The routes by which ClickHouse goes round a row policy, or tells of the rows that one hides.

use crate::{
    access::settings::may_carry_tenant,
    db::{catalogue::Table, code},
    error::{Error, Kind, Result},
    sql::{Statement, lexer::TokenKind, tokens::Tokens},
};

/// The errors that ClickHouse finds in a query's text, or that quote only limits. Any other may
/// quote a value from a key or a row, which it can compute on before the row policy.
/// They go by code, since a query can plant any name in a message.
#[rustfmt::skip]
const HOLD_NO_VALUES: &[u32] = &[
    code::NO_SUCH_COLUMN_IN_TABLE, code::UNKNOWN_FUNCTION, code::UNKNOWN_IDENTIFIER,
    code::NOT_IMPLEMENTED, code::UNKNOWN_TABLE, code::UNKNOWN_SETTING, code::TIMEOUT_EXCEEDED,
    code::READONLY, code::ILLEGAL_FINAL, code::INDEX_NOT_USED, code::SETTING_CONSTRAINT_VIOLATION,
    code::UNKNOWN_QUERY_PARAMETER, code::BAD_QUERY_PARAMETER,
    // A wrong number of arguments or columns.
    20, 34, 35, 42, 125, 258,
    // Types that do not go together.
    43, 44, 386,
    // Aliases that are missing, repeated or unclear.
    174, 179, 206, 207, 352,
    // An aggregate that is unknown, missing or out of place.
    63, 184, 215,
    // A clause that cannot stand as it is.
    1, 141, 182, 288, 403, 558,
];

pub(super) fn may_quote_rows(error: &Error) -> bool {
    let is_from_rows = error.message.contains("hile executing 'FUNCTION");
    is_from_rows || error.code.is_some_and(|code| !HOLD_NO_VALUES.contains(&code))
}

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

/// `may_take_final` is whether any table that the statement names does.
pub(super) fn check(statement: &Statement, may_take_final: bool) -> Result<()> {
    let tokens = &statement.tokens;
    let counts_granules = |at: usize| {
        tokens.is(at, "EXPLAIN")
            && (at < statement.start || tokens.follows(at, &["("]))
            && !tokens.is_any(at + 1, &["AST", "SYNTAX", "QUERY"])
    };
    let is_prewhere = |at| tokens.is(at, "PREWHERE");
    let refusal = |reason: &str, hint: &str| Err(Kind::Forbidden.because(reason).hint(hint));
    if (0..tokens.len()).any(counts_granules) {
        refusal(
            "That plan would show the size of whole tables, which hold rows outside your scope.",
            "Use explain_query, EXPLAIN SYNTAX or EXPLAIN QUERY TREE.",
        )
    } else if may_take_final && (0..tokens.len()).any(is_prewhere) {
        refusal(
            "On a table that takes FINAL, PREWHERE could test rows outside your scope.",
            "Use WHERE.",
        )
    } else {
        Ok(())
    }
}

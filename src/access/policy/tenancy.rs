//! The routes by which ClickHouse goes round a row policy, or tells of the rows that one hides.

use crate::{
    db::catalogue::Table,
    error::{Error, Kind, Result},
    sql::{Statement, tokens::Tokens},
};

/// The errors that ClickHouse finds in a query's text, or that quote only limits. Any other may
/// quote a value from a key or a row, which it can compute on before the row policy.
#[rustfmt::skip]
const HOLD_NO_VALUES: &[&str] = &[
    "ALIAS_REQUIRED", "AMBIGUOUS_COLUMN_NAME", "AMBIGUOUS_IDENTIFIER", "BAD_QUERY_PARAMETER",
    "CYCLIC_ALIASES", "DISTRIBUTED_IN_JOIN_SUBQUERY_DENIED", "EXPECTED_ALL_OR_DISTINCT",
    "ILLEGAL_AGGREGATION", "ILLEGAL_COLUMN", "ILLEGAL_FINAL", "ILLEGAL_PREWHERE",
    "ILLEGAL_TYPE_OF_ARGUMENT", "INCORRECT_RESULT_OF_SCALAR_SUBQUERY", "INDEX_NOT_USED",
    "INVALID_JOIN_ON_EXPRESSION", "MULTIPLE_EXPRESSIONS_FOR_ALIAS", "NOT_AN_AGGREGATE",
    "NOT_IMPLEMENTED", "NO_COMMON_TYPE", "NO_SUCH_COLUMN_IN_TABLE",
    "NUMBER_OF_ARGUMENTS_DOESNT_MATCH", "NUMBER_OF_COLUMNS_DOESNT_MATCH", "READONLY",
    "SAMPLING_NOT_SUPPORTED", "SETTING_CONSTRAINT_VIOLATION", "TIMEOUT_EXCEEDED",
    "TOO_FEW_ARGUMENTS_FOR_FUNCTION", "TOO_MANY_ARGUMENTS_FOR_FUNCTION", "TYPE_MISMATCH",
    "UNION_ALL_RESULT_STRUCTURES_MISMATCH", "UNKNOWN_AGGREGATE_FUNCTION", "UNKNOWN_FUNCTION",
    "UNKNOWN_IDENTIFIER", "UNKNOWN_QUERY_PARAMETER", "UNKNOWN_SETTING", "UNKNOWN_TABLE",
    "UNSUPPORTED_METHOD",
];

pub(super) fn may_quote_rows(error: &Error) -> bool {
    let is_from_rows = error.message.contains("hile executing 'FUNCTION");
    is_from_rows || !HOLD_NO_VALUES.contains(&error.clickhouse_name())
}

/// Whether the row policies of the tables that `proxy` reads hold for whoever reads it. They do
/// not through a Buffer, a dictionary or a materialized view, nor for a Merge's count on 24.8.
pub(super) fn keeps_row_policies(proxy: &Table) -> bool {
    let runs_as_reader = |tokens: Tokens| {
        let mut head = tokens.level(0..tokens.len()).take_while(|at| !tokens.is(*at, "AS"));
        !head.any(|at| {
            tokens.is(at, "SQL") && tokens.is(at + 1, "SECURITY") && !tokens.is(at + 2, "INVOKER")
        })
    };
    match proxy.engine.as_str() {
        "View" => Tokens::new(&proxy.definition).is_ok_and(runs_as_reader),
        _ => proxy.is_distributed(),
    }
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

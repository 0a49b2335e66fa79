//! Keeps a key without `run_query` from running SQL of its own through another tool.

use super::run_query;
use crate::{
    actors::Call,
    error::{Kind, Result},
    sql::tokens::Tokens,
};

pub(super) fn check_subqueries(call: &Call, tokens: &Tokens) -> Result<()> {
    let opens = |at| tokens.is(at, "(") && tokens.is_any(at + 1, &["SELECT", "WITH", "FROM"]);
    if call.caller().may_call(run_query::SPEC.name) || !(0..tokens.len()).any(opens) {
        return Ok(());
    }
    Err(Kind::Forbidden
        .because("A subquery needs run_query in your scope's allowedTools.")
        .hint("Use only the table's own columns."))
}

//! A defined tool's errors, for a caller who can change its arguments but not its SQL.

use crate::{
    clickhouse::code,
    error::{Cause, Error, Kind},
    note::Note,
    policy::reported,
};

pub(super) const THROWN: u32 = code::FUNCTION_THROW_IF_VALUE_IS_NON_ZERO;
pub(super) const NARROW: &str = "Call it with narrower arguments, such as a shorter period.";
pub(super) const TELL_OPERATOR: &str =
    "If it goes on, tell the server's operator, who can test the tool with `check`.";

/// ClickHouse's messages quote the SQL and the data, which only a caller with raw SQL may see.
pub(super) fn for_caller(error: Error, has_raw_sql: bool) -> Error {
    let is_too_large = error.kind == Kind::Timeout
        || matches!(
            error.code,
            Some(code::TOO_MANY_ROWS | code::TOO_MANY_BYTES | code::MEMORY_LIMIT_EXCEEDED)
        );
    let own_hint = error.hint.as_deref().cloned();
    let hint = match error.kind {
        // The advice names the keys to filter on.
        _ if is_too_large && has_raw_sql => {
            Some(Note::from(NARROW).then(" ").then(error.next_step()))
        }
        _ if is_too_large => Some(NARROW.into()),
        _ if error.code == Some(code::UNKNOWN_SETTING) || error.cause == Cause::ShardDown => {
            own_hint
        }
        Kind::InvalidArgument => Some("Correct the arguments, and call again.".into()),
        Kind::Busy | Kind::RateLimited | Kind::Unavailable | Kind::Internal => own_hint,
        _ => Some(format!("Check the arguments. {TELL_OPERATOR}").into()),
    };
    let message = match (&error.cause, error.code) {
        // The text of a throwIf() is the operator's own, and meant for the caller.
        (Cause::Thrown(text), _) => text.to_string(),
        (Cause::OverBudget, _) => error.message.clone(),
        _ if has_raw_sql || error.kind == Kind::Unavailable => error.message.clone(),
        (_, Some(code)) if error.is_withheld => reported(code),
        (_, Some(_)) => format!("ClickHouse reported {}.", error.clickhouse_name()),
        _ if error.kind == Kind::NotFound => {
            "Something that this tool reads does not exist.".into()
        }
        _ => error.message.clone(),
    };
    Error { message, hint: hint.map(Box::new), ..error }
}

//! A defined tool's errors, for a caller who can change its arguments but not its SQL.

use crate::{
    clickhouse::{code, is_over_budget, is_shard_down},
    error::{Error, Kind},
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
    let hint = match error.kind {
        // The advice names the keys to filter on.
        _ if is_too_large && has_raw_sql => Some(format!("{NARROW} {}", error.next_step())),
        _ if is_too_large => Some(NARROW.into()),
        _ if error.code == Some(code::UNKNOWN_SETTING) || is_shard_down(&error) => {
            error.hint.clone()
        }
        Kind::InvalidArgument => Some("Correct the arguments, and call again.".into()),
        Kind::Busy | Kind::RateLimited | Kind::Unavailable | Kind::Internal => error.hint.clone(),
        _ => Some(format!("Check the arguments. {TELL_OPERATOR}")),
    };
    // The text of a throwIf() is the operator's own, and meant for the caller.
    let thrown =
        error.message.split_once(": while executing").filter(|_| error.code == Some(THROWN));
    let message = match (thrown, error.kind) {
        (Some((text, _)), _) => text.into(),
        _ if has_raw_sql || is_over_budget(&error) => error.message.clone(),
        (_, Kind::Unavailable) => error.message.clone(),
        _ if error.code.is_some() => format!("ClickHouse reported {}.", reported_name(&error)),
        (_, Kind::NotFound) => "Something that this tool reads does not exist.".into(),
        _ => error.message.clone(),
    };
    Error { message, hint, ..error }
}

/// A scope may already have put the name in a sentence of its own.
fn reported_name(error: &Error) -> &str {
    let withheld = error.message.strip_prefix("ClickHouse reported ");
    withheld.and_then(|rest| rest.split('.').next()).unwrap_or(error.clickhouse_name())
}

//! The kinds of error that may have a plain correction.

use crate::{
    clickhouse::code,
    error::{Cause, Error, Kind},
};

pub(super) const NO_COMMON_TYPE: u32 = 386;

/// A correction is made only for its own kind, so that it cannot change SQL which is right.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Fault {
    Syntax,
    /// Of a table, a column or an alias.
    Name,
    Function,
    Type,
    /// A NULL was cast to a type that has none.
    Null,
    MisplacedAggregate,
    NotGrouped,
    CyclicAliases,
    BareUnion,
    MissingAlias,
    Final,
    Prewhere,
}

impl Fault {
    pub(super) fn of(error: &Error) -> Option<Self> {
        let Some(code) = error.code else {
            return match (&error.cause, error.kind) {
                (Cause::RefusedFunction(_), _) => Some(Self::Function),
                // A scope answers alike for a name that is hidden and one that does not exist.
                (_, Kind::Forbidden | Kind::NotFound) => Some(Self::Name),
                // The read-only rules take `, LATERAL (…)` for a table function.
                (_, Kind::InvalidArgument | Kind::NotReadOnly) => Some(Self::Syntax),
                _ => None,
            };
        };
        Some(match code {
            code::SYNTAX_ERROR | code::NOT_IMPLEMENTED => Self::Syntax,
            code::UNKNOWN_TABLE | code::UNKNOWN_DATABASE => Self::Name,
            _ if code::NO_SUCH_COLUMN.contains(&code) => Self::Name,
            // UNKNOWN_AGGREGATE_FUNCTION
            code::UNKNOWN_FUNCTION | 63 => Self::Function,
            // A wrong number or type of arguments, UNKNOWN_TYPE and TYPE_MISMATCH
            34..=36 | 42..=44 | 50 | 53 | NO_COMMON_TYPE => Self::Type,
            349 => Self::Null,
            184 => Self::MisplacedAggregate,
            215 => Self::NotGrouped,
            174 => Self::CyclicAliases,
            558 => Self::BareUnion,
            206 => Self::MissingAlias,
            code::ILLEGAL_FINAL => Self::Final,
            182 => Self::Prewhere,
            _ => return None,
        })
    }
}

/// The error's message, up to where ClickHouse quotes the whole query.
pub(super) fn complaint(error: &Error) -> &str {
    let lower = error.message.to_ascii_lowercase();
    let end = [" in scope ", " in query "].iter().filter_map(|mark| lower.find(mark)).min();
    error.message[..end.unwrap_or(lower.len())].trim_end_matches([' ', '.', ':'])
}

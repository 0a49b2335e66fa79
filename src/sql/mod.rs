//! What can be known of SQL from its text alone. No I/O.
//!
//! A [`Request`] parses its SQL once, into a [`tree`] of our own grammar, since third-party ones
//! refuse valid ClickHouse SQL. The rest of the crate reads that tree, and cannot see tokens.
//!
//! The lexer agrees with ClickHouse's. The read-only [`rules`] go by its tokens, so that they hold
//! for syntax that the grammar lacks, and check what is printed from a tree independently.

mod declared_sql;
pub(crate) mod definition;
pub(crate) mod dotted_paths;
mod edits;
mod lexer;
pub(crate) mod masking;
pub(crate) mod params;
pub(crate) mod quote;
mod request;
pub(crate) mod row_expression;
pub(crate) mod rules;
pub(crate) mod select_item;
mod spelling;
mod statement;
mod table_name;
pub(crate) mod targets;
mod tokens;
pub(crate) mod tree;
pub(crate) mod types;
pub(crate) mod vocabulary;

#[cfg(feature = "internals")]
pub(crate) use self::lexer::token_spans;
pub(crate) use self::{
    declared_sql::DeclaredSql,
    masking::log_text::LogText,
    request::{Request, RequestKey},
    rules::{
        calls::may_take_function,
        checked::{CheckedStatement, ReadOnly, Verb},
        read_only::{is_allowed_table_function, is_generator},
        strings::is_revealing_function,
        validated::{Caps, LargeLimit, Purpose, ValidatedQuery, validate},
    },
    spelling::Spelling,
    statement::{ParsedStatement, is_private_show, is_volatile, possible_reads},
    table_name::TableName,
    tokens::MAX_SQL_BYTES,
    vocabulary::is_keyword,
};

//! What can be known of SQL from its text alone. No I/O.
//!
//! The [`lexer`] agrees with ClickHouse's, and the [`tree`] has our own grammar, since third-party ones
//! refuse valid ClickHouse SQL. The read-only rules go by tokens and their [`outline`], so that they
//! hold for syntax that the grammar lacks, and check what is printed from a tree independently.

pub(crate) mod edits;
pub(crate) mod lexer;
pub(crate) mod masking;
pub(crate) mod params;
pub(crate) mod quote;
mod request;
pub(crate) mod rules;
pub(crate) mod shape;
pub(crate) mod targets;
pub(crate) mod tokens;
pub(crate) mod tree;
pub(crate) mod types;
pub(crate) mod vocabulary;
mod volatile;

pub(crate) use self::{
    masking::log_text::{for_log, params_for_log},
    request::{Request, RequestKey},
    rules::{
        calls::{FunctionCall, function_calls, may_take_function},
        read_only::{is_allowed_table_function, is_generator},
        strings::is_revealing_function,
        validated::{
            Caps, Purpose, ReadOnly, Statement, ValidatedQuery, validate, validate_cutting,
        },
    },
    vocabulary::is_keyword,
    volatile::is_volatile,
};

//! What can be known of SQL from its text alone. No I/O.
//!
//! There is no grammar here: third-party grammars refuse valid ClickHouse SQL. The [`lexer`]
//! agrees with ClickHouse's, and the [`outline`] finds only the few constructs we have rules for.

pub(crate) mod binding;
mod calls;
pub(crate) mod edits;
pub(crate) mod instant;
pub(crate) mod lexer;
mod limit;
mod log_text;
pub(crate) mod loose_heredoc;
pub(crate) mod outline;
pub(crate) mod parameter_type;
mod parameter_value;
pub(crate) mod params;
pub(crate) mod quote;
mod read_only;
mod request;
mod secret_arguments;
pub(crate) mod sets;
pub(crate) mod settings;
pub(crate) mod shape;
mod strings;
pub(crate) mod targets;
pub(crate) mod template;
pub(crate) mod tokens;
#[allow(dead_code, unused_imports, reason = "the review of a statement is about to use the rest")]
pub(crate) mod tree;
pub(crate) mod types;
mod unswept;
pub(crate) mod url_secrets;
mod validated;
pub(crate) mod vocabulary;
mod volatile;

pub(crate) use calls::{FunctionCall, dictionary_argument, function_calls};
pub(crate) use log_text::{for_log, params_for_log};
pub(crate) use read_only::{is_allowed_table_function, is_generator};
pub(crate) use request::Request;
pub(crate) use strings::is_revealing_function;
pub(crate) use validated::{
    Caps, Purpose, ReadOnly, Statement, ValidatedQuery, validate, validate_cutting,
};
pub(crate) use vocabulary::is_keyword;
pub(crate) use volatile::is_volatile;

//! What can be known of SQL from its text alone. No I/O.
//!
//! The [`lexer`] agrees with ClickHouse's, and the [`tree`] has our own grammar, since third-party ones
//! refuse valid ClickHouse SQL. The read-only rules go by tokens and their [`outline`], so that they
//! hold for syntax that the grammar lacks, and check what is printed from a tree independently.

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
pub(crate) mod settings;
pub(crate) mod shape;
mod strings;
pub(crate) mod targets;
pub(crate) mod template;
pub(crate) mod tokens;
pub(crate) mod tree;
pub(crate) mod types;
mod unswept;
pub(crate) mod url_secrets;
mod validated;
pub(crate) mod vocabulary;
mod volatile;

pub(crate) use calls::{FunctionCall, function_calls, may_take_function};
pub(crate) use log_text::{for_log, params_for_log};
pub(crate) use read_only::{is_allowed_table_function, is_generator};
pub(crate) use request::Request;
pub(crate) use strings::is_revealing_function;
pub(crate) use validated::{
    Caps, Purpose, ReadOnly, Statement, ValidatedQuery, validate, validate_cutting,
};
pub(crate) use vocabulary::is_keyword;
pub(crate) use volatile::is_volatile;

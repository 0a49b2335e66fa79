//! Keeps a caller's expressions from running on rows that are hidden from them.

mod column_types;
pub(super) mod comparisons;
mod constants;
pub(super) mod masks;
mod parameter_uses;
pub(super) mod plain;
pub(super) mod stored_columns;
pub(super) mod view_arguments;

//! What every tool shares: its declaration, its arguments, and the record of each call.

pub(super) mod arguments;
mod audit_draft;
pub(crate) mod connection_argument;
mod entry;
pub(super) mod figures;
mod instructions;
pub(super) mod raw_sql;
pub(super) mod record;
pub(super) mod subject;
pub(super) mod timeout_argument;
pub(super) mod tool;
pub(super) mod toolbox;
pub(super) mod unknown_arguments;
mod view_data;

#[cfg(test)]
mod pointers;

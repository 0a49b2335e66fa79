//! Traps in what a name or a clause applies to.

pub(super) mod hidden_column;
pub(super) mod set_operations;

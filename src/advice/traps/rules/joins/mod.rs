//! The traps of joins.

pub(super) mod repeated_rows;
pub(super) mod unmatched_rows;

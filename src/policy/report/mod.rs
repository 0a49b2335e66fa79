//! What an operator is told about a scope. Unlike the rest of the policy, this names hidden tables.

mod enforcement;
pub(super) mod findings;
pub(super) mod inspector;
pub(super) mod preview;
mod roles;

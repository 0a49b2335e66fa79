//! What a caller is told about the tables that they can see.

pub(super) mod listings;
pub(super) mod metadata;
mod plans;
pub(super) mod related;
pub(super) mod schema;
pub(super) mod search;

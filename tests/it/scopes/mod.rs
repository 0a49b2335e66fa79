//! What a restricted caller can and cannot reach.

mod access;
mod barrier;
mod column_limits;
mod definitions;
mod grants;
mod leaks;
mod local_files;
mod safe_defaults;
mod system_tables;
mod tenants;
pub(crate) mod vault;

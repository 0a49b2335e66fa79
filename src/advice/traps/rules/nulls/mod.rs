//! Traps where ClickHouse has a type's default, and other databases have NULL.

pub(super) mod frame_edge;
pub(super) mod never_null;
pub(super) mod no_rows;

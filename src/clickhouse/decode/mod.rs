//! Reads ClickHouse's replies as they stream in.

pub(crate) mod decoder;
pub(crate) mod exact;
pub(super) mod reply;
pub(super) mod row_mask;
pub(crate) mod row_set;
pub(super) mod row_sink;
pub(crate) mod sink;
pub(super) mod typed_rows;
mod unmarked_error;
pub(super) mod values;

//! Traps in arithmetic and counting.

pub(super) mod casts;
pub(super) mod decimal_division;
pub(super) mod estimated_count;
pub(super) mod float32;
pub(super) mod rounding;
pub(super) mod wrapped_sum;

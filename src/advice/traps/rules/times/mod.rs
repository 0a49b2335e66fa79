//! Traps in dates and times.

pub(super) mod day_of_week;
pub(super) mod epoch_unit;
pub(super) mod last_day;
pub(super) mod out_of_range;

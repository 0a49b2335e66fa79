//! The parts of a query that a tool writes from arguments: fields, metrics, filters and time.
//!
//! All SQL made here reads one table, named as [`from_table`] names it.

mod choice;
mod clock;
mod field;
mod filters;
mod metrics;
mod operand;
mod source;
pub(crate) mod time_span;
mod window;

pub(super) use self::{
    choice::choose_clock,
    clock::Clock,
    field::Field,
    filters::conditions,
    metrics::Metric,
    source::{count_note, from_table, invalid, of_timezone, probe},
    window::{Window, span},
};

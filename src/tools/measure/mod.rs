//! The parts of a query that a tool writes from arguments: fields, metrics, filters and time.
//!
//! All SQL made here reads one [`Subject`], under the name [`ALIAS`].

mod choice;
mod clock;
pub(super) mod context;
pub(super) mod coverage;
mod date_key;
pub(super) mod duplicates;
mod field;
mod filters;
mod joins;
pub(super) mod labels;
mod metrics;
mod operand;
mod outline;
mod queries;
mod sample;
mod selection;
mod source;
mod subject;
pub(crate) mod time_span;
mod window;

pub(super) use self::{
    choice::{choose_clock, load_time_note},
    clock::Clock,
    context::context,
    date_key::{Question, are_dates},
    field::{Field, Reads},
    filters::{conditions, filtered},
    joins::is_join_alias,
    metrics::{Metric, Shape, find_origin},
    queries::{MAX_CELLS, Queries},
    source::{ALIAS, PROBE_TIME, count_note, invalid, of_timezone, probe},
    subject::{Origin, Subject},
    window::{Window, span},
};

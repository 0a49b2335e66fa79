//! What the server adds to an answer or an error to guide the caller.

mod empty_results;
mod hints;
mod notes;
mod traps;

//! Finding an incident, and reading its logs and traces.

mod patterns;
mod traces;

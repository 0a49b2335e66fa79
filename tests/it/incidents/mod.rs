//! Finding an incident, and reading its logs and traces.

mod anomalies;
mod patterns;
mod traces;

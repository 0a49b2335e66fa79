//! Logs, metrics, traces and the audit log.

mod audit;
mod log_secrets;
mod monitoring;
mod traces;

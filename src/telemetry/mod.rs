//! What operators see: JSON logs, Prometheus metrics, the audit log and traces.

pub(crate) mod audit;
mod connection_metrics;
mod json_lines;
pub(crate) mod logs;
mod metrics;
pub(crate) mod observer;
mod recorder;
pub(crate) mod traces;

pub(crate) use self::{
    connection_metrics::ConnectionMetrics,
    metrics::{Metrics, Outcome, ToolMetrics},
    recorder::Recorder,
};

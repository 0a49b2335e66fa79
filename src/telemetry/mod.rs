//! What operators see: JSON logs and Prometheus metrics.

mod connection_metrics;
mod json_lines;
pub(crate) mod logs;
mod metrics;

pub(crate) use connection_metrics::ConnectionMetrics;
pub(crate) use metrics::{Metrics, Outcome, ToolMetrics};

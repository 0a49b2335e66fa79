//! What operators see: JSON logs and Prometheus metrics.

pub(crate) mod logs;
mod metrics;

pub(crate) use metrics::{Metrics, Outcome, ToolMetrics};

//! The metrics that one connection's pool and executors write to.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use prometheus::{Histogram, IntCounter, IntGauge};

use super::metrics::{ByOutcome, Metrics, Outcome};

pub(crate) struct ConnectionMetrics {
    queries: ByOutcome,
    query_duration: Histogram,
    rows_read: IntCounter,
    bytes_read: IntCounter,
    queue_wait: Histogram,
    up: IntGauge,
    is_known_up: AtomicBool,
    pub(crate) queue_depth: IntGauge,
    pub(crate) queue_capacity: IntGauge,
    pub(crate) executors: IntGauge,
    pub(crate) executors_busy: IntGauge,
}

impl ConnectionMetrics {
    pub(crate) fn new(metrics: &Metrics, name: &str) -> Self {
        let each = &metrics.by_connection;
        Self {
            queries: ByOutcome::new(Outcome::all(), |outcome| {
                each.queries.with_label_values(&[name, outcome])
            }),
            query_duration: each.query_duration.with_label_values(&[name]),
            rows_read: metrics.rows_read.clone(),
            bytes_read: each.bytes_read.with_label_values(&[name]),
            queue_wait: metrics.queue_wait.clone(),
            up: each.up.with_label_values(&[name]),
            is_known_up: false.into(),
            queue_depth: each.queue_depth.with_label_values(&[name]),
            queue_capacity: each.queue_capacity.with_label_values(&[name]),
            executors: each.executors.with_label_values(&[name]),
            executors_busy: each.executors_busy.with_label_values(&[name]),
        }
    }

    pub(crate) fn record_wait(&self, took: Duration) {
        self.queue_wait.observe(took.as_secs_f64());
    }

    pub(crate) fn record_query(&self, outcome: Outcome, took: Duration, rows: u64, bytes: u64) {
        self.queries.count(outcome);
        self.query_duration.observe(took.as_secs_f64());
        self.rows_read.inc_by(rows);
        self.bytes_read.inc_by(bytes);
        match outcome {
            Outcome::Ok => self.record_health(true),
            _ => self.is_known_up.store(false, Ordering::Relaxed),
        }
    }

    pub(crate) fn record_health(&self, is_up: bool) {
        self.up.set(is_up.into());
        self.is_known_up.store(is_up, Ordering::Relaxed);
    }

    /// Whether the latest query or health check succeeded.
    pub(crate) fn is_known_up(&self) -> bool {
        self.is_known_up.load(Ordering::Relaxed)
    }
}

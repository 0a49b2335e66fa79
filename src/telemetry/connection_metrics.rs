//! One connection's own metrics. Each also counts towards the total that has no `connection` label,
//! so a query written for one connection still gets one series.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use prometheus::{Histogram, IntCounter, IntGauge};

use super::metrics::{ByOutcome, Metrics, Outcome};

/// One connection's part of a gauge.
pub(crate) struct Part {
    own: IntGauge,
    total: IntGauge,
}

impl Part {
    pub(crate) fn set(&self, value: usize) {
        self.total.add(value as i64 - self.own.get());
        self.own.set(value as i64);
    }
}

pub(crate) struct ConnectionMetrics {
    totals: Arc<Metrics>,
    queries: ByOutcome,
    query_duration: Histogram,
    bytes_read: IntCounter,
    up: IntGauge,
    is_known_up: AtomicBool,
    pub(crate) queue_depth: Part,
    pub(crate) queue_capacity: Part,
    pub(crate) executors: Part,
    pub(crate) executors_busy: Part,
}

impl ConnectionMetrics {
    pub(crate) fn new(totals: Arc<Metrics>, name: &str) -> Self {
        let each = &totals.by_connection;
        let part = |own: &prometheus::IntGaugeVec, total: &IntGauge| Part {
            own: own.with_label_values(&[name]),
            total: total.clone(),
        };
        Self {
            queries: ByOutcome::new(Outcome::all(), |outcome| {
                each.queries.with_label_values(&[name, outcome])
            }),
            query_duration: each.query_duration.with_label_values(&[name]),
            bytes_read: each.bytes_read.with_label_values(&[name]),
            up: each.up.with_label_values(&[name]),
            is_known_up: false.into(),
            queue_depth: part(&each.queue_depth, &totals.queue_depth),
            queue_capacity: part(&each.queue_capacity, &totals.queue_capacity),
            executors: part(&each.executors, &totals.executors),
            executors_busy: part(&each.executors_busy, &totals.executors_busy),
            totals,
        }
    }

    pub(crate) fn record_wait(&self, took: Duration) {
        self.totals.queue_wait.observe(took.as_secs_f64());
    }

    pub(crate) fn record_query(&self, outcome: Outcome, took: Duration, rows: u64, bytes: u64) {
        let totals = &self.totals;
        [&self.queries, &totals.queries].iter().for_each(|it| it.count(outcome));
        for histogram in [&self.query_duration, &totals.query_duration] {
            histogram.observe(took.as_secs_f64());
        }
        [&self.bytes_read, &totals.bytes_read].iter().for_each(|it| it.inc_by(bytes));
        totals.rows_read.inc_by(rows);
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

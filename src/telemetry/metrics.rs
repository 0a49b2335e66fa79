//! Every metric. Labels come from fixed lists and the configuration, never from a caller.

use std::time::Duration;

use prometheus::{
    Histogram, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Opts,
    Registry, Result, TextEncoder, core::Collector,
};

use crate::error::Kind;

/// How a call or a query ended.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Outcome {
    Ok,
    Cancelled,
    Failed(Kind),
}

impl Outcome {
    pub(super) fn all() -> impl Iterator<Item = Self> {
        [Self::Ok, Self::Cancelled].into_iter().chain(Kind::ALL.map(Self::Failed))
    }

    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Cancelled => "cancelled",
            Self::Failed(kind) => kind.as_str(),
        }
    }

    /// The `error` field of a log line.
    pub(crate) fn error(self) -> Option<&'static str> {
        (self != Self::Ok).then(|| self.as_str())
    }
}

/// Counters made up front, so that `rate()` sees the first failure of each kind.
#[derive(Clone)]
pub(super) struct ByOutcome(Vec<(Outcome, IntCounter)>);

impl ByOutcome {
    pub(super) fn new(
        outcomes: impl Iterator<Item = Outcome>,
        counter: impl Fn(&str) -> IntCounter,
    ) -> Self {
        Self(outcomes.map(|outcome| (outcome, counter(outcome.as_str()))).collect())
    }

    pub(super) fn count(&self, outcome: Outcome) {
        if let Some((_, counter)) = self.0.iter().find(|(other, _)| *other == outcome) {
            counter.inc();
        }
    }
}

pub(crate) struct ToolMetrics {
    calls: ByOutcome,
    refusals: ByOutcome,
    duration: Histogram,
}

impl ToolMetrics {
    pub(crate) fn record(&self, outcome: Outcome, took: Duration) {
        self.calls.count(outcome);
        self.refusals.count(outcome);
        self.duration.observe(took.as_secs_f64());
    }
}

/// The metrics that have the label `connection`.
pub(super) struct ByConnection {
    pub(super) up: IntGaugeVec,
    pub(super) queries: IntCounterVec,
    pub(super) query_duration: HistogramVec,
    pub(super) bytes_read: IntCounterVec,
    pub(super) queue_depth: IntGaugeVec,
    pub(super) queue_capacity: IntGaugeVec,
    pub(super) executors: IntGaugeVec,
    pub(super) executors_busy: IntGaugeVec,
}

pub(crate) struct Metrics {
    registry: Registry,
    pub(super) by_connection: ByConnection,
    calls: IntCounterVec,
    call_duration: HistogramVec,
    refusals: ByOutcome,
    pub(crate) unauthenticated: IntCounter,
    pub(crate) unscoped: IntCounter,
    pub(crate) sessions_refused: IntCounter,
    pub(crate) too_large: IntCounter,
    pub(super) rows_read: IntCounter,
    pub(super) queue_wait: Histogram,
    pub(crate) cache_hits: IntCounter,
    pub(crate) cache_misses: IntCounter,
    pub(crate) cache_evictions: IntCounter,
    pub(crate) cache_entries: IntGauge,
    pub(crate) sessions: IntGauge,
    pub(crate) audit_failures: IntCounter,
    pub(crate) exports: IntCounter,
    pub(crate) export_bytes: IntCounter,
    pub(crate) export_downloads: IntCounter,
    pub(crate) export_disk_bytes: IntGauge,
}

impl Metrics {
    pub(crate) fn new(registry: Registry, timeout: Duration) -> Result<Self> {
        let opts = |name: &str, help: &str| Opts::new(name, help).namespace("clickhouse_mcp");
        let timed = |name, help| HistogramOpts::from(opts(name, help)).buckets(buckets(timeout));
        let counter = |name, help| add(&registry, IntCounter::with_opts(opts(name, help)));
        let counters =
            |name, help, labels| add(&registry, IntCounterVec::new(opts(name, help), labels));
        let gauge = |name, help| add(&registry, IntGauge::with_opts(opts(name, help)));

        let build =
            opts("build_info", "Always 1.").const_label("version", env!("CARGO_PKG_VERSION"));
        add(&registry, IntGauge::with_opts(build))?.set(1);
        #[cfg(target_os = "linux")]
        registry.register(Box::new(prometheus::process_collector::ProcessCollector::for_self()))?;

        let refusals = counters("refusals_total", "Calls and requests turned away.", &["kind"])?;
        let refused = Kind::ALL.into_iter().filter(|kind| kind.is_refusal());
        let call_duration = timed("tool_call_duration_seconds", "Time from a call to its answer.");
        const EACH: &[&str] = &["connection"];
        let gauges = |name, help| add(&registry, IntGaugeVec::new(opts(name, help), EACH));
        let query_duration = timed("query_duration_seconds", "Time a query spent in ClickHouse.");
        let queue_wait = timed("queue_wait_seconds", "Time a query waited for an executor.");
        let by_connection = ByConnection {
            up: gauges("connection_up", "1 if ClickHouse answered when last asked.")?,
            queries: counters(
                "queries_total",
                "Queries sent to ClickHouse.",
                &["connection", "outcome"],
            )?,
            query_duration: add(&registry, HistogramVec::new(query_duration, EACH))?,
            bytes_read: counters(
                "bytes_read_total",
                "Bytes that ClickHouse reported reading.",
                EACH,
            )?,
            queue_depth: gauges("queue_depth", "Queries waiting for an executor.")?,
            queue_capacity: gauges("queue_capacity", "Queries that may wait.")?,
            executors: gauges("executors", "Executors in the pool.")?,
            executors_busy: gauges("executors_busy", "Executors running a query.")?,
        };
        Ok(Self {
            by_connection,
            calls: counters("tool_calls_total", "Tool calls.", &["tool", "outcome"])?,
            call_duration: add(&registry, HistogramVec::new(call_duration, &["tool"]))?,
            refusals: ByOutcome::new(refused.map(Outcome::Failed), |kind| {
                refusals.with_label_values(&[kind])
            }),
            unauthenticated: refusals.with_label_values(&["unauthenticated"]),
            unscoped: refusals.with_label_values(&["no_scope"]),
            sessions_refused: refusals.with_label_values(&["too_many_sessions"]),
            too_large: refusals.with_label_values(&["too_large"]),
            rows_read: counter("rows_read_total", "Rows that ClickHouse reported reading.")?,
            queue_wait: add(&registry, Histogram::with_opts(queue_wait))?,
            cache_hits: counter("cache_hits_total", "Results served from the cache.")?,
            cache_misses: counter("cache_misses_total", "Results not found in the cache.")?,
            cache_evictions: counter(
                "cache_evictions_total",
                "Live results dropped to make room.",
            )?,
            cache_entries: gauge("cache_entries", "Results in the cache.")?,
            sessions: gauge("sessions", "Open sessions.")?,
            audit_failures: counter(
                "audit_failures_total",
                "Failures to write the audit log, and calls refused for them.",
            )?,
            exports: counter("exports_total", "Files exported.")?,
            export_bytes: counter("export_bytes_total", "Bytes of the files exported.")?,
            export_downloads: counter("export_downloads_total", "Downloads begun.")?,
            export_disk_bytes: gauge("export_disk_bytes", "Disk space that exports take.")?,
            registry,
        })
    }

    pub(crate) fn for_tool(&self, tool: &str) -> ToolMetrics {
        ToolMetrics {
            calls: ByOutcome::new(Outcome::all(), |outcome| {
                self.calls.with_label_values(&[tool, outcome])
            }),
            refusals: self.refusals.clone(),
            duration: self.call_duration.with_label_values(&[tool]),
        }
    }

    /// Removes the series of a tool that is no longer defined.
    pub(crate) fn forget_tool(&self, tool: &str) {
        Outcome::all().for_each(|it| _ = self.calls.remove_label_values(&[tool, it.as_str()]));
        let _ = self.call_duration.remove_label_values(&[tool]);
    }

    pub(crate) fn render(&self) -> Result<String> {
        TextEncoder.encode_to_string(&self.registry.gather())
    }
}

fn add<C: Collector + Clone + 'static>(registry: &Registry, metric: Result<C>) -> Result<C> {
    let metric = metric?;
    registry.register(Box::new(metric.clone()))?;
    Ok(metric)
}

/// From a cache hit to well past the timeout, so that a timed-out call has a finite bucket.
fn buckets(timeout: Duration) -> Vec<f64> {
    let mut bounds = vec![
        0.00025, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0,
    ];
    while let Some(last) = bounds.last().filter(|last| **last < 2.0 * timeout.as_secs_f64()) {
        bounds.push(last * 2.0);
    }
    bounds
}

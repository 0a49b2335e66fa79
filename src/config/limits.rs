//! The limits on time, concurrency, size and the cache.

use std::time::Duration;

use super::variables::Variables;

#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub(crate) timeout: Duration,
    /// The most that a call may ask for.
    pub(crate) longest_timeout: Duration,
    pub(crate) workers: usize,
    pub(crate) queue_depth: usize,
    pub(crate) result_bytes: usize,
    pub(crate) cache_ttl: Duration,
    pub(crate) cache_entries: usize,
    pub(crate) shutdown: Duration,
    /// Whether tables may be read unasked, to learn their values and joins.
    pub(crate) may_learn: bool,
}

impl Limits {
    pub(super) fn read(env: &mut Variables) -> Self {
        const LONGEST: &str = "CLICKHOUSE_MCP_MAX_QUERY_TIMEOUT";
        let timeout =
            env.seconds("CLICKHOUSE_MCP_QUERY_TIMEOUT").unwrap_or(Duration::from_secs(30));
        let longest_timeout = env.seconds(LONGEST).unwrap_or(timeout);
        if longest_timeout < timeout {
            let seconds = timeout.as_secs_f64();
            env.fault(
                LONGEST,
                format!("is below CLICKHOUSE_MCP_QUERY_TIMEOUT, which is {seconds}"),
            );
        }
        Self {
            timeout,
            longest_timeout,
            workers: 16,
            queue_depth: 256,
            result_bytes: env
                .number("CLICKHOUSE_MCP_MAX_RESULT_BYTES", 1000..=100_000_000)
                .unwrap_or(50_000),
            cache_ttl: Duration::from_millis(
                env.number("CACHE_TTL_MS", 0..=u32::MAX.into()).unwrap_or(60_000),
            ),
            cache_entries: env.number("CACHE_MAX_ENTRIES", 0..=1_000_000).unwrap_or(100),
            shutdown: env
                .seconds("CLICKHOUSE_MCP_SHUTDOWN_TIMEOUT")
                .unwrap_or(Duration::from_secs(10)),
            may_learn: env.switch("CLICKHOUSE_MCP_VALUE_INDEX").unwrap_or(true),
        }
        .with_pool(env)
    }

    /// With the limits that each connection may set for itself.
    pub(super) fn with_pool(self, env: &mut Variables) -> Self {
        let workers = env.number("CLICKHOUSE_MCP_MAX_WORKERS", 1..=4096);
        let queue_depth = env.number("CLICKHOUSE_MCP_QUEUE_DEPTH", 0..=100_000);
        Self {
            workers: workers.unwrap_or(self.workers),
            queue_depth: queue_depth.unwrap_or(self.queue_depth),
            ..self
        }
    }
}

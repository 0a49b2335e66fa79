//! Where exports go, and their limits.

use std::{path::PathBuf, time::Duration};

use url::Url;

use super::variables::Variables;

const FOLDER: &str = "CLICKHOUSE_MCP_EXPORT_DIR";
const PUBLIC_URL: &str = "CLICKHOUSE_MCP_PUBLIC_URL";
/// Far above any use, and low enough that no sum of limits overflows.
pub(crate) const HIGHEST_EXPORT_LIMIT: usize = usize::MAX >> 12;

#[derive(Clone)]
pub(crate) struct ExportConfig {
    /// Absolute. `None` if exports are off.
    pub(crate) folder: Option<PathBuf>,
    /// With no `/` at its end.
    pub(crate) public_url: Option<String>,
    /// For callers who have no scope.
    pub(crate) max_rows: usize,
    pub(crate) file_bytes: u64,
    pub(crate) disk_bytes: u64,
    pub(crate) ttl: Duration,
}

impl ExportConfig {
    pub(super) fn read(env: &mut Variables) -> Self {
        let bytes = 1000..=HIGHEST_EXPORT_LIMIT as u64;
        let rows = env.number("CLICKHOUSE_MCP_MAX_EXPORT_ROWS", 1..=HIGHEST_EXPORT_LIMIT);
        let file_bytes = env.number("CLICKHOUSE_MCP_MAX_EXPORT_BYTES", bytes.clone());
        let disk_bytes = env.number("CLICKHOUSE_MCP_EXPORT_DISK_BYTES", bytes);
        let seconds = env.number("CLICKHOUSE_MCP_EXPORT_TTL", 1..=365 * 86_400);
        Self {
            folder: folder(env),
            public_url: public_url(env),
            max_rows: rows.unwrap_or(100_000_000),
            file_bytes: file_bytes.unwrap_or(2_000_000_000),
            disk_bytes: disk_bytes.unwrap_or(10_000_000_000),
            ttl: Duration::from_secs(seconds.unwrap_or(3600)),
        }
    }

    /// The demo's files outlive it, so they cannot go in its own folder.
    pub(crate) fn turn_on_for_demo(&mut self) {
        let usual = || Some(dirs::cache_dir()?.join(env!("CARGO_PKG_NAME")).join("exports"));
        self.folder = self.folder.take().or_else(usual);
    }
}

fn folder(env: &mut Variables) -> Option<PathBuf> {
    std::path::absolute(env.path(FOLDER)?)
        .map_err(|error| env.fault(FOLDER, format!("is no path: {error}")))
        .ok()
}

fn public_url(env: &mut Variables) -> Option<String> {
    let url = Url::parse(&env.text(PUBLIC_URL)?).ok().filter(|url| {
        matches!(url.scheme(), "http" | "https")
            && url.username().is_empty()
            && url.password().or(url.query()).or(url.fragment()).is_none()
    });
    if url.is_none() {
        env.fault(PUBLIC_URL, "must be like https://mcp.example.com, with no login or query");
    }
    Some(url?.as_str().trim_end_matches('/').into())
}

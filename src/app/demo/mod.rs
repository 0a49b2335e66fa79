//! `--demo`: an embedded ClickHouse with a generated shop in it.
//!
//! The engine runs in a child process, as this same program's hidden `engine` command. The two
//! talk through a private folder: we write `config.xml`, `users.xml` and `start.sql`, and it writes
//! `port` once it is listening, or `error`.

#[cfg(target_os = "linux")]
mod confine;
#[cfg(unix)]
mod download;
#[cfg(unix)]
pub(crate) mod engine;

use std::{fs, io, path::Path, process::Stdio, time::Duration};

use tempfile::TempDir;
use tokio::process::{Child, Command};
use url::Url;

use crate::{
    config::{ClickHouseConfig, Config, Login, TlsConfig},
    error::{Kind, Result},
};

/// The release of libchdb that the demo is made for.
pub(crate) const DATABASE: &str = "shop";
const VERSION: &str = "26.7.3-stable.1";

/// In clickhouse-local, the database `default` takes any file's path as a table's name.
const FINISH: &str = "DROP DATABASE default;";

/// Says what to do instead, where the demo cannot run.
pub(crate) fn check_available(config: &Config) -> Result<(), String> {
    const INSTEAD: &str = "leave out --demo and set CLICKHOUSE_URL to a ClickHouse server";
    if cfg!(windows) {
        Err(format!(
            "--demo is not available on Windows, for which its embedded ClickHouse (libchdb) is not built. Run the Linux build in WSL, or {INSTEAD}."
        ))
    } else if cfg!(all(target_os = "linux", target_arch = "x86_64")) || config.libchdb.is_some() {
        Ok(())
    } else {
        Err(format!(
            "--demo fetches its embedded ClickHouse only on x86-64 Linux. Fetch @chdb/lib-<platform>@{VERSION} with `npm pack`, unpack it, and set CLICKHOUSE_MCP_LIBCHDB to its libchdb file; or {INSTEAD}."
        ))
    }
}

/// The engine ends when this is dropped, or when our process dies in any way: either closes its stdin.
pub(crate) struct Demo {
    child: Child,
    folder: TempDir,
    /// The accounts have no passwords, so other local users must not reach the listener. It answers
    /// only under this path, which is in no command line.
    secret: String,
}

impl Demo {
    /// Replaces whatever was configured: none of it applies to the embedded engine.
    pub(crate) fn configure(config: &mut ClickHouseConfig) {
        config.urls.clear();
        config.database = DATABASE.into();
        config.login = Login { user: "demo".into(), password: String::new(), role: None };
        config.tls = TlsConfig::default();
    }

    pub(crate) fn start(library: Option<&Path>) -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = builder.prefix("clickhouse-mcp-demo-").tempdir()?;
        let secret = uuid::Uuid::new_v4().simple().to_string();
        fs::write(
            folder.path().join("config.xml"),
            include_str!("config.xml").replace("SECRET", &secret),
        )?;
        fs::write(folder.path().join("users.xml"), include_str!("users.xml"))?;
        fs::write(folder.path().join("start.sql"), [include_str!("shop.sql"), FINISH].concat())?;
        let mut command = Command::new(std::env::current_exe()?);
        command
            .env("TZ", "UTC")
            .args(["engine", "--confined"])
            .arg(folder.path())
            .args(library.map(std::path::absolute).transpose()?);
        // In a group of its own, Ctrl-C does not end it before our calls have drained.
        #[cfg(unix)]
        command.process_group(0);
        let child = command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn()?;
        Ok(Self { child, folder, secret })
    }

    /// Waits until the engine is listening.
    pub(crate) async fn url(&mut self) -> Result<Url> {
        let read = |name| fs::read_to_string(self.folder.path().join(name)).unwrap_or_default();
        while matches!(self.child.try_wait(), Ok(None)) {
            if let Some(port) = read("port").strip_suffix('\n')
                && let Ok(url) = format!("http://127.0.0.1:{port}/{}", self.secret).parse()
            {
                tracing::info!(event = "demo_ready");
                return Ok(url);
            }
            tokio::time::sleep(Duration::from_millis(25)).await;
        }
        let error = Kind::Unavailable
            .because(format!("The demo ClickHouse did not start. {}", read("error")).trim_end());
        tracing::error!(event = "demo_failed", error = error.message);
        Err(error.hint("Put that right, and restart the server."))
    }
}

//! Which ClickHouse the tests run on, and how its process is started.

use std::{
    fmt, fs,
    net::{TcpListener, TcpStream},
    path::Path,
    process::{Child, Command, Stdio},
    sync::{
        LazyLock,
        atomic::{AtomicU16, Ordering},
    },
    time::Duration,
};

use super::BINARY;

/// Chosen by `TEST_CLICKHOUSE`.
pub(crate) static ENGINE: LazyLock<Engine> = LazyLock::new(|| {
    let name = std::env::var("TEST_CLICKHOUSE").unwrap_or_default();
    let chosen = ENGINES.into_iter().find(|engine| name.is_empty() || name == engine.to_string());
    chosen.expect("TEST_CLICKHOUSE must be 24.8, 25.8, 26.7 or 26.11")
});

/// The first is the default.
const ENGINES: [Engine; 4] = [Engine::V26_7, Engine::V26_11, Engine::V25_8, Engine::V24_8];

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Engine {
    version: (u32, u32),
    program: Program,
}

#[derive(Clone, Copy, PartialEq)]
enum Program {
    /// The full server in this release of PyPI's chdb.
    FullServer(&'static str),
    /// The clickhouse-local that `--demo` runs.
    Embedded,
    /// The clickhouse-local in this release of PyPI's chdb-core.
    Local(&'static str),
}

impl Engine {
    pub(crate) const V24_8: Self = Self { version: (24, 8), program: Program::FullServer("2.1.1") };
    pub(crate) const V25_8: Self = Self { version: (25, 8), program: Program::FullServer("3.7.2") };
    pub(crate) const V26_7: Self = Self { version: (26, 7), program: Program::Embedded };
    pub(crate) const V26_11: Self = Self { version: (26, 11), program: Program::Local("26.11.1") };

    pub(crate) fn at_least(self, year: u32, month: u32) -> bool {
        self.version >= (year, month)
    }

    /// Whether a line of SQL ends with a comment such as `-- needs 25.8`, which names the oldest of
    /// our engines that can run it, and this one is older.
    pub(crate) fn is_too_old_for(self, sql: &str) -> bool {
        let is_needed = |engine: &Self| sql.ends_with(&format!("-- needs {engine}"));
        ENGINES.iter().any(|engine| is_needed(engine) && self.version < engine.version)
    }

    /// Only a full server has a native port, and `CREATE USER`, `CREATE ROLE` and `GRANT`.
    pub(crate) fn is_full_server(self) -> bool {
        matches!(self.program, Program::FullServer(_))
    }

    /// Starts on the `config.xml` in `folder`, and returns once `port` is open. The process ends
    /// when its stdin does, and so never outlives the tests.
    pub(super) fn spawn(self, folder: &Path, port: u16) -> Child {
        let mut command = match self.program {
            Program::FullServer(release) => full_server(folder, release),
            Program::Embedded => embedded(folder),
            Program::Local(release) => from_wheel("local_server.py", release, folder),
        };
        command.env("TZ", "UTC").stdin(Stdio::piped()).stdout(Stdio::null());
        let mut child = command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        // No bound here: the first start downloads the engine.
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            let error = || fs::read_to_string(folder.join("error")).unwrap_or_default();
            assert!(child.try_wait().unwrap().is_none(), "{self} did not start: {}", error());
            std::thread::sleep(Duration::from_millis(20));
        }
        child
    }
}

impl fmt::Display for Engine {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}.{}", self.version.0, self.version.1)
    }
}

fn embedded(folder: &Path) -> Command {
    fs::write(folder.join("start.sql"), "").unwrap();
    let library = std::env::var_os("CLICKHOUSE_MCP_LIBCHDB").filter(|path| !path.is_empty());
    let mut command = Command::new(BINARY);
    command.arg("engine").arg(folder).args(library);
    command
}

fn full_server(folder: &Path, release: &str) -> Command {
    let config = include_str!("../../data/full_server.xml");
    let config = config.replace("FOLDER", folder.to_str().unwrap());
    fs::write(folder.join("config.d/0-full-server.xml"), config).unwrap();
    from_wheel("full_server.py", release, folder)
}

fn from_wheel(script: &str, release: &str, folder: &Path) -> Command {
    let cache = dirs::cache_dir().unwrap().join("clickhouse-mcp-server-tests");
    let mut command = Command::new("python3");
    command.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/it/support/wheels").join(script));
    command.arg(release).arg(cache).current_dir(folder);
    command.stderr(fs::File::create(folder.join("error")).unwrap());
    command
}

/// A port for a config file. It lies below those that the system hands out, so that no connection
/// takes it before the server starts, or while the server is down.
pub(crate) fn free_port() -> u16 {
    static NEXT: LazyLock<AtomicU16> = LazyLock::new(|| fastrand::u16(20_000..31_000).into());
    let mut ports = std::iter::repeat_with(|| NEXT.fetch_add(1, Ordering::Relaxed));
    ports.find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}

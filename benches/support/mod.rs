//! What the benchmarks share with the tests, and a way to weigh a server's process.

#[allow(dead_code, unused_imports)]
#[path = "../../tests/it/support/mod.rs"]
mod tests;

use std::{
    fs::{self, File},
    net::{TcpListener, TcpStream},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

pub(crate) use self::tests::*;

/// A server with scopes must have one under this key.
pub(crate) const KEY: &str = "bench-key";

/// A server on loopback, with its log in a file. The figures come from Linux's `/proc`.
pub(crate) struct Process {
    child: Child,
    pub(crate) address: String,
    /// From the spawn to the answer to `initialize`.
    pub(crate) start_time: Duration,
}

impl Process {
    /// `command` is given the port to listen on.
    pub(crate) fn start(name: &str, command: impl FnOnce(u16) -> Command) -> Self {
        Self::reached_by(name, command, str::to_owned)
    }

    /// `route` is given the address that it listens on, and returns the one for clients.
    pub(crate) fn reached_by(
        name: &str,
        command: impl FnOnce(u16) -> Command,
        route: impl FnOnce(&str) -> String,
    ) -> Self {
        let free = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let address = route(&free.to_string());
        let log_path = scratch(&format!("{name}.log"));
        let (log, mut command) = (File::create(&log_path).unwrap(), command(free.port()));
        command.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log);
        let client =
            HttpClient::stateless(&address).header("Authorization", &format!("Bearer {KEY}"));
        let started = Instant::now();
        let child = command.spawn().unwrap();
        let mut process = Self { child, address, start_time: Duration::ZERO };
        while TcpStream::connect(free).is_err() {
            assert!(process.child.try_wait().unwrap().is_none(), "see {}", log_path.display());
            std::thread::sleep(Duration::from_micros(500));
        }

        assert_eq!(client.send("POST", initialize()).status(), 200);
        process.start_time = started.elapsed();
        process
    }

    pub(crate) fn ours(setup: Setup) -> Self {
        let setup = setup.with_binary_from("BENCH_BINARY");
        Self::start("ours", |port| setup.args(&["--http", &port.to_string()]).0)
    }

    pub(crate) fn client(&self) -> HttpClient {
        HttpClient::stateless(&self.address)
    }

    pub(crate) fn client_with_key(&self) -> HttpClient {
        self.client().header("Authorization", &format!("Bearer {KEY}"))
    }

    pub(crate) fn reload(&self) {
        use rustix::process::{Pid, Signal, kill_process};
        kill_process(Pid::from_child(&self.child), Signal::HUP).unwrap();
    }

    /// Sends SIGTERM, and waits for its orderly end.
    pub(crate) fn stop(mut self) {
        use rustix::process::{Pid, Signal, kill_process};
        kill_process(Pid::from_child(&self.child), Signal::TERM).unwrap();
        assert!(self.child.wait().unwrap().success());
    }

    fn file(&self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.child.id()).into()
    }

    /// User and system time of all threads.
    pub(crate) fn cpu_time(&self) -> Duration {
        let stat = fs::read_to_string(self.file("stat")).unwrap();
        let fields = stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(2);
        // Linux reports these in hundredths of a second.
        Duration::from_millis(fields.map(|ticks| ticks.parse::<u64>().unwrap() * 10).sum())
    }

    /// How long its threads have been on a core, and how long they have waited for one.
    pub(crate) fn running_and_queued(&self) -> [Duration; 2] {
        let mut totals = [Duration::ZERO; 2];
        for thread in fs::read_dir(self.file("task")).unwrap() {
            // A thread may have ended since it was listed.
            let figures = fs::read_to_string(thread.unwrap().path().join("schedstat"));
            for (total, figure) in totals.iter_mut().zip(figures.unwrap_or_default().split(' ')) {
                *total += Duration::from_nanos(figure.parse().unwrap());
            }
        }
        totals
    }

    pub(crate) fn megabytes(&self, field: &str) -> f64 {
        megabytes(self.child.id(), field)
    }

    pub(crate) fn descriptors(&self) -> usize {
        fs::read_dir(self.file("fd")).unwrap().count()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

/// `VmRSS` is what is resident now, and `VmHWM` the most that ever was.
pub(crate) fn megabytes(process_id: u32, field: &str) -> f64 {
    let status = fs::read_to_string(format!("/proc/{process_id}/status")).unwrap();
    let line = status.lines().find(|line| line.starts_with(field)).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() * 1024.0 / 1e6
}

/// A path under `target/tmp`.
pub(crate) fn scratch(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(name)
}

/// The value that `share` of them are at or below.
pub(crate) fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[((values.len() as f64 * share).ceil() as usize).max(1) - 1]
}

pub(crate) fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    quantile(values, 0.5)
}

/// How many milliseconds `work` takes.
pub(crate) fn milliseconds(work: impl FnOnce()) -> f64 {
    let started = Instant::now();
    work();
    started.elapsed().as_secs_f64() * 1000.0
}

//! The audit log: a line for each call, written before its answer is sent.
//!
//! Unlike the log on stderr it drops nothing. While it cannot be written, lines wait in memory and
//! no call runs.

mod file;
mod line;
mod queue;
mod refused_tokens;
pub(crate) mod trail;
mod writer;

use std::{
    path::Path,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use prometheus::IntCounter;
use tokio::{
    sync::oneshot,
    time::{sleep_until, timeout},
};

pub(crate) use self::line::{Event, Line, QueryRecord, QueryUse, StatementRecord};
use self::{
    file::AuditFile,
    queue::{Queue, Waiting},
    refused_tokens::{Allowance, Verdict},
    writer::Writer,
};
use crate::error::{Error, Kind, Result};

/// A write that takes longer counts as failed.
const WRITE_TIMEOUT: Duration = Duration::from_secs(5);
/// How long shutdown waits for the last lines.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Debug, thiserror::Error)]
pub(crate) enum OpenError {
    #[error(
        "CLICKHOUSE_MCP_AUDIT_LOG cannot be opened ({0}): {1}. Name a file that this user may read and write, in a folder that exists, or a pipe that has a reader."
    )]
    Unusable(String, std::io::Error),
    #[error(
        "CLICKHOUSE_MCP_AUDIT_LOG is this server's stdout, which carries MCP on stdio. Name a file."
    )]
    Stdout,
}

#[derive(Clone)]
pub(crate) struct AuditLog {
    queue: Arc<Queue>,
    refused_tokens: Arc<Mutex<Allowance>>,
}

impl AuditLog {
    /// Opens the file as serving would, and writes nothing.
    pub(crate) fn check(path: &Path) -> Result<(), OpenError> {
        AuditFile::open(path).map(drop).map_err(unusable(path))
    }

    pub(crate) fn open(
        path: &Path,
        is_stdio: bool,
        failures: IntCounter,
    ) -> Result<Self, OpenError> {
        let file = AuditFile::open(path).map_err(unusable(path))?;
        if is_stdio && file.is_stdout() {
            return Err(OpenError::Stdout);
        }
        let queue = Arc::new(Queue::new(failures));
        let writer = Writer::new(path.into(), file, queue.clone());
        let thread = std::thread::Builder::new().name("audit".into());
        thread.spawn(|| writer.run()).map_err(unusable(path))?;
        Ok(Self { queue, refused_tokens: Arc::default() })
    }

    /// Whether a new call may run.
    pub(crate) fn admit(&self) -> Result<()> {
        let mut state = self.queue.lock();
        if !state.is_failing && state.is_full() {
            self.queue.fail(&mut state, "Too many lines wait to be written.");
        }
        if state.is_failing { Err(unwritable()) } else { Ok(()) }
    }

    /// Returns once the line is in the file. On an error it is kept for later, and the call's
    /// answer must not be sent.
    pub(crate) async fn write(&self, line: Line) -> Result<()> {
        let (written, wait) = oneshot::channel();
        let mut waiting =
            Waiting { line, written: Some(written), deadline: Instant::now() + WRITE_TIMEOUT };
        self.queue.change(|state| {
            if state.is_failing {
                waiting.withhold();
            }
            state.push(waiting);
        });
        match timeout(WRITE_TIMEOUT, wait).await {
            Ok(written) => written.map_err(|_| unwritable()),
            Err(_) => {
                self.queue
                    .change(|state| self.queue.fail(state, "A write has not finished in time."));
                Err(unwritable())
            }
        }
    }

    /// For a call whose caller has gone, so that there is no answer to hold back.
    pub(crate) fn write_later(&self, line: Line) {
        self.queue
            .change(|state| state.push(Waiting { line, written: None, deadline: Instant::now() }));
    }

    /// For a call that [`Self::admit`] refused. These can come without end, so once there is no
    /// room they are only counted.
    pub(crate) fn write_refusal(&self, mut line: Line) {
        self.queue.failures.inc();
        line.withhold();
        self.queue.change(|state| match state.is_full() {
            true => state.missing_lines += 1,
            false => state.push(Waiting { line, written: None, deadline: Instant::now() }),
        });
    }

    /// As [`Self::write`], for something that has not asked to be admitted.
    pub(crate) async fn admit_and_write(&self, line: Line) -> Result<()> {
        match self.admit() {
            Ok(()) => self.write(line).await,
            Err(error) => {
                self.write_refusal(line);
                Err(error)
            }
        }
    }

    /// Records that a genuine token was refused, or only counts it if too many have been.
    pub(crate) async fn write_refused_token(&self, caller: &str, reason: &'static str) {
        let verdict = self.allowance().take(caller);
        match verdict {
            Verdict::Write => {
                let line = Line {
                    caller: caller.into(),
                    outcome: Kind::Forbidden.as_str(),
                    reason,
                    ..Line::new(Event::TokenRefused)
                };
                // The request is refused whether or not its line could be written.
                let _ = self.admit_and_write(line).await;
            }
            Verdict::CountUntil(end) => {
                let log = self.clone();
                tokio::spawn(async move {
                    sleep_until(end).await;
                    log.write_token_gap();
                });
            }
            Verdict::Count => {}
        }
    }

    fn allowance(&self) -> MutexGuard<'_, Allowance> {
        self.refused_tokens.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn write_token_gap(&self) {
        let missing_lines = self.allowance().take_count();
        if missing_lines > 0 {
            let outcome = Kind::Forbidden.as_str();
            self.write_later(Line { missing_lines, outcome, ..Line::new(Event::Gap) });
        }
    }

    pub(crate) fn reopen(&self) {
        self.queue.change(|state| state.must_reopen = true);
    }

    /// Reopens the path only if the file has been renamed or deleted.
    pub(crate) fn reopen_if_moved(&self) {
        self.queue.change(|state| state.must_reopen_if_moved = true);
    }

    pub(crate) async fn close(&self) {
        self.write_token_gap();
        let (closed, wait) = oneshot::channel();
        self.queue.change(|state| state.closed = Some(closed));
        let _ = timeout(CLOSE_TIMEOUT, wait).await;
        let state = self.queue.lock();
        let count = state.unwritten + state.missing_lines;
        if count > 0 {
            let message = "The audit log could not be written. No answer was sent for these calls.";
            tracing::error!(event = "audit_lines_lost", count, message);
        }
    }
}

fn unusable(path: &Path) -> impl Fn(std::io::Error) -> OpenError {
    move |error| OpenError::Unusable(path.display().to_string(), error)
}

fn unwritable() -> Error {
    Kind::Unavailable
        .because("The server cannot write its audit log, and answers no call until it can.")
        .hint("Tell whoever runs the server; its log has the cause. Try again later.")
}

//! The thread that writes the audit log, so that a slow disk holds up nothing but its own lines.

use std::{
    io,
    path::PathBuf,
    sync::{Arc, PoisonError},
    time::{Duration, Instant},
};

use super::{
    file::AuditFile,
    line::{Event, Line},
    queue::{Queue, Waiting},
};

const RETRY_EVERY: Duration = Duration::from_millis(250);

pub(super) struct Writer {
    pub(super) path: PathBuf,
    pub(super) file: AuditFile,
    pub(super) queue: Arc<Queue>,
}

impl Writer {
    pub(super) fn run(mut self) {
        let queue = self.queue.clone();
        let mut state = queue.lock();
        loop {
            if std::mem::take(&mut state.must_reopen) {
                drop(state);
                self.rotate();
                state = queue.lock();
            } else if let Some(waiting) = state.lines.pop_front() {
                drop(state);
                self.write_or_keep(waiting);
                state = queue.lock();
            } else if state.missing_lines > 0 {
                let missing_lines = std::mem::take(&mut state.missing_lines);
                let mut line = Line { missing_lines, ..Line::new(Event::Gap) };
                line.withhold();
                state.push(Waiting { line, written: None, deadline: Instant::now() });
            } else if std::mem::take(&mut state.is_failing) {
                tracing::info!(event = "audit_resumed");
            } else if let Some(closed) = state.closed.take() {
                drop(state);
                self.sync();
                return closed.send(()).unwrap_or_default();
            } else {
                state = queue.changed.wait(state).unwrap_or_else(PoisonError::into_inner);
            }
        }
    }

    fn write_or_keep(&mut self, mut waiting: Waiting) {
        if Instant::now() >= waiting.deadline {
            waiting.withhold();
        }
        let result = self.append(&waiting.line.to_json());
        let mut state = self.queue.lock();
        match result {
            Ok(()) => {
                state.unwritten -= 1;
                state.bytes = state.bytes.saturating_sub(waiting.line.bytes());
                waiting.written.map(|written| written.send(()));
            }
            Err(error) => {
                state.lines.push_front(waiting);
                self.queue.fail(&mut state, &format!("{}: {error}", self.path.display()));
                drop(state);
                std::thread::sleep(RETRY_EVERY);
                // The cure may have been a new file or mount. If not, the next write says so.
                let _ = self.file.reopen(&self.path);
            }
        }
    }

    fn append(&mut self, line: &str) -> io::Result<()> {
        if self.file.is_deleted() {
            self.file.reopen(&self.path)?;
        }
        self.file.append(line)
    }

    fn rotate(&mut self) {
        self.sync();
        match self.file.reopen(&self.path) {
            Ok(()) => tracing::info!(event = "audit_reopened"),
            Err(error) => {
                self.queue.failures.inc();
                tracing::error!(
                    event = "audit_reopen_failed",
                    error = format!("{}: {error}", self.path.display()),
                    message = "Lines still go to the file that was open."
                );
            }
        }
    }

    fn sync(&self) {
        if let Err(error) = self.file.sync() {
            self.queue.failures.inc();
            let message = "Lines that were written may not have reached the disk.";
            tracing::error!(event = "audit_sync_failed", error = %error, message);
        }
    }
}

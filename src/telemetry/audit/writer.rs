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
    path: PathBuf,
    /// `None` once it is deleted, until there is a new one.
    file: Option<AuditFile>,
    queue: Arc<Queue>,
    /// Whether the last rotation failed, and was reported.
    is_unrotated: bool,
}

impl Writer {
    pub(super) fn new(path: PathBuf, file: AuditFile, queue: Arc<Queue>) -> Self {
        Self { path, file: Some(file), queue, is_unrotated: false }
    }

    pub(super) fn run(mut self) {
        let queue = self.queue.clone();
        let mut state = queue.lock();
        loop {
            if std::mem::take(&mut state.must_reopen) {
                drop(state);
                self.rotate();
                state = queue.lock();
            } else if std::mem::take(&mut state.must_reopen_if_moved) {
                drop(state);
                self.rotate_if_moved();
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
                let _ = self.reopen();
            }
        }
    }

    fn append(&mut self, line: &str) -> io::Result<()> {
        self.close_if_deleted();
        match &mut self.file {
            Some(file) => file.append(line),
            None => self.file.insert(AuditFile::open(&self.path)?).append(line),
        }
    }

    /// Windows may keep a deleted file's name taken for as long as it is open.
    fn close_if_deleted(&mut self) {
        self.file.take_if(|file| file.may_be_deleted(&self.path));
    }

    /// On failure, the file that was open stays so.
    fn reopen(&mut self) -> io::Result<()> {
        self.close_if_deleted();
        self.file = Some(AuditFile::open(&self.path)?.after(self.file.as_ref()));
        self.is_unrotated = false;
        Ok(())
    }

    fn rotate_if_moved(&mut self) {
        if self.file.as_ref().is_none_or(|file| file.has_left(&self.path))
            && (!self.is_unrotated || AuditFile::open(&self.path).is_ok())
        {
            self.rotate();
        }
    }

    fn rotate(&mut self) {
        self.sync();
        match self.reopen() {
            Ok(()) => tracing::info!(event = "audit_reopened"),
            Err(error) => {
                self.is_unrotated = true;
                self.queue.failures.inc();
                tracing::error!(
                    event = "audit_reopen_failed",
                    error = format!("{}: {error}", self.path.display()),
                    message = if self.file.is_some() {
                        "Lines still go to the file that was open."
                    } else {
                        "The old file is gone. The next line tries again."
                    }
                );
            }
        }
    }

    fn sync(&self) {
        if let Some(Err(error)) = self.file.as_ref().map(AuditFile::sync) {
            self.queue.failures.inc();
            let message = "Lines that were written may not have reached the disk.";
            tracing::error!(event = "audit_sync_failed", error = %error, message);
        }
    }
}

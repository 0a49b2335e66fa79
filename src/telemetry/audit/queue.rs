//! The lines that wait to be written, between the calls and the writer's thread.

use std::{
    collections::VecDeque,
    sync::{Condvar, Mutex, MutexGuard, PoisonError},
    time::Instant,
};

use prometheus::IntCounter;
use tokio::sync::oneshot;

use super::line::Line;

/// With this much waiting, no new call may run.
const MAX_BYTES: usize = 16 << 20;

pub(super) struct Waiting {
    pub(super) line: Line,
    /// Dropped unanswered if the line cannot be written now. `None` if no answer waits for it.
    pub(super) written: Option<oneshot::Sender<()>>,
    /// When its call stops waiting.
    pub(super) deadline: Instant,
}

impl Waiting {
    /// Has the call, if it still waits, answered with an error.
    pub(super) fn withhold(&mut self) {
        if self.written.take().is_some() {
            self.line.withhold();
        }
    }
}

#[derive(Default)]
pub(super) struct State {
    pub(super) lines: VecDeque<Waiting>,
    /// These two count the line that is being written as well.
    pub(super) unwritten: u64,
    pub(super) bytes: usize,
    /// Refusals whose lines there was no room for.
    pub(super) missing_lines: u64,
    pub(super) is_failing: bool,
    pub(super) must_reopen: bool,
    pub(super) must_reopen_if_moved: bool,
    /// Asks the writer to end once nothing waits.
    pub(super) closed: Option<oneshot::Sender<()>>,
}

impl State {
    pub(super) fn is_full(&self) -> bool {
        self.bytes >= MAX_BYTES
    }

    pub(super) fn push(&mut self, waiting: Waiting) {
        self.unwritten += 1;
        self.bytes += waiting.line.bytes();
        self.lines.push_back(waiting);
    }
}

pub(super) struct Queue {
    state: Mutex<State>,
    pub(super) changed: Condvar,
    pub(super) failures: IntCounter,
}

impl Queue {
    pub(super) fn new(failures: IntCounter) -> Self {
        Self { state: Mutex::default(), changed: Condvar::new(), failures }
    }

    /// Never held during I/O.
    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.lock());
        self.changed.notify_one();
    }

    /// Stops calls from running until the writer has caught up.
    pub(super) fn fail(&self, state: &mut State, error: &str) {
        self.failures.inc();
        state.lines.iter_mut().for_each(Waiting::withhold);
        if !std::mem::replace(&mut state.is_failing, true) {
            let message = "Calls are refused until the audit log can be written.";
            tracing::error!(event = "audit_failed", error, message);
        }
    }
}

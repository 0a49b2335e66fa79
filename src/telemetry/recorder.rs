//! Where calls are recorded beyond the log and the metrics, if the operator has asked for that.

use std::time::Duration;

use tokio_util::task::{TaskTracker, task_tracker::TaskTrackerToken};

use super::{audit::AuditLog, traces::Tracer};

/// The calls have been stopped by then, and need only be polled once more.
const LAST_CALLS_TIMEOUT: Duration = Duration::from_secs(1);

pub(crate) struct Recorder {
    pub(crate) audit: Option<AuditLog>,
    pub(crate) tracer: Option<Tracer>,
    unfinished: TaskTracker,
}

impl Recorder {
    pub(crate) fn new(audit: Option<AuditLog>, tracer: Option<Tracer>) -> Self {
        Self { audit, tracer, unfinished: TaskTracker::new() }
    }

    /// [`Self::close`] waits while this is held.
    pub(crate) fn hold(&self) -> Option<TaskTrackerToken> {
        (self.audit.is_some() || self.tracer.is_some()).then(|| self.unfinished.token())
    }

    /// Writes and sends what is left, within a bound.
    pub(crate) async fn close(&self) {
        self.unfinished.close();
        let _ = tokio::time::timeout(LAST_CALLS_TIMEOUT, self.unfinished.wait()).await;
        if let Some(audit) = &self.audit {
            audit.close().await;
        }
        if let Some(tracer) = &self.tracer {
            tracer.close();
        }
    }
}

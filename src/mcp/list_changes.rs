//! Tells one listening client when its own list of tools has changed.

use std::{sync::Arc, time::Duration};

use futures_util::future::OptionFuture;
use tokio::sync::watch;

use super::Service;
use crate::{auth::Caller, call::Call, tools::ListState};

/// A tool that waits for ClickHouse is tried again ever less often. Nothing else is polled, so an
/// idle client keeps no ClickHouse awake.
const FIRST_RETRY: Duration = Duration::from_secs(2);
const LAST_RETRY: Duration = Duration::from_secs(300);

pub(super) struct ListWatch {
    service: Arc<Service>,
    caller: Arc<Caller>,
    /// Only on stdio is there no request to authenticate again once a scope has changed.
    is_stdio: bool,
    changes: watch::Receiver<()>,
    /// What the client is taken to have. `None` once there is nothing more to tell it.
    known: Option<ListState>,
    retry: Duration,
}

impl ListWatch {
    pub(super) async fn start(service: Arc<Service>, caller: Arc<Caller>, is_stdio: bool) -> Self {
        let changes = service.toolbox.changes();
        let now = state(&service, &caller).await;
        let known = Some(service.toolbox.unfinished_list(&caller).unwrap_or(now));
        let mut watch = Self { service, caller, is_stdio, changes, known, retry: FIRST_RETRY };
        if known != Some(now) {
            watch.changes.mark_changed();
        }
        watch
    }

    /// Waits for the next change. False once the caller's scope is gone or, over HTTP, replaced.
    pub(super) async fn changed(&mut self) -> bool {
        while let Some(known) = self.known {
            let retry =
                OptionFuture::from(known.has_pending.then(|| tokio::time::sleep(self.retry)));
            tokio::select! {
                () = self.caller.revoked.cancelled(), if !self.is_stdio => {}
                _ = self.changes.changed() => {}
                Some(()) = retry => self.retry = LAST_RETRY.min(2 * self.retry),
            }
            let is_last = self.caller.revoked.is_cancelled() && !self.is_stdio;
            let now = match Box::pin(self.current_caller()).await {
                Some(caller) => {
                    self.caller = caller;
                    Some(state(&self.service, &self.caller).await)
                }
                None => None,
            };
            self.known = now.or(self.known).filter(|_| !is_last);
            // A token's new scope is known only when the token is next sent.
            let has_changed = match now {
                Some(now) => now.digest != known.digest,
                None => is_last && self.service.lists_can_change(),
            };
            if has_changed {
                return true;
            }
        }
        false
    }

    async fn current_caller(&self) -> Option<Arc<Caller>> {
        let authenticator = &self.service.authenticator;
        match (self.caller.revoked.is_cancelled(), self.is_stdio) {
            (false, _) => Some(self.caller.clone()),
            (true, true) => authenticator.process_caller().await.ok(),
            (true, false) => {
                authenticator.callers().into_iter().find(|it| it.identity == self.caller.identity)
            }
        }
    }
}

async fn state(service: &Service, caller: &Arc<Caller>) -> ListState {
    // Boxed, as every idle listener holds this future's room.
    Box::pin(service.toolbox.state(&Call::new(service.backend.clone(), caller.clone()))).await
}

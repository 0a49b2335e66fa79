//! HTTP sessions. Unlike rmcp's own, these are capped, belong to a caller, and keep no old replies.

use std::{
    cell::Cell,
    collections::HashMap,
    pin::Pin,
    sync::{Arc, Mutex, PoisonError},
    task::{Context, Poll},
    time::Duration,
};

use dashmap::DashMap;
use futures_util::{
    Stream, StreamExt,
    stream::{self, BoxStream},
};
use rmcp::{
    model::{
        ClientJsonRpcMessage, GetExtensions, ProtocolVersion, ServerJsonRpcMessage,
        ServerNotification, ToolListChangedNotification,
    },
    transport::streamable_http_server::session::{ServerSseMessage, SessionId, SessionManager},
};
use tokio_util::sync::CancellationToken;

use super::reply_router::{Channel, Replies, ReplyRouter};
use crate::{
    actors::Session,
    auth::Caller,
    mcp::{Service, list_changes::ListWatch},
};

/// An answer that is ready this soon goes out in one write with its headers.
const QUICK_ANSWER: Duration = Duration::from_millis(100);

/// An idle session outlasts its timeout by a quarter at most, and by no more than half a minute.
const SWEEPS_PER_TIMEOUT: u32 = 4;
const MAX_SWEEP_INTERVAL: Duration = Duration::from_secs(30);

/// The request being handled, which rmcp does not pass to a session manager.
pub(super) struct CurrentRequest {
    pub(in crate::mcp) caller: Arc<Caller>,
    pub(super) was_refused: Cell<bool>,
}

tokio::task_local! {
    pub(super) static CURRENT: CurrentRequest;
}

#[derive(Debug, thiserror::Error)]
#[error("the session is not open")]
pub(super) struct NoSession;

/// Dropping it ends the session.
struct Open {
    owner: [u8; 32],
    actor: Session,
    router: ReplyRouter,
    /// Ends its GET streams, each of which holds a clone.
    closed: Arc<CancellationToken>,
}

impl Open {
    /// `None` while a request or a GET stream is open.
    fn idle_for(&self) -> Option<Duration> {
        self.router.idle_for(Arc::strong_count(&self.closed) > 1)
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        self.actor.end();
        self.closed.cancel();
    }
}

/// rmcp wants a stream that is `Sync`, though it polls it from one task.
struct Unshared(Mutex<BoxStream<'static, ServerSseMessage>>);

impl Stream for Unshared {
    type Item = ServerSseMessage;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Self::Item>> {
        self.get_mut().0.get_mut().unwrap_or_else(PoisonError::into_inner).poll_next_unpin(context)
    }
}

pub(super) struct Sessions {
    open: DashMap<SessionId, Open>,
    service: Arc<Service>,
    capacity: usize,
}

impl Sessions {
    pub(in crate::mcp) fn start(
        service: Arc<Service>,
        capacity: usize,
        max_idle: Duration,
    ) -> Arc<Self> {
        let sessions = Arc::new(Self { open: DashMap::new(), service, capacity });
        let swept = sessions.clone();
        tokio::spawn(async move {
            loop {
                tokio::time::sleep((max_idle / SWEEPS_PER_TIMEOUT).min(MAX_SWEEP_INTERVAL)).await;
                swept.open.retain(|_, open| open.idle_for().is_none_or(|idle| idle < max_idle));
                swept.count();
            }
        });
        sessions
    }

    /// Ends every GET stream, which would otherwise hold up a graceful shutdown.
    pub(super) fn close_listeners(&self) {
        self.open.iter().for_each(|open| open.closed.cancel());
    }

    /// `None` unless the caller has this session.
    pub(in crate::mcp) fn revision(&self, id: &str, caller: &Caller) -> Option<ProtocolVersion> {
        self.open.get(id).filter(|open| open.owner == caller.identity)?.router.revision()
    }

    fn count(&self) {
        self.service.backend.metrics.sessions.set(self.open.len() as i64);
    }

    /// Ends the stalest session of a caller who holds far more than `newcomer` does, so that one
    /// caller cannot lock the others out.
    fn make_room(&self, newcomer: [u8; 32]) -> bool {
        let mut held = HashMap::<_, usize>::new();
        self.open.iter().for_each(|open| *held.entry(open.owner).or_default() += 1);
        // Twice what the newcomer will hold, so that two callers never take turns evicting each other.
        let fair = 2 * (held.get(&newcomer).unwrap_or(&0) + 1);
        let Some((&largest_holder, _)) =
            held.iter().filter(|(_, count)| **count >= fair).max_by_key(|(_, count)| **count)
        else {
            return false;
        };
        let theirs = self.open.iter().filter(|open| open.owner == largest_holder);
        let stalest = theirs.map(|open| (open.idle_for(), open.key().clone())).max();
        stalest.and_then(|(_, id)| self.open.remove(&id)).is_some()
    }

    fn submit(
        &self,
        id: &SessionId,
        mut message: ClientJsonRpcMessage,
    ) -> Result<Replies, NoSession> {
        let open = self.open.get(id).ok_or(NoSession)?;
        if let ClientJsonRpcMessage::Request(request) = &mut message {
            request.request.extensions_mut().insert(open.actor.clone());
        }
        open.router.submit(message, &self.service).ok_or(NoSession)
    }
}

impl SessionManager for Sessions {
    type Error = NoSession;
    type Transport = Channel;

    async fn create_session(&self) -> Result<(SessionId, Channel), NoSession> {
        let owner = CURRENT.with(|request| request.caller.identity);
        if self.open.len() >= self.capacity && !self.make_room(owner) {
            CURRENT.with(|request| request.was_refused.set(true));
            self.service.backend.metrics.sessions_refused.inc();
            return Err(NoSession);
        }
        let id = SessionId::from(uuid::Uuid::new_v4().simple().to_string());
        let (actor, (router, channel)) =
            (Session::start(&self.service.backend), ReplyRouter::new());
        self.open.insert(id.clone(), Open { owner, actor, router, closed: Arc::default() });
        self.count();
        Ok((id, channel))
    }

    async fn initialize_session(
        &self,
        id: &SessionId,
        message: ClientJsonRpcMessage,
    ) -> Result<ServerJsonRpcMessage, NoSession> {
        self.submit(id, message)?.recv().await.ok_or(NoSession)
    }

    /// Another caller's session gets the same answer as one that does not exist.
    async fn has_session(&self, id: &SessionId) -> Result<bool, NoSession> {
        Ok(self
            .open
            .get(id)
            .is_some_and(|open| CURRENT.with(|request| request.caller.identity == open.owner)))
    }

    /// rmcp also calls this, outside any request, when a session's first service loop ends.
    async fn close_session(&self, id: &SessionId) -> Result<(), NoSession> {
        let is_asked_for = CURRENT.try_with(|_| ()).is_ok();
        self.open.remove_if(id, |_, open| is_asked_for || open.router.revision().is_none());
        self.count();
        Ok(())
    }

    async fn create_stream(
        &self,
        id: &SessionId,
        message: ClientJsonRpcMessage,
    ) -> Result<impl Stream<Item = ServerSseMessage> + Send + Sync + 'static, NoSession> {
        let mut replies = self.submit(id, message)?;
        let first = tokio::time::timeout(QUICK_ANSWER, replies.recv()).await.ok().flatten();
        let rest = stream::poll_fn(move |cx| replies.poll_recv(cx));
        Ok(stream::iter(first).chain(rest).map(ServerSseMessage::from_message))
    }

    async fn accept_message(
        &self,
        id: &SessionId,
        message: ClientJsonRpcMessage,
    ) -> Result<(), NoSession> {
        self.submit(id, message).map(drop)
    }

    /// Carries changes to the list of tools, and ends when the caller's scope is changed.
    async fn create_standalone_stream(
        &self,
        id: &SessionId,
    ) -> Result<impl Stream<Item = ServerSseMessage> + Send + Sync + 'static, NoSession> {
        let closed = self.open.get(id).ok_or(NoSession)?.closed.clone();
        let caller = CURRENT.with(|request| request.caller.clone());
        let list = ListWatch::start(self.service.clone(), caller, false).await;
        let changes = stream::unfold(list, |mut list| async move {
            list.changed().await.then_some(())?;
            let changed = ServerNotification::ToolListChangedNotification(
                ToolListChangedNotification::default(),
            );
            Some((
                ServerSseMessage::from_message(ServerJsonRpcMessage::notification(changed)),
                list,
            ))
        });
        Ok(Unshared(Mutex::new(
            changes.take_until(async move { closed.cancelled().await }).boxed(),
        )))
    }

    /// No event has an id, so there is nothing to replay.
    async fn resume(
        &self,
        id: &SessionId,
        _: String,
    ) -> Result<impl Stream<Item = ServerSseMessage> + Send + Sync + 'static, NoSession> {
        self.create_standalone_stream(id).await
    }
}

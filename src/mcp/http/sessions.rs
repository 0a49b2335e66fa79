//! HTTP sessions. Unlike rmcp's own, these are capped, belong to a caller, and keep no old replies.
//! One that is not open here is made again from its id.

use std::{
    cell::Cell,
    collections::HashMap,
    pin::Pin,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    task::{Context, Poll},
    time::Duration,
};

use dashmap::{DashMap, mapref::one::Ref};
use futures_util::{
    Stream, StreamExt,
    stream::{self, BoxStream},
};
use rmcp::{
    model::{
        ClientJsonRpcMessage, GetExtensions, ServerJsonRpcMessage, ServerNotification,
        ToolListChangedNotification,
    },
    transport::streamable_http_server::session::{ServerSseMessage, SessionId, SessionManager},
};
use tokio_util::sync::CancellationToken;

use super::{
    reply_router::{Channel, Replies, ReplyRouter},
    ticket,
};
use crate::{
    actors::Session,
    auth::Caller,
    mcp::{Service, list_changes::ListWatch},
    store::TtlMap,
};

/// An answer that is ready this soon goes out in one write with its headers.
const QUICK_ANSWER: Duration = Duration::from_millis(100);

/// An idle session outlasts its timeout by a quarter at most, and by no more than half a minute.
const SWEEPS_PER_TIMEOUT: u32 = 4;
const MAX_SWEEP_INTERVAL: Duration = Duration::from_secs(30);

/// A new session takes the place of one that has been idle for so long, as its client may have ended
/// it at another instance.
const SPARE_AFTER: Duration = Duration::from_secs(60);
/// Room to remember about 20,000 sessions that their clients have ended.
const ENDED_BYTES: usize = 4 << 20;
const ENDED_FOR: Duration = Duration::from_secs(24 * 3600);

/// The request being handled, which rmcp does not pass to a session manager.
pub(super) struct CurrentRequest {
    caller: Arc<Caller>,
    /// Whether it is being handled on a checking thread.
    is_large: bool,
    pub(super) was_refused: Cell<bool>,
    /// The id of the session that it has begun.
    pub(super) new_id: Cell<Option<String>>,
}

impl CurrentRequest {
    pub(super) fn new(caller: Arc<Caller>, is_large: bool) -> Self {
        Self { caller, is_large, was_refused: Cell::new(false), new_id: Cell::new(None) }
    }
}

tokio::task_local! {
    pub(super) static CURRENT: CurrentRequest;
}

#[derive(Debug, thiserror::Error)]
#[error("the session is not open")]
pub(super) struct NoSession;

/// The owner's identity and the session's number, so that no id leads to another caller's session.
type Key = ([u8; 32], u128);

/// Dropping it ends the session.
struct Open {
    /// Set if it began elsewhere, where the tools may have been others, until its client is told.
    may_have_old_list: AtomicBool,
    actor: Session,
    router: ReplyRouter,
    /// Ends its GET streams, each of which holds a clone.
    closed: Arc<CancellationToken>,
}

impl Open {
    fn new(router: ReplyRouter) -> Self {
        let may_have_old_list = router.agreement().is_some().into();
        Self { may_have_old_list, actor: Session::start(), router, closed: Arc::default() }
    }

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
    open: DashMap<Key, Open>,
    ended: TtlMap<Key, ()>,
    service: Arc<Service>,
    capacity: usize,
}

impl Sessions {
    pub(in crate::mcp) fn start(
        service: Arc<Service>,
        capacity: usize,
        max_idle: Duration,
    ) -> Arc<Self> {
        let ended = TtlMap::new(ENDED_BYTES, ENDED_FOR);
        let sessions = Arc::new(Self { open: DashMap::new(), ended, service, capacity });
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

    /// The current caller's session. Another caller's gets the same answer as one that never was.
    fn find(&self, id: &str) -> Result<Ref<'_, Key, Open>, NoSession> {
        let key = key_of(id)?;
        if let Some(open) = self.open.get(&key) {
            return Ok(open);
        }
        let agreement = CURRENT.with(|request| ticket::agreement_in(id, &request.caller));
        let agreement = agreement.filter(|_| self.ended.get(&key).is_none()).ok_or(NoSession)?;
        if self.is_full() && !self.drop_idle(Duration::ZERO) && !self.make_room(key.0) {
            return Err(self.refuse());
        }
        // The map cannot be counted while an entry is held.
        self.service.backend.metrics.sessions.set(self.open.len() as i64 + 1);
        let resumed = || Open::new(ReplyRouter::resumed(agreement));
        Ok(self.open.entry(key).or_insert_with(resumed).downgrade())
    }

    fn is_full(&self) -> bool {
        self.open.len() >= self.capacity
    }

    fn refuse(&self) -> NoSession {
        CURRENT.with(|request| request.was_refused.set(true));
        self.service.backend.metrics.sessions_refused.inc();
        NoSession
    }

    /// Drops the session that has been idle for longest, which loses nothing by that.
    fn drop_idle(&self, at_least: Duration) -> bool {
        let idle = self.open.iter().filter_map(|open| Some((open.idle_for()?, *open.key())));
        let drop = |(_, key)| self.open.remove_if(&key, |_, it| it.idle_for().is_some());
        idle.max().filter(|(idle, _)| *idle >= at_least).and_then(drop).is_some()
    }

    fn count(&self) {
        self.service.backend.metrics.sessions.set(self.open.len() as i64);
    }

    /// Ends the stalest session of a caller who holds far more than `newcomer` does, so that one
    /// caller cannot lock the others out.
    fn make_room(&self, newcomer: [u8; 32]) -> bool {
        let mut held = HashMap::<_, usize>::new();
        self.open.iter().for_each(|open| *held.entry(open.key().0).or_default() += 1);
        // Twice what the newcomer will hold, so that two callers never take turns evicting each other.
        let fair = 2 * (held.get(&newcomer).unwrap_or(&0) + 1);
        let Some((&largest_holder, _)) =
            held.iter().filter(|(_, count)| **count >= fair).max_by_key(|(_, count)| **count)
        else {
            return false;
        };
        let theirs = self.open.iter().filter(|open| open.key().0 == largest_holder);
        let stalest = theirs.map(|open| (open.idle_for(), *open.key())).max();
        stalest.and_then(|(_, id)| self.open.remove(&id)).is_some()
    }

    fn submit(
        &self,
        id: &SessionId,
        mut message: ClientJsonRpcMessage,
    ) -> Result<Replies, NoSession> {
        let open = self.find(id)?;
        if let ClientJsonRpcMessage::Request(request) = &mut message {
            let is_large = CURRENT.with(|request| request.is_large);
            let actor = if is_large { open.actor.part() } else { open.actor.clone() };
            request.request.extensions_mut().insert(actor);
        }
        open.router.submit(message, &self.service).ok_or(NoSession)
    }
}

/// Fails outside a request.
fn key_of(id: &str) -> Result<Key, NoSession> {
    let owner = CURRENT.try_with(|request| request.caller.identity).ok();
    owner.zip(ticket::number_of(id)).ok_or(NoSession)
}

impl SessionManager for Sessions {
    type Error = NoSession;
    type Transport = Channel;

    async fn create_session(&self) -> Result<(SessionId, Channel), NoSession> {
        let owner = CURRENT.with(|request| request.caller.identity);
        if self.is_full() && !self.drop_idle(SPARE_AFTER) && !self.make_room(owner) {
            return Err(self.refuse());
        }
        let (number, (router, channel)) = (uuid::Uuid::new_v4().as_u128(), ReplyRouter::new());
        self.open.insert((owner, number), Open::new(router));
        self.count();
        Ok((ticket::bare_id(number).into(), channel))
    }

    async fn initialize_session(
        &self,
        id: &SessionId,
        message: ClientJsonRpcMessage,
    ) -> Result<ServerJsonRpcMessage, NoSession> {
        let answer = self.submit(id, message)?.recv().await.ok_or(NoSession)?;
        let agreement = self.find(id)?.router.agreement();
        let key = key_of(id)?;
        match agreement {
            Some(agreed) => CURRENT.with(|request| {
                request.new_id.set(Some(ticket::id_of(key.1, &agreed, &request.caller)))
            }),
            None => drop(self.open.remove(&key)),
        }
        Ok(answer)
    }

    async fn has_session(&self, id: &SessionId) -> Result<bool, NoSession> {
        Ok(self.find(id).is_ok())
    }

    /// rmcp also calls this, outside any request, when a session's first service loop ends.
    async fn close_session(&self, id: &SessionId) -> Result<(), NoSession> {
        if let Ok(key) = key_of(id) {
            self.ended.insert(key, (), 0);
            self.open.remove(&key);
            self.count();
        }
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
        let (closed, is_old) = self
            .find(id)
            .map(|it| (it.closed.clone(), it.may_have_old_list.swap(false, Ordering::Relaxed)))?;
        let caller = CURRENT.with(|request| request.caller.clone());
        let list = ListWatch::start(self.service.clone(), caller, false).await;
        let first = (is_old && self.service.lists_can_change()).then_some(());
        let later =
            stream::unfold(list, async |mut list| list.changed().await.then_some(((), list)));
        let changes = stream::iter(first).chain(later).map(|()| {
            let changed = ToolListChangedNotification::default();
            let changed = ServerNotification::ToolListChangedNotification(changed);
            ServerSseMessage::from_message(ServerJsonRpcMessage::notification(changed))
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

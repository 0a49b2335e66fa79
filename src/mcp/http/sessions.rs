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
    Peer, RoleServer, Service as _,
    model::{
        ClientJsonRpcMessage, JsonRpcRequest, ProtocolVersion, ServerJsonRpcMessage,
        ServerNotification, ServerResult, ToolListChangedNotification,
    },
    transport::streamable_http_server::session::{ServerSseMessage, SessionId, SessionManager},
};
use tokio_util::sync::CancellationToken;

use super::{
    in_flight::{self, InFlight},
    peers::{self, Closed, Peers},
    ticket::{self, Agreement},
};
use crate::{
    auth::Caller,
    mcp::{Service, handler::Handler, list_changes::ListWatch},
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

#[derive(Clone, Copy)]
pub(super) enum SessionFailure {
    NoRoom,
    /// It was ended while the request was being read.
    Ended,
}

/// The request being handled, which rmcp does not pass to a session manager.
pub(super) struct CurrentRequest {
    caller: Arc<Caller>,
    /// rmcp makes a 500 of any failure to find or create a session.
    pub(super) failure: Cell<Option<SessionFailure>>,
    /// The id of the session that it has begun.
    pub(super) new_id: Cell<Option<String>>,
}

impl CurrentRequest {
    pub(super) fn new(caller: Arc<Caller>) -> Self {
        Self { caller, failure: Cell::new(None), new_id: Cell::new(None) }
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
    client: Peer<RoleServer>,
    requests: InFlight,
    /// Ends its GET streams, each of which holds a clone.
    closed: Arc<CancellationToken>,
}

impl Open {
    /// `None` while a request or a GET stream is open.
    fn idle_for(&self) -> Option<Duration> {
        self.requests.idle_for(Arc::strong_count(&self.closed) > 1)
    }
}

impl Drop for Open {
    fn drop(&mut self) {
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
    handler: Arc<Handler>,
    peers: Peers,
    capacity: usize,
}

impl Sessions {
    pub(in crate::mcp) fn start(
        service: Arc<Service>,
        capacity: usize,
        max_idle: Duration,
    ) -> Arc<Self> {
        let sessions = Arc::new(Self {
            open: DashMap::new(),
            ended: TtlMap::new(ENDED_BYTES, ENDED_FOR),
            handler: Handler::new(service.clone(), false).into(),
            peers: Peers::default(),
            service,
            capacity,
        });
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
        let agreement = self.resumable(id, &key).ok_or_else(|| fail(SessionFailure::Ended))?;
        if self.is_full() && !self.drop_idle(Duration::ZERO) && !self.make_room(key.0) {
            return Err(self.refuse());
        }
        self.open.entry(key).or_insert_with(|| self.session(&agreement, true));
        // Another thread may have ended it meanwhile.
        if self.ended.get(&key).is_some() {
            self.open.remove(&key);
            return Err(fail(SessionFailure::Ended));
        }
        self.count();
        self.open.get(&key).ok_or_else(|| self.refuse())
    }

    fn resumable(&self, id: &str, key: &Key) -> Option<Agreement> {
        let agreement = CURRENT.with(|request| ticket::agreement_in(id, &request.caller));
        agreement.filter(|_| self.ended.get(key).is_none())
    }

    fn session(&self, agreement: &Agreement, is_resumed: bool) -> Open {
        Open {
            may_have_old_list: is_resumed.into(),
            client: self.peers.get(agreement, &self.handler),
            requests: InFlight::new(),
            closed: Arc::default(),
        }
    }

    fn is_full(&self) -> bool {
        self.open.len() >= self.capacity
    }

    fn refuse(&self) -> NoSession {
        self.service.backend.metrics.sessions_refused.inc();
        fail(SessionFailure::NoRoom)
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
}

fn fail(failure: SessionFailure) -> NoSession {
    CURRENT.with(|request| request.failure.set(Some(failure)));
    NoSession
}

/// Fails outside a request.
fn key_of(id: &str) -> Result<Key, NoSession> {
    let owner = CURRENT.try_with(|request| request.caller.identity).ok();
    owner.zip(ticket::number_of(id)).ok_or(NoSession)
}

impl SessionManager for Sessions {
    type Error = NoSession;
    type Transport = Closed;

    /// The session opens once `initialize` has been answered.
    async fn create_session(&self) -> Result<(SessionId, Closed), NoSession> {
        let owner = CURRENT.with(|request| request.caller.identity);
        if self.is_full() && !self.drop_idle(SPARE_AFTER) && !self.make_room(owner) {
            return Err(self.refuse());
        }
        Ok((ticket::bare_id(uuid::Uuid::new_v4().as_u128()).into(), peers::closed()))
    }

    async fn initialize_session(
        &self,
        id: &SessionId,
        message: ClientJsonRpcMessage,
    ) -> Result<ServerJsonRpcMessage, NoSession> {
        let key = key_of(id)?;
        let ClientJsonRpcMessage::Request(JsonRpcRequest { id, mut request, .. }) = message else {
            return Err(NoSession);
        };
        let unagreed = Agreement { revision: ProtocolVersion::V_2025_11_25, shows_view: false };
        let client = self.peers.get(&unagreed, &self.handler);
        let context = in_flight::context_of(id.clone(), &mut request, client);
        let result = Box::pin(self.handler.handle_request(request, context)).await;
        if let Ok(ServerResult::InitializeResult(agreed)) = &result {
            let revision = agreed.protocol_version.clone();
            let agreed =
                Agreement { revision, shows_view: agreed.capabilities.extensions.is_some() };
            self.open.insert(key, self.session(&agreed, false));
            self.count();
            CURRENT.with(|request| {
                request.new_id.set(Some(ticket::id_of(key.1, &agreed, &request.caller)))
            });
        }
        Ok(in_flight::answer(id, result))
    }

    /// It opens nothing, since the request may be one that ends the session.
    async fn has_session(&self, id: &SessionId) -> Result<bool, NoSession> {
        let is_known = |key| self.open.contains_key(&key) || self.resumable(id, &key).is_some();
        Ok(key_of(id).is_ok_and(is_known))
    }

    /// rmcp also calls this, outside any request, when the loop that it starts for a session ends.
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
        let ClientJsonRpcMessage::Request(request) = message else { return Err(NoSession) };
        let mut replies = self
            .find(id)
            .map(|open| open.requests.serve(request, self.handler.clone(), open.client.clone()))?;
        let first = tokio::time::timeout(QUICK_ANSWER, replies.recv()).await.ok().flatten();
        let rest = stream::poll_fn(move |cx| replies.poll_recv(cx));
        Ok(stream::iter(first).chain(rest).map(|message| ServerSseMessage::from_message(*message)))
    }

    async fn accept_message(
        &self,
        id: &SessionId,
        message: ClientJsonRpcMessage,
    ) -> Result<(), NoSession> {
        let open = self.find(id)?;
        if let ClientJsonRpcMessage::Notification(message) = message {
            open.requests.hear(&message.notification);
        }
        Ok(())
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

//! Serves the requests of one HTTP session, each on the thread that received it.
//!
//! They go straight to the handler. rmcp's service loop would hold 40 KB of queues for each session,
//! keep it on one thread, and copy each message several times.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    thread::{self, ThreadId},
    time::{Duration, Instant},
};

use rmcp::{ErrorData, Peer, RoleServer, Service, model::*, service::RequestContext};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::{
    actors::Session,
    mcp::handler::{Handler, ReplyStream},
};

/// Messages are boxed, since a channel has room for 32 at once.
pub(super) type Replies = mpsc::UnboundedReceiver<Box<ServerJsonRpcMessage>>;

struct Running {
    cancel: CancellationToken,
    actor: Session,
}

struct State {
    running: HashMap<RequestId, Running>,
    /// The actor of the last request, and the thread that it is on.
    actor: Option<(ThreadId, Session)>,
    last_seen: Instant,
}

impl State {
    /// The session's actor follows its requests from thread to thread. One that is left behind
    /// stops once its own calls are answered.
    fn actor_here(&mut self) -> Session {
        let here = thread::current().id();
        self.actor.take_if(|(thread, _)| *thread != here);
        self.actor.get_or_insert_with(|| (here, Session::start())).1.clone()
    }
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Dropping it ends the calls that are running.
pub(super) struct InFlight(Arc<Mutex<State>>);

impl InFlight {
    pub(super) fn new() -> Self {
        let state = State { running: HashMap::new(), actor: None, last_seen: Instant::now() };
        Self(Arc::new(state.into()))
    }

    /// `None` while a request is in flight, or if the caller knows the session to be in use.
    pub(super) fn idle_for(&self, is_in_use: bool) -> Option<Duration> {
        let mut state = lock(&self.0);
        if is_in_use || !state.running.is_empty() {
            state.last_seen = Instant::now();
            return None;
        }
        Some(state.last_seen.elapsed())
    }

    /// The request has a task of its own, as MCP says that a dropped connection does not cancel it.
    pub(super) fn serve(
        &self,
        JsonRpcRequest { id, mut request, .. }: JsonRpcRequest<ClientRequest>,
        handler: Arc<Handler>,
        client: Peer<RoleServer>,
    ) -> Replies {
        let (stream, replies) = mpsc::unbounded_channel();
        let mut state = lock(&self.0);
        state.last_seen = Instant::now();
        if state.running.contains_key(&id) {
            let error =
                ErrorData::invalid_request("A request with this id is still in flight.", None);
            let _ = stream.send(ServerJsonRpcMessage::error(error, Some(id)).into());
            return replies;
        }
        let actor = state.actor_here();
        let mut context = context_of(id.clone(), &mut request, client);
        context.extensions.insert(actor.clone());
        context.extensions.insert(ReplyStream(stream.clone()));
        let cancel = context.ct.clone();
        state.running.insert(id.clone(), Running { cancel: cancel.clone(), actor });
        drop(state);
        let place = Place { state: self.0.clone(), id: id.clone(), cancel: cancel.clone() };
        tokio::spawn(async move {
            // Boxed, or its many kilobytes would be moved with the task.
            let result = Box::pin(handler.handle_request(request, context)).await;
            drop(place);
            if !cancel.is_cancelled() {
                let _ = stream.send(answer(id, result).into());
            }
        });
        replies
    }

    /// A cancelled request gets no response, and its stream ends.
    pub(super) fn hear(&self, notification: &ClientNotification) {
        let mut state = lock(&self.0);
        state.last_seen = Instant::now();
        if let ClientNotification::CancelledNotification(cancelled) = notification
            && let Some(id) = &cancelled.params.request_id
            && let Some(running) = state.running.remove(id)
        {
            running.cancel.cancel();
        }
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        lock(&self.0).running.values().for_each(|running| running.actor.end());
    }
}

/// Takes a request off the list when it is dropped, so that not even a panic leaves one there.
struct Place {
    state: Arc<Mutex<State>>,
    id: RequestId,
    cancel: CancellationToken,
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut state = lock(&self.state);
        // A cancelled request is off the list already, and another may have its id.
        if !self.cancel.is_cancelled() {
            state.running.remove(&self.id);
        }
    }
}

pub(super) fn context_of(
    id: RequestId,
    request: &mut ClientRequest,
    client: Peer<RoleServer>,
) -> RequestContext<RoleServer> {
    let mut context = RequestContext::new(id, client);
    context.meta = std::mem::take(request.get_meta_mut());
    context.extensions = std::mem::take(request.extensions_mut());
    context
}

pub(super) fn answer(
    id: RequestId,
    result: Result<ServerResult, ErrorData>,
) -> ServerJsonRpcMessage {
    match result {
        Ok(result) => ServerJsonRpcMessage::response(result, id),
        Err(error) => ServerJsonRpcMessage::error(error, Some(id)),
    }
}

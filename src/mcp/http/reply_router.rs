//! Carries one HTTP session's messages to rmcp, and each reply to the request that awaits it.
//!
//! rmcp's service loop holds 40 KB or more of queues, so a session has one only while it is in use.

use std::{
    collections::HashMap,
    convert::Infallible,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use rmcp::{ErrorData, RoleServer, model::*, service::serve_directly, transport::Transport};
use tokio::sync::mpsc;

use crate::{
    mcp::{Service, handler::Handler},
    output::view,
};

/// How long a service loop waits for another message.
const LINGER: Duration = Duration::from_millis(100);

pub(super) type Replies = mpsc::UnboundedReceiver<ServerJsonRpcMessage>;

/// Where the messages for one request in flight go.
struct ReplyRoute {
    progress: Option<ProgressToken>,
    stream: mpsc::UnboundedSender<ServerJsonRpcMessage>,
}

struct State {
    routes: HashMap<RequestId, ReplyRoute>,
    /// To the service loop, while there is one. Boxed, since a channel has room for 32 at once.
    inbox: Option<mpsc::UnboundedSender<Box<ClientJsonRpcMessage>>>,
    /// What `initialize` agreed on. With `shows_view`, it is all that a later loop needs of it.
    revision: Option<ProtocolVersion>,
    shows_view: bool,
    last_seen: Instant,
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Dropping it ends the service loop.
pub(super) struct ReplyRouter(Arc<Mutex<State>>);

impl ReplyRouter {
    /// rmcp starts the first loop itself, on the channel.
    pub(in crate::mcp) fn new() -> (Self, Channel) {
        let (inbox, incoming) = mpsc::unbounded_channel();
        let state = Arc::new(Mutex::new(State {
            routes: HashMap::new(),
            inbox: Some(inbox),
            revision: None,
            shows_view: false,
            last_seen: Instant::now(),
        }));
        (Self(state.clone()), Channel { incoming, state })
    }

    /// `None` until `initialize` is answered.
    pub(in crate::mcp) fn revision(&self) -> Option<ProtocolVersion> {
        lock(&self.0).revision.clone()
    }

    /// `None` while a request is in flight, or if the caller knows the session to be in use.
    pub(super) fn idle_for(&self, is_in_use: bool) -> Option<Duration> {
        let mut state = lock(&self.0);
        if is_in_use || !state.routes.is_empty() {
            state.last_seen = Instant::now();
            return None;
        }
        Some(state.last_seen.elapsed())
    }

    /// `None` if the service loop has died.
    pub(super) fn submit(
        &self,
        message: ClientJsonRpcMessage,
        service: &Arc<Service>,
    ) -> Option<Replies> {
        let (mut state, (stream, replies)) = (lock(&self.0), mpsc::unbounded_channel());
        state.last_seen = Instant::now();
        match &message {
            ClientJsonRpcMessage::Request(request) if state.routes.contains_key(&request.id) => {
                let error =
                    ErrorData::invalid_request("A request with this id is still in flight.", None);
                let _ = stream.send(ServerJsonRpcMessage::error(error, Some(request.id.clone())));
                return Some(replies);
            }
            ClientJsonRpcMessage::Request(JsonRpcRequest { id, request, .. }) => {
                if let ClientRequest::InitializeRequest(initialize) = request {
                    state.shows_view = view::is_shown_by(&initialize.params.capabilities);
                }
                let progress = request.get_meta().get_progress_token();
                state.routes.insert(id.clone(), ReplyRoute { progress, stream });
            }
            // A cancelled request gets no response, so its stream has to be ended here.
            ClientJsonRpcMessage::Notification(JsonRpcNotification {
                notification: ClientNotification::CancelledNotification(cancelled),
                ..
            }) => {
                cancelled.params.request_id.as_ref().map(|id| state.routes.remove(id));
            }
            _ => {}
        }
        let State { inbox, revision, shows_view, .. } = &mut *state;
        let inbox = inbox.get_or_insert_with(|| {
            let (inbox, incoming) = mpsc::unbounded_channel();
            let handler = Handler::new(service.clone(), false);
            let mut client = InitializeRequestParams::default();
            client.capabilities.extensions = shows_view.then(view::extension);
            let client = revision.clone().map(|it| client.with_protocol_version(it));
            let running =
                serve_directly(handler, Channel { incoming, state: self.0.clone() }, client);
            tokio::spawn(running.waiting());
            inbox
        });
        inbox.send(message.into()).ok().map(|()| replies)
    }
}

impl Drop for ReplyRouter {
    fn drop(&mut self) {
        lock(&self.0).inbox = None;
    }
}

/// A service loop's end of a session.
pub(super) struct Channel {
    incoming: mpsc::UnboundedReceiver<Box<ClientJsonRpcMessage>>,
    state: Arc<Mutex<State>>,
}

impl Transport<RoleServer> for Channel {
    type Error = Infallible;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = Result<(), Infallible>> + Send + 'static {
        let State { routes, revision, .. } = &mut *lock(&self.state);
        let stream = match &message {
            ServerJsonRpcMessage::Response(JsonRpcResponse { id, result, .. }) => {
                if let ServerResult::InitializeResult(agreed) = result {
                    *revision = Some(agreed.protocol_version.clone());
                }
                routes.remove(id).map(|route| route.stream)
            }
            ServerJsonRpcMessage::Error(JsonRpcError { id: Some(id), .. }) => {
                routes.remove(id).map(|route| route.stream)
            }
            ServerJsonRpcMessage::Notification(JsonRpcNotification {
                notification: ServerNotification::ProgressNotification(progress),
                ..
            }) => {
                let route = routes
                    .values()
                    .find(|route| route.progress.as_ref() == Some(&progress.params.progress_token));
                route.map(|route| route.stream.clone())
            }
            _ => None,
        };
        let _ = stream.map(|stream| stream.send(message).is_ok());
        std::future::ready(Ok(()))
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            if let Ok(message) = tokio::time::timeout(LINGER, self.incoming.recv()).await {
                return message.map(|message| *message);
            }
            let mut state = lock(&self.state);
            if state.routes.is_empty() && state.revision.is_some() {
                // What was sent before this is still received, and then the loop ends.
                state.inbox = None;
            }
        }
    }

    async fn close(&mut self) -> Result<(), Infallible> {
        Ok(())
    }
}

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

use super::ticket::Agreement;
use crate::{
    mcp::{Service, handler::Handler},
    output::view,
};

/// How long a service loop waits for another message.
const LINGER: Duration = Duration::from_millis(100);

pub(super) type Replies = mpsc::UnboundedReceiver<ServerJsonRpcMessage>;

/// Messages are boxed, since a channel has room for 32 at once.
type Inbox = mpsc::UnboundedSender<Box<ClientJsonRpcMessage>>;

/// Where the messages for one request in flight go.
struct ReplyRoute {
    progress: Option<ProgressToken>,
    stream: mpsc::UnboundedSender<ServerJsonRpcMessage>,
}

struct State {
    routes: HashMap<RequestId, ReplyRoute>,
    /// To the service loop, while there is one.
    inbox: Option<Inbox>,
    /// `None` until `initialize` is answered. It is all that a later loop needs of that.
    agreement: Option<Agreement>,
    last_seen: Instant,
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Dropping it ends the service loop.
pub(super) struct ReplyRouter(Arc<Mutex<State>>);

impl ReplyRouter {
    /// For a new session. rmcp starts the first loop itself, on the channel.
    pub(super) fn new() -> (Self, Channel) {
        let (inbox, incoming) = mpsc::unbounded_channel();
        let router = Self::of(Some(inbox), None);
        let state = router.0.clone();
        (router, Channel { incoming, state })
    }

    /// For a session that began earlier, here or at another instance.
    pub(super) fn resumed(agreement: Agreement) -> Self {
        Self::of(None, Some(agreement))
    }

    fn of(inbox: Option<Inbox>, agreement: Option<Agreement>) -> Self {
        let state = State { routes: HashMap::new(), inbox, agreement, last_seen: Instant::now() };
        Self(Arc::new(state.into()))
    }

    pub(super) fn agreement(&self) -> Option<Agreement> {
        lock(&self.0).agreement.clone()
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
        let State { inbox, agreement, .. } = &mut *state;
        let inbox = inbox.get_or_insert_with(|| {
            let (inbox, incoming) = mpsc::unbounded_channel();
            let handler = Handler::new(service.clone(), false);
            let client = agreement.clone().map(|Agreement { revision, shows_view }| {
                let mut client = InitializeRequestParams::default();
                client.capabilities.extensions = shows_view.then(view::extension);
                client.with_protocol_version(revision)
            });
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
        let State { routes, agreement, .. } = &mut *lock(&self.state);
        let stream = match &message {
            ServerJsonRpcMessage::Response(JsonRpcResponse { id, result, .. }) => {
                if let ServerResult::InitializeResult(agreed) = result {
                    let revision = agreed.protocol_version.clone();
                    let shows_view = agreed.capabilities.extensions.is_some();
                    *agreement = Some(Agreement { revision, shows_view });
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
            if state.routes.is_empty() && state.agreement.is_some() {
                // What was sent before this is still received, and then the loop ends.
                state.inbox = None;
            }
        }
    }

    async fn close(&mut self) -> Result<(), Infallible> {
        Ok(())
    }
}

//! One session over the process's standard streams.

mod backlog;
mod input;
mod lines;
mod open_batches;
mod output;

use std::{io, sync::Arc, time::Duration};

use rmcp::{
    RoleServer, ServiceExt,
    model::{
        ClientJsonRpcMessage, ClientRequest, GetExtensions, JsonRpcRequest, ServerJsonRpcMessage,
    },
    transport::{
        Transport,
        io::{StdioReader, stdio_pipes},
    },
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use self::{input::Input, output::Output};
use super::{Service, handler::Handler};
use crate::actors::Session;

/// Lets `printf requests | server` get its answers, and still stops a query within a second.
const GRACE_AT_EOF: Duration = Duration::from_millis(500);

/// Serves until stdin ends or `shutdown` fires, and the last answers are written.
pub(crate) async fn serve(service: Arc<Service>, shutdown: CancellationToken) {
    let backend = service.backend.clone();
    let input_ended = CancellationToken::new();
    let unanswered = TaskTracker::new();
    let (reader, writer) = stdio_pipes();
    let output = Output::start(writer);
    let transport = Stdio {
        input: Input::new(
            reader,
            output.clone(),
            backend.query_capacity(),
            backend.metrics.too_large.clone(),
        ),
        output: output.clone(),
        session: Session::start(),
        input_ended: input_ended.clone(),
        unanswered: unanswered.clone(),
    };
    let stop = CancellationToken::new();
    let starting = Handler::new(service, true).serve_with_ct(transport, stop.clone());
    let serving = async {
        if let Ok(running) = starting.await {
            let _ = running.waiting().await;
        }
        input_ended.cancel();
    };
    let stopping = async {
        let patience = tokio::select! {
            () = input_ended.cancelled() => {
                // Draining refuses each call that has not begun, so it must wait for those that
                // were read. The grace has been spent by then.
                unanswered.close();
                let _ = tokio::time::timeout(GRACE_AT_EOF, unanswered.wait()).await;
                Duration::ZERO
            }
            () = shutdown.cancelled() => backend.limits.shutdown,
        };
        backend.drain(patience).await;
        stop.cancel();
    };
    tokio::join!(serving, stopping);
    output.flush().await;
}

struct Stdio {
    input: Input<StdioReader>,
    output: Output,
    session: Session,
    input_ended: CancellationToken,
    /// Each request carries a token of this from when it is read until its handler ends.
    unanswered: TaskTracker,
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.output.send(&message);
        std::future::ready(Ok(()))
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        let mut message = self.input.next().await;
        match &mut message {
            Some(ClientJsonRpcMessage::Request(JsonRpcRequest { request, .. })) => {
                request.extensions_mut().insert(self.session.clone());
                // A subscription ends only with the server, so there is no answer to wait for.
                if !matches!(request, ClientRequest::SubscriptionsListenRequest(_)) {
                    request.extensions_mut().insert(self.unanswered.token());
                }
            }
            Some(_) => {}
            None => self.input_ended.cancel(),
        }
        message
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}

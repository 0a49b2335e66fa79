//! One session over the process's standard streams.

mod backlog;
mod input;
mod lines;
mod open_batches;
mod output;

use std::{io, sync::Arc, time::Duration};

use rmcp::{
    RoleServer, ServiceExt,
    model::{ClientJsonRpcMessage, GetExtensions, ServerJsonRpcMessage},
    transport::{
        Transport,
        io::{StdioReader, stdio_pipes},
    },
};
use tokio_util::sync::CancellationToken;

use self::{input::Input, output::Output};
use super::{Service, handler::Handler};
use crate::actors::Session;

/// Lets `printf requests | server` get its answers, and still stops a query within a second.
const GRACE_AT_EOF: Duration = Duration::from_millis(500);
/// Requests already read must reach their session before it refuses new ones.
const TIME_TO_REACH_SESSION: Duration = Duration::from_millis(5);

/// Serves until stdin ends or `shutdown` fires, and the last answers are written.
pub(crate) async fn serve(service: Arc<Service>, shutdown: CancellationToken) {
    let (backend, input_ended) = (service.backend.clone(), CancellationToken::new());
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
        session: Session::start(&backend),
        input_ended: input_ended.clone(),
    };
    let (stop, ended) = (CancellationToken::new(), input_ended.clone().drop_guard());
    let starting = Handler::new(service, true).serve_with_ct(transport, stop.clone());
    let serving = async {
        if let Ok(running) = starting.await {
            let _ = running.waiting().await;
        }
        drop(ended);
    };
    let stopping = async {
        let patience = tokio::select! {
            () = input_ended.cancelled() => GRACE_AT_EOF,
            () = shutdown.cancelled() => backend.limits.shutdown,
        };
        tokio::time::sleep(TIME_TO_REACH_SESSION).await;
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
            Some(ClientJsonRpcMessage::Request(request)) => {
                request.request.extensions_mut().insert(self.session.clone());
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

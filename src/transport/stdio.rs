//! One session over the process's standard streams.

use std::{io, sync::Arc, time::Duration};

use rmcp::{
    RoleServer, ServiceExt,
    model::{ClientJsonRpcMessage, GetExtensions, ServerJsonRpcMessage},
    transport::{
        Transport,
        async_rw::AsyncRwTransport,
        io::{StdioReader, StdioWriter, stdio_pipes},
    },
};
use tokio_util::sync::CancellationToken;

use super::{MAX_MESSAGE_BYTES, Service, handler::Handler};
use crate::actors::Session;

/// Lets `printf requests | server` get its answers, and still stops a query within a second.
const GRACE_AT_EOF: Duration = Duration::from_millis(500);

/// Serves until stdin ends or `shutdown` fires, and the last answers are written.
pub(crate) async fn serve(service: Arc<Service>, shutdown: CancellationToken) {
    let (backend, input_ended) = (service.backend.clone(), CancellationToken::new());
    let (reader, writer) = stdio_pipes();
    let transport = Stdio {
        lines: AsyncRwTransport::new_server(reader, writer).with_max_line_length(MAX_MESSAGE_BYTES),
        session: Session::start(&backend),
        input_ended: input_ended.clone(),
    };
    let (stop, ended) = (CancellationToken::new(), input_ended.clone().drop_guard());
    let starting = Handler { service, is_stdio: true }.serve_with_ct(transport, stop.clone());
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
        // Requests already read must reach their session before it refuses new ones.
        tokio::time::sleep(Duration::from_millis(5)).await;
        backend.drain(patience).await;
        stop.cancel();
    };
    tokio::join!(serving, stopping);
}

struct Stdio {
    lines: AsyncRwTransport<RoleServer, StdioReader, StdioWriter>,
    session: Session,
    input_ended: CancellationToken,
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.lines.send(message)
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        while let Some(mut message) = self.lines.receive().await {
            match &mut message {
                ClientJsonRpcMessage::Request(request) => {
                    drop(request.request.extensions_mut().insert(self.session.clone()))
                }
                ClientJsonRpcMessage::Notification(_) => {}
                // We ask nothing, so a response is garbage, and before the handshake rmcp would quit on it.
                _ => continue,
            }
            return Some(message);
        }
        self.input_ended.cancel();
        None
    }

    async fn close(&mut self) -> io::Result<()> {
        self.lines.close().await
    }
}

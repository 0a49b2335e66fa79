//! Opens a TCP connection to a host: directly, or by way of the proxy that the environment names.

use std::{
    io,
    pin::Pin,
    task::{Context, Poll},
};

use futures_util::future::BoxFuture;
use http::{Uri, uri::Scheme};
use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_util::{
    client::legacy::connect::{Connected, Connection, HttpConnector, proxy::Tunnel},
    rt::TokioIo,
};
use tokio::net::TcpStream;
use tower_service::Service;

use crate::{config::Proxies, error::with_causes};

/// Starts the text of an error that is the proxy's, and not that of the host behind it.
pub(super) const PROXY_FAULT: &str = "the proxy failed";

#[derive(Clone)]
pub(super) struct Proxied {
    pub(super) tcp: HttpConnector,
    pub(super) proxies: Proxies,
}

impl Service<Uri> for Proxied {
    type Response = Stream;
    type Error = Box<dyn std::error::Error + Send + Sync>;
    type Future = BoxFuture<'static, Result<Stream, Self::Error>>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        self.tcp.poll_ready(cx).map_err(Into::into)
    }

    fn call(&mut self, uri: Uri) -> Self::Future {
        let mut tcp = self.tcp.clone();
        let proxy = self.proxies.for_uri(&uri);
        let fault =
            |error: &dyn std::error::Error| format!("{PROXY_FAULT}: {}", with_causes(error));
        Box::pin(async move {
            let Some(proxy) = proxy else {
                return Ok(Stream { io: tcp.call(uri).await?, is_forwarded: false });
            };
            if proxy.uri().scheme() != Some(&Scheme::HTTP) {
                return Err(format!("{PROXY_FAULT}: only an http:// proxy is supported").into());
            } else if uri.scheme() == Some(&Scheme::HTTP) {
                let io = tcp.call(proxy.uri().clone()).await.map_err(|error| fault(&error))?;
                return Ok(Stream { io, is_forwarded: true });
            }
            let mut tunnel = Tunnel::new(proxy.uri().clone(), tcp);
            if let Some(login) = proxy.basic_auth() {
                tunnel = tunnel.with_auth(login.clone());
            }
            Ok(Stream {
                io: tunnel.call(uri).await.map_err(|error| fault(&error))?,
                is_forwarded: false,
            })
        })
    }
}

pub(in crate::clickhouse) struct Stream {
    io: TokioIo<TcpStream>,
    /// Whether a proxy reads each request, which must then hold its whole URL.
    is_forwarded: bool,
}

impl Connection for Stream {
    fn connected(&self) -> Connected {
        self.io.connected().proxy(self.is_forwarded)
    }
}

impl Read for Stream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_read(cx, buffer)
    }
}

impl Write for Stream {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.io).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_shutdown(cx)
    }
}

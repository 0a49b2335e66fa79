//! Opens connections: TCP, TLS and the connect timeout.

use std::{
    io,
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    task::{Context, Poll, ready},
    time::Duration,
};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{StatusCode, Uri};
use http_body_util::{BodyExt, Empty, Limited};
use hyper_rustls::{
    FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder, MaybeHttpsStream,
};
use hyper_util::{
    client::legacy::{
        Builder, Client,
        connect::{Connected, Connection, HttpConnector},
    },
    rt::{TokioExecutor, TokioIo, TokioTimer},
};
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
};
use tower_service::Service;

use super::tls;
use crate::{config::TlsConfig, error::with_causes};

/// Below ClickHouse's `keep_alive_timeout`, which is 10 or 30 s by default.
const IDLE_TIMEOUT: Duration = Duration::from_secs(8);

#[derive(Clone)]
pub(super) struct Connector {
    https: HttpsConnector<HttpConnector>,
    timeout: Duration,
    /// Set once the server is known to mark its mid-stream errors. See [`Socket`].
    pub(super) errors_are_marked: Arc<AtomicBool>,
}

impl Connector {
    pub(super) fn new(
        config: &TlsConfig,
        uses_tls: bool,
        timeout: Duration,
    ) -> Result<Self, String> {
        let mut tcp = HttpConnector::new();
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(Duration::from_secs(30)));
        tcp.enforce_http(false);
        let tls = tls::client_config(config, uses_tls)?;
        let mut builder = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
        if let Some(name) = config.server_name.clone() {
            let name =
                name.try_into().map_err(|_| "CLICKHOUSE_SERVER_HOST_NAME is not a host name")?;
            builder = builder.with_server_name_resolver(FixedServerNameResolver::new(name));
        }
        Ok(Self {
            https: builder.enable_http1().wrap_connector(tcp),
            timeout,
            errors_are_marked: Arc::default(),
        })
    }
}

/// A client that keeps up to `max_idle` connections a host for reuse.
pub(super) fn client_builder(max_idle: usize) -> Builder {
    let mut builder = Client::builder(TokioExecutor::new());
    builder
        .pool_timer(TokioTimer::new())
        .pool_idle_timeout(IDLE_TIMEOUT)
        .pool_max_idle_per_host(max_idle);
    builder
}

impl Service<Uri> for Connector {
    type Response = TokioIo<Socket>;
    type Error = Box<dyn std::error::Error + Send + Sync>;
    type Future = BoxFuture<'static, Result<Self::Response, Self::Error>>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        self.https.poll_ready(cx)
    }

    fn call(&mut self, uri: Uri) -> Self::Future {
        let connecting = tokio::time::timeout(self.timeout, self.https.call(uri));
        let errors_are_marked = self.errors_are_marked.clone();
        Box::pin(async move {
            let stream = TokioIo::new(connecting.await.map_err(|_| "timed out")??);
            Ok(TokioIo::new(Socket { stream, held: Bytes::new(), errors_are_marked }))
        })
    }
}

/// The clickhouse crate takes any chunk that ends like an old-style exception for an error, so
/// `SELECT exception FROM system.query_log` would fail. Where the server marks real errors, this
/// hands over the end of such a chunk in two reads, which the crate then does not recognise.
pub(super) struct Socket {
    stream: TokioIo<MaybeHttpsStream<TokioIo<TcpStream>>>,
    held: Bytes,
    errors_are_marked: Arc<AtomicBool>,
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let start = buffer.filled().len();
        if self.held.is_empty() {
            ready!(Pin::new(&mut self.stream).poll_read(cx, buffer))?;
        } else {
            let count = self.held.len().min(buffer.remaining());
            buffer.put_slice(&self.held.split_to(count));
        }
        let read = &buffer.filled()[start..];
        let mut newlines = memchr::memmem::find_iter(read, b"))\n").map(|at| at + 2);
        if self.errors_are_marked.load(Ordering::Relaxed)
            && let Some(newline) =
                newlines.find(|at| matches!(read.get(at + 1), None | Some(b'\r')))
        {
            self.held = [&read[newline..], &self.held].concat().into();
            buffer.set_filled(start + newline);
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}

impl Connection for Socket {
    fn connected(&self) -> Connected {
        self.stream.inner().connected()
    }
}

/// Plain GET requests for small documents.
#[derive(Clone)]
pub(crate) struct Web {
    client: Client<Connector, Empty<Bytes>>,
    timeout: Duration,
}

impl Web {
    /// A client that trusts the system's certificate store.
    pub(crate) fn public(timeout: Duration) -> Result<Self, String> {
        Ok(Self::over(Connector::new(&TlsConfig::default(), true, timeout)?, timeout))
    }

    pub(super) fn over(connector: Connector, timeout: Duration) -> Self {
        Self { client: client_builder(0).build(connector), timeout }
    }

    pub(crate) async fn get(&self, url: &str) -> Result<(StatusCode, Bytes), String> {
        let request = async {
            let uri = url.parse().map_err(|error| with_causes(&error))?;
            let response = self.client.get(uri).await.map_err(|error| with_causes(&error))?;
            let status = response.status();
            let body = Limited::new(response.into_body(), 1 << 20).collect().await;
            Ok((status, body.map_err(|error| with_causes(&*error))?.to_bytes()))
        };
        tokio::time::timeout(self.timeout, request).await.map_err(|_| "timed out")?
    }
}

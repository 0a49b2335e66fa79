//! Opens connections: TCP, any proxy, TLS and the connect timeout.

use std::{
    task::{Context, Poll},
    time::Duration,
};

use futures_util::future::BoxFuture;
use http::Uri;
use hyper_rustls::{
    FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder, MaybeHttpsStream,
};
use hyper_util::{
    client::legacy::{Builder, Client, connect::HttpConnector},
    rt::{TokioExecutor, TokioTimer},
};
use tower_service::Service;

use super::{
    proxied::{Proxied, Stream},
    tls,
};
use crate::config::{Proxies, TlsConfig};

/// Below ClickHouse's `keep_alive_timeout`, which is 10 or 30 s by default.
const IDLE_TIMEOUT: Duration = Duration::from_secs(8);
/// Keeps a load balancer from dropping a connection that is silent during a long query.
const TCP_KEEPALIVE: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub(in crate::clickhouse) struct Connector {
    https: HttpsConnector<Proxied>,
    pub(super) proxies: Proxies,
    timeout: Duration,
}

impl Connector {
    pub(crate) fn new(
        config: &TlsConfig,
        proxies: &Proxies,
        uses_tls: bool,
        timeout: Duration,
    ) -> Result<Self, String> {
        let mut tcp = HttpConnector::new();
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(TCP_KEEPALIVE));
        tcp.enforce_http(false);
        let tls = tls::client_config(config, uses_tls)?;
        let mut builder = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
        if let Some(name) = config.server_name.clone() {
            let name =
                name.try_into().map_err(|_| "CLICKHOUSE_SERVER_HOST_NAME is not a host name")?;
            builder = builder.with_server_name_resolver(FixedServerNameResolver::new(name));
        }
        let https =
            builder.enable_http1().wrap_connector(Proxied { tcp, proxies: proxies.clone() });
        Ok(Self { https, proxies: proxies.clone(), timeout })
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
    type Response = MaybeHttpsStream<Stream>;
    type Error = Box<dyn std::error::Error + Send + Sync>;
    type Future = BoxFuture<'static, Result<Self::Response, Self::Error>>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        self.https.poll_ready(cx)
    }

    fn call(&mut self, uri: Uri) -> Self::Future {
        let connecting = tokio::time::timeout(self.timeout, self.https.call(uri));
        Box::pin(async move { connecting.await.map_err(|_| "timed out")? })
    }
}

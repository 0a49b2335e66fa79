//! Plain requests with small replies: ClickHouse's `/ping`, an issuer's keys and a collector of traces.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Request, Response, StatusCode, header::USER_AGENT};
use http_body_util::{BodyExt, Full, Limited};
use hyper_util::client::legacy::Client;

use super::connector::{Connector, client_builder};
use crate::{
    config::{Proxies, TlsConfig},
    error::with_causes,
};

const AGENT: &str = concat!(env!("CARGO_PKG_NAME"), "/", env!("CARGO_PKG_VERSION"));
const LARGEST_DOCUMENT: usize = 1 << 20;

#[derive(Clone)]
pub(crate) struct Web {
    client: Client<Connector, Full<Bytes>>,
    proxies: Proxies,
    headers: HeaderMap,
    timeout: Duration,
}

impl Web {
    /// A client that trusts the system's certificate store.
    pub(crate) fn public(proxies: &Proxies, timeout: Duration) -> Result<Self, String> {
        Self::new(&TlsConfig::default(), proxies, timeout)
    }

    pub(crate) fn new(
        tls: &TlsConfig,
        proxies: &Proxies,
        timeout: Duration,
    ) -> Result<Self, String> {
        let connector = Connector::new(tls, proxies, true, timeout)?;
        Ok(Self::over(connector, HeaderMap::new(), timeout))
    }

    pub(super) fn over(connector: Connector, headers: HeaderMap, timeout: Duration) -> Self {
        let proxies = connector.proxies.clone();
        Self { client: client_builder(0).build(connector), proxies, headers, timeout }
    }

    pub(crate) async fn get(&self, url: &str) -> Result<(StatusCode, Bytes), String> {
        let request = Request::get(url).body(Bytes::new()).map_err(|error| with_causes(&error))?;
        let response = self.send(request).await?;
        Ok((response.status(), response.into_body()))
    }

    pub(crate) async fn send(&self, request: Request<Bytes>) -> Result<Response<Bytes>, String> {
        let request = async {
            let mut request = request.map(Full::new);
            let proxy_login = self.proxies.login_for(request.uri());
            // Common firewall rules block a request that has none.
            request.headers_mut().entry(USER_AGENT).or_insert(HeaderValue::from_static(AGENT));
            request.headers_mut().extend(self.headers.clone());
            request.headers_mut().extend(proxy_login);
            let response =
                self.client.request(request).await.map_err(|error| with_causes(&error))?;
            let (head, body) = response.into_parts();
            let body = Limited::new(body, LARGEST_DOCUMENT).collect().await;
            Ok(Response::from_parts(head, body.map_err(|error| with_causes(&*error))?.to_bytes()))
        };
        tokio::time::timeout(self.timeout, request).await.map_err(|_| "timed out")?
    }
}

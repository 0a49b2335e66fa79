//! Joins `opentelemetry-otlp`, which encodes batches and retries them, to our HTTP client and our log.
//!
//! All of it runs on the batch processor's thread.

use std::{
    fmt,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{HeaderMap, Request, Response, header::CONTENT_TYPE};
use opentelemetry_http::{HttpClient, HttpError};
use opentelemetry_otlp::{WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::{
    Resource,
    error::OTelSdkResult,
    trace::{SpanData, SpanExporter},
};

use crate::config::TraceConfig;

/// Sends one request to the collector.
pub(crate) type Post = Box<
    dyn Fn(Request<Bytes>) -> BoxFuture<'static, Result<Response<Bytes>, String>> + Send + Sync,
>;

/// Logs when batches begin to be lost, and when that ends.
#[derive(Debug)]
pub(super) struct Exporter {
    otlp: opentelemetry_otlp::SpanExporter,
    client: Arc<Client>,
    is_failing: AtomicBool,
}

impl Exporter {
    pub(super) fn new(config: &TraceConfig, post: Post) -> Result<Self, String> {
        let headers = config.headers.clone();
        let client = Arc::new(Client { post, headers, last_fault: Mutex::default() });
        // Each value is given, since the crate would not find those of the `.env` file.
        let otlp = opentelemetry_otlp::SpanExporter::builder()
            .with_http()
            .with_shared_http_client(client.clone())
            .with_endpoint(config.url.as_str())
            .with_protocol(config.protocol)
            .with_timeout(config.timeout)
            .build()
            // The crate's message may quote the endpoint, which may hold a key.
            .map_err(|_| "The exporter of traces cannot start. Check the OTEL_ variables.")?;
        Ok(Self { otlp, client, is_failing: AtomicBool::new(false) })
    }
}

impl SpanExporter for Exporter {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let sent = self.otlp.export(batch).await;
        let fault = self.client.last_fault().take();
        match (&sent, self.is_failing.swap(sent.is_err(), Ordering::Relaxed)) {
            (Err(error), false) => {
                let error = fault.unwrap_or_else(|| error.to_string());
                let message = "Spans are dropped until the collector takes them.";
                tracing::warn!(event = "traces_failed", error, message);
            }
            (Ok(()), true) => tracing::info!(event = "traces_resumed"),
            _ => {}
        }
        sent
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.otlp.set_resource(resource);
    }
}

struct Client {
    post: Post,
    headers: HeaderMap,
    /// Why the latest attempt failed. The crate says only "network error", whatever the cause.
    last_fault: Mutex<Option<String>>,
}

impl Client {
    fn last_fault(&self) -> MutexGuard<'_, Option<String>> {
        self.last_fault.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// It has a runtime of its own, so that a collector takes no time from the server's thread.
    fn send(&self, request: Request<Bytes>) -> Result<Response<Bytes>, String> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| error.to_string())?;
        let response = runtime.block_on((self.post)(request));
        // Dropping the runtime would wait for a look-up of the collector's name.
        runtime.shutdown_background();
        response
    }
}

#[async_trait::async_trait]
impl HttpClient for Client {
    async fn send_bytes(&self, mut request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        // The crate adds headers from the process's environment, even where a variable of the
        // `.env` file overrides them. So only its content type is kept.
        let mut headers = self.headers.clone();
        headers.extend(request.headers_mut().remove(CONTENT_TYPE).map(|it| (CONTENT_TYPE, it)));
        *request.headers_mut() = headers;
        let response = self.send(request);
        *self.last_fault() = match &response {
            Ok(response) if response.status().is_success() => None,
            // Its body may quote a header.
            Ok(response) => Some(format!("The collector answered {}.", response.status())),
            Err(fault) => Some(fault.clone()),
        };
        Ok(response?)
    }
}

/// The headers are left out, as they may hold a key.
impl fmt::Debug for Client {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("Client")
    }
}

//! Accepts HTTP connections, and bounds what one may hold while its client sends or reads nothing.

use std::{io, sync::Arc, time::Duration};

use axum::Router;
use hyper::{
    body::Incoming,
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    server::graceful::{GracefulConnection, GracefulShutdown},
    service::TowerToHyperService,
};
use prometheus::IntCounter;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpListener,
    time::Instant,
};
use tokio_util::sync::CancellationToken;

use super::{
    https::Certificate,
    timed_socket::{FirstRead, Timed},
};

/// From connecting, or from the end of the last response, so it ends idle connections too. It does
/// not run during a call or an event stream.
const HEADER_TIMEOUT: Duration = Duration::from_secs(25);
/// Room for a JWT that lists many groups. hyper's own limit is over 400 KB.
const MAX_HEADER_BYTES: usize = 32 << 10;
/// Accepting again at once would fail the same way, and spin.
const PAUSE_AFTER_FAULT: Duration = Duration::from_millis(100);
const WARN_EVERY: Duration = Duration::from_secs(60);

/// Serves until `shutdown` fires and the responses under way have ended.
pub(in crate::mcp) async fn serve(
    listener: TcpListener,
    certificate: Option<Arc<Certificate>>,
    routes: Router,
    too_large: IntCounter,
    shutdown: CancellationToken,
) {
    let connections = GracefulShutdown::new();
    let mut warned = None::<Instant>;
    while let Some(accepted) = shutdown.run_until_cancelled(listener.accept()).await {
        match accepted {
            Ok((socket, _)) => {
                let _ = socket.set_nodelay(true);
                let first_read = FirstRead::default();
                // Beneath TLS, whose own buffer would hide a stalled write.
                let socket = Timed::new(socket, first_read.clone());
                let watcher = connections.watcher();
                let routes = routes.clone();
                let certificate = certificate.clone();
                let too_large = too_large.clone();
                tokio::spawn(async move {
                    let served = match certificate {
                        None => watcher.watch(connection(socket, first_read, routes)).await,
                        // Boxed, so that a plain connection does not carry room for TLS.
                        Some(certificate) => {
                            match Box::pin(certificate.accept(socket)).await.map(Box::new) {
                                Ok(socket) => {
                                    watcher.watch(connection(socket, first_read, routes)).await
                                }
                                Err(error) => {
                                    return tracing::debug!(event = "handshake_failed", %error);
                                }
                            }
                        }
                    };
                    if served.is_err_and(|error| error.is_parse_too_large()) {
                        too_large.inc();
                    }
                });
            }
            Err(error) if is_the_clients(&error) => {}
            Err(error) => {
                if warned.is_none_or(|warned| warned.elapsed() >= WARN_EVERY) {
                    warned = Some(Instant::now());
                    tracing::warn!(
                        event = "accept_failed",
                        error = %error,
                        message = "New connections must wait. If file descriptors have run out, raise their limit (ulimit -n)."
                    );
                }
                tokio::time::sleep(PAUSE_AFTER_FAULT).await;
            }
        }
    }
    drop(listener);
    connections.shutdown().await;
}

fn is_the_clients(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::ConnectionAborted | io::ErrorKind::ConnectionReset)
}

fn connection<S: AsyncRead + AsyncWrite + Unpin + Send + 'static>(
    socket: S,
    first_read: FirstRead,
    routes: Router,
) -> impl GracefulConnection<Error = hyper::Error> + Send {
    let routes = TowerToHyperService::new(routes);
    let service = service_fn(move |mut request: http::Request<Incoming>| {
        request.extensions_mut().insert(first_read.get());
        routes.call(request)
    });
    http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEADER_TIMEOUT)
        .max_buf_size(MAX_HEADER_BYTES)
        .serve_connection(TokioIo::new(socket), service)
}

#[cfg(test)]
mod tests {
    use axum::{body::Body, extract::Request, routing::any};
    use futures_util::stream;
    use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};

    use super::*;
    use crate::mcp::http::body::BodyReader;

    fn connect() -> DuplexStream {
        let read = async |request: Request| {
            let arrival = request.extensions().get().copied();
            BodyReader::new().read(request.into_body(), arrival).await
        };
        let slow = async || {
            tokio::time::sleep(Duration::from_secs(100)).await;
            io::Result::Ok("late")
        };
        let routes = Router::new()
            .route("/ignores", any("ok"))
            .route("/reads", any(read))
            .route("/long", any(async || vec![0; 2 << 20]))
            .route("/streams", any(async move || Body::from_stream(stream::once(slow()))));
        let (client, server) = tokio::io::duplex(1 << 20);
        let first_read = FirstRead::default();
        tokio::spawn(connection(Timed::new(server, first_read.clone()), first_read, routes));
        client
    }

    /// What comes back for `sent`, and after how many seconds the server hangs up.
    async fn outcome(sent: &str) -> (String, u64) {
        let mut client = connect();
        let started = Instant::now();
        client.write_all(sent.as_bytes()).await.unwrap();
        let mut answer = String::new();
        let reading = client.read_to_string(&mut answer);
        tokio::time::timeout(Duration::from_secs(600), reading).await.unwrap().unwrap();
        (answer, started.elapsed().as_secs())
    }

    #[tokio::test(start_paused = true)]
    async fn whatever_is_half_sent_goes_within_30_seconds() {
        let long_header = format!("GET /ignores HTTP/1.1\r\nA: {}", "a".repeat(100_000));
        for (sent, status) in [
            ("", ""),
            ("POST /reads HTTP/1.1\r\nHost: a", ""),
            ("GET /ignores HTTP/1.1\r\n\r\n", "200"),
            ("GET /ignores HTTP/1.1\r\n\r\nGET /ign", "200"),
            ("POST /ignores HTTP/1.1\r\nContent-Length: 9\r\n\r\n{", "200"),
            ("POST /reads HTTP/1.1\r\nContent-Length: 9\r\n\r\n{", "408"),
            ("POST /reads HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\n{\r\n", "408"),
            (&long_header, "431"),
        ] {
            let (answer, seconds) = outcome(sent).await;
            assert_eq!(answer.split(' ').nth(1).unwrap_or_default(), status, "{sent:.60}");
            assert!(seconds < 30, "{sent:.60}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn headers_and_body_share_one_limit_that_idle_time_is_no_part_of() {
        let mut client = connect();
        let started = Instant::now();
        for part in [
            "GET /ignores HTTP/1.1\r\n\r\n",
            "POST /reads HTTP/1.1\r\n",
            "Content-Length: 9\r\n\r\n{",
        ] {
            client.write_all(part.as_bytes()).await.unwrap();
            tokio::time::sleep(Duration::from_secs(12)).await;
        }
        let mut answer = String::new();
        client.read_to_string(&mut answer).await.unwrap();
        assert!(answer.contains(" 408 "), "{answer}");
        assert_eq!(started.elapsed().as_secs(), 12 + 25);
    }

    #[tokio::test(start_paused = true)]
    async fn a_client_that_stops_reading_is_dropped() {
        for (pause, is_whole) in [(20, true), (30, false)] {
            let mut client = connect();
            let mut answer = Vec::new();
            client.write_all(b"GET /long HTTP/1.1\r\n\r\n").await.unwrap();
            tokio::time::sleep(Duration::from_secs(pause)).await;
            assert_eq!(client.read_to_end(&mut answer).await.unwrap() > 2 << 20, is_whole);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_quiet_stream_stays_open_and_its_connection_can_be_used_again() {
        let (answer, seconds) = outcome("GET /streams HTTP/1.1\r\n\r\n").await;
        assert!(answer.contains("late") && seconds == 125, "{seconds}: {answer}");
    }
}

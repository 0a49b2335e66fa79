//! Accepts HTTP connections, and bounds what one may hold while its client sends or reads nothing.

use std::{io, sync::Arc, time::Duration};

use axum::Router;
use futures_util::{FutureExt, TryFutureExt};
use http::{HeaderValue, header::CONNECTION};
use http_body_util::BodyExt;
use hyper::{
    body::Incoming,
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    server::graceful::{GracefulConnection, GracefulShutdown, Watcher},
    service::TowerToHyperService,
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
    time::Instant,
};
use tokio_util::sync::CancellationToken;

use super::{
    https::Certificate,
    timed_socket::{Progress, Timed},
};
use crate::call::Backend;

/// Room for a JWT that lists many groups. hyper's own limit is over 400 KB.
const MAX_HEADER_BYTES: usize = 32 << 10;
/// Accepting again at once would fail the same way, and spin.
const PAUSE_AFTER_FAULT: Duration = Duration::from_millis(100);
const WARN_EVERY: Duration = Duration::from_secs(60);

/// What each connection is served with.
#[derive(Clone)]
pub(super) struct Site {
    pub(super) routes: Router,
    /// From the end of one response to the next request. A call or an event stream is not idle.
    pub(super) idle: Duration,
    /// Once it fires, each response tells its client to use another connection.
    pub(super) shutdown: CancellationToken,
}

/// Accepts until shutdown, and gives the connections that are still open.
pub(super) async fn accept(
    listener: TcpListener,
    certificate: Option<Arc<Certificate>>,
    site: Site,
    backend: Arc<Backend>,
) -> GracefulShutdown {
    let connections = GracefulShutdown::new();
    let hand_over = |socket| {
        let serving = serve(socket, certificate.clone(), site.clone(), connections.watcher());
        let too_large = backend.metrics.too_large.clone();
        backend.threads.next_serving().arbiter.spawn(serving.map(move |served| {
            too_large.inc_by(served.is_err_and(|error| error.is_parse_too_large()).into());
        }));
    };
    let mut warned = None::<Instant>;
    while let Some(accepted) = site.shutdown.run_until_cancelled(listener.accept()).await {
        match accepted {
            Ok((socket, _)) => hand_over(socket.into_std()),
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
    // Closing the listener would reset those that have connected already.
    if let Ok(listener) = listener.into_std() {
        for socket in listener.incoming().map_while(Result::ok) {
            hand_over(socket.set_nonblocking(true).map(|()| socket));
        }
    }
    connections
}

fn is_the_clients(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::ConnectionAborted | io::ErrorKind::ConnectionReset)
}

/// The socket is tied to the thread that first polls this.
async fn serve(
    socket: io::Result<std::net::TcpStream>,
    certificate: Option<Arc<Certificate>>,
    site: Site,
    watcher: Watcher,
) -> hyper::Result<()> {
    let Ok(socket) = socket.and_then(TcpStream::from_std) else { return Ok(()) };
    let _ = socket.set_nodelay(true);
    let progress = Progress::new();
    // Beneath TLS, whose own buffer would hide a stalled write.
    let socket = Timed::new(socket, progress.clone());
    let Some(certificate) = certificate else {
        return watcher.watch(connection(socket, progress, site)).await;
    };
    // Boxed, so that a plain connection does not carry room for TLS.
    match Box::pin(certificate.accept(socket)).await.map(Box::new) {
        Ok(socket) => watcher.watch(connection(socket, progress, site)).await,
        Err(error) => {
            tracing::debug!(event = "handshake_failed", %error);
            Ok(())
        }
    }
}

fn connection<S: AsyncRead + AsyncWrite + Unpin + Send + 'static>(
    socket: S,
    progress: Progress,
    Site { routes, idle, shutdown }: Site,
) -> impl GracefulConnection<Error = hyper::Error> + Send {
    let routes = TowerToHyperService::new(routes);
    let service = service_fn(move |mut request: http::Request<Incoming>| {
        let (arrival, serving) = progress.serve();
        request.extensions_mut().insert(arrival);
        let is_last = shutdown.is_cancelled();
        routes.call(request).map_ok(move |mut response| {
            if is_last {
                response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            }
            // The body holds `serving` to its end. Unlike `map_frame`, this keeps its known length.
            response.map(|body| {
                body.map_err(move |error| {
                    let _ = &serving;
                    error
                })
            })
        })
    });
    // hyper counts this limit from the end of the last response.
    http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(idle)
        .max_buf_size(MAX_HEADER_BYTES)
        .serve_connection(TokioIo::new(socket), service)
}

#[cfg(test)]
mod tests {
    use axum::{body::Body, extract::Request, routing::any};
    use futures_util::stream;
    use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};

    use super::*;
    use crate::{mcp::http::body, memory::CallerMemory};

    fn connect() -> DuplexStream {
        let read = async |request: Request| {
            let arrival = request.extensions().get().copied();
            let budget = CallerMemory::default().bodies;
            body::read(request.into_body(), arrival, &budget).await.map(|(body, _)| body)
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
        let progress = Progress::new();
        let site =
            Site { routes, idle: Duration::from_secs(200), shutdown: CancellationToken::new() };
        tokio::spawn(connection(Timed::new(server, progress.clone()), progress, site));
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
    async fn an_idle_connection_lasts_but_half_of_a_later_request_does_not() {
        assert_eq!(outcome("GET /ignores HTTP/1.1\r\n\r\n").await.1, 200);
        let mut client = connect();
        let started = Instant::now();
        client.write_all(b"GET /ignores HTTP/1.1\r\n\r\n").await.unwrap();
        tokio::time::sleep(Duration::from_secs(90)).await;
        client.write_all(b"GET /ign").await.unwrap();
        client.read_to_end(&mut Vec::new()).await.unwrap();
        assert_eq!(started.elapsed().as_secs(), 90 + 25);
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
        assert!(answer.contains("late") && seconds == 100 + 200, "{seconds}: {answer}");
    }
}

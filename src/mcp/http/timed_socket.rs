//! The timings that hyper lacks: a limit on headers that leaves out idle time, and one on a write.

use std::{
    io::{self, IoSlice},
    pin::Pin,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    task::{Context, Poll, ready},
    time::Duration,
};

use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    time::{Instant, Sleep, sleep, sleep_until},
};

/// From connecting, or from the first byte of a later request.
const HEADER_TIMEOUT: Duration = Duration::from_secs(25);
/// For a client to take any more of a response.
const WRITE_TIMEOUT: Duration = Duration::from_secs(25);

/// In a request's extensions.
#[derive(Clone, Copy)]
pub(super) struct Arrival(pub(in crate::mcp) Instant);

#[derive(Clone, Copy)]
enum Stage {
    Idle,
    /// Since that time, the headers of a request are awaited.
    Headers(Instant),
    Serving,
}

/// Where a connection is between one request and the next.
#[derive(Clone)]
pub(super) struct Progress(Arc<Mutex<Stage>>);

/// The connection is idle once this is dropped.
pub(super) struct Serving(Progress);

impl Progress {
    pub(super) fn new() -> Self {
        Self(Arc::new(Stage::Headers(Instant::now()).into()))
    }

    /// Says that a request's headers have come.
    pub(super) fn serve(&self) -> (Arrival, Serving) {
        let since = match std::mem::replace(&mut *self.lock(), Stage::Serving) {
            Stage::Headers(since) => since,
            _ => Instant::now(),
        };
        (Arrival(since), Serving(self.clone()))
    }

    fn lock(&self) -> MutexGuard<'_, Stage> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Serving {
    fn drop(&mut self) {
        *self.0.lock() = Stage::Idle;
    }
}

pub(super) struct Timed<S> {
    socket: S,
    progress: Progress,
    /// Runs while the rest of some headers is awaited.
    headers: Option<Pin<Box<Sleep>>>,
    /// Runs while a write is waiting.
    stall: Option<Pin<Box<Sleep>>>,
}

impl<S> Timed<S> {
    pub(super) fn new(socket: S, progress: Progress) -> Self {
        Self { socket, progress, headers: None, stall: None }
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Timed<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let polled = Pin::new(&mut self.socket).poll_read(cx, buffer);
        let stage = *self.progress.lock();
        match (stage, polled.is_ready()) {
            (Stage::Idle, true) => *self.progress.lock() = Stage::Headers(Instant::now()),
            (Stage::Headers(since), false) => {
                let timer = self.headers.insert(Box::pin(sleep_until(since + HEADER_TIMEOUT)));
                return timer.as_mut().poll(cx).map(|()| Err(io::ErrorKind::TimedOut.into()));
            }
            _ => self.headers = None,
        }
        polled
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Timed<S> {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        slices: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        if let Poll::Ready(written) = Pin::new(&mut self.socket).poll_write_vectored(cx, slices) {
            self.stall = None;
            return Poll::Ready(written);
        }
        ready!(self.stall.get_or_insert_with(|| Box::pin(sleep(WRITE_TIMEOUT))).as_mut().poll(cx));
        Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
    }

    fn is_write_vectored(&self) -> bool {
        self.socket.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(cx)
    }
}

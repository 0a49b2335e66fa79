//! The two timings that hyper lacks: when a request's first byte came, and a limit on a write.

use std::{
    io::{self, IoSlice},
    pin::Pin,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    task::{Context, Poll, ready},
    time::Duration,
};

use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    time::{Instant, Sleep, sleep},
};

/// For a client to take any more of a response.
const WRITE_TIMEOUT: Duration = Duration::from_secs(25);

/// In a request's extensions.
#[derive(Clone, Copy)]
pub(super) struct Arrival(pub(in crate::mcp) Instant);

/// The time of the first read since the last write, and so since the last response.
#[derive(Clone, Default)]
pub(super) struct FirstRead(Arc<Mutex<Option<Arrival>>>);

impl FirstRead {
    pub(in crate::mcp) fn get(&self) -> Arrival {
        self.lock().unwrap_or_else(|| Arrival(Instant::now()))
    }

    fn lock(&self) -> MutexGuard<'_, Option<Arrival>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) struct Timed<S> {
    socket: S,
    first_read: FirstRead,
    /// Runs while a write is waiting.
    stall: Option<Pin<Box<Sleep>>>,
}

impl<S> Timed<S> {
    pub(in crate::mcp) fn new(socket: S, first_read: FirstRead) -> Self {
        Self { socket, first_read, stall: None }
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Timed<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let polled = Pin::new(&mut self.socket).poll_read(cx, buffer);
        if polled.is_ready() {
            self.first_read.lock().get_or_insert_with(|| Arrival(Instant::now()));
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
        *self.first_read.lock() = None;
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

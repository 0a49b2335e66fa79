//! The threads that actors run on.
//!
//! Serving threads have the connections, sessions and executors. Checking threads have the
//! validators and the largest requests, so that a costly input holds up no cached answer.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
        mpsc,
    },
    thread::{self, ThreadId},
};

use actix::{Arbiter, ArbiterHandle};
use tokio::sync::oneshot;

use crate::actors::reply::answer_unless_left;

/// The limits on nesting are set for this much, which is what a main thread has on Unix.
pub(crate) const STACK_BYTES: usize = 8 << 20;

pub(crate) struct Thread {
    pub(crate) id: ThreadId,
    pub(crate) arbiter: ArbiterHandle,
}

impl Thread {
    fn current() -> Self {
        Self { id: thread::current().id(), arbiter: Arbiter::current() }
    }
}

pub(crate) struct Threads {
    serving: Vec<Thread>,
    turns: AtomicUsize,
    /// Each [`Checker`] holds a clone, which tells how busy the thread is.
    checking: Vec<Arc<ArbiterHandle>>,
}

impl Threads {
    /// The current thread is the first of `count` that serve. If it is the only one, it checks too.
    pub(crate) fn start(count: usize) -> io::Result<Self> {
        let others = (1..count).map(|_| start_thread("serving"));
        let serving = [Ok(Thread::current())].into_iter().chain(others);
        let checking = (0..count).map(|_| match count {
            1 => Ok(Arbiter::current().into()),
            _ => start_thread("checking").map(|thread| thread.arbiter.into()),
        });
        Ok(Self {
            serving: serving.collect::<io::Result<_>>()?,
            turns: AtomicUsize::new(0),
            checking: checking.collect::<io::Result<_>>()?,
        })
    }

    /// Each serving thread in turn.
    pub(crate) fn next_serving(&self) -> &Thread {
        &self.serving[self.turns.fetch_add(1, Ordering::Relaxed) % self.serving.len()]
    }

    pub(crate) fn checking(&self) -> impl Iterator<Item = &ArbiterHandle> {
        self.checking.iter().map(|thread| &**thread)
    }

    /// The checking thread that has least to do.
    pub(crate) fn checker(&self) -> Checker {
        let load = |index: &usize| Arc::strong_count(&self.checking[*index]);
        let index = (0..self.checking.len()).min_by_key(load).unwrap_or(0);
        Checker { index, thread: self.checking[index].clone() }
    }
}

/// A checking thread, which counts as busy for as long as this is held.
#[derive(Clone)]
pub(crate) struct Checker {
    /// Its place in [`Threads::checking`].
    pub(crate) index: usize,
    thread: Arc<ArbiterHandle>,
}

impl Checker {
    /// `None` if `work` panics. Dropping the future cancels it.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Option<T> {
        let (reply, answer) = oneshot::channel();
        self.thread.spawn(answer_unless_left(reply, work));
        answer.await.ok()
    }
}

/// It runs until the process ends. Unlike [`Arbiter::new`], this sets the size of its stack.
fn start_thread(name: &str) -> io::Result<Thread> {
    let (started, handle) = mpsc::channel();
    thread::Builder::new().name(name.into()).stack_size(STACK_BYTES).spawn(move || {
        actix::System::new().block_on(async {
            let _ = started.send(Thread::current());
            std::future::pending::<()>().await;
        });
    })?;
    handle.recv().map_err(io::Error::other)
}

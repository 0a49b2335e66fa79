//! The actor of a stdio connection, HTTP session or stateless request. It owns its calls in flight.

use std::{panic::AssertUnwindSafe, time::Duration};

use actix::{
    Actor, ActorContext, Addr, Arbiter, AsyncContext, Context, Handler, Message, WrapFuture,
};
use futures_util::{FutureExt, future::LocalBoxFuture};
use tokio::sync::oneshot;

use crate::{
    call::Call,
    error::{Error, Kind, Result},
};

/// Past its deadline, a call gets this long to add advice to its timeout.
const OVERTIME: Duration = Duration::from_millis(400);

/// The actor stops when it is ended, or when its last handle and last call are gone.
#[derive(Clone)]
pub(crate) struct Session(Addr<SessionActor>);

impl Session {
    /// It runs on the current thread.
    pub(crate) fn start() -> Self {
        Self(SessionActor::start_in_arbiter(&Arbiter::current(), |_| SessionActor))
    }

    /// Cancels every call in flight.
    pub(crate) fn end(&self) {
        self.0.do_send(End);
    }

    /// Runs `work` inside the session. Dropping the future cancels it.
    pub(crate) async fn run<T, F>(
        &self,
        call: Call,
        work: impl FnOnce(Call) -> F + Send + 'static,
    ) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + 'static,
    {
        let in_flight = call.backend.calls.token();
        let (mut reply, answer) = oneshot::channel();
        let supervise = async move || {
            let backend = call.backend.clone();
            let caller = call.caller.clone();
            let state = call.state.clone();
            let usual = call.deadline();
            // Each query keeps the deadline itself and says more; this is for any other wait.
            // It is first polled after `work`, which has by then taken any `timeout` argument.
            let overdue = async {
                tokio::time::sleep_until(*state.own_deadline.get().unwrap_or(&usual) + OVERTIME)
                    .await
            };
            let result = tokio::select! {
                biased;
                result = AssertUnwindSafe(async { work(call).await }).catch_unwind() => result.unwrap_or_else(|_| Err(Error::internal())),
                () = reply.closed() => return,
                () = overdue => Err(Kind::Timeout.because("The call did not finish in time.").hint("Try again.")),
                () = backend.closing.cancelled() => Err(Error::shutting_down()),
                () = caller.revoked.cancelled() => Err(Kind::Forbidden.because("Your access changed while the call ran.").hint("Try again.")),
            };
            // It holds the permit that the caller's next call may need.
            drop(state);
            let _ = reply.send(result);
            drop(in_flight);
        };
        self.0.do_send(Run(Box::new(|| supervise().boxed_local())));
        answer.await.unwrap_or_else(|_| {
            Err(Kind::Unavailable.because("The session has ended.").hint("Start a new one."))
        })
    }
}

struct SessionActor;

impl Actor for SessionActor {
    type Context = Context<Self>;
}

struct Run(Box<dyn FnOnce() -> LocalBoxFuture<'static, ()> + Send>);

impl Message for Run {
    type Result = ();
}

impl Handler<Run> for SessionActor {
    type Result = ();

    fn handle(&mut self, Run(call): Run, context: &mut Context<Self>) {
        context.spawn(call().into_actor(self));
    }
}

struct End;

impl Message for End {
    type Result = ();
}

impl Handler<End> for SessionActor {
    type Result = ();

    fn handle(&mut self, _: End, context: &mut Context<Self>) {
        context.stop();
    }
}

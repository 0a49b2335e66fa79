//! How an actor answers. A reply is also its message's cancellation: whoever stops waiting drops
//! the receiving end, and the work stops.

use tokio::sync::oneshot;

use crate::error::{Error, Result};

pub(super) type Reply<T> = oneshot::Sender<Result<T>>;

/// Sends a message made round a [`Reply`], and waits. A panic drops the reply, and so is `internal`.
pub(crate) async fn ask<T>(send: impl FnOnce(Reply<T>)) -> Result<T> {
    let (reply, answer) = oneshot::channel();
    send(reply);
    answer.await.unwrap_or_else(|_| Err(Error::internal()))
}

/// Does `work` in a task of its own, so that neither its waits nor a panic hold up the actor.
pub(super) fn answer_in_task<T: 'static>(
    mut reply: Reply<T>,
    work: impl Future<Output = Result<T>> + 'static,
) {
    actix::spawn(async move {
        tokio::select! {
            biased;
            result = work => {
                let _ = reply.send(result);
            }
            () = reply.closed() => {}
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_stops_when_its_waiter_leaves() {
        actix::System::new().block_on(async {
            let ((reply, answer), (held, released)) =
                (oneshot::channel(), oneshot::channel::<()>());
            answer_in_task::<()>(reply, async move {
                let _held = held;
                std::future::pending().await
            });
            drop(answer);
            assert!(released.await.is_err());
        });
    }
}

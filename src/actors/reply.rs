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

/// Does `work`, for as long as its answer is awaited. An actor spawns this, so that neither the
/// waits of `work` nor a panic hold it up.
pub(crate) async fn answer_unless_left<T>(
    mut reply: oneshot::Sender<T>,
    work: impl Future<Output = T>,
) {
    tokio::select! {
        biased;
        result = work => {
            let _ = reply.send(result);
        }
        () = reply.closed() => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_stops_when_its_waiter_leaves() {
        actix::System::new().block_on(async {
            let ((reply, answer), (held, released)) =
                (oneshot::channel(), oneshot::channel::<()>());
            actix::spawn(answer_unless_left::<()>(reply, async move {
                let _held = held;
                std::future::pending().await
            }));
            drop(answer);
            assert!(released.await.is_err());
        });
    }
}

//! Takes requests only as fast as the client reads their answers.
//!
//! Reading goes on past requests that must wait, so that a cancellation or the end of the input is
//! still seen, and a client may write a great deal before it reads. Only when the waiting requests
//! fill their own allowance does reading stop.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use futures_util::future::OptionFuture;
use prometheus::IntCounter;
use rmcp::model::*;
use tokio::{
    io::AsyncRead,
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{Instant, sleep_until},
};

use super::{
    backlog::{Backlog, Waiting},
    lines::{Line, Lines},
    output::Output,
};
use crate::mcp::{
    batch::{self, Batch},
    message::{self, ErrorReply},
};

/// A running request takes a slot for each this many bytes, which is about one answer's worth.
const SLOT_BYTES: usize = 64 << 10;
/// Beyond those that the pools can hold: for cached answers, and so that a full pool answers `busy`.
const SPARE_SLOTS: usize = 256;
/// After the end of the input, waiting requests are given up if none can start for this long.
const PATIENCE_AT_EOF: Duration = Duration::from_millis(500);

/// Travels with a request, and is freed when its handler ends.
#[derive(Clone)]
struct Slots(#[expect(dead_code, reason = "held for its drop")] Arc<OwnedSemaphorePermit>);

pub(super) struct Input<R> {
    lines: Lines<R>,
    output: Output,
    slots: Arc<Semaphore>,
    backlog: Backlog,
    /// The rest of a batch, which is taken before another line is.
    unpacked: VecDeque<Vec<u8>>,
    too_large: IntCounter,
    /// Set at the end of the input.
    give_up_at: Option<Instant>,
}

fn slots_for(line: &[u8]) -> u32 {
    line.len().div_ceil(SLOT_BYTES) as u32
}

fn holding(mut message: ClientJsonRpcMessage, slots: OwnedSemaphorePermit) -> ClientJsonRpcMessage {
    if let ClientJsonRpcMessage::Request(request) = &mut message {
        request.request.extensions_mut().insert(Slots(slots.into()));
    }
    message
}

impl<R: AsyncRead + Unpin> Input<R> {
    pub(super) fn new(
        reader: R,
        output: Output,
        pool_capacity: usize,
        too_large: IntCounter,
    ) -> Self {
        Self {
            lines: Lines::new(reader),
            output,
            slots: Semaphore::new(pool_capacity + SPARE_SLOTS).into(),
            backlog: Backlog::default(),
            unpacked: VecDeque::new(),
            too_large,
            give_up_at: None,
        }
    }

    /// `None` at the end. Dropping the future loses nothing.
    pub(super) async fn next(&mut self) -> Option<ClientJsonRpcMessage> {
        while self.give_up_at.is_none() || self.backlog.first().is_some() {
            // One read may bring thousands of lines that need no work.
            tokio::task::coop::consume_budget().await;
            while let Some(json) = self.unpacked.pop_front() {
                if let Some(message) = self.take(Line::Whole(json)) {
                    return Some(message);
                }
            }
            let needed = self.backlog.first().map(|first| match first {
                Waiting::Request(_, line) => slots_for(line),
                Waiting::Refusal(_) => 0,
            });
            let room = async {
                let needed = needed?;
                self.output.room().await;
                self.slots.clone().acquire_many_owned(needed).await.ok()
            };
            let give_up_at = self.give_up_at;
            let may_read = give_up_at.is_none() && !self.backlog.is_full();
            let message = tokio::select! {
                biased;
                Some(slots) = room => self.start_first(slots),
                line = self.lines.next(), if may_read => match line {
                    Ok(Some(line)) => self.take(line),
                    Ok(None) | Err(_) => {
                        self.give_up_at = Some(Instant::now() + PATIENCE_AT_EOF);
                        None
                    }
                },
                Some(()) = OptionFuture::from(give_up_at.map(sleep_until)) => break,
            };
            if message.is_some() {
                return message;
            }
        }
        None
    }

    fn take(&mut self, line: Line) -> Option<ClientJsonRpcMessage> {
        let (parsed, line) = match line {
            Line::Whole(line) => (self.parse(&line), line),
            Line::TooLong { start, end } => {
                self.too_large.inc();
                (Err(message::too_long(&start, &end)), start)
            }
        };
        match parsed {
            Ok(Some(ClientJsonRpcMessage::Request(request))) => {
                if self.backlog.first().is_none()
                    && self.output.has_room()
                    && let Ok(slots) = self.slots.clone().try_acquire_many_owned(slots_for(&line))
                {
                    return Some(holding(ClientJsonRpcMessage::Request(request), slots));
                }
                let bytes = line.capacity();
                self.backlog.push(Waiting::Request(request.id, line), bytes);
            }
            Ok(Some(ClientJsonRpcMessage::Notification(notification))) => {
                if let ClientNotification::CancelledNotification(it) = &notification.notification
                    && let Some(id) = &it.params.request_id
                {
                    self.backlog.cancel(id);
                    self.output.cancel(id);
                }
                return Some(ClientJsonRpcMessage::Notification(notification));
            }
            Ok(_) => {}
            Err(refusal) if self.output.has_room() => self.output.send(&refusal),
            Err(refusal) => {
                // Its id may be as long as the line.
                let bytes = size_of_val(&*refusal) + line.len();
                self.backlog.push(Waiting::Refusal(refusal), bytes);
            }
        }
        None
    }

    /// A batch gives `None`, and its messages are left in `unpacked`.
    fn parse(&mut self, line: &[u8]) -> Result<Option<ClientJsonRpcMessage>, ErrorReply> {
        message::check_values(line).inspect_err(|_| self.too_large.inc())?;
        let Some(items) = batch::items(line) else { return message::parse(line) };
        let batch = Batch::of(&items, self.output.revision())?;
        self.output.gather(&batch);
        self.unpacked.extend(batch.messages.into_iter().map(|(_, json)| json));
        Ok(None)
    }

    fn start_first(&mut self, slots: OwnedSemaphorePermit) -> Option<ClientJsonRpcMessage> {
        self.give_up_at = self.give_up_at.map(|_| Instant::now() + PATIENCE_AT_EOF);
        match self.backlog.pop()? {
            Waiting::Request(_, line) => Some(holding(message::parse(&line).ok()??, slots)),
            Waiting::Refusal(refusal) => {
                self.output.send(&refusal);
                None
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tokio::{
        io::{AsyncWriteExt, DuplexStream, duplex},
        time::timeout,
    };

    use super::*;

    const PIPE_BYTES: usize = 64 << 10;

    /// The server's input and output, and the client's ends of them.
    fn connect() -> (Input<DuplexStream>, Output, DuplexStream, DuplexStream) {
        let (stdin, reader) = duplex(PIPE_BYTES);
        let (stdout, writer) = duplex(PIPE_BYTES);
        let output = Output::start(writer);
        (
            Input::new(reader, output.clone(), 0, IntCounter::new("a", "a").unwrap()),
            output,
            stdin,
            stdout,
        )
    }

    fn ping(id: usize) -> String {
        format!("{}\n", json!({"jsonrpc": "2.0", "id": id, "method": "ping"}))
    }

    fn fill(output: &Output) {
        let long = ErrorData::internal_error("x".repeat(9 << 20), None);
        output.send(&ServerJsonRpcMessage::error(long, None));
    }

    /// The next message's id, or its method if it has none. `None` if none comes.
    async fn next(input: &mut Input<DuplexStream>) -> Option<String> {
        let message = json!(timeout(Duration::from_secs(60), input.next()).await.ok()?.unwrap());
        Some(message.get("id").unwrap_or(&message["method"]).to_string())
    }

    #[tokio::test(start_paused = true)]
    async fn requests_wait_for_a_client_that_is_behind_and_can_be_cancelled_meanwhile() {
        let (mut input, output, mut stdin, mut stdout) = connect();
        fill(&output);
        let cancel = json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 2}});
        let lines = format!("{}{}{}{cancel}\n", ping(1), ping(2), ping(3));
        stdin.write_all(lines.as_bytes()).await.unwrap();
        assert_eq!(next(&mut input).await.unwrap(), r#""notifications/cancelled""#);
        assert_eq!(next(&mut input).await, None);
        tokio::spawn(async move { tokio::io::copy(&mut stdout, &mut tokio::io::sink()).await });
        assert_eq!([next(&mut input).await.unwrap(), next(&mut input).await.unwrap()], ["1", "3"]);
    }

    #[tokio::test(start_paused = true)]
    async fn the_end_of_input_is_seen_behind_waiting_requests() {
        let (mut input, output, mut stdin, _stdout) = connect();
        fill(&output);
        stdin.write_all(ping(1).as_bytes()).await.unwrap();
        drop(stdin);
        assert!(timeout(Duration::from_secs(1), input.next()).await.unwrap().is_none());
    }

    #[tokio::test(start_paused = true)]
    async fn a_client_that_never_reads_is_stopped_from_writing() {
        let (mut input, output, mut stdin, _stdout) = connect();
        fill(&output);
        let line = " ".repeat(100_000) + &ping(1);
        let mut written = 0;
        let writing = async {
            while written < 64 << 20 {
                stdin.write_all(line.as_bytes()).await.unwrap();
                written += line.len();
            }
        };
        tokio::select! {
            () = writing => {}
            message = next(&mut input) => assert_eq!(message, None),
        }
        assert!((4 << 20..17 << 20).contains(&written), "{written}");
    }

    #[tokio::test(start_paused = true)]
    async fn only_so_many_requests_run_at_once() {
        let (mut input, _output, mut stdin, _stdout) = connect();
        stdin.write_all((0..300).map(ping).collect::<String>().as_bytes()).await.unwrap();
        let mut running = Vec::new();
        while let Ok(message) = timeout(Duration::from_secs(60), input.next()).await {
            running.push(message);
        }
        assert_eq!(running.len(), 256);
        running.pop();
        assert_eq!(next(&mut input).await.unwrap(), "256");
    }
}

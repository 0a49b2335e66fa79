//! Writes messages in order, and knows how far behind the client is in reading them.

use std::{
    sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError},
    time::Duration,
};

use rmcp::model::*;
use tokio::{
    io::{AsyncWrite, AsyncWriteExt},
    sync::{mpsc, watch},
};

use super::open_batches::OpenBatches;
use crate::{mcp::batch::Batch, text::to_json};

/// With this much unread, no more requests are started.
const MAX_UNREAD_BYTES: usize = 8 << 20;
/// What a queued line takes beyond its text.
const LINE_OVERHEAD: usize = 64;
/// At the end, a client that takes no message for this long is not waited for.
const FLUSH_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub(super) struct Output {
    lines: mpsc::UnboundedSender<String>,
    unread_bytes: watch::Sender<usize>,
    batches: Arc<Mutex<OpenBatches>>,
    revision: Arc<OnceLock<ProtocolVersion>>,
}

impl Output {
    pub(super) fn start(mut writer: impl AsyncWrite + Unpin + Send + 'static) -> Self {
        let (lines, mut queue) = mpsc::unbounded_channel::<String>();
        let unread_bytes = watch::Sender::new(0);
        let counted = unread_bytes.clone();
        tokio::spawn(async move {
            while let Some(line) = queue.recv().await {
                // If the client has gone, the end of its input will say so.
                let _ = writer.write_all(line.as_bytes()).await;
                let _ = writer.flush().await;
                counted.send_modify(|bytes| *bytes -= line.capacity() + LINE_OVERHEAD);
            }
        });
        Self { lines, unread_bytes, batches: Arc::default(), revision: Arc::default() }
    }

    pub(super) fn send(&self, message: &ServerJsonRpcMessage) {
        // Progress is of no use to a client that is far behind.
        if let ServerJsonRpcMessage::Notification(JsonRpcNotification { notification, .. }) =
            message
            && matches!(notification, ServerNotification::ProgressNotification(_))
            && !self.has_room()
        {
            return;
        }
        let id = match message {
            ServerJsonRpcMessage::Response(JsonRpcResponse { id, result, .. }) => {
                if let ServerResult::InitializeResult(agreed) = result {
                    let _ = self.revision.set(agreed.protocol_version.clone());
                }
                Some(id)
            }
            ServerJsonRpcMessage::Error(error) => error.id.as_ref(),
            _ => None,
        };
        let json = to_json(message);
        let mut batches = self.batches();
        self.write(match id.filter(|id| batches.awaits(id)) {
            Some(id) => batches.settle(id, Some(json)),
            None => Some(json),
        });
    }

    /// What `initialize` agreed on.
    pub(super) fn revision(&self) -> Option<&ProtocolVersion> {
        self.revision.get()
    }

    /// The answers to its requests will be written as one list.
    pub(super) fn gather(&self, batch: &Batch) {
        self.write(self.batches().begin(batch));
    }

    /// The request gets no answer, so its batch must not wait for one.
    pub(super) fn cancel(&self, id: &RequestId) {
        self.write(self.batches().settle(id, None));
    }

    fn batches(&self) -> MutexGuard<'_, OpenBatches> {
        self.batches.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self, json: Option<String>) {
        let Some(line) = json.map(|json| json + "\n") else { return };
        self.unread_bytes.send_modify(|bytes| *bytes += line.capacity() + LINE_OVERHEAD);
        let _ = self.lines.send(line);
    }

    pub(super) fn has_room(&self) -> bool {
        *self.unread_bytes.borrow() < MAX_UNREAD_BYTES
    }

    pub(super) async fn room(&self) {
        let _ = self.unread_bytes.subscribe().wait_for(|bytes| *bytes < MAX_UNREAD_BYTES).await;
    }

    /// Waits until all is written, or the client has stopped reading.
    pub(super) async fn flush(&self) {
        let mut unread = self.unread_bytes.subscribe();
        while *unread.borrow_and_update() > 0 {
            if tokio::time::timeout(FLUSH_PATIENCE, unread.changed()).await.is_err() {
                return;
            }
        }
    }
}

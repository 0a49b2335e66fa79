//! What has been read and must wait its turn, in order of arrival.

use std::collections::{BTreeMap, HashMap};

use rmcp::model::RequestId;

use crate::mcp::message::ErrorReply;

const MAX_BYTES: usize = 16 << 20;
/// What an entry takes beyond its text.
const ENTRY_BYTES: usize = 256;

pub(super) enum Waiting {
    /// As text, which is far smaller than the parsed request.
    Request(RequestId, Vec<u8>),
    Refusal(ErrorReply),
}

#[derive(Default)]
pub(super) struct Backlog {
    /// By place in line, each with the bytes that it is counted as.
    entries: BTreeMap<u64, (Waiting, usize)>,
    /// So that a cancellation need not search.
    places: HashMap<RequestId, u64>,
    next_place: u64,
    bytes: usize,
}

impl Backlog {
    pub(super) fn first(&self) -> Option<&Waiting> {
        self.entries.first_key_value().map(|(_, (waiting, _))| waiting)
    }

    pub(super) fn is_full(&self) -> bool {
        self.bytes >= MAX_BYTES
    }

    /// `bytes` is what `waiting` holds on the heap.
    pub(super) fn push(&mut self, waiting: Waiting, bytes: usize) {
        if let Waiting::Request(id, _) = &waiting {
            self.places.insert(id.clone(), self.next_place);
        }
        self.entries.insert(self.next_place, (waiting, bytes + ENTRY_BYTES));
        self.bytes += bytes + ENTRY_BYTES;
        self.next_place += 1;
    }

    pub(super) fn pop(&mut self) -> Option<Waiting> {
        let (_, (waiting, bytes)) = self.entries.pop_first()?;
        if let Waiting::Request(id, _) = &waiting {
            self.places.remove(id);
        }
        self.bytes -= bytes;
        Some(waiting)
    }

    pub(super) fn cancel(&mut self, id: &RequestId) {
        if let Some((_, bytes)) = self.places.remove(id).and_then(|it| self.entries.remove(&it)) {
            self.bytes -= bytes;
        }
    }
}

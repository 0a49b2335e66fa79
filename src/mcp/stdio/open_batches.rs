//! Holds the answers to each batch until its last one is ready.

use std::collections::HashMap;

use rmcp::model::RequestId;

use crate::mcp::batch::{Batch, joined};

/// Past this, a batch is answered in several lists rather than held any longer.
const MAX_HELD_BYTES: usize = 8 << 20;

struct Open {
    awaited: usize,
    answers: Vec<String>,
}

/// Each method that returns text returns a list that is ready to be written.
#[derive(Default)]
pub(super) struct OpenBatches {
    batch_of: HashMap<RequestId, u64>,
    open: HashMap<u64, Open>,
    next_number: u64,
    held_bytes: usize,
}

impl OpenBatches {
    pub(super) fn begin(&mut self, batch: &Batch) -> Option<String> {
        let mut awaited = 0;
        for id in batch.messages.iter().filter_map(|(id, _)| id.as_ref()) {
            // An id that is reused too soon stays with its first batch, so that both can end.
            if !self.awaits(id) {
                self.batch_of.insert(id.clone(), self.next_number);
                awaited += 1;
            }
        }
        if awaited == 0 {
            return joined(&batch.refusals);
        }
        self.held_bytes += batch.refusals.iter().map(String::len).sum::<usize>();
        self.open.insert(self.next_number, Open { awaited, answers: batch.refusals.clone() });
        self.next_number += 1;
        None
    }

    pub(super) fn awaits(&self, id: &RequestId) -> bool {
        self.batch_of.contains_key(id)
    }

    /// A request that was cancelled has no `answer`.
    pub(super) fn settle(&mut self, id: &RequestId, answer: Option<String>) -> Option<String> {
        let number = self.batch_of.remove(id)?;
        let open = self.open.get_mut(&number)?;
        self.held_bytes += answer.as_ref().map_or(0, String::len);
        open.answers.extend(answer);
        open.awaited -= 1;
        let answers = match open.awaited {
            0 => self.open.remove(&number)?.answers,
            _ if self.held_bytes > MAX_HELD_BYTES => std::mem::take(&mut open.answers),
            _ => return None,
        };
        self.held_bytes -= answers.iter().map(String::len).sum::<usize>();
        joined(&answers)
    }
}

//! JSON-RPC batches, which revision 2025-03-26 requires and the later ones forbid.

use std::collections::HashSet;

use rmcp::{ErrorData, model::*};
use serde_json::value::RawValue;

use super::message::{self, ErrorReply};
use crate::text::to_json;

/// Their answers are all held until the last is ready.
const MAX_MESSAGES: usize = 100;

#[derive(Default)]
pub(super) struct Batch {
    /// Each as JSON, with its id if it is a request.
    pub(super) messages: Vec<(Option<RequestId>, Vec<u8>)>,
    /// The answers, as JSON, to the items that cannot be served.
    pub(super) refusals: Vec<String>,
}

/// `None` unless `json` is a list.
pub(super) fn items(json: &[u8]) -> Option<Vec<&RawValue>> {
    let json = message::without_bom(json).trim_ascii();
    json.starts_with(b"[").then(|| serde_json::from_slice(json).ok())?
}

impl Batch {
    /// `revision` is what `initialize` agreed on.
    pub(super) fn of(
        items: &[&RawValue],
        revision: Option<&ProtocolVersion>,
    ) -> Result<Self, ErrorReply> {
        if revision != Some(&ProtocolVersion::V_2025_03_26) {
            let fault = "only a session of revision 2025-03-26 takes batches. Send one message";
            return Err(invalid(fault, None));
        } else if !(1..=MAX_MESSAGES).contains(&items.len()) {
            return Err(invalid(&format!("a batch holds 1 to {MAX_MESSAGES} messages"), None));
        }
        let mut batch = Self::default();
        let mut ids = HashSet::new();
        for json in items.iter().map(|item| item.get().as_bytes()) {
            let id = match message::parse(json) {
                Ok(None) => continue,
                Ok(Some(ClientJsonRpcMessage::Request(JsonRpcRequest { id, request, .. }))) => {
                    if matches!(request, ClientRequest::InitializeRequest(_)) {
                        Err(invalid("`initialize` cannot be in a batch", Some(id)))
                    } else if !ids.insert(id.clone()) {
                        Err(invalid("the batch has this id twice", Some(id)))
                    } else {
                        Ok(Some(id))
                    }
                }
                other => other.map(|_| None),
            };
            match id {
                Ok(id) => batch.messages.push((id, json.into())),
                Err(refusal) => batch.refusals.push(to_json(&refusal)),
            }
        }
        Ok(batch)
    }
}

fn invalid(fault: &str, id: Option<RequestId>) -> ErrorReply {
    let error = ErrorData::invalid_request(format!("Invalid request: {fault}."), None);
    ServerJsonRpcMessage::error(error, id).into()
}

/// `None` if there are none, since JSON-RPC never answers with an empty list.
pub(super) fn joined(answers: &[String]) -> Option<String> {
    (!answers.is_empty()).then(|| format!("[{}]", answers.join(",")))
}

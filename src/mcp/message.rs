//! The limits on one incoming message, and the answer to one that cannot be served.

use std::{fmt, sync::LazyLock};

use memchr::memmem;
use regex_lite::Regex;
use rmcp::{ErrorData, model::*};
use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::Value;

use crate::{error::Kind, text::clip};

/// Room for the longest SQL and large parameters.
pub(super) const MAX_BYTES: usize = 4 << 20;
/// Names in objects count too. `MAX_BYTES` alone would allow two million.
const MAX_VALUES: usize = 150_000;
/// About what rmcp holds for each value while it parses.
const BYTES_A_VALUE: usize = 300;
/// Text is copied as JSON, as tokens, as a tree and as the SQL that is sent.
const BYTES_A_BYTE: usize = 16;
/// The most characters of a parser's complaint, which may quote the message.
const MAX_CAUSE: usize = 200;
/// The least that `CLICKHOUSE_MCP_MAX_RESULT_BYTES` may be.
const REFUSAL_BYTES: usize = 1000;

/// The answer to a message that is not served.
pub(super) type ErrorReply = Box<ServerJsonRpcMessage>;

/// `None` for what needs neither work nor an answer. The line must have passed `check_values`.
pub(super) fn parse(line: &[u8]) -> Result<Option<ClientJsonRpcMessage>, ErrorReply> {
    let json = without_bom(line).trim_ascii();
    if json.is_empty() {
        return Ok(None);
    }
    match serde_json::from_slice(mended(json).as_deref().unwrap_or(json)) {
        // We ask nothing, so a response is garbage, and before the handshake rmcp would quit on it.
        Ok(ClientJsonRpcMessage::Response(_) | ClientJsonRpcMessage::Error(_)) => Ok(None),
        Ok(message) => Ok(Some(message)),
        Err(_) => refusal_of_malformed(json).map_or(Ok(None), Err),
    }
}

/// `None` unless rmcp would misread the message: it takes a call with `"arguments": null` for an
/// unknown method, and a cursor that is not a string for none.
pub(super) fn mended(json: &[u8]) -> Option<Vec<u8>> {
    let any_value = |name: &str, is_odd: fn(u8) -> bool| {
        memmem::find_iter(json, name).any(|at| {
            let value = json[at + name.len()..].trim_ascii_start().strip_prefix(b":");
            value.and_then(|it| it.trim_ascii_start().first()).is_some_and(|first| is_odd(*first))
        })
    };
    if !any_value(r#""arguments""#, |first| first == b'n')
        && !any_value(r#""cursor""#, |first| first != b'"')
    {
        return None;
    }
    let mut message: Value = serde_json::from_slice(json).ok()?;
    let params = message.get_mut("params")?.as_object_mut()?;
    params.retain(|_, value| !value.is_null());
    if let Some(cursor) = params.get_mut("cursor").filter(|cursor| !cursor.is_string()) {
        *cursor = cursor.to_string().into();
    }
    serde_json::to_vec(&message).ok()
}

pub(super) fn without_bom(line: &[u8]) -> &[u8] {
    line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line)
}

fn refusal_of_malformed(json: &[u8]) -> Option<ErrorReply> {
    let error = match serde_json::from_slice::<Value>(json) {
        Err(cause) => {
            let cause = cause.to_string();
            let cause = clip(&cause, MAX_CAUSE);
            ErrorData::parse_error(
                format!("Parse error: {cause}. Send one JSON message a line."),
                None,
            )
        }
        // JSON-RPC never answers a notification.
        Ok(it) if it["jsonrpc"] == "2.0" && it["method"].is_string() && it.get("id").is_none() => {
            return None;
        }
        Ok(_) => ErrorData::invalid_request(
            "Invalid request: send one object with `jsonrpc` \"2.0\", a string or integer `id`, \
             a `method`, and an object as `params`.",
            None,
        ),
    };
    Some(ServerJsonRpcMessage::error(error, Envelope::of(json).id).into())
}

/// The answer to a message past `MAX_BYTES`, of which only the ends were kept.
pub(super) fn too_long(start: &[u8], end: &[u8]) -> ErrorReply {
    // Some clients write the id last. Only a field of the outermost object can end the message.
    static LAST_ID: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r#",\s*"id"\s*:\s*(-?\d+|"[^"\\]*")\s*\}\s*$"#).ok());
    let id = Envelope::of(without_bom(start)).id.or_else(|| {
        let end = String::from_utf8_lossy(end);
        serde_json::from_str(&LAST_ID.as_ref()?.captures(&end)?[1]).ok()
    });
    ServerJsonRpcMessage::error(ErrorData::invalid_request(too_long_text(), None), id).into()
}

pub(super) fn too_long_text() -> String {
    format!(
        "The message is over the limit of {} MiB ({MAX_BYTES} bytes). Send less at once.",
        MAX_BYTES >> 20
    )
}

/// Refuses a tool call with a result, which a model gets to read, and anything else with an error.
pub(super) fn check_values(json: &[u8]) -> Result<(), ErrorReply> {
    if json.len() <= MAX_VALUES || count_values(json) <= MAX_VALUES {
        return Ok(());
    }
    let cause = format!("The message is over the limit of {MAX_VALUES} JSON values.");
    let advice = "Send a long list in parts, or select it with a subquery.";
    Err(Box::new(match Envelope::of(json) {
        Envelope { id: Some(id), is_tool_call: true } => {
            let text = Kind::InvalidArgument.because(cause).hint(advice).to_json(REFUSAL_BYTES);
            let result = CallToolResult::error(vec![ContentBlock::text(text)]);
            ServerJsonRpcMessage::response(ServerResult::CallToolResult(result), id)
        }
        Envelope { id, .. } => ServerJsonRpcMessage::error(
            ErrorData::invalid_request(format!("{cause} {advice}"), None),
            id,
        ),
    }))
}

/// About the most memory that serving the message takes.
pub(super) fn memory_for(json: &[u8]) -> usize {
    count_values(json).min(MAX_VALUES) * BYTES_A_VALUE + json.len() * BYTES_A_BYTE
}

/// Each value or name but the first follows one of `[{,:`. An empty list or object counts twice.
fn count_values(json: &[u8]) -> usize {
    let mut count = 1;
    let mut is_in_string = false;
    let mut is_escaped = false;
    for byte in json {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = is_in_string,
            b'"' => is_in_string = !is_in_string,
            b'[' | b'{' | b',' | b':' if !is_in_string => count += 1,
            _ => {}
        }
    }
    count
}

/// What can be told of a message that may be malformed or cut short, without building its values.
#[derive(Default)]
struct Envelope {
    id: Option<RequestId>,
    is_tool_call: bool,
}

impl Envelope {
    fn of(json: &[u8]) -> Self {
        let mut envelope = Self::default();
        // What was read before a fault still holds.
        let _ = serde_json::Deserializer::from_slice(json).deserialize_map(&mut envelope);
        envelope
    }
}

impl<'de> Visitor<'de> for &mut Envelope {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        let mut id = None;
        loop {
            let name = fields.next_key::<&str>();
            // A number at the very end may have been cut short.
            if name.is_ok() || matches!(id, Some(RequestId::String(_))) {
                self.id = id.take().or(self.id.take());
            }
            match name? {
                None => return Ok(()),
                Some("id") => {
                    let json = fields.next_value::<&serde_json::value::RawValue>()?.get();
                    let is_scalar = !json.starts_with(['[', '{']);
                    id = is_scalar.then(|| serde_json::from_str(json).ok()).flatten();
                }
                Some("method") => {
                    self.is_tool_call = fields.next_value::<String>()? == "tools/call"
                }
                Some(_) => {
                    fields.next_value::<IgnoredAny>()?;
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn punctuation_in_strings_is_not_counted() {
        assert_eq!(count_values(br#"{"a,\"[": [1, "\\", {"b": ":{"}]}"#), 8);
    }
}

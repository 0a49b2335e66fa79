//! Logs why requests are turned away. Anyone can cause that, so each reason is logged only so often.

use std::time::Duration;

use http::HeaderValue;

use crate::{store::TtlMap, text::clip};

const QUIET_FOR: Duration = Duration::from_secs(10);
/// Far more than the fixed list of reasons takes.
const REASONS_BYTES: usize = 64 << 10;
const LOGGED_HEADER_CHARS: usize = 100;

pub(super) struct RefusalLog {
    recent: TtlMap<&'static str, ()>,
}

impl RefusalLog {
    pub(in crate::mcp) fn new() -> Self {
        Self { recent: TtlMap::new(REASONS_BYTES, QUIET_FOR) }
    }

    /// The reason is fixed text, so it holds nothing of the token.
    pub(in crate::mcp) fn token(&self, reason: &'static str) {
        if self.is_due(reason) {
            tracing::warn!(event = "token_refused", message = reason);
        }
    }

    pub(in crate::mcp) fn header(&self, reason: &'static str, value: Option<&HeaderValue>) {
        if self.is_due(reason) {
            let value = String::from_utf8_lossy(value.map_or(&[], HeaderValue::as_bytes));
            let value = &*clip(&value, LOGGED_HEADER_CHARS);
            tracing::warn!(event = "request_refused", value, message = reason);
        }
    }

    fn is_due(&self, reason: &'static str) -> bool {
        let is_due = self.recent.get(&reason).is_none();
        if is_due {
            self.recent.insert(reason, (), 0);
        }
        is_due
    }
}

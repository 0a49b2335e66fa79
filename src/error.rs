//! The error that a caller sees: a kind, the cause, and the next step.

use serde::Serialize;

/// Of a message or a hint. ClickHouse quotes whole queries in its errors, and a model needs only the start.
const MAX_TEXT_BYTES: usize = 1500;
/// An error's field names, punctuation and kind.
const FRAME_BYTES: usize = 64;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    InvalidArgument,
    NotReadOnly,
    LimitTooLarge,
    Forbidden,
    NotFound,
    QueryFailed,
    Timeout,
    Busy,
    RateLimited,
    Unavailable,
    Internal,
}

impl Kind {
    pub(crate) const ALL: [Self; 11] = [
        Self::InvalidArgument,
        Self::NotReadOnly,
        Self::LimitTooLarge,
        Self::Forbidden,
        Self::NotFound,
        Self::QueryFailed,
        Self::Timeout,
        Self::Busy,
        Self::RateLimited,
        Self::Unavailable,
        Self::Internal,
    ];

    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::InvalidArgument => "invalid_argument",
            Self::NotReadOnly => "not_read_only",
            Self::LimitTooLarge => "limit_too_large",
            Self::Forbidden => "forbidden",
            Self::NotFound => "not_found",
            Self::QueryFailed => "query_failed",
            Self::Timeout => "timeout",
            Self::Busy => "busy",
            Self::RateLimited => "rate_limited",
            Self::Unavailable => "unavailable",
            Self::Internal => "internal",
        }
    }

    /// Whether the server turned the call away, as opposed to trying it and failing.
    pub(crate) fn is_refusal(self) -> bool {
        matches!(
            self,
            Self::InvalidArgument
                | Self::NotReadOnly
                | Self::LimitTooLarge
                | Self::Forbidden
                | Self::Busy
                | Self::RateLimited
        )
    }

    /// For an error that has no more particular next step.
    fn usual_hint(self) -> &'static str {
        match self {
            Self::InvalidArgument => "Correct what the message names, and call again.",
            Self::NotReadOnly => "Send one statement that only reads, such as a SELECT.",
            Self::LimitTooLarge => "Lower the LIMIT, or aggregate.",
            Self::Forbidden => "Use list_tables and describe_table to see what you may read.",
            Self::NotFound => "Find the name with search_schema.",
            Self::QueryFailed => "Check the names and types with describe_table.",
            Self::Timeout => "Filter so that less is read.",
            Self::Busy | Self::RateLimited | Self::Unavailable | Self::Internal => {
                "Try again in a moment."
            }
        }
    }

    pub(crate) fn because(self, message: impl Into<String>) -> Error {
        Error { kind: self, message: message.into(), hint: None, code: None }
    }
}

#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub(crate) struct Error {
    pub(crate) kind: Kind,
    pub(crate) message: String,
    pub(crate) hint: Option<String>,
    /// ClickHouse's error code, when the error is ClickHouse's.
    pub(crate) code: Option<u32>,
}

impl Error {
    pub(crate) fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    pub(crate) fn next_step(&self) -> &str {
        self.hint.as_deref().unwrap_or(self.kind.usual_hint())
    }

    /// For an operator, to whom the usual hints of a tool's errors would mean nothing.
    pub(crate) fn message_and_hint(&self) -> String {
        format!("{} {}", self.message, self.hint.as_deref().unwrap_or_default()).trim_end().into()
    }

    /// The name that closes each of ClickHouse's messages, such as UNKNOWN_IDENTIFIER.
    pub(crate) fn clickhouse_name(&self) -> &str {
        let name = self.message.rsplit_once('(').and_then(|(_, end)| end.strip_suffix(')'));
        name.filter(|name| name.bytes().all(|b| b.is_ascii_uppercase() || b == b'_'))
            .unwrap_or("an error")
    }

    /// A panic or a lost message: our fault, never the caller's.
    pub(crate) fn internal() -> Self {
        Kind::Internal
            .because("The server failed while handling this call.")
            .hint("Try again. If it repeats, the server's log has the cause.")
    }

    /// The error as a tool result of at most `max_bytes`.
    pub(crate) fn to_json(&self, max_bytes: usize) -> String {
        #[derive(Serialize)]
        struct Body<'a> {
            error: &'a str,
            message: &'a str,
            hint: &'a str,
        }

        let share = (max_bytes.saturating_sub(FRAME_BYTES) / 2).min(MAX_TEXT_BYTES);
        crate::text::to_json(&Body {
            error: self.kind.as_str(),
            message: &crate::text::clip_json(&self.message, share),
            hint: &crate::text::clip_json(self.next_step(), share),
        })
    }
}

/// An error and everything beneath it on one line, since the root cause is the useful part.
pub(crate) fn with_causes(error: &dyn std::error::Error) -> String {
    let mut line = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| cause.source()) {
        let cause = cause.to_string();
        if !line.contains(&cause) {
            line = format!("{line}: {cause}");
        }
    }
    line
}

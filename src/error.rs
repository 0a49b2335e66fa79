//! The error that a caller sees: a kind, the cause, and the next step.

use serde::Serialize;

use crate::note::Note;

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
    fn usual_hint(self) -> Note {
        match self {
            Self::InvalidArgument => "Correct what the message names, and call again.".into(),
            Self::NotReadOnly => "Send one statement that only reads, such as a SELECT.".into(),
            Self::LimitTooLarge => "Lower the LIMIT, or aggregate.".into(),
            Self::Forbidden => Note::pointer(
                &["list_tables", "describe_table"],
                "Use list_tables and describe_table to see what you may read.",
            ),
            Self::NotFound => {
                Note::pointer(&["search_schema"], "Find the name with search_schema.")
            }
            Self::QueryFailed => {
                Note::pointer(&["describe_table"], "Check the names and types with describe_table.")
            }
            Self::Timeout => "Filter so that less is read.".into(),
            Self::Busy | Self::RateLimited | Self::Unavailable | Self::Internal => {
                "Try again in a moment.".into()
            }
        }
    }

    pub(crate) fn because(self, message: impl Into<String>) -> Error {
        Error {
            kind: self,
            message: message.into(),
            hint: None,
            fix: None,
            code: None,
            name: None,
            cause: Cause::Other,
            is_withheld: false,
        }
    }
}

/// What went wrong, in the cases that some code decides on. No code reads our own wording for that.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Cause {
    Other,
    /// ClickHouse lost, or could not reach, another server that the query needs.
    ShardDown,
    /// The query read more than the scope allows. The message is ours, and names nothing hidden.
    OverBudget,
    /// The query met a limit, which is likely to be one of these settings of the account's profile.
    ProfileLimit(Box<[&'static str]>),
    /// The query called `throwIf()` with this text.
    Thrown(Box<str>),
    /// The time ran out before an executor took the query.
    Queued,
    /// ClickHouse's complaint is about a time zone.
    TimeZone,
    /// The caller's scope does not allow the function of this name, or does not know it.
    RefusedFunction(Box<str>),
    /// Something else answered, and the message quotes its reply. A reply that `is_framed` may be
    /// ClickHouse's after all, sent as packets because the account's profile asks for that.
    NotClickHouse {
        is_framed: bool,
    },
    /// The reply was cut short, or is in another format.
    Unreadable,
}

#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub(crate) struct Error {
    pub(crate) kind: Kind,
    pub(crate) message: String,
    /// Boxed, as every `Result` is at least as large as an error.
    pub(crate) hint: Option<Box<Note>>,
    /// The statement, with the one plain correction that it needs.
    pub(crate) fix: Option<Box<str>>,
    /// ClickHouse's error code, when the error is ClickHouse's.
    pub(crate) code: Option<u32>,
    /// The name that closed ClickHouse's message, such as UNKNOWN_IDENTIFIER.
    pub(crate) name: Option<Box<str>>,
    pub(crate) cause: Cause,
    /// Whether ClickHouse's message is kept from the caller, who is told only which error it was.
    pub(crate) is_withheld: bool,
}

impl Error {
    pub(crate) fn hint(self, hint: impl Into<Note>) -> Self {
        Self { hint: Some(Box::new(hint.into())), ..self }
    }

    /// Whether it comes from the moment, rather than from the query.
    pub(crate) fn may_pass(&self) -> bool {
        matches!(self.kind, Kind::Timeout | Kind::Busy | Kind::RateLimited | Kind::Unavailable)
    }

    pub(crate) fn with_fix(self, sql: String) -> Self {
        Self { fix: Some(sql.into()), ..self }
    }

    pub(crate) fn caused_by(self, cause: Cause) -> Self {
        Self { cause, ..self }
    }

    /// The error's own hint, or else the usual one for its kind.
    pub(crate) fn next_step(&self) -> Note {
        self.hint.as_deref().cloned().unwrap_or_else(|| self.kind.usual_hint())
    }

    /// For an operator, to whom the usual hints of a tool's errors would mean nothing.
    pub(crate) fn whole_hint(&self) -> Option<String> {
        self.hint.as_ref().map(ToString::to_string)
    }

    pub(crate) fn message_and_hint(&self) -> String {
        format!("{} {}", self.message, self.whole_hint().unwrap_or_default()).trim_end().into()
    }

    /// How a sentence of ours refers to ClickHouse's error.
    pub(crate) fn clickhouse_name(&self) -> &str {
        self.name.as_deref().unwrap_or("an error")
    }

    /// Whether ClickHouse or a shard did not answer, which says nothing of what was asked.
    pub(crate) fn is_outage(&self) -> bool {
        self.cause == Cause::ShardDown || self.kind == Kind::Timeout
    }

    pub(crate) fn shutting_down() -> Self {
        Kind::Unavailable.because("The server is shutting down.").hint("Reconnect and try again.")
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
            #[serde(skip_serializing_if = "Option::is_none")]
            fix: Option<Fix<'a>>,
        }
        #[derive(Serialize)]
        struct Fix<'a> {
            sql: &'a str,
        }

        let share = (max_bytes.saturating_sub(FRAME_BYTES) / 2).min(MAX_TEXT_BYTES);
        let message = &crate::text::clip_json(&self.message, share);
        let hint = self.next_step().to_string();
        let hint = &crate::text::clip_json(&hint, share);
        let json =
            |fix| crate::text::to_json(&Body { error: self.kind.as_str(), message, hint, fix });
        // Part of a statement would be of no use, so one that does not fit is left out.
        let with_fix = self.fix.as_deref().map(|sql| json(Some(Fix { sql })));
        with_fix.filter(|text| text.len() <= max_bytes).unwrap_or_else(|| json(None))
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

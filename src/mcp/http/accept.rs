//! Answers in a form that the client accepts. rmcp serves only those that name both of its own.

use axum::{
    body::{Body, to_bytes},
    response::{IntoResponse, Response},
};
use http::{
    HeaderMap, HeaderValue, Method, StatusCode,
    header::{ACCEPT, CONTENT_TYPE},
    request::Parts,
};
use serde::{Deserialize, de::IgnoredAny};

pub(in crate::mcp) const JSON: &str = "application/json";
const EVENTS: &str = "text/event-stream";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    /// Whichever rmcp chooses, or its refusal.
    Any,
    Json,
    Events,
}

impl Form {
    /// Reads the request's `Accept`, and leaves one that rmcp takes.
    pub(super) fn negotiate(request: &mut Parts) -> Self {
        let takes = |ranges: &[&str]| takes(&request.headers, ranges);
        let json = [JSON, "application/*", "*/*"];
        let events = [EVENTS, "text/*", "*/*"];
        let form = match request.method {
            Method::GET if takes(&events) => Self::Any,
            // A client that can read a stream says so by name; `*/*` is just its library's default.
            Method::POST if takes(&json) && takes(&[EVENTS]) => Self::Any,
            Method::POST if takes(&json) => Self::Json,
            Method::POST if takes(&events) => Self::Events,
            _ => return Self::Any,
        };
        let both = HeaderValue::from_static("application/json, text/event-stream");
        request.headers.insert(ACCEPT, both);
        form
    }

    pub(super) async fn convert(self, response: Response) -> Response {
        let (other, wanted) = match self {
            Self::Any => return response,
            Self::Json => (EVENTS, JSON),
            Self::Events => (JSON, EVENTS),
        };
        if response.status() != StatusCode::OK
            || response.headers().get(CONTENT_TYPE).is_none_or(|kind| kind != other)
        {
            return response;
        }
        let (mut parts, body) = response.into_parts();
        let Some(answer) = answer_in(body).await else {
            return StatusCode::ACCEPTED.into_response();
        };
        parts.headers.insert(CONTENT_TYPE, HeaderValue::from_static(wanted));
        let text = if self == Self::Json { answer } else { format!("data: {answer}\n\n") };
        Response::from_parts(parts, text.into())
    }
}

/// Whether the first of `ranges` that the header names is wanted. No header means `*/*`.
fn takes(headers: &HeaderMap, ranges: &[&str]) -> bool {
    let listed = || {
        let values = headers.get_all(ACCEPT).iter().filter_map(|value| value.to_str().ok());
        values.flat_map(|value| value.split(',')).filter(|item| !item.trim().is_empty())
    };
    let is_zero = |part: &str| part.strip_prefix("q=").is_some_and(|q| q.parse() == Ok(0.0));
    let is_wanted = |range: &&str| {
        listed().find_map(|item| {
            let mut parts = item.split(';').map(str::trim);
            parts.next()?.eq_ignore_ascii_case(range).then(|| !parts.any(is_zero))
        })
    };
    let is_default = || listed().next().is_none() && ranges.contains(&"*/*");
    ranges.iter().find_map(is_wanted).unwrap_or_else(is_default)
}

/// The response in one of rmcp's bodies, where each message takes one line. `None` if the message
/// was a notification, or the request was cancelled.
pub(super) async fn answer_in(body: Body) -> Option<String> {
    #[derive(Deserialize)]
    struct Message {
        method: Option<IgnoredAny>,
    }
    let body = to_bytes(body, usize::MAX).await.ok()?;
    let lines = str::from_utf8(&body).ok()?.lines().rev();
    let mut messages = lines.map(|line| line.trim_start_matches("data:").trim_start());
    let is_answer =
        |json: &&str| serde_json::from_str::<Message>(json).is_ok_and(|it| it.method.is_none());
    messages.find(is_answer).map(Into::into)
}

//! Reads one HTTP reply into a sink, and tells an error in mid-reply from data.
//!
//! Each reply is judged by its own headers and bytes, since replicas may differ in version.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, Response, StatusCode};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use tokio::time::{Instant, timeout};

use super::{
    exact::{Transcoder, Watch},
    sink::{Flow, Sink, Summary},
    unmarked_error::UnmarkedError,
};
use crate::clickhouse::{
    account::Account,
    client::failure::{Failure, exception},
};

/// More than any error, though one may quote a query of 256 KiB several times.
const LONGEST_ERROR: usize = 4 << 20;
/// ClickHouse writes an error in one go, so bytes that are followed by this long a pause were data.
const LONGEST_PAUSE_IN_ERROR: Duration = Duration::from_secs(1);

pub(in crate::clickhouse) enum Reading<T> {
    Certain(T),
    /// The reply ends with what may be either rows or an error.
    Ambiguous,
    /// TSV has lost something that this other format keeps.
    Inexact(Box<Transcoder>),
}

/// What a reply is written in.
pub(in crate::clickhouse) enum Form<'a> {
    Tsv { watch: Watch<'a>, may_ask_again: bool },
    Transcoded(Transcoder),
}

pub(in crate::clickhouse) struct HttpReply {
    body: Incoming,
    uses_tls: bool,
    summary: Summary,
    /// `None` if no error can come without a marker.
    unmarked: Option<UnmarkedError>,
    /// The id that ClickHouse says the query has.
    pub(in crate::clickhouse) query_id: Option<String>,
    /// The format that ClickHouse says it writes.
    pub(crate) format: Option<String>,
    pub(in crate::clickhouse) has_begun: bool,
    pub(in crate::clickhouse) has_ended: bool,
}

impl HttpReply {
    /// Fails if the headers say that the query did.
    pub(in crate::clickhouse) async fn open(
        response: Response<Incoming>,
        uses_tls: bool,
    ) -> Result<Self, Failure> {
        let (head, body) = response.into_parts();
        let summary = summary(&head.headers).unwrap_or_default();
        let is_safe = summary.result_rows.is_some()
            || head.headers.contains_key("X-ClickHouse-Exception-Tag");
        let unmarked = (!is_safe).then(UnmarkedError::default);
        let text = |name| Some(head.headers.get(name)?.to_str().ok()?.to_owned());
        let query_id = text("X-ClickHouse-Query-Id");
        let format = text("X-ClickHouse-Format");
        let mut reply = Self {
            body,
            uses_tls,
            summary,
            unmarked,
            query_id,
            format,
            has_begun: false,
            has_ended: false,
        };
        let code = text("X-ClickHouse-Exception-Code");
        let opening = code.map(|code| format!("Code: {code}"));
        if head.status == StatusCode::OK && opening.is_none() {
            return Ok(reply);
        }
        let mut body = Vec::new();
        while body.len() < LONGEST_ERROR
            && let Ok(Some(chunk)) = reply.next().await
        {
            body.extend_from_slice(&chunk);
        }
        let body = String::from_utf8_lossy(&body);
        Err(match (opening, body.trim()) {
            (Some(_), body) if body.starts_with("Poco::") && body.contains("HTML Form") => {
                Failure::of_text(body)
            }
            (Some(opening), body) => {
                Failure::of_text(body.find(&opening).map_or(&opening, |start| &body[start..]))
            }
            (None, "") => Failure::of_text(&head.status.to_string()),
            (None, body) => Failure::of_text(body),
        })
    }

    pub(in crate::clickhouse) async fn read_into<S: Sink>(
        &mut self,
        sink: &mut S,
        form: Form<'_>,
        account: &Account,
        sent: Instant,
    ) -> Result<Reading<S::Output>, Failure> {
        // Binary rows can hold any bytes, so no marker sets an error apart from them.
        let is_binary = matches!(form, Form::Transcoded(Transcoder::Binary(_)));
        if is_binary && self.summary.result_rows.is_none() {
            self.unmarked.get_or_insert_default();
        }
        let fed = match self.feed(sink, form).await {
            Ok(Some(transcoder)) => return Ok(Reading::Inexact(transcoder.into())),
            Err(_) if is_binary && self.may_be_in_error() => {
                self.has_ended = true;
                return Ok(Reading::Ambiguous);
            }
            fed => fed,
        };
        let output =
            sink.finish(Summary { elapsed: sent.elapsed(), ..self.summary }, account).await;
        let unmarked = self.unmarked.as_ref().filter(|e| self.has_ended && e.may_have_ended());
        match (output, fed, unmarked) {
            // ClickHouse breaks the connection after a marked error, which is not the cause.
            (Err(error), ..) if error.code.is_some() => Err(Failure::Answered(error)),
            (_, Err(failure), _) => Err(failure),
            (Ok(output), _, None) => Ok(Reading::Certain(output)),
            (Ok(_), _, Some(_)) => Ok(Reading::Ambiguous),
            (Err(error), _, None) => Err(Failure::Broken(error)),
            // Rows are always well formed, so this is an error.
            (Err(_), _, Some(unmarked)) => match unmarked.text() {
                Some(text) => Err(Failure::Answered(exception(&text))),
                None => Ok(Reading::Ambiguous),
            },
        }
    }

    /// Stops early, with the way to read the query again, if that would give truer values.
    async fn feed(
        &mut self,
        sink: &mut impl Sink,
        form: Form<'_>,
    ) -> Result<Option<Transcoder>, Failure> {
        let (mut watch, may_ask_again) = match form {
            Form::Tsv { watch, may_ask_again } => (Some(watch), may_ask_again),
            Form::Transcoded(transcoder) => {
                sink.transcode(transcoder);
                (None, false)
            }
        };
        while let Some(chunk) = self.next().await? {
            match watch.as_mut().and_then(|watch| watch.feed(&chunk)) {
                Some(transcoder) if may_ask_again => return Ok(Some(transcoder)),
                Some(Transcoder::Quoted(_)) => self.summary.has_untyped_values = true,
                _ => {}
            }
            if sink.feed(chunk).await == Flow::Enough {
                return self.read_past_possible_error().await.map(|()| None);
            }
        }
        Ok(None)
    }

    fn may_be_in_error(&self) -> bool {
        self.unmarked.as_ref().is_some_and(UnmarkedError::may_have_begun)
    }

    /// The sink may have taken the start of an error for rows. If so, the reply is about to end.
    async fn read_past_possible_error(&mut self) -> Result<(), Failure> {
        let mut read = 0;
        while self.may_be_in_error()
            && read < LONGEST_ERROR
            && let Ok(next) = timeout(LONGEST_PAUSE_IN_ERROR, self.next()).await
            && let Some(chunk) = next?
        {
            read += chunk.len();
        }
        Ok(())
    }

    /// Returns when the reply ends, well or badly.
    pub(in crate::clickhouse) async fn discard(&mut self) {
        self.unmarked = None;
        while let Ok(Some(_)) = self.next().await {}
    }

    async fn next(&mut self) -> Result<Option<Bytes>, Failure> {
        while !self.has_ended
            && let Some(frame) = self.body.frame().await
        {
            let frame = frame.map_err(|error| Failure::of_network(&error, self.uses_tls))?;
            if let Ok(chunk) = frame.into_data() {
                self.has_begun = true;
                self.unmarked.iter_mut().for_each(|unmarked| unmarked.feed(&chunk));
                return Ok(Some(chunk));
            }
        }
        self.has_ended = true;
        Ok(None)
    }
}

fn summary(headers: &HeaderMap) -> Option<Summary> {
    #[derive(serde::Deserialize)]
    struct Figures<'a> {
        read_rows: &'a str,
        read_bytes: &'a str,
        result_rows: &'a str,
    }
    let header = headers.get("X-ClickHouse-Summary")?;
    let figures: Figures = serde_json::from_slice(header.as_bytes()).ok()?;
    Some(Summary {
        rows_read: figures.read_rows.parse().ok()?,
        bytes_read: figures.read_bytes.parse().ok()?,
        // It is 0 for as long as the query runs.
        result_rows: figures.result_rows.parse().ok().filter(|rows| *rows > 0),
        ..Summary::default()
    })
}

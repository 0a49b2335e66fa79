//! Whom an answer is written for.

use std::collections::BTreeSet;

use serde::Serialize;

use super::answer::Drawn;
use crate::{
    auth::Caller,
    error::Error,
    note::{Note, Notes},
    text::{how_many_fit, to_json},
};

/// For an error whose whole hint points to tools that the caller lacks.
const WITHOUT_TOOLS: &str = "Correct what the message names, or use another of your tools.";

/// The tools that a caller has, which decide the wording of all that they are told.
#[derive(Clone, Copy, Default)]
pub(crate) struct Audience<'a> {
    /// `None` stands for every tool.
    pub(super) tools: Option<&'a BTreeSet<String>>,
}

impl<'a> Audience<'a> {
    pub(crate) fn of(caller: &'a Caller) -> Self {
        Self { tools: caller.allowed_tools() }
    }

    pub(crate) fn has_raw_sql(self) -> bool {
        self.has_tool("run_query")
    }

    pub(crate) fn has_tool(self, name: &str) -> bool {
        self.tools.is_none_or(|tools| tools.contains(name))
    }

    /// `None` if all of the note points to tools that the caller lacks.
    pub(crate) fn words(self, note: &Note) -> Option<String> {
        note.worded(|tool| self.has_tool(tool)).map(Into::into)
    }

    /// `error` with its hint, if it has one, worded for the caller.
    pub(crate) fn error(self, error: Error) -> Error {
        match error.hint.as_deref().map(|hint| self.words(hint)) {
            Some(Some(hint)) => error.hint(hint),
            Some(None) => error.hint(WITHOUT_TOOLS),
            None => error,
        }
    }
}

/// An answer's notes as the caller will read them, and so at the size that they will take.
pub(crate) struct WordedNotes<'a> {
    audience: Audience<'a>,
    pub(crate) texts: Vec<String>,
    chart: Option<Drawn>,
}

impl<'a> WordedNotes<'a> {
    pub(super) fn new(audience: Audience<'a>, notes: &Notes, chart: Option<Drawn>) -> Self {
        Self {
            audience,
            texts: notes.iter().filter_map(|note| audience.words(note)).collect(),
            chart,
        }
    }

    pub(crate) fn push(&mut self, note: impl Into<Note>) {
        self.texts.extend(self.audience.words(&note.into()));
    }

    /// Keeps as many of the first notes as fit in `max_bytes`.
    pub(crate) fn keep_within(&mut self, max_bytes: usize) {
        self.texts.truncate(how_many_fit(&self.texts, max_bytes));
    }

    /// `object` with the notes as its last field, unless there are none.
    pub(super) fn after<'s>(&'s self, object: &'s impl Serialize) -> impl Serialize {
        #[derive(Serialize)]
        struct Noted<'a, T> {
            #[serde(flatten)]
            object: &'a T,
            #[serde(skip_serializing_if = "Option::is_none")]
            chart: Option<Drawn>,
            #[serde(skip_serializing_if = "<[_]>::is_empty")]
            notes: &'a [String],
        }
        Noted { object, chart: self.chart, notes: &self.texts }
    }

    /// The bytes that `object` and these notes take together.
    pub(crate) fn bytes_with(&self, object: &impl Serialize) -> usize {
        to_json(&self.after(object)).len()
    }
}

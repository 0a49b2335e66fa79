//! What we tell a model besides its data: a note on an answer, or the hint of an error.
//!
//! A key may lack some tools, and must not be pointed to them. So the words that name a tool are a
//! part of their own, which is left out when the note is worded for such a key.

use std::{borrow::Cow, fmt};

type Text = Cow<'static, str>;
/// Names of built-in tools.
type Tools = &'static [&'static str];

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Note {
    pub(crate) kind: NoteKind,
    parts: Vec<Part>,
}

/// A note has a kind only where code needs to recognise it.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) enum NoteKind {
    #[default]
    Other,
    /// Explains an empty result by the values that this column holds, or by their range.
    ValuesOf(Box<str>),
}

#[derive(Debug, Clone, PartialEq)]
enum Part {
    Plain(Text),
    Pointer { tools: Tools, text: Text, otherwise: &'static str },
    Choice { before: &'static str, tools: Tools, after: &'static str },
}

impl Note {
    /// Words that are shown only to a caller who has all of `tools`.
    pub(crate) fn pointer(tools: Tools, text: impl Into<Text>) -> Self {
        Self::pointer_or(tools, text, "")
    }

    /// A [`Self::pointer`], with other words for a caller who lacks one of `tools`.
    pub(crate) fn pointer_or(tools: Tools, text: impl Into<Text>, otherwise: &'static str) -> Self {
        Part::Pointer { tools, text: text.into(), otherwise }.into()
    }

    /// Lists those of `tools` that the caller has, as in "a, b or c". With none, it says nothing.
    pub(crate) fn choice(before: &'static str, tools: Tools, after: &'static str) -> Self {
        Part::Choice { before, tools, after }.into()
    }

    /// Goes on with `more`. No space is put between them.
    pub(crate) fn then(mut self, more: impl Into<Self>) -> Self {
        self.parts.extend(more.into().parts);
        self
    }

    /// Goes on with a [`Self::pointer`].
    pub(crate) fn then_pointer(self, tools: Tools, text: impl Into<Text>) -> Self {
        self.then(Self::pointer(tools, text))
    }

    pub(crate) fn of_kind(self, kind: NoteKind) -> Self {
        Self { kind, ..self }
    }

    /// The note for a caller who has the tools that `has` accepts, unless nothing is left of it.
    pub(crate) fn worded(&self, has: impl Fn(&str) -> bool) -> Option<Cow<'_, str>> {
        let text: Cow<str> = match self.parts.as_slice() {
            [Part::Plain(text)] => Cow::Borrowed(text),
            parts => {
                let kept: String = parts.iter().filter_map(|part| part.worded(&has)).collect();
                kept.trim().to_owned().into()
            }
        };
        (!text.is_empty()).then_some(text)
    }
}

impl Part {
    fn worded(&self, has: impl Fn(&str) -> bool) -> Option<Cow<'_, str>> {
        match self {
            Self::Plain(text) => Some(Cow::Borrowed(text)),
            Self::Pointer { tools, text, otherwise } => {
                Some(Cow::Borrowed(if tools.iter().all(|tool| has(tool)) {
                    text
                } else {
                    otherwise
                }))
            }
            Self::Choice { before, tools, after } => {
                let own: Vec<_> = tools.iter().copied().filter(|tool| has(tool)).collect();
                let list = match own.split_last()? {
                    (only, []) => (*only).to_owned(),
                    (last, others) => format!("{} or {last}", others.join(", ")),
                };
                Some(format!("{before}{list}{after}").into())
            }
        }
    }
}

/// The whole note, for an operator or a log.
impl fmt::Display for Note {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.worded(|_| true).unwrap_or_default())
    }
}

impl From<Part> for Note {
    fn from(part: Part) -> Self {
        Self { kind: NoteKind::Other, parts: vec![part] }
    }
}

impl From<String> for Note {
    fn from(text: String) -> Self {
        Part::Plain(text.into()).into()
    }
}

impl From<&str> for Note {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

/// An answer's notes, in order. It takes plain texts as well.
#[derive(Clone, Default)]
pub(crate) struct Notes(Vec<Note>);

impl Notes {
    pub(crate) fn push(&mut self, note: impl Into<Note>) {
        self.0.push(note.into());
    }

    pub(crate) fn extend(&mut self, notes: impl IntoIterator<Item: Into<Note>>) {
        self.0.extend(notes.into_iter().map(Into::into));
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Note> {
        self.0.iter()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn for_key(note: &Note, tools: &[&str]) -> Option<String> {
        note.worded(|tool| tools.contains(&tool)).map(Into::into)
    }

    #[test]
    fn a_pointer_needs_all_of_its_tools() {
        let note = Note::from("Use p99").then_pointer(&["a", "b"], ", or a and then b").then(".");
        assert_eq!(note.to_string(), "Use p99, or a and then b.");
        assert_eq!(for_key(&note, &["a", "b"]).unwrap(), "Use p99, or a and then b.");
        assert_eq!(for_key(&note, &["b"]).unwrap(), "Use p99.");
    }

    #[test]
    fn a_choice_lists_the_callers_own_tools() {
        let note = Note::choice("Use ", &["a", "b", "c"], ".");
        assert_eq!(note.to_string(), "Use a, b or c.");
        assert_eq!(for_key(&note, &["c", "a"]).unwrap(), "Use a or c.");
        assert_eq!(for_key(&note, &["b"]).unwrap(), "Use b.");
        assert_eq!(for_key(&note, &["d"]), None);
    }

    #[test]
    fn a_sentence_that_is_left_out_leaves_no_space() {
        let note = Note::pointer(&["a"], "Use a.").then(" Quote the text.");
        assert_eq!(for_key(&note, &[]).unwrap(), "Quote the text.");
    }

    #[test]
    fn plain_words_are_never_searched_for_tools() {
        assert_eq!(
            for_key(&"The column `a` is empty.".into(), &[]).unwrap(),
            "The column `a` is empty."
        );
    }
}

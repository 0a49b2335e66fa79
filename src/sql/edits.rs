//! Changing some tokens of a statement while the rest stays as typed.

use std::ops::Range;

use super::tokens::Tokens;

#[derive(Default, Clone)]
pub(super) struct Edits(Vec<(Range<usize>, String)>);

impl Edits {
    /// Replaces a run of tokens; an empty run makes this an insertion.
    pub(super) fn replace(&mut self, tokens: Range<usize>, text: impl Into<String>) {
        self.0.push((tokens, text.into()));
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn insert(&mut self, before: usize, text: impl Into<String>) {
        self.replace(before..before, text);
    }

    /// The edited statement, without whatever followed its last token. An edit that starts
    /// inside another is dropped along with the text that it was meant for.
    pub(super) fn apply(mut self, tokens: &Tokens) -> String {
        self.0.sort_by_key(|(range, _)| (range.start, range.end));
        let added: usize = self.0.iter().map(|(_, text)| text.len()).sum();
        let mut edited = String::with_capacity(tokens.sql.len() + added);
        let mut copied = 0;
        for (range, text) in self.0 {
            let span = tokens.span(range);
            if let Some(kept) = tokens.sql.get(copied..span.start) {
                edited.push_str(kept);
                edited.push_str(&text);
                copied = span.end;
            }
        }
        let end = tokens.span(0..tokens.len()).end;
        edited + tokens.sql.get(copied..end).unwrap_or_default()
    }
}

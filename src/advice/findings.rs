//! What the checks of one result have found, and which of them did not finish.

use super::fix::Edit;
use crate::{error::Error, note::Note};

/// Why the rows may not be the ones that were meant.
pub(super) struct Finding {
    pub(super) note: Note,
    /// The one mechanical correction, if there is one. Where the intent is open, there is none.
    pub(super) edits: Vec<Edit>,
    /// Whether it is too often harmless to be said unless its edits are seen to change the rows.
    pub(super) needs_proof: bool,
    /// What the rule that found it looks for. An answer has at most one note from each rule.
    pub(super) rule: Option<&'static str>,
}

impl Finding {
    pub(super) fn new(note: impl Into<Note>) -> Self {
        Self { note: note.into(), edits: Vec::new(), needs_proof: false, rule: None }
    }

    pub(super) fn fixed_by(mut self, edits: impl IntoIterator<Item = Edit>) -> Self {
        self.edits.extend(edits);
        self
    }

    pub(super) fn if_rows_change(self) -> Self {
        Self { needs_proof: true, ..self }
    }
}

#[derive(Default)]
pub(super) struct Findings {
    pub(super) found: Vec<Finding>,
    /// Each completes the sentence "This was not checked for …".
    pub(super) unchecked: Vec<&'static str>,
    /// Whether a check that did not finish might do so next time.
    pub(super) is_provisional: bool,
}

impl Findings {
    /// Records a check that `error` stopped.
    pub(super) fn failed(&mut self, check: &'static str, error: &Error) {
        self.is_provisional |= error.may_pass();
        self.skipped(check);
    }

    /// Records a check that cannot be made of this statement, however often it is sent.
    pub(super) fn skipped(&mut self, check: &'static str) {
        if !self.unchecked.contains(&check) {
            self.unchecked.push(check);
        }
    }

    pub(super) fn into_notes(self) -> Vec<Note> {
        let mut rules = Vec::new();
        let mut notes = Vec::new();
        for Finding { note, rule, .. } in self.found {
            if !notes.contains(&note) && !rule.is_some_and(|rule| rules.contains(&rule)) {
                rules.extend(rule);
                notes.push(note);
            }
        }
        if !self.unchecked.is_empty() {
            let checks = self.unchecked.join(", or for ");
            let next = match self.is_provisional {
                true => " ClickHouse was busy or slow, so the same call may check it next time.",
                false => "",
            };
            notes.push(format!("This answer was not checked for {checks}.{next}").into());
        }
        notes
    }
}

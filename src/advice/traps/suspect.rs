//! A suspected trap, and the look at the data that settles it.

use crate::advice::{findings::Finding, fix::Edit};

/// What a probe found.
#[derive(Clone, Copy)]
pub(super) struct Evidence {
    /// The probe's two numbers.
    pub(super) values: (f64, f64),
    /// How many rows they come from.
    pub(super) rows: f64,
    /// Whether no row was left out to keep it cheap.
    pub(super) is_exact: bool,
}

impl Evidence {
    /// That of a sample with no rows.
    pub(super) const NONE: Self = Self { values: (0.0, 0.0), rows: 0.0, is_exact: false };
}

pub(super) enum Verdict {
    Clear,
    Found(Finding),
    /// There may be a trap, and no cheap probe can tell.
    Unchecked,
    /// Another probe may tell.
    Further(Suspect),
}

impl Verdict {
    fn map(self, change: impl FnOnce(Finding) -> Finding) -> Self {
        match self {
            Self::Found(finding) => Self::Found(change(finding)),
            other => other,
        }
    }
}

/// It gets `None` if there was no probe, or the probe failed.
type Judge = Box<dyn FnOnce(Option<Evidence>) -> Verdict + Send + Sync>;

pub(super) struct Suspect {
    /// A query for one row: two numbers, and how many rows they come from.
    pub(super) probe: Option<String>,
    pub(super) judge: Judge,
}

impl Suspect {
    /// A note that needs no look at the data.
    pub(super) fn certain(note: String) -> Self {
        Self::new(None, |_| Some(note))
    }

    pub(super) fn new(
        probe: Option<String>,
        write_note: impl FnOnce(Option<Evidence>) -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        Self::judged(probe, |evidence| write_note(evidence).map(Finding::new))
    }

    /// For a rule whose edits depend on what its probe finds.
    pub(super) fn judged(
        probe: Option<String>,
        judge: impl FnOnce(Option<Evidence>) -> Option<Finding> + Send + Sync + 'static,
    ) -> Self {
        Self::staged(probe, |evidence| judge(evidence).map_or(Verdict::Clear, Verdict::Found))
    }

    /// For a rule that may need more than one probe.
    pub(super) fn staged(
        probe: Option<String>,
        judge: impl FnOnce(Option<Evidence>) -> Verdict + Send + Sync + 'static,
    ) -> Self {
        Self { probe, judge: Box::new(judge) }
    }

    pub(super) fn fixed_by(self, edits: impl IntoIterator<Item = Edit>) -> Self {
        let edits = Vec::from_iter(edits);
        Self::staged(self.probe, |evidence| (self.judge)(evidence).map(|it| it.fixed_by(edits)))
    }

    /// See [`Finding::needs_proof`].
    pub(super) fn if_rows_change(self) -> Self {
        Self::staged(self.probe, |evidence| (self.judge)(evidence).map(Finding::if_rows_change))
    }

    /// Whether a probe whose first number counts the rows affected has found any.
    pub(super) fn has_rows(evidence: Evidence) -> bool {
        evidence.values.0 > 0.0
    }

    /// A note that stands unless the probe answers, and finds no such row even in a sample.
    pub(super) fn if_any_row(probe: Option<String>, note: String) -> Self {
        Self::new(probe, |evidence| evidence.is_none_or(Self::has_rows).then_some(note))
    }

    /// A note that stands unless the probe's first number, the rows affected, is exactly 0.
    pub(super) fn unless_harmless(
        probe: Option<String>,
        fault: String,
        affected: &'static str,
        fix: String,
    ) -> Self {
        Self::new(probe, move |evidence| match evidence.filter(|evidence| evidence.is_exact) {
            Some(Evidence { values: (0.0, _), .. }) => None,
            Some(Evidence { values: (rows, _), .. }) => {
                Some(format!("{fault} Rows {affected}: {rows}. {fix}"))
            }
            None => Some(format!("{fault} {fix}")),
        })
    }
}

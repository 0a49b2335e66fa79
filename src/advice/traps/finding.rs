//! A suspected trap, and the look at the data that settles it.

/// What a probe found.
pub(super) struct Measures {
    /// The probe's two numbers.
    pub(super) values: (f64, f64),
    /// Whether it had too few rows for a sample to have been cut short.
    pub(super) is_exact: bool,
}

/// Gives the note, if one is due. It gets `None` if there was no probe, or the probe failed.
type WriteNote = Box<dyn FnOnce(Option<Measures>) -> Option<String> + Send + Sync>;

pub(super) struct Finding {
    /// A query for one row: two numbers, and how many rows they come from.
    pub(super) probe: Option<String>,
    pub(super) write_note: WriteNote,
}

impl Finding {
    pub(super) fn new(
        probe: Option<String>,
        write_note: impl FnOnce(Option<Measures>) -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        Self { probe, write_note: Box::new(write_note) }
    }

    /// A note that stands unless the probe's first number, the rows affected, is exactly 0.
    pub(super) fn unless_harmless(
        probe: Option<String>,
        fault: String,
        affected: &'static str,
        fix: String,
    ) -> Self {
        Self::new(probe, move |measures| match measures.filter(|measures| measures.is_exact) {
            Some(Measures { values: (0.0, _), .. }) => None,
            Some(Measures { values: (rows, _), .. }) => {
                Some(format!("{fault} Rows {affected}: {rows}. {fix}"))
            }
            None => Some(format!("{fault} {fix}")),
        })
    }
}

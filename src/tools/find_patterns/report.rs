//! The tool's answer.

use serde::Serialize;
use serde_json::Value;

use crate::{
    output::{
        Object, Summary, WordedNotes,
        chart::{Figure, Heading, reading::Context},
    },
    sql::Caps,
    text::{how_many_fit, to_json},
};

/// With no `limit`, the patterns cost a model about 2 KB.
const DEFAULT_BYTES: usize = 1800;
/// So many are shown by default even if they are long.
const FEWEST: usize = 3;
/// Room for the note that says how many more there are.
const NOTE_BYTES: usize = 120;
const MOST_CHARTED: usize = 12;

#[derive(Serialize, Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[serde(rename_all = "lowercase")]
pub(super) enum Change {
    New,
    Grown,
    Vanished,
}

#[derive(Serialize)]
pub(super) struct Pattern {
    pub(super) template: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) change: Option<Change>,
    pub(super) count: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) baseline_count: Option<u64>,
    pub(super) example: String,
    pub(super) first_seen: Option<Value>,
    pub(super) filter: String,
}

#[derive(Serialize)]
pub(super) struct Report {
    pub(super) patterns: Vec<Pattern>,
    pub(super) total_patterns: usize,
    /// In the current period.
    pub(super) lines: u64,
    pub(super) column: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) period: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) baseline_period: Option<Value>,
    pub(super) truncated: bool,
    pub(super) cached: bool,
    pub(super) rows_read: Option<u64>,
    #[serde(skip)]
    pub(super) has_own_limit: bool,
}

impl Report {
    /// The first patterns' counts, of which there are at most `rows`.
    pub(super) fn figure(&self, context: &Context, rows: usize) -> Figure {
        let counts = |it: &Pattern| {
            it.baseline_count.into_iter().chain([it.count]).map(Value::from).collect()
        };
        let shown = self.patterns.iter().take(MOST_CHARTED.min(rows));
        let parts: Vec<_> = shown.map(|it| (it.template.clone(), counts(it))).collect();
        let series = self.baseline_period.iter().map(|_| "baseline").chain(["current"]);
        let heading = Heading {
            title: format!(
                "Lines of the first {} of {} patterns in {}",
                parts.len(),
                self.total_patterns,
                self.column
            ),
            context: Some(context),
            measure: "lines",
            series: series.map(String::from).collect(),
        };
        Figure::Findings(Vec::from_iter((!parts.is_empty()).then(|| heading.parts(&parts))))
    }
}

impl Object for Report {
    fn fit(&mut self, notes: &mut WordedNotes, caps: Caps) {
        let mut patterns = std::mem::take(&mut self.patterns);
        if !self.has_own_limit {
            patterns.truncate(how_many_fit(&patterns, DEFAULT_BYTES).max(FEWEST));
        }
        let wanted = patterns.len();
        if notes.bytes_with(self) > caps.bytes / 2 {
            notes.keep_within(caps.bytes / 4);
        }
        let room = caps.bytes.saturating_sub(notes.bytes_with(self) + NOTE_BYTES);
        // One pattern with a very long filter must not push out all that follow it.
        patterns.retain(|pattern| to_json(pattern).len() < room);
        patterns.truncate(how_many_fit(&patterns, room).min(caps.rows));
        let more = self.total_patterns - patterns.len();
        if more > 0 {
            let step = match patterns.len() < wanted {
                true => "They do not fit in a result, so add a filter.",
                false => "Raise limit, or add a filter.",
            };
            notes.push(format!("{more} more patterns are not shown. {step}"));
        }
        self.truncated = more > 0;
        self.patterns = patterns;
    }

    fn summary(&self) -> Summary {
        Summary { row_count: Some(self.patterns.len()), cache_hit: Some(self.cached), export: None }
    }
}

//! What a tool returns, and the one place where that is worded, fitted to the caps and serialised.

use std::sync::Arc;

use serde::Serialize;

use super::{
    Audience, Extras, WordedNotes,
    chart::{Chart, Unfit, picture},
};
use crate::{
    clickhouse::RowSet,
    note::{Note, Notes},
    sql::Caps,
    text::{CUT, how_many_fit, to_json},
};

/// Each pass leaves room for the chart's notes of the one before, which barely change.
const MAX_CHART_PASSES: usize = 3;
/// Room for the last item of a list of names, which says how many were left out.
const CLOSING_BYTES: usize = 100;

/// Makes a chart of a result's first so many rows, which are those that the answer shows.
pub(crate) type ChartOfRows = Arc<dyn Fn(&RowSet, usize) -> Result<Chart, Unfit> + Send + Sync>;
pub(crate) type ChartOfObject = Box<dyn FnOnce() -> Result<Chart, Unfit> + Send>;

pub(crate) enum Answer {
    /// The result of a query. Its rows are JSON already, and are only copied.
    Rows { rows: Arc<RowSet>, extras: Extras, chart: Option<ChartOfRows> },
    /// A JSON object of the tool's own. The notes become its last field.
    Object { object: Box<dyn AnyObject>, notes: Notes },
    /// A JSON array. If it is cut, its last item says so, and goes on with `when_cut`.
    Names { names: Vec<String>, when_cut: Note },
}

/// A struct that a tool answers with. Only one that may outgrow the caps needs any method.
pub(crate) trait Object: Serialize + 'static {
    /// Gives up what matters least until it fits with its notes, and may say so in one more.
    fn fit(&mut self, _notes: &mut WordedNotes, _caps: Caps) {}

    /// The chart of what is left after [`Self::fit`], if the caller asked for one.
    fn chart(&self) -> Option<ChartOfObject> {
        None
    }

    fn summary(&self) -> Summary {
        Summary::default()
    }
}

/// An [`Object`] of any type, which `Serialize` keeps from being a trait object itself.
pub(crate) trait AnyObject {
    fn fit(&mut self, notes: &mut WordedNotes, caps: Caps);
    fn chart(&self) -> Option<ChartOfObject>;
    fn written(&self, notes: &WordedNotes) -> ToolResult;
}

impl<T: Object> AnyObject for T {
    fn fit(&mut self, notes: &mut WordedNotes, caps: Caps) {
        Object::fit(self, notes, caps);
    }

    fn chart(&self) -> Option<ChartOfObject> {
        Object::chart(self)
    }

    fn written(&self, notes: &WordedNotes) -> ToolResult {
        ToolResult { text: to_json(&notes.after(self)), png: None, summary: self.summary() }
    }
}

/// An answer as it is sent.
pub(crate) struct ToolResult {
    pub(crate) text: String,
    pub(crate) png: Option<Vec<u8>>,
    pub(crate) summary: Summary,
}

/// What the logs say of an answer.
#[derive(Default)]
pub(crate) struct Summary {
    pub(crate) row_count: Option<usize>,
    pub(crate) cache_hit: Option<bool>,
    /// The name of the file that the call made.
    pub(crate) export: Option<String>,
}

impl Answer {
    pub(crate) fn object(object: impl Object, notes: Notes) -> Self {
        Self::Object { object: Box::new(object), notes }
    }

    pub(crate) async fn write(self, audience: Audience<'_>, caps: Caps) -> ToolResult {
        // The futures that draw are boxed, so that the future of a cached answer stays small.
        match self {
            Self::Rows { rows, extras, chart: None } => {
                let fitted = rows.fitted(&extras, audience, caps.bytes);
                ToolResult {
                    text: fitted.to_json(),
                    png: None,
                    summary: summary(&extras, fitted.count),
                }
            }
            Self::Rows { rows, extras, chart: Some(chart) } => {
                Box::pin(write_charted(rows, extras, chart, audience, caps.bytes)).await
            }
            Self::Object { object, notes } => {
                Box::pin(write_object(object, WordedNotes::new(audience, &notes), caps)).await
            }
            Self::Names { mut names, when_cut } => {
                if how_many_fit(&names, caps.bytes) < names.len() {
                    let fitting = how_many_fit(&names, caps.bytes.saturating_sub(CLOSING_BYTES));
                    let left_out = names.drain(fitting..).len();
                    names.extend(
                        audience
                            .words(&Note::from(format!("{CUT} {left_out} more")).then(when_cut)),
                    );
                }
                ToolResult { text: to_json(&names), png: None, summary: Summary::default() }
            }
        }
    }
}

/// The logs count an export's rows, rather than the few that are shown of it.
fn summary(extras: &Extras, shown: usize) -> Summary {
    let export = extras.export.as_deref();
    Summary {
        row_count: Some(export.map_or(shown, |file| file.rows)),
        cache_hit: Some(extras.age.is_some()),
        export: export.map(|file| file.name.clone()),
    }
}

async fn write_charted(
    rows: Arc<RowSet>,
    mut extras: Extras,
    chart: ChartOfRows,
    audience: Audience<'_>,
    max_bytes: usize,
) -> ToolResult {
    let own_notes = extras.notes.clone();
    let mut shown = rows.fitted(&extras, audience, max_bytes).count;
    let mut png = None;
    for _ in 0..MAX_CHART_PASSES {
        let all = rows.clone();
        let chart = chart.clone();
        let picture = picture(move || chart(&all, shown), max_bytes).await;
        extras.notes.clone_from(&own_notes);
        extras.notes.extend(picture.notes);
        png = picture.png;
        // The chart's notes may have pushed out rows, which it must then not show.
        let fitting = rows.fitted(&extras, audience, max_bytes).count;
        if png.is_none() || fitting >= shown {
            break;
        }
        shown = fitting;
    }
    let fitted = rows.fitted(&extras, audience, max_bytes);
    ToolResult { text: fitted.to_json(), png, summary: summary(&extras, fitted.count) }
}

async fn write_object(
    mut object: Box<dyn AnyObject>,
    mut notes: WordedNotes<'_>,
    caps: Caps,
) -> ToolResult {
    object.fit(&mut notes, caps);
    let Some(chart) = object.chart() else { return object.written(&notes) };
    let picture = picture(chart, caps.bytes).await;
    notes.texts.extend(picture.notes);
    object.fit(&mut notes, caps);
    ToolResult { png: picture.png, ..object.written(&notes) }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    const CAPS: Caps = Caps { rows: 10, bytes: 130 };

    async fn text(answer: Answer, tools: Option<&[&str]>) -> String {
        let tools: Option<BTreeSet<_>> =
            tools.map(|all| all.iter().map(|it| it.to_string()).collect());
        answer.write(Audience { tools: tools.as_ref() }, CAPS).await.text
    }

    #[derive(Serialize)]
    struct Count {
        count: u8,
    }

    impl Object for Count {}

    #[tokio::test]
    async fn an_objects_notes_are_worded_for_its_caller() {
        let mut notes = Notes::default();
        notes.push(Note::choice("Use ", &["a", "b"], "."));
        let answer = || Answer::object(Count { count: 1 }, notes.clone());
        assert_eq!(text(answer(), None).await, r#"{"count":1,"notes":["Use a or b."]}"#);
        assert_eq!(text(answer(), Some(&["b"])).await, r#"{"count":1,"notes":["Use b."]}"#);
        assert_eq!(text(answer(), Some(&[])).await, r#"{"count":1}"#);
    }

    #[tokio::test]
    async fn a_list_that_is_cut_says_how_much_is_missing() {
        // Each name takes 13 bytes, so two fit in the 30 that the closing item leaves.
        let answer = |count| Answer::Names {
            names: vec!["0123456789".into(); count],
            when_cut: Note::pointer(&["a"], "; use a"),
        };
        assert_eq!(text(answer(1), None).await, r#"["0123456789"]"#);
        assert_eq!(
            text(answer(12), None).await,
            r#"["0123456789","0123456789","…[cut] 10 more; use a"]"#
        );
        assert_eq!(
            text(answer(12), Some(&[])).await,
            r#"["0123456789","0123456789","…[cut] 10 more"]"#
        );
    }
}

//! What a tool returns, and the one place where that is worded, fitted to the caps and serialised.

use std::sync::Arc;

use rmcp::model::MetaObject;
use serde::Serialize;

use super::{
    Audience, Extras, WordedNotes,
    chart::{Figure, picture},
};
use crate::{
    clickhouse::RowSet,
    note::{Note, Notes},
    sql::Caps,
    text::{CUT, how_many_fit, to_json},
};

/// Room for the last item of a list of names, which says how many were left out.
const CLOSING_BYTES: usize = 100;

pub(crate) enum Answer {
    /// The result of a query. Its rows are JSON already, and are only copied.
    Rows { rows: Arc<RowSet>, extras: Extras },
    /// A JSON object of the tool's own. The notes become its last field.
    Object { object: Box<dyn AnyObject>, notes: Notes },
    /// A JSON array. If it is cut, its last item says so, and goes on with `when_cut`.
    Names { names: Vec<String>, when_cut: Note },
    /// Rows or an object, with what their charts are made from, for the view and perhaps a PNG.
    Figured { answer: Box<Answer>, figure: Arc<Figure>, wants_png: bool },
    /// JSON for the view. No model reads it, so the byte cap does not apply.
    ForView { text: String, summary: Summary },
}

/// A struct that a tool answers with. Only one that may outgrow the caps needs any method.
pub(crate) trait Object: Serialize + 'static {
    /// Gives up what matters least until it fits with its notes, and may say so in one more.
    fn fit(&mut self, _notes: &mut WordedNotes, _caps: Caps) {}

    fn summary(&self) -> Summary {
        Summary::default()
    }
}

/// An [`Object`] of any type, which `Serialize` keeps from being a trait object itself.
pub(crate) trait AnyObject {
    fn fit(&mut self, notes: &mut WordedNotes, caps: Caps);
    fn written(&self, notes: &WordedNotes) -> ToolResult;
}

impl<T: Object> AnyObject for T {
    fn fit(&mut self, notes: &mut WordedNotes, caps: Caps) {
        Object::fit(self, notes, caps);
    }

    fn written(&self, notes: &WordedNotes) -> ToolResult {
        ToolResult::new(to_json(&notes.after(self)), self.summary())
    }
}

/// An answer as it is sent.
pub(crate) struct ToolResult {
    pub(crate) text: String,
    pub(crate) png: Option<Vec<u8>>,
    pub(crate) summary: Summary,
    /// What the view needs to ask for the figure.
    pub(crate) view: Option<MetaObject>,
}

impl ToolResult {
    fn new(text: String, summary: Summary) -> Self {
        Self { text, png: None, summary, view: None }
    }
}

/// An answer's `chart` field.
#[derive(Clone, Copy, Serialize)]
pub(crate) struct Drawn {
    rows: usize,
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

    pub(crate) fn with_figure(self, figure: Figure, wants_png: bool) -> Self {
        Self::Figured { answer: self.into(), figure: figure.into(), wants_png }
    }

    pub(crate) fn figure(&self) -> Option<&Arc<Figure>> {
        match self {
            Self::Figured { figure, .. } => Some(figure),
            _ => None,
        }
    }

    pub(crate) async fn write(self, audience: Audience<'_>, caps: Caps) -> ToolResult {
        let Self::Figured { mut answer, figure, wants_png: true } = self else {
            return self.written(audience, caps, None);
        };
        // It is boxed so that the future of a cached answer stays small.
        let picture = Box::pin(picture(figure, caps.bytes)).await;
        match &mut *answer {
            Self::Rows { extras: Extras { notes, .. }, .. } | Self::Object { notes, .. } => {
                notes.extend(picture.notes);
            }
            _ => {}
        }
        let drawn = picture.png.as_ref().map(|_| Drawn { rows: picture.rows });
        ToolResult { png: picture.png, ..answer.written(audience, caps, drawn) }
    }

    fn written(self, audience: Audience<'_>, caps: Caps, chart: Option<Drawn>) -> ToolResult {
        match self {
            Self::Rows { rows, mut extras } => {
                extras.chart = chart;
                let fitted = rows.fitted(&extras, audience, caps.bytes);
                ToolResult::new(fitted.to_json(), summary(&extras, fitted.count))
            }
            Self::Object { mut object, notes } => {
                let mut notes = WordedNotes::new(audience, &notes, chart);
                object.fit(&mut notes, caps);
                object.written(&notes)
            }
            Self::Figured { answer, .. } => answer.written(audience, caps, chart),
            Self::ForView { text, summary } => ToolResult::new(text, summary),
            Self::Names { mut names, when_cut } => {
                if how_many_fit(&names, caps.bytes) < names.len() {
                    let fitting = how_many_fit(&names, caps.bytes.saturating_sub(CLOSING_BYTES));
                    let left_out = names.drain(fitting..).len();
                    names.extend(
                        audience
                            .words(&Note::from(format!("{CUT} {left_out} more")).then(when_cut)),
                    );
                }
                ToolResult::new(to_json(&names), Summary::default())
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

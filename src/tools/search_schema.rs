//! `search_schema`: defined tools, tables and columns, ranked by name and comment.

use std::sync::Arc;

use serde::Serialize;

use super::{
    defined::DefinedTools,
    framework::{
        arguments::arguments,
        tool::{BuiltIn, Spec, Tool},
    },
};
use crate::{
    call::Call,
    error::Result,
    fuzzy,
    note::{Note, Notes},
    output::{Answer, Object, WordedNotes},
    policy::{Match, discovery},
    sql::Caps,
    text::{clip, clip_json, how_many_fit, list_some, to_json},
};

const SPEC: Spec<Arguments> = Spec {
    name: "search_schema",
    title: "Search tables and columns",
    description: || {
        "Find tables and columns across databases by name or comment, best match first. Tolerates typos. Start here.".into()
    },
    read_only: true,
    reads_clickhouse: true,
    has_view: false,
    run: |call, arguments| Box::pin(run(call, arguments, None)),
};

/// It also finds those of `defined` that the caller can run.
pub(super) fn tool(defined: Arc<DefinedTools>) -> BuiltIn {
    SPEC.tool_running(move |call, arguments| Box::pin(run(call, arguments, Some(defined.clone()))))
}

arguments! {
    query: String = "A few words, such as \"order revenue\".",
    database: Option<String> = "Default: all but the system databases.",
    limit: Option<usize> = "Default 15.",
}

const DEFAULT_LIMIT: usize = 15;
/// With no `limit`, the answer costs a model under 3 KB.
const DEFAULT_BYTES: usize = 2900;
const MAX_LIMIT: usize = 1000;
/// Room for the field names, and the note on how many more matched.
const FRAME: usize = 150;
const TYPE_CHARS: usize = 60;
const COMMENT_CHARS: usize = 120;

const DESCRIPTION_CHARS: usize = 200;
const PREFER_TOOLS: &str =
    "If one of `tools` answers the question, call it: it holds the agreed definition.";

#[derive(Serialize)]
struct ToolMatch {
    name: String,
    description: String,
}

#[derive(Serialize)]
struct Found {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<ToolMatch>,
    matches: Vec<Match>,
    /// How many tables and columns matched.
    #[serde(skip)]
    total: usize,
    /// The databases that were not searched.
    #[serde(skip)]
    skipped: Vec<String>,
    #[serde(skip)]
    has_own_limit: bool,
}

impl Object for Found {
    fn fit(&mut self, notes: &mut WordedNotes, caps: Caps) {
        let room = if self.has_own_limit { caps.bytes } else { caps.bytes.min(DEFAULT_BYTES) };
        // Tools get at most a third of the room, and skipped databases a quarter.
        self.tools.truncate(how_many_fit(&self.tools, room / 3));
        if !self.tools.is_empty() {
            notes.push(PREFER_TOOLS);
        }
        if !self.skipped.is_empty() {
            notes.push(format!(
                "Not searched, being remote or unreadable: {}. Name one as `database` to search it.",
                clip_json(&list_some(&self.skipped), room / 4)
            ));
        }
        for it in &mut self.matches {
            it.type_name = clip(&it.type_name, TYPE_CHARS).into();
            it.comment = clip(&it.comment, COMMENT_CHARS).into();
        }
        let taken = FRAME + to_json(&(&notes.texts, &self.tools)).len();
        self.matches.truncate(how_many_fit(&self.matches, room.saturating_sub(taken)));
        let more = self.total - self.matches.len();
        if self.total == 0 && self.tools.is_empty() {
            notes.push(
                Note::from("Nothing matched. Try other words")
                    .then_pointer(&["list_tables"], ", or list_tables")
                    .then("."),
            );
        } else if more > 0 {
            notes.push(format!("{more} more matched. Add a word, name a database or raise limit."));
        }
    }
}

async fn matching_tools(
    call: &Call,
    words: &str,
    defined: Option<&DefinedTools>,
) -> Vec<ToolMatch> {
    let Some(defined) = defined else { return Vec::new() };
    let offers = defined.offers_to_search(call).await;
    let best = fuzzy::closest(words, offers.iter().map(|it| (it, it.name(), it.description())));
    let found = best.into_iter().map(|offer| ToolMatch {
        name: offer.name().into(),
        description: clip(offer.description(), DESCRIPTION_CHARS).into(),
    });
    found.collect()
}

async fn run(
    call: Call,
    arguments: Arguments,
    defined: Option<Arc<DefinedTools>>,
) -> Result<Answer> {
    let limit = arguments.limit.map_or(DEFAULT_LIMIT, |limit| limit.min(MAX_LIMIT));
    let catalogue = call.catalogue();
    let (found, tools) = tokio::join!(
        discovery::search(&catalogue, &arguments.query, arguments.database.as_deref(), limit),
        matching_tools(&call, &arguments.query, defined.as_deref()),
    );
    let found = found?;
    let found = Found {
        tools,
        matches: found.matches,
        total: found.total,
        skipped: found.skipped,
        has_own_limit: arguments.limit.is_some(),
    };
    Ok(Answer::object(found, Notes::default()))
}

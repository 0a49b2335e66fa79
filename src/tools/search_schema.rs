//! `search_schema`: the defined tools, metrics, tables, values and joins that a question needs.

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
    knowledge::{
        Join,
        search::{Found, Match, MetricMatch, search},
    },
    note::{Note, Notes},
    output::{Answer, Object, WordedNotes},
    sql::{Caps, TableName},
    text::{clip, clip_json, how_many_fit, list_some, to_json},
};

const SPEC: Spec<Arguments> = Spec {
    name: "search_schema",
    title: "Search tables and columns",
    description: || {
        "Find the tables, columns, stored values and joins that a question needs, best first. Start here.".into()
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
    query: String = "A whole question, or any name or value.",
    database: Option<String> = "Default: all but the system databases.",
    limit: Option<usize> = "Default 15.",
}

const DEFAULT_LIMIT: usize = 15;
/// Leaves room for several columns of the best tables.
const DEFAULT_TABLES: usize = 10;
/// With no `limit`, the answer costs a model under 3 KB.
const DEFAULT_BYTES: usize = 2900;
const MAX_LIMIT: usize = 1000;
/// Room for the field names, and the note on how many more matched.
const FRAME: usize = 150;
const TYPE_CHARS: usize = 60;
/// Of the first few matches, and of the rest.
const COMMENT_CHARS: [usize; 2] = [120, 50];
const FULL_COMMENTS: usize = 4;
/// A note's list of names may take one part in so many of the room.
const SHARE_OF_NAMES: usize = 12;

const DESCRIPTION_CHARS: usize = 200;
const PREFER_TOOLS: &str =
    "If one of `tools` answers the question, call it: it holds the agreed definition.";

#[derive(Serialize)]
struct ToolMatch {
    name: String,
    description: String,
}

#[derive(Serialize)]
struct Results {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<ToolMatch>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    metrics: Vec<MetricMatch>,
    matches: Vec<Match>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    joins: Vec<Join>,
    /// How many more tables and columns matched.
    #[serde(skip)]
    more: usize,
    /// Each says what was not searched.
    #[serde(skip)]
    gaps: Vec<Gap>,
    #[serde(skip)]
    has_own_limit: bool,
}

/// The names go between the two texts.
struct Gap(&'static str, String, &'static str);

impl Object for Results {
    fn fit(&mut self, notes: &mut WordedNotes, caps: Caps) {
        let room = if self.has_own_limit { caps.bytes } else { caps.bytes.min(DEFAULT_BYTES) };
        // Tools get at most a third of the room, and metrics and joins a quarter each.
        self.tools.truncate(how_many_fit(&self.tools, room / 3));
        if !self.tools.is_empty() {
            notes.push(PREFER_TOOLS);
        }
        for Gap(before, names, after) in &self.gaps {
            notes.push(format!("{before}{}{after}", clip_json(names, room / SHARE_OF_NAMES)));
        }
        for it in &mut self.metrics {
            it.description = clip(&it.description, DESCRIPTION_CHARS).into();
            it.sql = clip(&it.sql, DESCRIPTION_CHARS).into();
        }
        self.metrics.truncate(how_many_fit(&self.metrics, room / 4));
        self.joins.truncate(how_many_fit(&self.joins, room / 4));
        for (at, it) in self.matches.iter_mut().enumerate() {
            let is_brief = at >= FULL_COMMENTS && !self.has_own_limit;
            it.type_name = clip(&it.type_name, TYPE_CHARS).into();
            it.comment = clip(&it.comment, COMMENT_CHARS[usize::from(is_brief)]).into();
        }
        let taken = FRAME + to_json(&(&notes.texts, &self.tools, &self.metrics, &self.joins)).len();
        let fitting = how_many_fit(&self.matches, room.saturating_sub(taken));
        let more = self.more + self.matches.drain(fitting..).len();
        self.matches.sort_by_key(|it| (it.for_join, it.place));
        let is_shown = |name: &TableName| {
            self.matches.iter().any(|it| it.database == name.database && it.table == name.name)
        };
        self.joins.retain(|it| is_shown(&it.from) && is_shown(&it.to));
        if more > 0 {
            notes.push(format!("{more} more matched. Add a word, name a database or raise limit."));
        } else if self.matches.is_empty() && self.tools.is_empty() {
            notes.push(
                Note::from("Nothing matched. Try other words")
                    .then_pointer(&["list_tables"], ", or list_tables")
                    .then("."),
            );
        }
    }
}

fn gaps(found: &Found) -> Vec<Gap> {
    let mut gaps = Vec::new();
    if !found.skipped.is_empty() {
        let (names, step) = (list_some(&found.skipped), ". Name one as `database` to search it.");
        gaps.push(Gap("Not searched, being remote or unreadable: ", names, step));
    }
    if !found.unread.is_empty() {
        let names = list_some(found.unread.iter().map(ToString::to_string));
        let names = format!("{} table(s): {names}", found.unread.len());
        gaps.push(match found.is_full {
            true => Gap("There is no room for the values of ", names, "."),
            false => Gap("Values have not been read yet in ", names, ". Ask again soon."),
        });
    }
    if !found.left_alone.is_empty() {
        let names = list_some(found.left_alone.iter().map(ToString::to_string));
        gaps.push(Gap(
            "Values are not searched in remote, costly or unreadable tables: ",
            names,
            ".",
        ));
    }
    if found.has_unmeasured_joins {
        gaps.push(Gap("Some joins have not been measured yet.", String::new(), ""));
    }
    gaps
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
    let limit = arguments.limit.map(|limit| limit.min(MAX_LIMIT));
    let (tables, matches) = (limit.unwrap_or(DEFAULT_TABLES), limit.unwrap_or(DEFAULT_LIMIT));
    let (found, tools) = tokio::join!(
        Box::pin(search(&call, &arguments.query, arguments.database.as_deref(), tables, matches)),
        matching_tools(&call, &arguments.query, defined.as_deref()),
    );
    let found = found?;
    let results = Results {
        tools,
        gaps: gaps(&found),
        metrics: found.metrics,
        matches: found.matches,
        joins: found.joins,
        more: found.more,
        has_own_limit: limit.is_some(),
    };
    Ok(Answer::object(results, Notes::default()))
}

//! `search_schema`: defined tools, tables and columns, ranked by name and comment.

use std::sync::Arc;

use serde::Serialize;

use super::{
    defined::DefinedTools,
    framework::{
        arguments::arguments,
        tool::{Output, Spec, Tool},
    },
};
use crate::{
    call::Call,
    error::Result,
    fuzzy,
    policy::Match,
    text::{clip, clip_json, how_many_fit, list_some, to_json},
};

const SPEC: Spec<Arguments> = Spec {
    name: "search_schema",
    title: "Search tables and columns",
    description: "Find tables and columns across databases by name or comment, best match first. Tolerates typos. Start here.",
    read_only: true,
    reads_clickhouse: true,
    run: |call, arguments| Box::pin(run(call, arguments, None)),
};

/// It also finds those of `defined` that the caller can run.
pub(super) fn tool(defined: Arc<DefinedTools>) -> Box<dyn Tool> {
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
struct Answer {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<ToolMatch>,
    matches: Vec<Match>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notes: Vec<String>,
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
) -> Result<Output> {
    let (limit, room) = match arguments.limit {
        Some(limit) => (limit.min(MAX_LIMIT), call.max_bytes()),
        None => (DEFAULT_LIMIT, call.max_bytes().min(DEFAULT_BYTES)),
    };
    let catalogue = call.catalogue();
    let (found, mut tools) = tokio::join!(
        catalogue.search(&arguments.query, arguments.database.as_deref(), limit),
        matching_tools(&call, &arguments.query, defined.as_deref()),
    );
    let found = found?;
    // Tools get at most a third of the room, and skipped databases a quarter.
    tools.truncate(how_many_fit(&tools, room / 3));
    let (mut matches, mut notes) = (found.matches, Vec::new());
    notes.extend((!tools.is_empty()).then(|| PREFER_TOOLS.to_owned()));
    for it in &mut matches {
        (it.type_name, it.comment) =
            (clip(&it.type_name, TYPE_CHARS).into(), clip(&it.comment, COMMENT_CHARS).into());
    }
    if !found.skipped.is_empty() {
        let names = list_some(&found.skipped);
        notes.push(format!(
            "Not searched, being remote or unreadable: {}. Name one as `database` to search it.",
            clip_json(&names, room / 4)
        ));
    }
    matches.truncate(how_many_fit(
        &matches,
        room.saturating_sub(FRAME + to_json(&(&notes, &tools)).len()),
    ));
    notes.extend(match found.total - matches.len() {
        _ if found.total == 0 && tools.is_empty() => {
            Some("Nothing matched. Try other words, or list_tables.".to_owned())
        }
        0 => None,
        more => Some(format!("{more} more matched. Add a word, name a database or raise limit.")),
    });
    Ok(Output::json(&Answer { tools, matches, notes }))
}

//! `search_schema`: tables and columns, ranked by name and comment.

use serde::Serialize;

use super::{
    arguments::arguments,
    tool::{Output, Spec},
};
use crate::{
    access::policy::Match,
    actors::Call,
    error::Result,
    text::{clip, clip_json, how_many_fit, list_some, to_json},
};

pub(super) const SPEC: Spec<Arguments> = Spec {
    name: "search_schema",
    title: "Search tables and columns",
    description: "Find tables and columns across databases by name or comment, best match first. Tolerates case, separators and small typos. Start here.",
    read_only: true,
    reads_clickhouse: true,
    run: |call, arguments| Box::pin(run(call, arguments)),
};

arguments! {
    query: String = "A few words, such as \"order revenue\".",
    database: Option<String> = "Default: all but the system databases.",
    limit: Option<usize> = "Default 15.",
}

const DEFAULT_LIMIT: usize = 15;
const DEFAULT_BYTES: usize = 2900;
const MAX_LIMIT: usize = 1000;
/// Room for the field names, and the note on how many more matched.
const FRAME: usize = 150;
const TYPE_CHARS: usize = 60;
const COMMENT_CHARS: usize = 120;

#[derive(Serialize)]
struct Answer {
    matches: Vec<Match>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notes: Vec<String>,
}

async fn run(call: Call, arguments: Arguments) -> Result<Output> {
    let (limit, room) = match arguments.limit {
        Some(limit) => (limit.min(MAX_LIMIT), call.max_bytes()),
        None => (DEFAULT_LIMIT, call.max_bytes().min(DEFAULT_BYTES)),
    };
    let found =
        call.catalogue().search(&arguments.query, arguments.database.as_deref(), limit).await?;
    let (mut matches, mut notes) = (found.matches, Vec::new());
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
    matches.truncate(how_many_fit(&matches, room - FRAME - to_json(&notes).len()));
    notes.extend(match found.total - matches.len() {
        _ if found.total == 0 => {
            Some("Nothing matched. Try other words, or list_tables.".to_owned())
        }
        0 => None,
        more => Some(format!("{more} more matched. Add a word, name a database or raise limit.")),
    });
    Ok(Output::json(&Answer { matches, notes }))
}

//! `list_tables`: one database's tables, a page at a time.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde::Serialize;

use super::framework::{
    arguments::{DATABASE, arguments},
    tool::Spec,
};
use crate::{
    call::Call,
    clickhouse::code,
    error::{Error, Kind, Result},
    note::{Note, Notes},
    output::{Answer, Object, WordedNotes},
    policy::{ListedTable, discovery},
    sql::{Caps, tree::NameFilter},
    text::{clip, clip_json, how_many_fit},
};

pub(super) const SPEC: Spec<Arguments> = Spec {
    name: "list_tables",
    title: "List tables",
    description: || {
        Note::from("List a database's tables with engine, size and comment.").then_pointer(
            &["search_schema"],
            " To find a table or column by topic, use search_schema.",
        )
    },
    read_only: true,
    reads_clickhouse: true,
    has_view: false,
    run: |call, arguments| Box::pin(run(call, arguments)),
};

arguments! {
    database: Option<String> = DATABASE,
    like: Option<String> = "Keep names LIKE this.",
    not_like: Option<String> = "Drop names LIKE this.",
    page_size: Option<usize> = "Default: as many as fit.",
    page_token: Option<String> = "next_page_token from the previous page.",
    include_detailed_columns: bool = "Also list each table's columns.",
}

/// No page with columns holds more tables than this, so no more have their columns fetched.
const MAX_DETAILED: usize = 500;
/// Room for everything but the list, given a token for a name of 255 bytes.
const FRAME: usize = 550;
/// The least that a listed table takes.
const LEAST_TABLE_BYTES: usize = 60;
/// Room for a table's fields other than its comment and columns, given a name of 255 bytes.
const TABLE_FRAME: usize = 350;
const COMMENT_CHARS: usize = 300;

#[derive(Serialize, Default)]
struct Page {
    tables: Vec<ListedTable>,
    total_tables: usize,
    next_page_token: Option<String>,
    /// How many tables come before this page.
    #[serde(skip)]
    start: usize,
}

impl Object for Page {
    /// Also sets the token, which depends on the last table that fits.
    fn fit(&mut self, notes: &mut WordedNotes, caps: Caps) {
        let room = caps.bytes - FRAME;
        // A comment gets at most a quarter of the page, and a lone table's columns the rest.
        for table in &mut self.tables {
            table.comment = clip_json(&clip(&table.comment, COMMENT_CHARS), room / 4).into();
        }
        let fitting = how_many_fit(&self.tables, room);
        self.tables.truncate(fitting.max(1));
        if let (0, [ListedTable { columns: Some(columns), .. }]) =
            (fitting, self.tables.as_mut_slice())
        {
            columns.truncate(how_many_fit(columns, (room * 3 / 4).saturating_sub(TABLE_FRAME)));
            let others = Note::choice("; use ", &["describe_table", "search_schema"], "");
            notes.push(Note::from("Not all of this table's columns fit").then(others).then("."));
        }
        let last =
            self.tables.last().filter(|_| self.start + self.tables.len() < self.total_tables);
        self.next_page_token =
            last.map(|last| BASE64_URL_SAFE_NO_PAD.encode(format!(">{}", last.name)));
    }
}

async fn run(call: Call, arguments: Arguments) -> Result<Answer> {
    let database = arguments.database.as_deref().unwrap_or(call.default_database());
    let after = arguments.page_token.as_deref().map(read_token).transpose()?;
    let patterns = [(arguments.like, false), (arguments.not_like, true)].into_iter();
    let filters = patterns.filter_map(|(pattern, is_negated)| {
        Some(NameFilter { pattern: pattern?, is_negated, ignores_case: false })
    });
    let catalogue = call.catalogue();
    let list = match discovery::list(&catalogue, database, &filters.collect::<Vec<_>>()).await {
        // The account may not turn on the setting that lists such a database.
        Err(Error { kind: Kind::Forbidden, code: Some(code::READONLY), message, hint, .. }) => {
            let mut notes = Notes::default();
            notes.push(message);
            notes.extend(hint.map(|hint| *hint));
            return Ok(Answer::object(Page::default(), notes));
        }
        list => list?,
    };

    let total_tables = list.len();
    let start = after.map_or(0, |name| list.position_after(&name));
    let is_detailed = arguments.include_detailed_columns;
    let most =
        if is_detailed { MAX_DETAILED } else { (call.max_bytes() - FRAME) / LEAST_TABLE_BYTES };
    let size = arguments.page_size.map_or(most, |size| size.min(most));
    let tables = discovery::page(&catalogue, list, start, size, is_detailed).await?;
    Ok(Answer::object(
        Page { tables, total_tables, next_page_token: None, start },
        Notes::default(),
    ))
}

/// The token is the last name shown, so any instance can go on from it.
fn read_token(token: &str) -> Result<String> {
    let text =
        BASE64_URL_SAFE_NO_PAD.decode(token).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    text.and_then(|text| Some(text.strip_prefix('>')?.to_owned())).ok_or_else(|| {
        Kind::InvalidArgument
            .because("`page_token` is not one that this tool gave.")
            .hint("Leave it out to start again.")
    })
}

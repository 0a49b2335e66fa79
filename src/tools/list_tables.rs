//! `list_tables`: one database's tables, a page at a time.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde::Serialize;

use super::framework::{
    arguments::{DATABASE, arguments},
    tool::{Output, Spec},
};
use crate::{
    call::Call,
    clickhouse::code,
    error::{Error, Kind, Result},
    policy::ListedTable,
    sql::tree::NameFilter,
    text::{clip, clip_json, how_many_fit},
};

pub(super) const SPEC: Spec<Arguments> = Spec {
    name: "list_tables",
    title: "List tables",
    description: "List a database's tables with engine, size and comment. To find a table or column by topic, use search_schema.",
    read_only: true,
    reads_clickhouse: true,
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

#[derive(Serialize)]
struct Page {
    tables: Vec<ListedTable>,
    total_tables: usize,
    next_page_token: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notes: Vec<String>,
}

async fn run(call: Call, arguments: Arguments) -> Result<Output> {
    let database = arguments.database.as_deref().unwrap_or(call.default_database());
    let after = arguments.page_token.as_deref().map(read_token).transpose()?;
    let patterns = [(arguments.like, false), (arguments.not_like, true)].into_iter();
    let filters = patterns.filter_map(|(pattern, is_negated)| {
        Some(NameFilter { pattern: pattern?, is_negated, ignores_case: false })
    });
    let catalogue = call.catalogue();
    let list = match catalogue.list(database, &filters.collect::<Vec<_>>()).await {
        // The account may not turn on the setting that lists such a database.
        Err(Error { kind: Kind::Forbidden, code: Some(code::READONLY), message, hint, .. }) => {
            let notes = [message].into_iter().chain(hint.map(|hint| hint.to_string())).collect();
            return Ok(Output::json(&Page {
                tables: Vec::new(),
                total_tables: 0,
                next_page_token: None,
                notes,
            }));
        }
        list => list?,
    };

    let (total_tables, start) = (list.len(), after.map_or(0, |name| list.position_after(&name)));
    let (room, is_detailed) = (call.max_bytes() - FRAME, arguments.include_detailed_columns);
    let most = if is_detailed { MAX_DETAILED } else { room / LEAST_TABLE_BYTES };
    let mut tables = catalogue
        .page(list, start, arguments.page_size.map_or(most, |size| size.min(most)), is_detailed)
        .await?;
    // A comment gets at most a quarter of the page, and a lone table's columns the rest.
    for table in &mut tables {
        table.comment = clip_json(&clip(&table.comment, COMMENT_CHARS), room / 4).into();
    }
    let mut page = Page { tables, total_tables, next_page_token: None, notes: Vec::new() };
    let fitting = how_many_fit(&page.tables, room);
    page.tables.truncate(fitting.max(1));
    if let (0, [ListedTable { columns: Some(columns), .. }]) = (fitting, page.tables.as_mut_slice())
    {
        columns.truncate(how_many_fit(columns, (room * 3 / 4).saturating_sub(TABLE_FRAME)));
        page.notes.push(
            "Not all of this table's columns fit; use describe_table or search_schema.".into(),
        );
    }
    let last = page.tables.last().filter(|_| start + page.tables.len() < total_tables);
    page.next_page_token =
        last.map(|last| BASE64_URL_SAFE_NO_PAD.encode(format!(">{}", last.name)));
    Ok(Output::json(&page))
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

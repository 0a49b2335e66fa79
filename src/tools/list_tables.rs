//! `list_tables`: one database's tables, a page at a time.

use std::collections::HashMap;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde::{Deserialize, Serialize};

use super::{
    Output, Spec,
    arguments::{Arguments, DATABASE, Shape, optional},
};
use crate::{
    access::{Sight, redact},
    actors::Call,
    db::catalogue::{self, COLUMN_FIELDS, Column, Reader, Table},
    error::{Kind, Result},
    sql::quote::literal,
    text::{clip, clip_json, how_many_fit},
};

pub(super) const SPEC: Spec = Spec {
    name: "list_tables",
    title: "List tables",
    description: "List a database's tables with engine, size and comment. To find a table or column by topic, use search_schema.",
    parameters: &[
        DATABASE,
        optional("like", Shape::Text, "Keep names that match this LIKE pattern."),
        optional("not_like", Shape::Text, "Drop names that match this LIKE pattern."),
        optional("page_size", Shape::Count, "Default: as many as fit."),
        optional("page_token", Shape::Text, "next_page_token from the previous page."),
        optional("include_detailed_columns", Shape::Flag, "Also list each table's columns."),
    ],
    read_only: true,
    run: |call, arguments| Box::pin(run(call, arguments)),
};

/// No page with columns holds more tables than this, so no more have their columns fetched.
const MAX_DETAILED: usize = 500;
/// Room for everything but the list, given a token for a name of 255 bytes.
const FRAME: usize = 550;

#[derive(Serialize, Deserialize)]
struct Listed {
    name: String,
    engine: String,
    total_rows: Option<u64>,
    total_bytes: Option<u64>,
    comment: String,
    #[serde(skip_serializing_if = "Option::is_none", skip_deserializing)]
    columns: Option<Vec<Column>>,
}

#[derive(Serialize)]
struct Page {
    tables: Vec<Listed>,
    total_tables: usize,
    next_page_token: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notes: Vec<&'static str>,
}

async fn run(call: Call, arguments: Arguments) -> Result<Output> {
    let database = arguments.text("database").unwrap_or(call.default_database());
    let after = arguments.text("page_token").map(read_token).transpose()?;
    let mut sql = format!(
        "SELECT toValidUTF8(name) AS n, engine, total_rows, total_bytes, toValidUTF8(comment) FROM system.tables WHERE database = {}",
        literal(database)
    );
    for (argument, operator) in [("like", "LIKE"), ("not_like", "NOT LIKE")] {
        sql.extend(
            arguments
                .text(argument)
                .map(|pattern| format!(" AND name {operator} {}", literal(pattern))),
        );
    }
    let rows: Vec<Listed> = call.read(&(sql + " ORDER BY n")).await?.all()?;
    let knows_all = |known: &catalogue::Tables| {
        !rows.is_empty() && known.has_all(rows.iter().map(|row| (database, &*row.name)))
    };
    let sight = call.sight_of(catalogue::tables_with(&call, knows_all).await?);
    sight.database(database)?;

    let visible: HashMap<_, _> = sight.listed(database).map(|table| (&table.name, table)).collect();
    let rows: Vec<_> =
        rows.into_iter().filter_map(|row| Some((*visible.get(&row.name)?, row))).collect();
    let total_tables = rows.len();
    let remaining: Vec<_> = rows
        .into_iter()
        .filter(|(table, _)| after.as_ref().is_none_or(|after| table.name > *after))
        .collect();
    let (left, detailed) = (remaining.len(), arguments.flag("include_detailed_columns"));
    let (room, hidden_tables) = (call.max_bytes() - FRAME, sight.hidden_names());
    let most = arguments.count("page_size").unwrap_or(usize::MAX).min(if detailed {
        MAX_DETAILED
    } else {
        room / 60
    });
    let wanted: Vec<_> = remaining.iter().take(most).map(|(table, _)| *table).collect();
    let mut columns = columns_of(&call, &sight, &wanted, detailed).await?;

    let listed = remaining.into_iter().take(most).map(|(table, row)| {
        let (columns, hidden) = sight.split_columns(
            table,
            &columns.remove(&row.name).unwrap_or_default(),
            &hidden_tables,
        );
        let comment = clip_json(&clip(&redact(&row.comment, &hidden), 300), room / 4).into();
        Listed { comment, columns: detailed.then_some(columns), ..row }
    });
    let mut page =
        Page { tables: listed.collect(), total_tables, next_page_token: None, notes: Vec::new() };
    let fitting = how_many_fit(&page.tables, room);
    page.tables.truncate(fitting.max(1));
    if let (0, [Listed { columns: Some(columns), .. }]) = (fitting, page.tables.as_mut_slice()) {
        columns.truncate(how_many_fit(columns, (room * 3 / 4).saturating_sub(350)));
        page.notes
            .push("Not all of this table's columns fit; use describe_table or search_schema.");
    }
    let last = page.tables.last().filter(|_| page.tables.len() < left);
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

/// Even in a plain listing, a table's hidden columns are needed to redact its comment.
async fn columns_of(
    call: &Call,
    sight: &Sight,
    tables: &[&Table],
    detailed: bool,
) -> Result<HashMap<String, Vec<Column>>> {
    let needed = tables.iter().filter(|table| detailed || sight.limits_columns(table));
    let names: Vec<_> = needed.map(|table| literal(&table.name)).collect();
    let mut columns = HashMap::<_, Vec<_>>::new();
    if let Some(first) = tables.first().filter(|_| !names.is_empty()) {
        let sql = format!(
            "SELECT table, {COLUMN_FIELDS} FROM system.columns WHERE database = {} AND table IN ({}) ORDER BY table, position",
            literal(&first.database),
            names.join(",")
        );
        for (table, name, type_name, default, comment) in call.read(&sql).await?.all()? {
            columns.entry(table).or_default().push(Column { name, type_name, default, comment });
        }
    }
    Ok(columns)
}

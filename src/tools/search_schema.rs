//! `search_schema`: tables and columns, ranked by name and comment.

use serde::Serialize;

use super::{
    Output, Spec,
    arguments::{Arguments, Shape, optional, required},
};
use crate::{
    access::{Sight, redact},
    actors::Call,
    db::schema_index::{self, IndexedColumn, IndexedTable, SchemaIndex},
    error::{Error, Result},
    text::{clip, how_many_fit},
};

pub(super) const SPEC: Spec = Spec {
    name: "search_schema",
    title: "Search tables and columns",
    description: "Find tables and columns across databases by name or comment, best match first. Tolerates case, separators and small typos. Start here.",
    parameters: &[
        required("query", Shape::Text, "A few words, such as \"order revenue\"."),
        optional("database", Shape::Text, "Default: all but the system databases."),
        optional("limit", Shape::Count, "Default 15."),
    ],
    read_only: true,
    run: |call, arguments| Box::pin(run(call, arguments)),
};

const DEFAULT_LIMIT: usize = 15;
const DEFAULT_BYTES: usize = 2900;
const MAX_LIMIT: usize = 1000;
const FRAME: usize = 150;

/// A table's own match has no column, and its engine as its type.
#[derive(Serialize)]
struct Match<'a> {
    database: &'a str,
    table: &'a str,
    column: Option<&'a str>,
    #[serde(rename = "type")]
    type_name: String,
    comment: String,
}

#[derive(Serialize)]
struct Found<'a> {
    matches: Vec<Match<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notes: Vec<String>,
}

async fn run(call: Call, arguments: Arguments) -> Result<Output> {
    let index = schema_index::current(&call).await?;
    let (sight, max_bytes) = (call.sight_of(index.catalogue.clone()), call.max_bytes());
    arguments.text("database").map(|database| sight.database(database)).transpose()?;
    let searching =
        tokio::task::spawn_blocking(move || search(&index, &sight, &arguments, max_bytes));
    searching.await.map_err(|_| Error::internal())
}

fn search(index: &SchemaIndex, sight: &Sight, arguments: &Arguments, max_bytes: usize) -> Output {
    let (search, database) =
        (index.vocabulary.search(arguments.required("query")), arguments.text("database"));
    let mut scored: Vec<(f32, &IndexedTable, Option<&IndexedColumn>)> = Vec::new();
    for indexed in &index.tables {
        let table =
            sight.tables.get(&indexed.database, &indexed.name).filter(|table| match database {
                Some(database) => table.database == database,
                None => !table.is_system() && !table.is_inner(),
            });
        let Some(table) = table.filter(|table| sight.shows(table)) else { continue };
        // A table goes ahead of a column that matches equally well.
        let own = (search.score(&indexed.label, None) * 1.05, indexed, None);
        let columns = indexed.columns.iter().map(|column| {
            (search.score(&column.label, Some(&indexed.label)), indexed, Some(column))
        });
        let matching = columns.chain([own]).filter(|(score, ..)| *score > 0.0);
        scored.extend(matching.filter(|(.., column)| {
            column.is_none_or(|column| sight.shows_column(table, &column.name))
        }));
    }
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));

    let hidden_tables = sight.hidden_names();
    let (limit, room) = match arguments.count("limit") {
        Some(limit) => (limit.min(MAX_LIMIT), max_bytes),
        None => (DEFAULT_LIMIT, max_bytes.min(DEFAULT_BYTES)),
    };
    let matches = scored.iter().take(limit).filter_map(|(_, indexed, column)| {
        let table = sight.tables.get(&indexed.database, &indexed.name)?;
        let names = indexed.columns.iter().map(|column| &*column.name);
        let hidden: Vec<_> = names
            .filter(|name| !sight.shows_column(table, name))
            .map(String::from)
            .chain(hidden_tables.clone())
            .collect();
        let (type_name, comment) = column.map_or((&*table.engine, &*table.comment), |column| {
            (&column.type_name, &column.comment)
        });
        Some(Match {
            database: &indexed.database,
            table: &indexed.name,
            column: column.map(|column| &*column.name),
            type_name: clip(type_name, 60).into(),
            comment: clip(&redact(comment, &hidden), 120).into(),
        })
    });
    let mut matches: Vec<_> = matches.collect();
    matches.truncate(how_many_fit(&matches, room - FRAME));
    let note = match scored.len() - matches.len() {
        _ if scored.is_empty() => {
            Some("Nothing matched. Try other words, or list_tables.".to_owned())
        }
        0 => None,
        more => Some(format!("{more} more matched. Add a word, name a database or raise limit.")),
    };
    Output::json(&Found { matches, notes: note.into_iter().collect() })
}

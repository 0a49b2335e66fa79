//! Adds the next step to an error from ClickHouse, and the corrected statement if there is just one.

mod correction;
mod dialects;
mod error_codes;
mod fault;
mod mend;
mod tables;

use std::time::Duration;

use tokio::time::timeout;

pub(crate) use self::correction::with_correction;
use super::mentions::{Mentions, PATIENCE};
use crate::{
    call::Call,
    catalogue::TTL,
    clickhouse::code,
    error::{Error, Kind},
    note::Note,
    policy::{ScopedCatalogue, TableSchema, VisibleTable, discovery},
    sql::Request,
    store::Age,
};

/// A hint covers only the first few tables.
const MAX_TABLES: usize = 8;
/// Past a timeout there is no time left, so advice gets a little of its own.
const OVERTIME: Duration = Duration::from_millis(150);

pub(crate) async fn next_step(call: &Call, request: &Request, error: Error) -> Error {
    if let Some(hint) = dialects::hint(request, &error) {
        return without_guess(error).hint(hint);
    } else if error.hint.is_some() {
        return error;
    }
    let mentions = Mentions::of(request.tree(), call.default_database());
    let mut named = mentions.names();
    named.truncate(MAX_TABLES);
    let catalogue = call.catalogue();
    let patience = call.time_to_spare(PATIENCE);
    let hint = match error.code {
        Some(
            code::UNKNOWN_TABLE | code::UNKNOWN_DATABASE | code::CANNOT_GET_CREATE_TABLE_QUERY,
        ) => {
            let hint = timeout(patience, likely_tables(&catalogue, &named)).await.ok().flatten();
            return without_guess(error).hint(hint.unwrap_or_else(|| {
                Note::choice(
                    "Find it with ",
                    &["search_schema", "list_databases", "list_tables"],
                    ".",
                )
            }));
        }
        Some(code::UNKNOWN_IDENTIFIER | code::NO_SUCH_COLUMN_IN_TABLE) => {
            let hint = timeout(patience, likely_columns(&catalogue, &named, &error.message)).await;
            hint.ok().flatten().unwrap_or_else(|| {
                Note::pointer(&["describe_table"], "Check the names with describe_table.")
                    .then(" Text goes in 'single quotes'.")
            })
        }
        Some(code::MEMORY_LIMIT_EXCEEDED) => {
            let hint = narrowing(&catalogue, &named, patience).await;
            hint.then(" Group by fewer values, and put the smaller table on the right of a JOIN.")
        }
        Some(code::TOO_MANY_BYTES) => {
            let hint = narrowing(&catalogue, &named, patience).await;
            hint.then(" Select only the columns that you need.")
        }
        Some(code::TOO_MANY_ROWS | code::INDEX_NOT_USED) => {
            narrowing(&catalogue, &named, patience).await
        }
        _ if error.kind == Kind::Timeout => narrowing(&catalogue, &named, OVERTIME).await,
        Some(code) => error_codes::hint(code, error.is_withheld),
        None => return error,
    };
    error.hint(hint)
}

/// ClickHouse guesses by spelling alone, and would lead away from the hint.
fn without_guess(mut error: Error) -> Error {
    if let Some(start) = error.message.rfind(" Maybe you meant") {
        error.message = format!("{} ({})", &error.message[..start], error.clickhouse_name());
    }
    error
}

async fn likely_tables(catalogue: &ScopedCatalogue, named: &[(&str, &str)]) -> Option<Note> {
    for (database, name) in named {
        if let Err(missing) = catalogue.table(database, name, Age::FRESH).await {
            return missing.hint.map(|hint| *hint);
        }
    }
    None
}

async fn likely_columns(
    catalogue: &ScopedCatalogue,
    named: &[(&str, &str)],
    message: &str,
) -> Option<Note> {
    // The message quotes the name, perhaps with its table in front.
    let unknown = message.split(['`', '\'']).nth(1)?.rsplit('.').next()?;
    let mut columns = Vec::new();
    for table in catalogue.known(named).await.ok()? {
        columns.extend(discovery::schema(catalogue, &table, Age::AtMost(TTL)).await.ok()?.columns);
    }
    let mut seen = std::collections::HashSet::new();
    columns.retain(|column| seen.insert(column.name.clone()));
    (!columns.is_empty()).then(|| TableSchema::suggest_columns(unknown, &columns).into())
}

async fn narrowing(
    catalogue: &ScopedCatalogue,
    named: &[(&str, &str)],
    patience: Duration,
) -> Note {
    let advice = async {
        let mut sentences = Vec::new();
        for table in catalogue.known(named).await.ok()? {
            // A view has no keys of its own, and a filter on it reaches the tables beneath.
            for table in table.beneath_view().iter().take(MAX_TABLES).chain([&table]) {
                let sentence = keys_to_filter_on(catalogue, table).await;
                sentences.extend(sentence.filter(|new| !sentences.contains(new)));
            }
        }
        Some(sentences.join(" ")).filter(|text| !text.is_empty())
    };
    let advice = timeout(patience, advice).await.ok().flatten();
    Note::from(advice.unwrap_or("Filter so that the query reads less.".into()))
        .then_pointer(&["explain_query"], " explain_query shows what a query would read.")
}

/// A sentence naming the keys by which ClickHouse can skip parts of `table`.
pub(crate) async fn keys_to_filter_on(
    catalogue: &ScopedCatalogue,
    table: &VisibleTable,
) -> Option<String> {
    let (partition_key, sorting_key) = discovery::keys(catalogue, table).await.ok()?;
    let keys = [("partition key", partition_key), ("sorting key", sorting_key)];
    let keys = keys.into_iter().filter(|(_, key)| !key.is_empty());
    let keys: Vec<_> = keys.map(|(kind, key)| format!("its {kind} ({key})")).collect();
    (!keys.is_empty()).then(|| format!("Filter `{}` on {}.", table.short_name(), keys.join(" or ")))
}

//! Adds the next step to an error from ClickHouse.

use std::time::Duration;

use tokio::time::timeout;

use super::{
    dialects, error_codes,
    mentions::{PATIENCE, distinct, mentions},
};
use crate::{
    call::Call,
    catalogue::TTL,
    clickhouse::code,
    error::{Error, Kind},
    policy::{ScopedCatalogue, TableSchema, VisibleTable},
    sql::{Request, Statement},
    store::Age,
};

/// A hint covers only the first few tables.
const MAX_TABLES: usize = 8;
/// Past a timeout there is no time left, so advice gets a little of its own.
const OVERTIME: Duration = Duration::from_millis(150);

pub(crate) async fn next_step(call: &Call, request: &Request, error: Error) -> Error {
    let mut inlined = None;
    let Ok(statement) = Statement::read(&request.sql, &request.params, &mut inlined) else {
        return error;
    };
    if let Some(hint) = dialects::hint(&statement, &error) {
        return without_guess(error).hint(hint);
    } else if error.hint.is_some() {
        return error;
    }
    let mut named = distinct(&mentions(&statement, call.default_database()));
    named.truncate(MAX_TABLES);
    let (catalogue, patience) = (call.catalogue(), call.time_to_spare(PATIENCE));
    let hint = match error.code {
        Some(
            code::UNKNOWN_TABLE | code::UNKNOWN_DATABASE | code::CANNOT_GET_CREATE_TABLE_QUERY,
        ) => {
            let hint = timeout(patience, likely_tables(&catalogue, &named)).await.ok().flatten();
            let generic = "Find it with search_schema, list_databases or list_tables.";
            return without_guess(error).hint(hint.unwrap_or(generic.into()));
        }
        Some(code::UNKNOWN_IDENTIFIER | code::NO_SUCH_COLUMN_IN_TABLE) => {
            let hint = timeout(patience, likely_columns(&catalogue, &named, &error.message))
                .await
                .ok()
                .flatten();
            hint.unwrap_or(
                "Check the names with describe_table. Text goes in 'single quotes'.".into(),
            )
        }
        Some(code::MEMORY_LIMIT_EXCEEDED) => {
            narrowing(&catalogue, &named, patience).await
                + " Group by fewer values, and put the smaller table on the right of a JOIN."
        }
        Some(code::TOO_MANY_BYTES) => {
            narrowing(&catalogue, &named, patience).await
                + " Select only the columns that you need."
        }
        Some(code::TOO_MANY_ROWS | code::INDEX_NOT_USED) => {
            narrowing(&catalogue, &named, patience).await
        }
        _ if error.kind == Kind::Timeout => narrowing(&catalogue, &named, OVERTIME).await,
        Some(code) => error_codes::hint(code, error.is_withheld).into(),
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

async fn likely_tables(catalogue: &ScopedCatalogue, named: &[(&str, &str)]) -> Option<String> {
    for (database, name) in named {
        if let Err(missing) = catalogue.table(database, name, Age::FRESH).await {
            return missing.whole_hint();
        }
    }
    None
}

async fn likely_columns(
    catalogue: &ScopedCatalogue,
    named: &[(&str, &str)],
    message: &str,
) -> Option<String> {
    // The message quotes the name, perhaps with its table in front.
    let unknown = message.split(['`', '\'']).nth(1)?.rsplit('.').next()?;
    let mut columns = Vec::new();
    for table in catalogue.known(named).await {
        columns.extend(catalogue.schema(&table, Age::AtMost(TTL)).await.ok()?.columns);
    }
    let mut seen = std::collections::HashSet::new();
    columns.retain(|column| seen.insert(column.name.clone()));
    (!columns.is_empty()).then(|| TableSchema::suggest_columns(unknown, &columns))
}

async fn narrowing(
    catalogue: &ScopedCatalogue,
    named: &[(&str, &str)],
    patience: Duration,
) -> String {
    let advice = async {
        let mut sentences = Vec::new();
        for table in catalogue.known(named).await {
            // A view has no keys of its own, and a filter on it reaches the tables beneath.
            for table in table.beneath_view().iter().take(MAX_TABLES).chain([&table]) {
                let sentence = keys_to_filter_on(catalogue, table).await;
                sentences.extend(sentence.filter(|new| !sentences.contains(new)));
            }
        }
        Some(sentences.join(" ")).filter(|text| !text.is_empty())
    };
    let advice = timeout(patience, advice).await.ok().flatten();
    advice.unwrap_or("Filter so that the query reads less.".into())
        + " explain_query shows what a query would read."
}

/// A sentence naming the keys by which ClickHouse can skip parts of `table`.
pub(crate) async fn keys_to_filter_on(
    catalogue: &ScopedCatalogue,
    table: &VisibleTable,
) -> Option<String> {
    let (partition_key, sorting_key) = catalogue.keys(table).await.ok()?;
    let keys = [("partition key", partition_key), ("sorting key", sorting_key)];
    let keys = keys.into_iter().filter(|(_, key)| !key.is_empty());
    let keys: Vec<_> = keys.map(|(kind, key)| format!("its {kind} ({key})")).collect();
    (!keys.is_empty()).then(|| format!("Filter `{}` on {}.", table.short_name(), keys.join(" or ")))
}

//! Adds the next step to an error from ClickHouse.

use std::time::Duration;

use super::mentions;
use crate::{
    access::{Sight, redact},
    actors::Call,
    db::{
        catalogue::{self, Table},
        code,
    },
    error::{Error, Kind},
    sql::{Statement, params::Params},
    tools::table_argument::{Subject, suggest_columns},
};

/// A query may mention hundreds; advice covers the first few.
const MAX_TABLES: usize = 8;
/// Past a timeout there is no time left, so advice gets a little of its own.
const OVERTIME: Duration = Duration::from_millis(150);

pub(in crate::tools) async fn next_step(
    call: &Call,
    sql: &str,
    params: &Params,
    error: Error,
) -> Error {
    let mut inlined = None;
    let statement =
        Statement::read(sql, params, &mut inlined).ok().filter(|_| error.hint.is_none());
    let Some(statement) = statement else { return error };
    let named: Vec<_> = mentions(&statement, call.default_database())
        .into_iter()
        .take(MAX_TABLES)
        .map(|(_, database, name)| (database, name))
        .collect();
    let hint = match error.code {
        Some(
            code::UNKNOWN_TABLE | code::UNKNOWN_DATABASE | code::CANNOT_GET_CREATE_TABLE_QUERY,
        ) => {
            let sight = call.hurried(catalogue::SLOW).sight(Duration::ZERO).await.ok();
            let missing = sight.and_then(|sight| {
                named.iter().find_map(|(database, name)| sight.table(database, name).err())
            });
            missing
                .and_then(|missing| missing.hint)
                .unwrap_or("Find it with search_schema, list_databases or list_tables.".into())
        }
        Some(code::UNKNOWN_IDENTIFIER | code::NO_SUCH_COLUMN_IN_TABLE) => {
            let hint = likely_columns(&call.hurried(catalogue::SLOW), &named, &error.message).await;
            hint.unwrap_or(
                "Check the names with describe_table. Text goes in 'single quotes'.".into(),
            )
        }
        Some(code::MEMORY_LIMIT_EXCEEDED) => {
            narrowing(call, &named, catalogue::SLOW).await
                + " Group by fewer values, and put the smaller table on the right of a JOIN."
        }
        Some(code::TOO_MANY_ROWS | code::TOO_MANY_BYTES) => {
            narrowing(call, &named, catalogue::SLOW).await
        }
        _ if error.kind == Kind::Timeout => narrowing(call, &named, OVERTIME).await,
        _ => return error,
    };
    error.hint(hint)
}

async fn likely_columns(call: &Call, named: &[(&str, &str)], message: &str) -> Option<String> {
    // The message quotes the name, perhaps with its table in front.
    let unknown = message.split(['`', '\'']).nth(1)?.rsplit('.').next()?;
    let sight = call.sight_for_advice(|tables| tables.has_all(named.iter().copied())).await?;
    let mut columns = Vec::new();
    for table in named.iter().filter_map(|(database, name)| sight.table(database, name).ok()) {
        columns.extend(Subject::of(call, &sight, table, catalogue::TTL).await.ok()?.columns);
    }
    let mut seen = std::collections::HashSet::new();
    columns.retain(|column| seen.insert(column.name.clone()));
    (!columns.is_empty()).then(|| suggest_columns(unknown, &columns))
}

async fn narrowing(call: &Call, named: &[(&str, &str)], patience: Duration) -> String {
    let advice = async {
        let call = call.aside();
        let sight = call.sight_for_advice(|tables| tables.has_all(named.iter().copied())).await?;
        let mut sentences = Vec::new();
        for table in named.iter().filter_map(|(database, name)| sight.table(database, name).ok()) {
            sentences.extend(
                keys_to_filter_on(&call, &sight, table)
                    .await
                    .filter(|new| !sentences.contains(new)),
            );
        }
        Some(sentences.join(" ")).filter(|text| !text.is_empty())
    };
    let advice = if named.is_empty() {
        None
    } else {
        tokio::time::timeout(patience, advice).await.ok().flatten()
    };
    advice.unwrap_or("Filter so that the query reads less.".into())
        + " explain_query shows what a query would read."
}

/// A sentence naming the keys by which ClickHouse can skip parts of `table`.
pub(in crate::tools) async fn keys_to_filter_on(
    call: &Call,
    sight: &Sight,
    table: &Table,
) -> Option<String> {
    let storage = Some(sight.tables.storage(table)).filter(|_| sight.is_transparent(table))?;
    let hidden = match sight.limits_columns(table) {
        true => Subject::of(call, sight, table, catalogue::TTL).await.ok()?.hidden,
        false => Vec::new(),
    };
    let keys = [("partition key", &storage.partition_key), ("sorting key", &storage.sorting_key)];
    let keys = keys.into_iter().filter(|(_, key)| !key.is_empty());
    let keys: Vec<_> =
        keys.map(|(kind, key)| format!("its {kind} ({})", redact(key, &hidden))).collect();
    (!keys.is_empty())
        .then(|| format!("Filter `{}` on {}.", sight.short_name(table), keys.join(" or ")))
}

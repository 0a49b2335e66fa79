//! Says why a result is empty or all zeros: a near value, a near key, or the data's range.

mod conditions;
mod probes;

use std::time::Duration;

use serde_json::value::RawValue;

use self::{
    conditions::{Condition, Test},
    probes::Search,
};
use super::mentions::{distinct, known, mentions};
use crate::{
    call::Call,
    catalogue::{Column, TTL},
    clickhouse::RowSet,
    output::{Note, NoteKind},
    policy::TableSchema,
    sql::{
        Request, Statement, quote,
        types::{Class, Type},
    },
    store::Age,
};

/// For all the probes of one result.
const PATIENCE: Duration = Duration::from_millis(1500);
const MAX_PROBED: usize = 4;
const MAX_TABLES: usize = 8;

pub(super) async fn notes(
    call: &Call,
    request: &Request,
    statement: &Statement<'_>,
    rows: &RowSet,
) -> Vec<Note> {
    let may_filter = request.sql.contains(['\'', '{', '<', '>', '='])
        && statement.is_query()
        && !statement.is_explain();
    let Some(in_first_row) = may_filter.then(|| blank_columns(rows, 1)).flatten() else {
        return Vec::new();
    };
    let mut conditions = conditions::of(statement, &request.params);
    // Where some rows passed the filter, only what is selected can be at fault.
    let is_selected = |it: &Condition| !it.is_filter && it.test != Test::Range;
    if in_first_row == Blank::Some && !conditions.iter().any(is_selected) {
        return Vec::new();
    }
    match blank_columns(rows, usize::MAX) {
        None => return Vec::new(),
        Some(Blank::Some) => conditions.retain(is_selected),
        Some(Blank::AllNumbers) => {}
    }
    let mut notes = Vec::new();
    let (limit, call) = (call.time_to_spare(PATIENCE), call.with_time_limit(PATIENCE));
    let explained = Box::pin(explain(&call, statement, conditions, &mut notes));
    let _ = tokio::time::timeout(limit, explained).await;
    notes
}

#[derive(PartialEq)]
enum Blank {
    Some,
    /// Or there are no rows.
    AllNumbers,
}

/// Which columns hold only zeros, empty texts and NULLs in the first `count` rows.
fn blank_columns(rows: &RowSet, count: usize) -> Option<Blank> {
    let is_blank = |cell: &RawValue| match cell.get().trim_matches('"') {
        "null" | "nan" => true,
        text => text.bytes().all(|byte| matches!(byte, b'0' | b'.')),
    };
    let mut blank = vec![true; rows.columns.len()];
    for row in rows.rows::<Vec<&RawValue>>().take(count) {
        blank.iter_mut().zip(row.ok()?).for_each(|(blank, cell)| *blank &= is_blank(cell));
        if !blank.contains(&true) {
            return None;
        }
    }
    let is_number = |kind: &Type| kind.class().is_number();
    let mut numbers = rows.kinds.iter().zip(&blank).filter(|(kind, _)| is_number(kind)).peekable();
    let are_all = numbers.peek().is_some() && numbers.all(|(_, blank)| *blank);
    Some(if are_all || !blank.contains(&false) { Blank::AllNumbers } else { Blank::Some })
}

async fn explain(
    call: &Call,
    statement: &Statement<'_>,
    conditions: Vec<Condition>,
    notes: &mut Vec<Note>,
) {
    if conditions.is_empty() {
        return;
    }
    let mut named = distinct(&mentions(statement, call.default_database()));
    named.truncate(MAX_TABLES);
    let mut schemas = Vec::new();
    for table in known(call, &named).await.iter().filter(|table| !table.reads_stream()) {
        schemas.extend(call.catalogue().schema(table, Age::AtMost(TTL)).await);
    }
    let (mut probed, mut time) = (Vec::new(), None);
    for condition in &conditions {
        let Some((schema, column)) = column_of(call, statement, condition, &schemas) else {
            continue;
        };
        let is_text = *column.class() == Class::String
            || column.kind().has("Enum8")
            || column.kind().has("Enum16");
        let subject = (schema.table.short_name(), &column.name, &condition.test);
        if column.class().is_time() && condition.is_filter {
            time.get_or_insert((schema, column));
        } else if probed.len() < MAX_PROBED && !probed.contains(&subject) {
            let note = match (&condition.test, column.class()) {
                (Test::Value(value), _) if is_text => near_value(call, schema, column, value).await,
                (Test::Key(key, value), Class::Map(keys, values))
                    if *keys.class() == Class::String =>
                {
                    let value = value.as_deref().filter(|_| *values.class() == Class::String);
                    near_key(call, schema, column, key, value).await
                }
                _ => continue,
            };
            notes.extend(note.map(|text| on_values(column, text)));
            probed.push(subject);
        }
    }
    if let Some((schema, column)) = time.filter(|_| notes.is_empty()) {
        let range = probes::time_range(call, schema, &column.name).await;
        notes.extend(range.map(|text| on_values(column, text)));
    }
}

fn on_values(column: &Column, text: String) -> Note {
    Note::from(text).of_kind(NoteKind::ValuesOf(column.name.as_str().into()))
}

/// The one table's column that a condition names, through any CTE or subquery that passes it on.
fn column_of<'a>(
    call: &Call,
    statement: &Statement,
    condition: &Condition,
    schemas: &'a [TableSchema],
) -> Option<(&'a TableSchema, &'a Column)> {
    let Statement { tokens, outline, .. } = statement;
    let parts: Vec<_> = condition.column.clone().step_by(2).map(|at| tokens.value(at)).collect();
    let (name, qualifier) = (parts.last()?, parts.iter().rev().nth(1));
    if qualifier.is_none() && tokens.aliases().any(|alias| alias == *name) {
        return None;
    }
    let mut mentions = mentions(statement, call.default_database());
    mentions.retain(|(table, ..)| !table.is_call());
    let is_at_hand = |table: &crate::sql::rules::outline::TableRef| match qualifier {
        Some(qualifier) => table.qualifier(tokens) == *qualifier,
        None => outline.selects[table.select].tokens.contains(&condition.column.start),
    };
    let having = |only_at_hand: bool| {
        let is_mentioned = |schema: &&TableSchema| {
            mentions.iter().any(|(table, database, name)| {
                (*database, *name) == (schema.table.database(), schema.table.name())
                    && (!only_at_hand || is_at_hand(table))
            })
        };
        let with_column = |schema: &'a TableSchema| {
            Some((schema, schema.columns.iter().find(|column| column.name == *name)?))
        };
        schemas.iter().filter(is_mentioned).filter_map(with_column).collect::<Vec<_>>()
    };
    let found = [true, false].into_iter().map(having).find(|found| !found.is_empty())?;
    (found.len() == 1).then(|| found[0])
}

async fn near_value(
    call: &Call,
    schema: &TableSchema,
    column: &Column,
    value: &str,
) -> Option<String> {
    let texts = format!("[ifNull(toString({}), '')]", quote::name(&column.name));
    match probes::search(call, schema, &texts, value, [&format!("`{}`", column.name), "value"])
        .await?
    {
        Search::Found => None,
        Search::Missing(note) => note,
    }
}

async fn near_key(
    call: &Call,
    schema: &TableSchema,
    column: &Column,
    key: &str,
    value: Option<&str>,
) -> Option<String> {
    let (name, place) = (quote::name(&column.name), format!("`{}`", column.name));
    let keys = format!("CAST(mapKeys({name}), 'Array(String)')");
    let mut found = probes::search(call, schema, &keys, key, [&place, "key"]).await?;
    if let (Search::Found, Some(value)) = (&found, value) {
        let key = quote::literal(key);
        let (texts, place) =
            (format!("[ifNull(toString({name}[{key}]), '')]"), format!("`{}[{key}]`", column.name));
        found = probes::search(call, schema, &texts, value, [&place, "value"]).await?;
    }
    match found {
        Search::Found => None,
        Search::Missing(note) => note,
    }
}

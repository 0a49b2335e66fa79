//! Says why a result is empty or all zeros: a near value, a near key, or the data's range.

mod conditions;
mod probes;

use std::time::Duration;

use serde_json::value::RawValue;

use self::{
    conditions::{Condition, Sought},
    probes::TextPresence,
};
use super::{
    findings::{Finding, Findings},
    mentions::{Mentions, known},
};
use crate::{
    call::Call,
    catalogue::{Column, TTL},
    clickhouse::RowSet,
    note::{Note, NoteKind},
    policy::{TableSchema, discovery},
    sql::{
        Request, quote,
        types::{Class, Type},
    },
    store::Age,
};

/// For all the probes of one result.
const PATIENCE: Duration = Duration::from_millis(1500);
const MAX_PROBED: usize = 4;
const MAX_TABLES: usize = 8;

pub(super) async fn check(call: &Call, request: &Request, rows: &RowSet, findings: &mut Findings) {
    findings.found.extend(notes(call, request, rows).await.into_iter().map(Finding::new));
}

async fn notes(call: &Call, request: &Request, rows: &RowSet) -> Vec<Note> {
    let may_filter =
        request.sql.contains(['\'', '{', '<', '>', '=']) && request.tree().select_query().is_some();
    let Some(in_first_row) = may_filter.then(|| blank_columns(rows, 1)).flatten() else {
        return Vec::new();
    };
    let mut conditions = conditions::of(request);
    // Where some rows passed the filter, only what is selected can be at fault.
    let is_selected = |it: &Condition| !it.is_filter && it.sought != Sought::Range;
    if in_first_row == Blank::Some && !conditions.iter().any(is_selected) {
        return Vec::new();
    }
    match blank_columns(rows, usize::MAX) {
        None => return Vec::new(),
        Some(Blank::Some) => conditions.retain(is_selected),
        Some(Blank::AllNumbers) => {}
    }
    let mut notes = Vec::new();
    let limit = call.time_to_spare(PATIENCE);
    let call = call.with_time_limit(PATIENCE);
    let explained = Box::pin(explain(&call, request, conditions, &mut notes));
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
    request: &Request,
    conditions: Vec<Condition>,
    notes: &mut Vec<Note>,
) {
    if conditions.is_empty() {
        return;
    }
    let mentions = Mentions::of(request.tree(), call.default_database());
    let mut named = mentions.names();
    named.truncate(MAX_TABLES);
    let mut schemas = Vec::new();
    for table in known(call, &named).await.iter().flatten().filter(|table| !table.reads_stream()) {
        schemas.extend(discovery::schema(&call.catalogue(), table, Age::AtMost(TTL)).await);
    }
    let mut probed = Vec::new();
    let mut time = None;
    for condition in &conditions {
        let Some((schema, column)) = column_of(call, condition, &schemas) else {
            continue;
        };
        let is_text = *column.class() == Class::String
            || column.kind().has("Enum8")
            || column.kind().has("Enum16");
        let subject = (schema.table.short_name(), &column.name, &condition.sought);
        if column.class().is_time() && condition.is_filter {
            time.get_or_insert((schema, column));
        } else if probed.len() < MAX_PROBED && !probed.contains(&subject) {
            let note = match (&condition.sought, column.class()) {
                (Sought::Value(value), _) if is_text => {
                    near_value(call, schema, column, value).await
                }
                (Sought::Key(key, value), Class::Map(keys, values))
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
    condition: &Condition,
    schemas: &'a [TableSchema],
) -> Option<(&'a TableSchema, &'a Column)> {
    let with_column = |schema: &'a TableSchema| {
        Some((schema, schema.columns.iter().find(|it| it.name == condition.column.last())?))
    };
    let is_likely = |(schema, _): &&(&TableSchema, &Column)| {
        let own = Some((schema.table.database(), schema.table.name()));
        condition.likely_tables.iter().any(|name| name.as_table(call.default_database()) == own)
    };
    let all: Vec<_> = schemas.iter().filter_map(with_column).collect();
    let likely: Vec<_> = all.iter().filter(is_likely).copied().collect();
    match (&likely[..], &all[..]) {
        ([only], _) | ([], [only]) => Some(*only),
        _ => None,
    }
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
        TextPresence::Found => None,
        TextPresence::Missing(note) => note,
    }
}

async fn near_key(
    call: &Call,
    schema: &TableSchema,
    column: &Column,
    key: &str,
    value: Option<&str>,
) -> Option<String> {
    let name = quote::name(&column.name);
    let place = format!("`{}`", column.name);
    let keys = format!("CAST(mapKeys({name}), 'Array(String)')");
    let mut found = probes::search(call, schema, &keys, key, [&place, "key"]).await?;
    if let (TextPresence::Found, Some(value)) = (&found, value) {
        let key = quote::literal(key);
        let texts = format!("[ifNull(toString({name}[{key}]), '')]");
        let place = format!("`{}[{key}]`", column.name);
        found = probes::search(call, schema, &texts, value, [&place, "value"]).await?;
    }
    match found {
        TextPresence::Found => None,
        TextPresence::Missing(note) => note,
    }
}

//! The config file's `[tables]`.

use super::{
    ConnectionName, Reader,
    model::{ColumnEntry, JoinEntry},
    place, sql,
};
use crate::{
    config::{
        file::{Item, TomlTable},
        values::prose,
    },
    sql::{DeclaredSql, row_expression::RowExpression, select_item, tree::Expr},
};

const KEYS: [&str; 7] =
    ["connection", "description", "synonyms", "current_rows", "time_column", "joins", "columns"];
const MAX_SYNONYM: usize = 100;

/// `[[tables.name]]` gives one name an entry on each of several connections.
pub(super) fn read(item: &Item, reader: &mut Reader) {
    match item.value.is_array() {
        true => item.list().iter().for_each(|entry| read_entry(entry, reader).unwrap_or_default()),
        false => read_entry(item, reader).unwrap_or_default(),
    }
}

fn read_entry(item: &Item, reader: &mut Reader) -> Option<()> {
    let table = item.table()?;
    let is_table_name = |it: &&Item| {
        let inner = it.value.as_table().filter(|_| !KEYS.contains(&it.key));
        inner.is_some_and(|inner| inner.keys().all(|key| KEYS.contains(&&**key.get_ref())))
    };
    if let Some(inner) = table.0.iter().find(is_table_name) {
        inner.fault(format!("needs quotes, as in [tables.\"{}.{}\"]", item.key, inner.key));
        return None;
    }
    table.allow_only(&KEYS);
    let connection = reader.connection(&table)?;
    let name = connection.table(item, item.key)?;
    let entry = reader.entry(connection, name.clone());
    if let Some(first) = entry.place.replace(place(item)) {
        item.fault(format!("is a second entry for {name}; merge it with the first, at {first}"));
    }
    entry.description = table.get("description").and_then(prose);
    entry.synonyms = synonyms(&table);
    entry.current_rows = table.get("current_rows").and_then(|it| Some((condition(it)?, place(it))));
    entry.time_column = table.get("time_column").and_then(|it| Some((column_name(it)?, place(it))));
    let joins = table.get("joins").map(Item::list).unwrap_or_default();
    entry.joins = joins.iter().filter_map(|it| join(it, connection)).collect();
    entry.columns = table.section("columns").iter().filter_map(column).collect();
    Some(())
}

fn column(item: &Item) -> Option<(String, ColumnEntry)> {
    let table = item.table()?;
    table.allow_only(&["description", "synonyms"]);
    let entry = ColumnEntry {
        place: Some(place(item)),
        description: table.get("description").and_then(prose),
        synonyms: synonyms(&table),
        values: None,
    };
    Some((item.key.into(), entry))
}

fn synonyms(table: &TomlTable) -> Vec<String> {
    let synonym = |item: &Item| {
        let text = item.text()?.trim();
        if text.is_empty() || text.chars().count() > MAX_SYNONYM {
            item.fault(format!("must each have from 1 to {MAX_SYNONYM} characters"));
        }
        Some(text.to_owned())
    };
    table.get("synonyms").map(Item::list).unwrap_or_default().iter().filter_map(synonym).collect()
}

fn condition(item: &Item) -> Option<DeclaredSql> {
    let sql = sql(item)?;
    let is_of_many_rows = |expr: &Expr| expr.is_aggregate() || expr.is_window();
    let fault = match RowExpression::parse(&sql.text, "", |_| false) {
        Err(fault) => fault,
        Ok(expression) if expression.repeats_rows => "arrayJoin repeats rows",
        Ok(_) if select_item::parse(&sql.text).is_ok_and(|it| it.contains(is_of_many_rows)) => {
            "it holds an aggregate"
        }
        Ok(_) if sql.columns.is_empty() => "it names no column",
        Ok(_) => return Some(sql),
    };
    item.fault(format!("must be a condition on one row, but {fault}"));
    None
}

fn column_name(item: &Item) -> Option<String> {
    let name = item.text()?.trim();
    if name.is_empty() {
        item.fault("must be a column's name");
    }
    Some(name.into())
}

fn join(item: &Item, connection: &ConnectionName) -> Option<JoinEntry> {
    let table = item.table()?;
    table.allow_only(&["table", "on"]);
    let pairs = table.section("on");
    let Some(other) = table.get("table").filter(|_| !pairs.is_empty()) else {
        item.fault(
            "needs `table` and `on`, as in { table = \"users\", on = { user_id = \"id\" } }",
        );
        return None;
    };
    let on = pairs.iter().filter_map(|it| Some((it.key.to_owned(), column_name(it)?))).collect();
    Some(JoinEntry { place: Some(place(item)), other: connection.table(other, other.text()?)?, on })
}

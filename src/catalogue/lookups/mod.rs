//! The queries that read a catalogue.
//!
//! Each answers in one row, so that a profile's limit on results cannot drop a part unnoticed.

pub(super) mod flows;
pub(super) mod formulas;
pub(crate) mod grants;
pub(crate) mod layout;
pub(super) mod remote;
pub(crate) mod row_policies;
pub(super) mod ungranted;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use serde::de::DeserializeOwned;

use super::{Column, Columns, Listing, Overview, Reader, Table, engines};
use crate::{
    clickhouse::code,
    error::{Error, Kind, Result},
    sql::{
        definition::{DeclaredColumn, Elements, FormulaKind},
        quote::{self, literal},
        tree::NameFilter,
    },
    text::{NAME_CHARS, clip},
};

/// How many tables have their columns read in one query, which keeps its SQL and its reply small.
const TABLES_A_QUERY: usize = 500;

fn conditions(filters: &[NameFilter]) -> String {
    let condition = |filter: &NameFilter| {
        let not = if filter.is_negated { "NOT " } else { "" };
        let like = if filter.ignores_case { "ILIKE" } else { "LIKE" };
        format!(" AND name {not}{like} {}", literal(&filter.pattern))
    };
    filters.iter().map(condition).collect()
}

/// An aggregate that gives a list of `fields` for each row.
pub(super) fn texts(fields: &[&str]) -> String {
    let fields: Vec<_> = fields.iter().map(|field| format!("toValidUTF8({field})")).collect();
    format!("groupArray([{}])", fields.join(", "))
}

pub(crate) fn literals(names: &[impl AsRef<str>]) -> String {
    names.iter().map(|name| literal(name.as_ref())).collect::<Vec<_>>().join(", ")
}

/// One row about `database`. What ClickHouse says of a broken one names its remote host and user.
pub(super) async fn read_about<T: DeserializeOwned>(
    reader: &Reader,
    database: &str,
    sql: &str,
) -> Result<T> {
    let unreadable = |error: Error| {
        match error.kind {
        Kind::QueryFailed | Kind::NotFound if error.code != Some(code::CANNOT_COMPILE_REGEXP) => Kind::Unavailable
            .because(format!("ClickHouse cannot read the database `{}`: it reports {}.", clip(database, NAME_CHARS), error.clickhouse_name()))
            .hint("If it is a remote database, its server may be down. Other databases are not affected."),
        _ => error,
    }
    };
    reader.read(sql).await.map_err(unreadable)?.first()
}

pub(crate) async fn overview(reader: &Reader) -> Result<Overview> {
    let sql = format!(
        "SELECT (SELECT {} FROM system.databases) AS databases, \
         (SELECT {} FROM system.functions WHERE toString(origin) != 'System') AS functions, \
         (SELECT groupArray(name) FROM system.settings WHERE match(name, '^(final$|asterisk_include|join_default_strictness$)') AND value NOT IN ('0', 'ALL')) AS switches, \
         (SELECT groupArray(name) FROM system.settings WHERE match(name, '^show_.*_in_system_tables$') AND value = '0') AS hiding, \
         arrayMap(part -> toUInt32OrZero(part), splitByChar('.', version())) AS release",
        texts(&["name", "engine"]),
        texts(&["name", "create_query"])
    );
    type Pairs = Vec<(String, String)>;
    let row: (Pairs, Pairs, _, _, _) = reader.read(&sql).await?.first()?;
    let (databases, user_functions, switched_on, switched_off, release) = row;
    Ok(Overview {
        databases: databases.into_iter().collect(),
        user_functions: user_functions.into_iter().collect(),
        switched_on,
        switched_off,
        release,
    })
}

const TABLE_FIELDS: [&str; 6] =
    ["name", "engine", "comment", "sorting_key", "partition_key", "sampling_key"];

fn select_tables(place: &str, definition: &str, database: &str, condition: &str) -> String {
    let fields = texts(&[&TABLE_FIELDS[..], &[definition]].concat());
    format!("SELECT {fields} FROM {place} WHERE database = {} AND {condition}", literal(database))
}

fn definition() -> String {
    format!(
        "multiIf(engine LIKE '%Collapsing%', engine_full, {}, '', create_table_query)",
        engines::has_own_rows_sql()
    )
}

/// `place` is `system.tables`, here or on other nodes.
pub(super) fn select_table_from(place: &str, database: &str, name: &str) -> String {
    select_tables(place, &definition(), database, &format!("name = {}", literal(name)))
}

pub(crate) async fn table(
    reader: &Reader,
    database: &str,
    name: &str,
) -> Result<Option<Arc<Table>>> {
    let sql = select_table_from("system.tables", database, name);
    let (mut rows,): (Vec<_>,) = read_about(reader, database, &sql).await?;
    Ok(rows.pop().map(|fields| Table::new(database, fields).into()))
}

/// A SELECT of the databases that can be listed without asking another server.
pub(crate) fn local_databases() -> String {
    let engines = literals(engines::LOCAL_DATABASES);
    format!("SELECT name FROM system.databases WHERE engine IN ({engines})")
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct TableName {
    pub(crate) database: String,
    pub(crate) name: String,
    pub(crate) is_merge_tree: bool,
}

/// The tables of every database that is on this server.
pub(crate) async fn all_tables(reader: &Reader) -> Result<Vec<TableName>> {
    let fields = texts(&["database", "name", "engine"]);
    let sql =
        format!("SELECT {fields} FROM system.tables WHERE database IN ({})", local_databases());
    let (rows,): (Vec<(String, String, String)>,) = reader.read(&sql).await?.first()?;
    let table = |(database, name, engine): (_, _, String)| TableName {
        database,
        name,
        is_merge_tree: engine.ends_with("MergeTree"),
    };
    Ok(rows.into_iter().map(table).collect())
}

/// The tables that meet `condition`, in every database that is on this server. Only their definitions
/// are read.
pub(super) async fn definitions(reader: &Reader, condition: &str) -> Result<Vec<Table>> {
    let sql = format!(
        "SELECT {} FROM system.tables WHERE database IN ({}) AND ({condition})",
        texts(&["database", "name", "engine", "create_table_query"]),
        local_databases()
    );
    let (mut rows,): (Vec<(String, String, String, String)>,) = reader.read(&sql).await?.first()?;
    rows.sort_unstable();
    let table = |(database, name, engine, definition): (String, _, String, _)| {
        Table::of_engine(&database, name, &engine, definition)
    };
    Ok(rows.into_iter().map(table).collect())
}

pub(crate) async fn listing(reader: &Reader, database: &str) -> Result<Listing> {
    // ClickHouse reads a file for each table whose definition is asked for, so most are spared that.
    let is_plain = format!("({} AND engine NOT LIKE '%Collapsing%')", engines::has_own_rows_sql());
    let sql = format!(
        "SELECT ({}) AS plain, ({}) AS defined",
        select_tables("system.tables", "''", database, &is_plain),
        select_tables("system.tables", &definition(), database, &format!("NOT {is_plain}"))
    );
    let lists: [Vec<_>; 2] = read_about(reader, database, &sql).await?;
    let tables = lists.into_iter().flatten().map(|fields| Table::new(database, fields));
    Ok(Listing(tables.map(|table| (table.name.clone(), table.into())).collect()))
}

/// One table's columns. DESCRIBE costs the same however many tables there are, but needs a grant on
/// every column, and takes neither a parameterised view nor every profile.
pub(crate) async fn columns_of(
    reader: &Reader,
    database: &str,
    table: &str,
    with_declared: bool,
) -> Result<Columns> {
    let described = reader.read(&format!("DESCRIBE TABLE {}", quote::table(database, table))).await;
    let rows = match described {
        Err(error) if error.code.is_none() => return Err(error),
        described => described.and_then(|reply| reply.all::<[String; 7]>()),
    };
    let Ok(rows) = rows else {
        return Ok(columns(reader, database, &[table], with_declared)
            .await?
            .remove(table)
            .unwrap_or_default());
    };
    let column = |[name, type_name, kind, expression, comment, ..]: [String; 7]| {
        let default = match &*kind {
            "" | "DEFAULT" => expression,
            _ => format!("{kind} {expression}"),
        };
        Column::new(name, on_one_line(&type_name), default, comment)
    };
    Ok(Columns { list: rows.into_iter().map(column).collect(), ungranted: Vec::new() })
}

/// DESCRIBE spreads a named tuple over indented lines, which `system.columns` does not.
fn on_one_line(type_name: &str) -> String {
    let lines = type_name.split('\n').map(str::trim_start);
    lines.flat_map(|line| [line, if line.ends_with(',') { " " } else { "" }]).collect()
}

/// The columns of each of `tables` that has any.
pub(crate) async fn columns(
    reader: &Reader,
    database: &str,
    tables: &[impl AsRef<str>],
    with_declared: bool,
) -> Result<HashMap<String, Columns>> {
    const DEFAULT: &str = "if(default_kind IN ('', 'DEFAULT'), default_expression, concat(default_kind, ' ', default_expression))";
    let mut found = HashMap::<_, Columns>::new();
    for tables in tables.chunks(TABLES_A_QUERY) {
        let (place, names) = (format!("database = {}", literal(database)), literals(tables));
        let definitions = match with_declared {
            true => format!(
                "(SELECT {} FROM system.tables WHERE {place} AND name IN ({names}))",
                texts(&["name", "create_table_query"])
            ),
            false => "[]".into(),
        };
        // ClickHouse lists each table's columns in order, and one thread reads the list.
        let fields = texts(&["table", "name", "type", DEFAULT, "comment"]);
        let sql = format!(
            "SELECT {fields} AS list, {definitions} AS definitions FROM system.columns WHERE {place} AND table IN ({names})"
        );
        let (columns, definitions): (Vec<_>, Vec<(String, String)>) =
            read_about(reader, database, &sql).await?;
        for (table, name, type_name, default, comment) in columns {
            found
                .entry(table)
                .or_default()
                .list
                .push(Column::new(name, type_name, default, comment));
        }
        for (table, definition) in definitions {
            let Columns { list, ungranted } = found.entry(table).or_default();
            let granted: HashSet<_> = list.iter().map(|column| &column.name).collect();
            *ungranted = declared(&definition);
            ungranted.retain(|column| !granted.contains(&column.name));
        }
    }
    Ok(found)
}

/// The columns of a CREATE statement, each with the kind of its formula but not the formula.
fn declared(definition: &str) -> Vec<Column> {
    let column = |DeclaredColumn { name, type_name, formula, .. }| {
        let default = match formula {
            None | Some(FormulaKind::Default) => String::new(),
            Some(kind) => format!("{} ", kind.keyword()),
        };
        Column::new(name, type_name, default, String::new())
    };
    Elements::parse(definition).unwrap_or_default().columns.into_iter().map(column).collect()
}

/// What changes with every write, and so is never remembered.
#[derive(serde::Deserialize)]
pub(crate) struct TableSize {
    pub(crate) name: String,
    pub(crate) engine: String,
    pub(crate) comment: String,
    pub(crate) total_rows: Option<Count>,
    pub(crate) total_bytes: Option<Count>,
}

/// A number in a list of texts.
#[derive(serde::Deserialize, serde::Serialize, Clone, Copy)]
#[serde(try_from = "String")]
pub(crate) struct Count(u64);

impl TryFrom<String> for Count {
    type Error = std::num::ParseIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse().map(Self)
    }
}

/// A Buffer counts a table of unknown size beneath it as empty.
const ROWS: &str = "if(engine = 'Buffer', nullIf(total_rows, 0), total_rows)";
/// For a Distributed table ClickHouse gives the bytes that wait to be sent, and for a Buffer those in memory.
const BYTES: &str = "if(engine IN ('Distributed', 'Buffer') OR total_rows IS NULL AND total_bytes = 0, NULL, total_bytes)";

/// The tables of `database` that pass `filters`, by name.
pub(crate) async fn sizes(
    reader: &Reader,
    database: &str,
    filters: &[NameFilter],
) -> Result<Vec<TableSize>> {
    let fields = texts(&[
        "name",
        "engine",
        "comment",
        &format!("toString({ROWS})"),
        &format!("toString({BYTES})"),
    ]);
    let sql = format!(
        "SELECT {fields} FROM system.tables WHERE database = {}{}",
        literal(database),
        conditions(filters)
    );
    let (mut rows,): (Vec<TableSize>,) = read_about(reader, database, &sql).await?;
    rows.sort_unstable_by(|a, b| a.name.cmp(&b.name));
    Ok(rows)
}

pub(crate) async fn total_rows(reader: &Reader, table: &Table) -> Result<Option<u64>> {
    let (database, name) = (literal(&table.database), literal(&table.name));
    let sql = format!(
        "SELECT max({ROWS}) FROM system.tables WHERE database = {database} AND name = {name}"
    );
    read_about(reader, &table.database, &sql).await.map(|(rows,)| rows)
}

/// The names that pass `filters`, in order: of the tables of `database`, or else of the databases.
pub(crate) async fn names(
    reader: &Reader,
    database: Option<&str>,
    filters: &[NameFilter],
) -> Result<Vec<String>> {
    let place = database.map_or("databases WHERE 1".into(), |name| {
        format!("tables WHERE database = {}", literal(name))
    });
    let sql = format!(
        "SELECT arraySort(groupArray(toValidUTF8(name))) FROM system.{place}{}",
        conditions(filters)
    );
    read_about(reader, database.unwrap_or("system"), &sql).await.map(|(names,)| names)
}

/// For each database, a text that changes with any of its tables. One that has only just changed
/// is left out: modification times are in whole seconds, so a second change would not show.
pub(crate) async fn fingerprints(
    reader: &Reader,
    databases: &[String],
) -> Result<HashMap<String, String>> {
    let sql = format!(
        "SELECT {} FROM (SELECT database, toString(sum(cityHash64(name, metadata_modification_time))) AS digest \
         FROM system.tables WHERE database IN ({}) GROUP BY database HAVING max(metadata_modification_time) < now())",
        texts(&["database", "digest"]),
        literals(databases)
    );
    let (rows,): (Vec<(String, String)>,) = reader.read(&sql).await?.first()?;
    Ok(rows.into_iter().collect())
}

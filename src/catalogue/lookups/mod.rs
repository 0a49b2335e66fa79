//! The queries that read a catalogue.
//!
//! Each is a plain SELECT, with a struct for its rows. Nothing checks that a field has the type of its
//! column, so only columns whose type is the same in every version are read.

pub(super) mod flows;
pub(super) mod formulas;
pub(crate) mod grants;
pub(crate) mod layout;
pub(super) mod remote;
pub(crate) mod row_policies;
pub(crate) mod size;
pub(super) mod ungranted;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use clickhouse::Row;
use serde::Deserialize;

use super::{Column, Columns, Listing, Overview, Reader, Table, engines};
use crate::{
    clickhouse::{LookupRow, code, lossy, unreadable},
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

pub(crate) fn literals(names: &[impl AsRef<str>]) -> String {
    names.iter().map(|name| literal(name.as_ref())).collect::<Vec<_>>().join(", ")
}

/// Rows about `database`. What ClickHouse says of a broken one names its remote host and user.
pub(super) async fn rows_about<T: LookupRow>(
    reader: &Reader,
    database: &str,
    sql: &str,
) -> Result<Vec<T>> {
    let without_details = |error: Error| {
        match error.kind {
        Kind::QueryFailed | Kind::NotFound if error.code != Some(code::CANNOT_COMPILE_REGEXP) => Kind::Unavailable
            .because(format!("ClickHouse cannot read the database `{}`: it reports {}.", clip(database, NAME_CHARS), error.clickhouse_name()))
            .hint("If it is a remote database, its server may be down. Other databases are not affected."),
        _ => error,
    }
    };
    reader.rows(sql).await.map_err(without_details)
}

/// A row of any of the overview's lists.
#[derive(Row, Deserialize)]
struct OverviewRow {
    list: String,
    #[serde(deserialize_with = "lossy")]
    name: String,
    #[serde(deserialize_with = "lossy")]
    detail: String,
}

/// Every scope check needs the overview, so all its lists come in one query.
pub(crate) async fn overview(reader: &Reader) -> Result<Overview> {
    let sql = "SELECT 'databases' AS list, name, engine AS detail FROM system.databases \
         UNION ALL SELECT 'functions', name, create_query FROM system.functions WHERE toString(origin) != 'System' \
         UNION ALL SELECT 'on', name, '' FROM system.settings WHERE match(name, '^(final$|asterisk_include|join_default_strictness$)') AND value NOT IN ('0', 'ALL') \
         UNION ALL SELECT 'off', name, '' FROM system.settings WHERE match(name, '^show_.*_in_system_tables$') AND value = '0' \
         UNION ALL SELECT 'release', version(), ''";
    let rows: Vec<OverviewRow> = reader.rows(sql).await?;
    let list = |list: &'static str| {
        let own = rows.iter().filter(move |row| row.list == list);
        own.map(|row| (row.name.clone(), row.detail.clone()))
    };
    let (release, _) = list("release").next().ok_or_else(unreadable)?;
    Ok(Overview {
        databases: list("databases").collect(),
        user_functions: list("functions").collect(),
        switched_on: list("on").map(|(name, _)| name).collect(),
        switched_off: list("off").map(|(name, _)| name).collect(),
        release: release.split('.').map(|part| part.parse().unwrap_or(0)).collect(),
    })
}

#[derive(Row, Deserialize, Default)]
pub(super) struct TableRow {
    #[serde(deserialize_with = "lossy")]
    pub(super) name: String,
    pub(super) engine: String,
    #[serde(deserialize_with = "lossy")]
    pub(super) comment: String,
    #[serde(deserialize_with = "lossy")]
    pub(super) sorting_key: String,
    #[serde(deserialize_with = "lossy")]
    pub(super) partition_key: String,
    #[serde(deserialize_with = "lossy")]
    pub(super) sampling_key: String,
    #[serde(deserialize_with = "lossy")]
    pub(super) definition: String,
}

fn select_tables(place: &str, definition: &str, database: &str, condition: &str) -> String {
    format!(
        "SELECT name, engine, comment, sorting_key, partition_key, sampling_key, {definition} AS definition \
         FROM {place} WHERE database = {} AND {condition}",
        literal(database)
    )
}

fn definition() -> String {
    format!(
        "multiIf({}, engine_full, {}, '', create_table_query)",
        engines::NAMES_COLUMNS_SQL,
        engines::has_own_rows_sql()
    )
}

/// A SELECT of [`TableRow`]s. `place` is `system.tables`, here or on other nodes.
pub(super) fn select_table_from(place: &str, database: &str, name: &str) -> String {
    select_tables(place, &definition(), database, &format!("name = {}", literal(name)))
}

pub(crate) async fn table(
    reader: &Reader,
    database: &str,
    name: &str,
) -> Result<Option<Arc<Table>>> {
    let sql = select_table_from("system.tables", database, name);
    let row = rows_about(reader, database, &sql).await?.pop();
    Ok(row.map(|row| Table::new(database, row).into()))
}

/// A SELECT of the databases that can be listed without asking another server.
pub(crate) fn local_databases() -> String {
    let engines = literals(engines::LOCAL_DATABASES);
    format!("SELECT name FROM system.databases WHERE engine IN ({engines})")
}

#[derive(Row, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct NamedTable {
    #[serde(deserialize_with = "lossy")]
    pub(crate) database: String,
    #[serde(deserialize_with = "lossy")]
    pub(crate) name: String,
    engine: String,
}

impl NamedTable {
    pub(crate) fn is_merge_tree(&self) -> bool {
        self.engine.ends_with("MergeTree")
    }
}

/// The tables of every database that is on this server.
pub(crate) async fn all_tables(reader: &Reader) -> Result<Vec<NamedTable>> {
    reader.rows_from(&format!("system.tables WHERE database IN ({})", local_databases())).await
}

#[derive(Row, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
struct DefinitionRow {
    #[serde(deserialize_with = "lossy")]
    database: String,
    #[serde(deserialize_with = "lossy")]
    name: String,
    engine: String,
    #[serde(deserialize_with = "lossy")]
    create_table_query: String,
}

/// The tables that meet `condition`, in every database that is on this server. Only their definitions
/// are read.
pub(super) async fn definitions(reader: &Reader, condition: &str) -> Result<Vec<Table>> {
    let sql = format!("system.tables WHERE database IN ({}) AND ({condition})", local_databases());
    let mut rows: Vec<DefinitionRow> = reader.rows_from(&sql).await?;
    rows.sort_unstable();
    let table = |row: DefinitionRow| {
        Table::of_engine(&row.database, row.name, &row.engine, row.create_table_query)
    };
    Ok(rows.into_iter().map(table).collect())
}

pub(crate) async fn listing(reader: &Reader, database: &str) -> Result<Listing> {
    // ClickHouse reads a file for each table whose definition is asked for, so most are spared that.
    let is_plain =
        format!("({} AND NOT {})", engines::has_own_rows_sql(), engines::NAMES_COLUMNS_SQL);
    let sql = format!(
        "{} UNION ALL {}",
        select_tables("system.tables", "''", database, &is_plain),
        select_tables("system.tables", &definition(), database, &format!("NOT {is_plain}"))
    );
    let rows = rows_about(reader, database, &sql).await?;
    let tables = rows.into_iter().map(|row| Table::new(database, row));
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
        Column::new(name, on_one_line(&type_name), default_clause(&kind, expression), comment)
    };
    Ok(Columns { list: rows.into_iter().map(column).collect(), ungranted: Vec::new() })
}

/// A column's default, after its kind unless that is the usual one.
fn default_clause(kind: &str, expression: String) -> String {
    if matches!(kind, "" | "DEFAULT") { expression } else { format!("{kind} {expression}") }
}

/// DESCRIBE spreads a named tuple over indented lines, which `system.columns` does not.
fn on_one_line(type_name: &str) -> String {
    let lines = type_name.split('\n').map(str::trim_start);
    lines.flat_map(|line| [line, if line.ends_with(',') { " " } else { "" }]).collect()
}

#[derive(Row, Deserialize)]
struct ColumnRow {
    #[serde(deserialize_with = "lossy")]
    table: String,
    #[serde(deserialize_with = "lossy")]
    name: String,
    #[serde(deserialize_with = "lossy")]
    type_name: String,
    default_kind: String,
    #[serde(deserialize_with = "lossy")]
    default_expression: String,
    #[serde(deserialize_with = "lossy")]
    comment: String,
}

/// The columns of each of `tables` that has any.
pub(crate) async fn columns(
    reader: &Reader,
    database: &str,
    tables: &[impl AsRef<str>],
    with_declared: bool,
) -> Result<HashMap<String, Columns>> {
    let mut found = HashMap::<_, Columns>::new();
    let place = format!("database = {}", literal(database));
    for tables in tables.chunks(TABLES_A_QUERY) {
        let names = literals(tables);
        // ClickHouse lists each table's columns in order, and one thread reads the list.
        let sql = format!(
            "SELECT table, name, type AS type_name, default_kind, default_expression, comment \
             FROM system.columns WHERE {place} AND table IN ({names})"
        );
        for row in rows_about::<ColumnRow>(reader, database, &sql).await? {
            let default = default_clause(&row.default_kind, row.default_expression);
            let column = Column::new(row.name, row.type_name, default, row.comment);
            found.entry(row.table).or_default().list.push(column);
        }
        if !with_declared {
            continue;
        }
        let sql = format!(
            "SELECT database, name, engine, create_table_query FROM system.tables WHERE {place} AND name IN ({names})"
        );
        for row in rows_about::<DefinitionRow>(reader, database, &sql).await? {
            let Columns { list, ungranted } = found.entry(row.name).or_default();
            let granted: HashSet<_> = list.iter().map(|column| &column.name).collect();
            *ungranted = declared(&row.create_table_query);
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
#[derive(Row, Deserialize)]
pub(crate) struct TableSize {
    #[serde(deserialize_with = "lossy")]
    pub(crate) name: String,
    pub(crate) engine: String,
    #[serde(deserialize_with = "lossy")]
    pub(crate) comment: String,
    pub(crate) known_rows: Option<u64>,
    pub(crate) known_bytes: Option<u64>,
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
    let sql = format!(
        "SELECT name, engine, comment, {ROWS} AS known_rows, {BYTES} AS known_bytes \
         FROM system.tables WHERE database = {}{}",
        literal(database),
        conditions(filters)
    );
    let mut rows: Vec<TableSize> = rows_about(reader, database, &sql).await?;
    rows.sort_unstable_by(|a, b| a.name.cmp(&b.name));
    Ok(rows)
}

#[derive(Row, Deserialize)]
struct CountRow {
    known_rows: Option<u64>,
}

pub(crate) async fn total_rows(reader: &Reader, table: &Table) -> Result<Option<u64>> {
    let sql = format!(
        "SELECT {ROWS} AS known_rows FROM system.tables WHERE database = {} AND name = {}",
        literal(&table.database),
        literal(&table.name)
    );
    let row = rows_about::<CountRow>(reader, &table.database, &sql).await?.pop();
    Ok(row.and_then(|row| row.known_rows))
}

/// Whether any part has rows that a lightweight DELETE has masked, and no merge has removed yet.
pub(crate) async fn has_masked_rows(reader: &Reader, table: &Table) -> Result<bool> {
    let sql = format!(
        "SELECT DISTINCT table AS name FROM system.parts WHERE database = {} AND table = {} AND active AND has_lightweight_delete",
        literal(&table.database),
        literal(&table.name)
    );
    Ok(!rows_about::<NameRow>(reader, &table.database, &sql).await?.is_empty())
}

#[derive(Row, Deserialize)]
struct NameRow {
    #[serde(deserialize_with = "lossy")]
    name: String,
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
    let sql = format!("SELECT name FROM system.{place}{}", conditions(filters));
    let rows: Vec<NameRow> = rows_about(reader, database.unwrap_or("system"), &sql).await?;
    let mut names: Vec<_> = rows.into_iter().map(|row| row.name).collect();
    names.sort_unstable();
    Ok(names)
}

#[derive(Row, Deserialize)]
struct FingerprintRow {
    #[serde(deserialize_with = "lossy")]
    database: String,
    digest: u64,
}

/// For each database, a number that changes with any of its tables. One that has only just changed
/// is left out: modification times are in whole seconds, so a second change would not show.
pub(crate) async fn fingerprints(
    reader: &Reader,
    databases: &[String],
) -> Result<HashMap<String, u64>> {
    let sql = format!(
        "SELECT database, assumeNotNull(sum(cityHash64(name, metadata_modification_time))) AS digest \
         FROM system.tables WHERE database IN ({}) GROUP BY database HAVING max(metadata_modification_time) < now()",
        literals(databases)
    );
    let rows: Vec<FingerprintRow> = reader.rows(&sql).await?;
    Ok(rows.into_iter().map(|row| (row.database, row.digest)).collect())
}

/// A row that only names a table.
#[derive(Row, Deserialize)]
struct TableKey {
    #[serde(deserialize_with = "lossy")]
    database: String,
    #[serde(deserialize_with = "lossy")]
    table: String,
}

/// The database and name of each table that `select` gives in its columns `database` and `table`.
async fn table_keys(reader: &Reader, select: &str) -> Result<Vec<(String, String)>> {
    let rows: Vec<TableKey> = reader.rows(select).await?;
    Ok(rows.into_iter().map(|row| (row.database, row.table)).collect())
}

//! Lists of a caller's tables.

use std::{collections::HashSet, sync::Arc};

use serde::Serialize;

use super::schema;
use crate::{
    auth::rules::Cause,
    catalogue::{
        Column, TTL,
        lookups::{self, TableSize},
    },
    error::Result,
    policy::{
        ScopedCatalogue, TableSchema, VisibleTable, names::NameSet,
        visibility::visible::VisibleCatalogue,
    },
    sql::tree::NameFilter,
    store::Age,
};

/// The visible tables of one database that passed some filters, by name.
pub(crate) struct TableList {
    tables: Vec<(VisibleTable, TableSize)>,
}

impl TableList {
    pub(crate) fn len(&self) -> usize {
        self.tables.len()
    }

    /// How many come at or before `name`.
    pub(crate) fn position_after(&self, name: &str) -> usize {
        self.tables.partition_point(|(table, _)| table.name() <= name)
    }
}

#[derive(Serialize)]
pub(crate) struct ListedTable {
    pub(crate) name: String,
    engine: String,
    total_rows: Option<u64>,
    total_bytes: Option<u64>,
    pub(crate) comment: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) columns: Option<Vec<Column>>,
}

/// A listing of `database` that is new enough to hold each of `names`.
pub(super) async fn listing_with(
    scoped: &ScopedCatalogue,
    database: &str,
    names: &[&str],
) -> Result<Arc<VisibleCatalogue>> {
    let mut gathered = scoped.gather_whole(vec![database.into()], Age::AtMost(TTL)).await?;
    let is_lacking = |name: &&str| gathered.tables.get(database, name).is_none();
    if gathered.tables.is_listed(database) && names.iter().any(is_lacking) {
        gathered = scoped.gather_whole(vec![database.into()], Age::FRESH).await?;
    }
    gathered.tables.failure(database).cloned().map_or(Ok(gathered), Err)
}

pub(crate) async fn list(
    scoped: &ScopedCatalogue,
    database: &str,
    filters: &[NameFilter],
) -> Result<TableList> {
    scoped.check_database(database).await?;
    let sizes = lookups::sizes(&scoped.reader_in(database).await?, database, filters).await?;
    let gathered =
        listing_with(scoped, database, &sizes.iter().map(|size| &*size.name).collect::<Vec<_>>())
            .await?;
    let tables = sizes
        .into_iter()
        .filter_map(|size| Some((gathered.get_listed(database, &size.name)?, size)));
    Ok(TableList { tables: tables.collect() })
}

/// Up to `count` tables of `list` from `start`.
pub(crate) async fn page(
    scoped: &ScopedCatalogue,
    list: TableList,
    start: usize,
    count: usize,
    with_columns: bool,
) -> Result<Vec<ListedTable>> {
    let page: Vec<_> = list.tables.into_iter().skip(start).take(count).collect();
    let tables: Vec<_> = page.iter().map(|(table, _)| table.clone()).collect();
    let schemas = schemas(scoped, &tables, with_columns).await?;
    let shown = with_sizes_shown(scoped, &page).await;
    let listed = page.into_iter().zip(schemas).map(|((table, size), schema)| {
        let is_shown = shown.contains(&size.name);
        ListedTable {
            comment: schema.redact(table.description_or(&size.comment)).into(),
            columns: with_columns.then_some(schema.columns),
            name: size.name,
            engine: size.engine,
            total_rows: size.known_rows.filter(|_| is_shown),
            // How well a table compresses depends on its hidden columns' values.
            total_bytes: size.known_bytes.filter(|_| is_shown && !table.has_hidden_columns()),
        }
    });
    Ok(listed.collect())
}

/// The names of those whose figures count no hidden row. A listing has not tried their row policies.
async fn with_sizes_shown(
    scoped: &ScopedCatalogue,
    tables: &[(VisibleTable, TableSize)],
) -> HashSet<String> {
    let sized =
        tables.iter().filter(|(_, size)| size.known_rows.is_some() || size.known_bytes.is_some());
    let mut names: Vec<_> = sized.map(|(table, _)| (table.database(), table.name())).collect();
    if scoped.is_for_tenant() {
        names.clear();
    } else if scoped.rules.is_restricted() {
        let tried = scoped.gather(names.clone(), Age::AtMost(TTL)).await.ok();
        names.retain(|(database, name)| {
            let table = tried.as_ref().and_then(|tried| tried.get(database, name));
            table.is_some_and(|table| !table.has_hidden_rows())
        });
    }
    names.into_iter().map(|(_, name)| name.into()).collect()
}

/// For tables of one database and one listing. Without `with_columns`, columns are read only
/// where their names must be kept out of a comment.
pub(super) async fn schemas(
    scoped: &ScopedCatalogue,
    tables: &[VisibleTable],
    with_columns: bool,
) -> Result<Vec<TableSchema>> {
    let Some(first) = tables.first() else { return Ok(Vec::new()) };
    let needed = tables.iter().filter(|table| with_columns || table.has_hidden_columns());
    let names: Vec<_> = needed.map(VisibleTable::name).collect();
    let is_limited = tables.iter().any(VisibleTable::has_hidden_columns);
    let mut columns = lookups::columns(
        &scoped.reader_in(first.database()).await?,
        first.database(),
        &names,
        is_limited,
    )
    .await?;
    // The listing may be newer than the names that are remembered.
    let in_listing: NameSet = first.catalogue.hidden_names(None).collect();
    let hidden = vec![scoped.hidden_tables().await?, in_listing.into()];
    let mut schemas = Vec::new();
    for table in tables {
        let own = Arc::new(columns.remove(table.name()).unwrap_or_default());
        let columns = schema::with_ungranted(scoped, table, own, Age::AtMost(TTL)).await;
        let schema = TableSchema::new(table.clone(), &columns, hidden.clone());
        schemas.push(schema.with_declared_reads(scoped).await?);
    }
    Ok(schemas)
}

/// The restricting rules that match no table in any listing, and close none that they resemble.
pub(in crate::policy) async fn unmatched_rules(scoped: &ScopedCatalogue) -> Result<Vec<String>> {
    let gathered = scoped.gather_everything(Age::AtMost(TTL)).await?;
    let names = gathered.tables.iter().map(|table| (&*table.database, &*table.name));
    let is_slip = |rule: &String| {
        let slip = Cause::Slip { rule: rule.clone() };
        gathered.rules.closures().iter().any(|(_, cause)| *cause == slip)
    };
    let unmatched = scoped.rules.unmatched(names).into_iter().map(|(rule, _)| rule.to_string());
    Ok(unmatched.filter(|rule| !is_slip(rule)).collect())
}

/// The caller's tables in `database`, or in each database that is not on another server.
pub(crate) async fn tables(
    scoped: &ScopedCatalogue,
    database: Option<&str>,
) -> Result<Vec<VisibleTable>> {
    let age = Age::AtMost(TTL);
    let databases = match database {
        Some(name) => Vec::from_iter(
            scoped.rules.may_allow_in(name, &scoped.default_database).then(|| name.to_owned()),
        ),
        None => scoped.reachable(age).await?.0,
    };
    let gathered = scoped.gather_whole(databases.clone(), age).await?;
    if let Some(error) = database.and_then(|name| gathered.tables.failure(name)) {
        return Err(error.clone());
    }
    Ok(databases.iter().flat_map(|database| gathered.listed(database)).collect())
}

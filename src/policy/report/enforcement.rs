//! Finds out whether ClickHouse's grants hold a login to its scope.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::{
    auth::rules::OPEN_VIRTUALS,
    catalogue::{
        TTL, Table, is_system_database,
        lookups::{self, grants::Grants},
    },
    error::Result,
    policy::{
        ScopedCatalogue,
        visibility::{hidden_rows::TrialPurpose, visible::VisibleCatalogue},
    },
    sql::definition::grants::{GrantRule, GrantedName, Privilege},
    store::Age,
    text::list_some,
};

/// What a restricted scope's login can read beyond the scope. Empty where ClickHouse enforces it.
pub(crate) struct Enforcement(Vec<String>);

impl Enforcement {
    pub(crate) fn is_by_clickhouse(&self) -> bool {
        self.0.is_empty()
    }

    /// A sentence or two for an operator.
    pub(crate) fn describe(&self, scope: &str) -> String {
        match self.is_by_clickhouse() {
            true => format!(
                "The scope of `{scope}` is enforced by ClickHouse too. Set and Join tables, for which it asks no grant, and system.processes are closed by this server."
            ),
            false => format!(
                "The scope of `{scope}` is not enforced by ClickHouse, only by this server. Its account can also read: {}. `clickhouse-mcp-server grants` prints a role for it.",
                list_some(&self.0)
            ),
        }
    }
}

pub(in crate::policy) async fn enforcement(
    scoped: &ScopedCatalogue,
) -> Option<Result<Enforcement>> {
    if !scoped.rules.is_restricted() {
        return None;
    }
    Some(excess(scoped.without_call()).await.map(Enforcement))
}

async fn excess(scoped: ScopedCatalogue) -> Result<Vec<String>> {
    let grants = scoped.catalogue.grants().await?;
    let mut found = BTreeSet::new();
    let mut databases = BTreeSet::new();
    let mut tables = BTreeSet::new();
    for rule in grants.granted() {
        match rule {
            GrantRule { privilege: Privilege::Other(name), .. } => {
                found.insert(format!("whatever the privilege {name} opens"))
            }
            GrantRule { database: GrantedName::Prefix(prefix), .. } => {
                found.insert(format!("every table in {prefix}*.*"))
            }
            // For KILL QUERY. The scope closes it to the caller.
            GrantRule {
                database: GrantedName::Exact(database),
                table: GrantedName::Exact(table),
                ..
            } if database == "system" && table == "processes" => false,
            GrantRule {
                database: GrantedName::Exact(database),
                table: GrantedName::Exact(table),
                ..
            } => tables.insert((&**database, &**table)),
            GrantRule {
                database: GrantedName::Exact(database),
                table: GrantedName::Prefix(prefix),
                ..
            } => {
                databases.insert(database.clone());
                if is_system_database(database) {
                    found.insert(format!("the tables of {database}"));
                }
                !scoped.rules.allow_any_in(database)
                    && found.insert(format!("any table later made as {database}.{prefix}*"))
            }
        };
    }
    let overview = scoped.catalogue.overview(Age::AtMost(TTL)).await?;
    // With a grant on every database, what it opens is still worth naming.
    if grants.granted().any(|rule| {
        matches!((&rule.database, &rule.privilege), (GrantedName::Prefix(_), Privilege::Select))
    }) {
        databases.extend(overview.databases.keys().filter(|name| overview.is_local(name)).cloned());
    }
    let age = Age::AtMost(TTL);
    let listed = scoped.gather_whole(databases.iter().cloned().collect(), age).await?;
    let named = scoped.gather_for(TrialPurpose::Listing, tables.iter().copied(), age).await?;

    let mut readers = Readers::new();
    let singles = tables
        .iter()
        .filter_map(|(database, name)| Some((&named, named.tables.get(database, name)?)));
    for (gathered, table) in listed.tables.iter().map(|table| (&listed, table)).chain(singles) {
        for shard in gathered.tables.shard_names(table).filter(|_| gathered.shows(table)) {
            readers.entry(shard).or_default().push(table);
        }
    }
    let mut named_first = BTreeSet::new();
    for table in listed.tables.iter().filter(|table| !table.is_system()) {
        named_first.extend(beyond_scope(&grants, &listed, &readers, &table.database, &table.name));
    }
    named_first.extend(
        tables
            .iter()
            .filter_map(|(database, name)| beyond_scope(&grants, &named, &readers, database, name)),
    );
    named_first.extend(hidden_namesakes(&scoped, &grants, &named, &tables).await?);
    let asked = databases
        .iter()
        .map(|database| (&listed, &**database))
        .chain(tables.iter().map(|(database, _)| (&named, *database)));
    for (_, database) in
        asked.filter(|(gathered, database)| gathered.tables.failure(database).is_some())
    {
        found.insert(format!("perhaps more in {database}, which cannot be listed"));
    }
    let shown = named_first.iter().take(MOST_NAMED).cloned();
    let more = named_first.len().saturating_sub(MOST_NAMED);
    Ok(shown.chain((more > 0).then(|| format!("{more} more tables"))).chain(found).collect())
}

/// The real columns that the scope hides, but that are granted under a virtual column's name.
async fn hidden_namesakes(
    scoped: &ScopedCatalogue,
    grants: &Grants,
    named: &VisibleCatalogue,
    tables: &BTreeSet<(&str, &str)>,
) -> Result<Vec<String>> {
    let mut by_database = BTreeMap::<_, Vec<_>>::new();
    for (database, name) in tables.iter().copied() {
        if named.tables.get(database, name).is_some() && !grants.columns(database, name).is_empty()
        {
            by_database.entry(database).or_default().push(name);
        }
    }
    let mut found = Vec::new();
    for (database, names) in by_database {
        for (table, all) in lookups::columns(&scoped.reader, database, &names, false).await? {
            let rule = named.rules.columns_of(database, &table);
            let is_real = |name: &&str| all.list.iter().any(|column| column.name == *name);
            let real = OPEN_VIRTUALS.map(|(name, _)| name).into_iter().filter(is_real);
            found.extend(
                real.filter(|name| !rule.allows(name))
                    .map(|name| format!("{database}.{table} ({name})")),
            );
        }
    }
    Ok(found)
}

/// How many tables are named before the general grants are.
const MOST_NAMED: usize = 12;

/// By a shard table's database and name, the Distributed tables over it that the scope shows.
type Readers<'a> = HashMap<(&'a str, &'a str), Vec<&'a Table>>;

/// What the grants open of one table that the scope does not.
fn beyond_scope(
    grants: &Grants,
    catalogue: &VisibleCatalogue,
    readers: &Readers,
    database: &str,
    name: &str,
) -> Option<String> {
    let is_whole = [Privilege::Select, Privilege::DictGet]
        .iter()
        .any(|privilege| grants.hold(privilege, database, name));
    let columns = grants.columns(database, name);
    let beyond_columns_of = |ruled_database: &str, ruled: &str| {
        if is_whole {
            let is_limited = catalogue.rules.limit_columns(ruled_database, ruled);
            return is_limited.then(|| format!("every column of {database}.{name}"));
        }
        let rule = catalogue.rules.columns_of(ruled_database, ruled);
        let is_open = |column: &str| {
            rule.allows(column) || OPEN_VIRTUALS.iter().any(|(name, _)| *name == column)
        };
        let hidden: Vec<_> = columns.iter().filter(|column| !is_open(column)).collect();
        (!hidden.is_empty()).then(|| format!("{database}.{name} ({})", list_some(hidden)))
    };
    let is_shown = match catalogue.tables.get(database, name) {
        Some(table) => catalogue.shows(table),
        None => catalogue.rules.allow(database, name, &catalogue.tables.default_database),
    };
    if is_shown {
        return beyond_columns_of(database, name);
    }
    // A Distributed table cannot be read without this grant, which opens the same rows.
    let mut over_it = readers.get(&(database, name)).into_iter().flatten();
    let is_needed = over_it.any(|table| beyond_columns_of(&table.database, &table.name).is_none());
    (!is_needed && (is_whole || !columns.is_empty())).then(|| format!("{database}.{name}"))
}

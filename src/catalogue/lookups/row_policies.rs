//! What row policies do to a table, as far as a login with no grant on `system.row_policies` can tell.
//!
//! There are three signs. The plan of a query with no WHERE shows the policy's filter. A policy that
//! reads a custom setting fails without it. A tenant that does not exist gets no rows.

use std::{
    collections::{BTreeMap, HashSet},
    sync::LazyLock,
    time::Duration,
};

use regex_lite::Regex;
use tokio::time::Instant;

use super::{literals, table_keys};
use crate::{
    catalogue::{Reader, Table, sources::Shard},
    clickhouse::code,
    error::{Cause, Error, Kind, Result},
    sql::{
        params::Params,
        quote::{self, literal},
    },
    store::HeapBytes,
};

/// How long a search for other tenants' rows, which may read a whole column, holds for one filter.
const SEARCH_HOLDS_FOR: Duration = Duration::from_secs(600);
/// A virtual column that every version has, and that `grants` opens on a table with hidden columns.
const NO_COLUMN: &str = "_sample_factor";

#[derive(Clone)]
pub(crate) enum Filtering {
    /// No policy applies to this login, here or on one of the shards.
    Missing,
    /// A policy applies, and nothing shows that it depends on the tenant.
    NotByTenant,
    /// Even a tenant that does not exist gets rows.
    OpenToStrangers,
    /// It only compares a column with the tenant.
    ByEquality,
    ByTenant(Option<PolicySearch>),
    /// A tenant that does not exist gets no rows now, but nothing shows that it never will.
    ForNow,
    /// A parameterised view could not be planned with made-up arguments, so each query must try its own.
    NeedsArguments,
    Unknown(Error),
}

/// A search that found no row for a tenant that does not exist.
#[derive(Clone)]
pub(crate) struct PolicySearch {
    filters: Vec<String>,
    at: Instant,
}

impl Filtering {
    pub(crate) fn is_by_tenant(&self) -> bool {
        matches!(self, Self::ByEquality | Self::ByTenant(_) | Self::ForNow)
    }
}

impl HeapBytes for Filtering {
    fn heap_bytes(&self) -> usize {
        match self {
            Self::ByTenant(Some(search)) => search.filters.heap_bytes(),
            Self::Unknown(error) => error.message.len(),
            _ => 0,
        }
    }
}

/// One login, as tenants that do not exist.
pub(crate) struct Strangers {
    /// The settings that carry the tenant.
    pub(crate) settings: Vec<String>,
    /// Each with the value that it gives those settings. A policy may take only one type of value.
    pub(crate) readers: Vec<(&'static str, Reader)>,
    /// Sends none of those settings.
    pub(crate) unset: Reader,
}

/// The database and table of each policy that reads the tenant, whichever accounts it is for.
/// A policy on a whole database has no table.
pub(crate) struct Declared(HashSet<(String, String)>);

impl Declared {
    /// `None` if the login may not read `system.row_policies`.
    pub(crate) async fn read(reader: &Reader, settings: &[&str]) -> Result<Option<Self>> {
        let sql = format!(
            "SELECT database, table FROM system.row_policies WHERE multiSearchAny(ifNull(select_filter, ''), [{}])",
            literals(settings)
        );
        match table_keys(reader, &sql).await {
            Ok(places) => Ok(Some(Self(places.into_iter().collect()))),
            Err(error) if error.code == Some(code::ACCESS_DENIED) => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub(crate) fn of(&self, table: &Table) -> Filtering {
        let has = |name: &str| self.0.contains(&(table.database.clone(), name.into()));
        if has(&table.name) || has("") { Filtering::ByTenant(None) } else { Filtering::Missing }
    }
}

/// Whether any account has a policy on the table. That takes a grant on `system.row_policies`.
pub(crate) async fn is_declared(reader: &Reader, table: &Table) -> Result<bool> {
    let sql = format!(
        "SELECT name FROM system.row_policies WHERE database = {} AND table IN ({}, '')",
        literal(&table.database),
        literal(&table.name)
    );
    Ok(!reader.rows::<super::NameRow>(&sql).await?.is_empty())
}

/// Whether any policy applies, as [`Filtering::Missing`] or [`Filtering::NotByTenant`].
pub(crate) async fn any(reader: &Reader, table: &Table) -> Result<Filtering> {
    match may_have_policy(reader, table).await {
        Ok(true) => Ok(Filtering::NotByTenant),
        Ok(false) => Ok(Filtering::Missing),
        Err(error)
            if matches!(error.kind, Kind::QueryFailed | Kind::NotFound)
                && !table.parameters().is_empty() =>
        {
            Ok(Filtering::NeedsArguments)
        }
        Err(error) => unknown(error),
    }
}

/// `place` is what follows FROM. The tables that the view reads are tried by themselves.
pub(crate) async fn view_has_policy(reader: &Reader, place: &str, params: &Params) -> Result<bool> {
    // Optimising would run its IN subqueries.
    let plan =
        reader.read_with(&format!("EXPLAIN optimize = 0 SELECT 1 FROM {place}"), params).await?;
    Ok(plan.lines()?.iter().any(|line| line.contains("Row-level security filter")))
}

async fn may_have_policy(reader: &Reader, table: &Table) -> Result<bool> {
    let place = place(table);
    if table.engine == "View" {
        return view_has_policy(reader, &place, &Params::new()).await;
    }
    let lines = explain(reader, table, "actions = 1", "1", &place).await?;
    let plan = PolicyPlan::of(&lines);
    // 24.8 shows no other node's plan. A replica that shares a local read has the same table.
    let has_unseen_reads = plan.lacks_shards && (table.is_distributed() || plan.reads == 0);
    if !plan.filters.is_empty() || has_unseen_reads {
        return Ok(true);
    }
    let is_merge_tree = table.engine.ends_with("MergeTree");
    Ok(plan.empty_reads > 0
        && (is_merge_tree || table.is_distributed())
        && empty_reads_filtered(reader, table, &place).await?.contains(&true))
}

/// `last` is the previous answer for this table.
pub(crate) async fn by_tenant(
    strangers: &Strangers,
    table: &Table,
    last: Option<&Filtering>,
) -> Result<Filtering> {
    let search = match last {
        Some(Filtering::ByTenant(search)) => search.as_ref(),
        _ => None,
    };
    let trial = |place| Trial { strangers, table, place, search };
    // The table itself reads one replica of each shard. This reads all, but needs the REMOTE grant.
    if let Some(Shard { cluster, database: Some(database), name }) = table.shard() {
        let [cluster, database, name] = [cluster, database, name].map(|it| literal(&it));
        let replicas = format!("clusterAllReplicas({cluster}, {database}, {name})");
        match trial(replicas).run().await {
            Ok(found) if found.is_by_tenant() => {}
            Ok(found) => return Ok(found),
            // A replica that is down must not close the table, since the others are there for that.
            Err(error) if error.cause == Cause::ShardDown => {}
            Err(Error { code: Some(code::ACCESS_DENIED | code::READONLY), .. }) => {}
            Err(error) => return unknown(error),
        }
    }
    let trial = trial(place(table));
    match trial.run().await {
        Ok(found) => Ok(found),
        // A policy may reject a tenant that it does not know. One shard's does not speak for the rest.
        Err(error)
            if error.kind == Kind::QueryFailed
                && !table.is_distributed()
                && trial.needs_setting().await? =>
        {
            Ok(Filtering::ByTenant(None))
        }
        Err(error) => unknown(error),
    }
}

/// An error that is about the table is an answer, and is remembered like any other.
fn unknown(error: Error) -> Result<Filtering> {
    match error.kind {
        Kind::Unavailable | Kind::Busy | Kind::RateLimited | Kind::Internal
            if error.cause != Cause::ShardDown =>
        {
            Err(error)
        }
        _ => Ok(Filtering::Unknown(error)),
    }
}

/// What follows FROM to read it. A parameterised view gets each type's default value.
fn place(table: &Table) -> String {
    let name = quote::table(&table.database, &table.name);
    let arguments: BTreeMap<_, _> =
        table.parameters().iter().map(|(name, kind)| (name, kind.as_str())).collect();
    let argument = |(name, kind)| format!("{name} = defaultValueOfTypeName({})", literal(kind));
    match arguments.is_empty() {
        true => name,
        false => format!(
            "{name}({})",
            arguments.into_iter().map(argument).collect::<Vec<_>>().join(", ")
        ),
    }
}

/// With the plans of the shards, where ClickHouse can give them.
async fn explain(
    reader: &Reader,
    table: &Table,
    options: &str,
    select: &str,
    place: &str,
) -> Result<Vec<String>> {
    let plan = |condition: &'static str| async move {
        let rest = format!("{options} SELECT {select} FROM {place}{condition}");
        if table.is_distributed() {
            match reader.read(&format!("EXPLAIN distributed = 1, {rest}")).await {
                Err(error) if error.code == Some(code::UNKNOWN_SETTING) => {}
                plan => return plan?.lines(),
            }
        }
        reader.read(&format!("EXPLAIN {rest}")).await?.lines()
    };
    let is_guard = |code: u32| code == code::INDEX_NOT_USED || code::LIMITS.contains(&code);
    match plan("").await {
        // A profile may forbid reading a whole table. This rules out every part, and keeps the policy's filter.
        Err(error) if error.code.is_some_and(is_guard) => plan(" WHERE indexHint(0)").await,
        found => found,
    }
}

struct Trial<'a> {
    strangers: &'a Strangers,
    table: &'a Table,
    /// What follows FROM.
    place: String,
    search: Option<&'a PolicySearch>,
}

impl Trial<'_> {
    async fn run(&self) -> Result<Filtering> {
        let mut outcome = Err(Error::internal());
        for (value, reader) in &self.strangers.readers {
            outcome = self.run_as(value, reader).await;
            if !outcome
                .as_ref()
                .is_err_and(|it| it.kind == Kind::QueryFailed && it.cause != Cause::ShardDown)
            {
                break;
            }
        }
        outcome
    }

    async fn run_as(&self, value: &str, reader: &Reader) -> Result<Filtering> {
        let plan =
            PolicyPlan::of(&explain(reader, self.table, "actions = 1", "1", &self.place).await?);
        let is_whole = plan.reads > 0 && plan.empty_reads == 0 && !plan.lacks_shards;
        let naming: Vec<_> =
            plan.filters.iter().filter(|it| self.names_tenant(it, value)).collect();
        if is_whole && naming.iter().filter(|it| is_equality(it)).count() >= plan.reads {
            let is_all = plan.filters.iter().all(|it| is_equality(it));
            return Ok(if is_all { Filtering::ByEquality } else { Filtering::ByTenant(None) });
        } else if plan.filters.len() < plan.reads && !plan.has_subquery {
            return Ok(Filtering::Missing);
        }
        let is_named = naming.len() >= plan.reads.max(1);
        let depends = is_named || self.needs_setting().await?;
        // The failure may come from any one shard, so it does not speak for an empty one.
        if plan.empty_reads > 0
            && (!depends || self.table.is_distributed())
            && empty_reads_filtered(reader, self.table, &self.place).await?.contains(&false)
        {
            return Ok(Filtering::Missing);
        } else if !depends && (is_whole && !plan.has_subquery || !self.has_fallback().await?) {
            return Ok(Filtering::NotByTenant);
        }
        let may_keep = is_whole && (is_named || depends && !self.table.is_distributed());
        let kept = self.search.filter(|search| {
            may_keep && search.filters == plan.filters && search.at.elapsed() < SEARCH_HOLDS_FOR
        });
        if let Some(search) = kept {
            return Ok(Filtering::ByTenant(Some(search.clone())));
        }
        let search = PolicySearch { filters: plan.filters, at: Instant::now() };
        let found = reader.read(&format!("SELECT 1 FROM {} LIMIT 1", self.place)).await?;
        Ok(match (found.len(), depends) {
            (0, true) => Filtering::ByTenant(may_keep.then_some(search)),
            (0, false) => Filtering::ForNow,
            _ => Filtering::OpenToStrangers,
        })
    }

    /// A query for shards keeps its `getSetting`. In any other, the value has taken its place.
    fn names_tenant(&self, filter: &str, value: &str) -> bool {
        let reads = |name: &String| filter.contains(&format!("getSetting('{name}'"));
        filter.contains(value) || self.strangers.settings.iter().any(reads)
    }

    /// Whether the table cannot be read without one of the settings.
    async fn needs_setting(&self) -> Result<bool> {
        // A query for no rows need not wait to hear from a shard.
        let limit = u8::from(self.table.is_distributed());
        self.fails_when_unset(&format!("SELECT 1 FROM {} LIMIT {limit}", self.place)).await
    }

    /// Whether a setting has a value even when none is sent, so that no policy fails without it.
    async fn has_fallback(&self) -> Result<bool> {
        for name in &self.strangers.settings {
            if !self.fails_when_unset(&format!("SELECT getSetting({})", literal(name))).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn fails_when_unset(&self, sql: &str) -> Result<bool> {
        let names = |error: &Error| {
            let mut words = error.message.split([' ', '\'']);
            words.any(|word| self.strangers.settings.iter().any(|name| name == word))
        };
        match self.strangers.unset.read(sql).await {
            Err(error) if error.code == Some(code::UNKNOWN_SETTING) => Ok(names(&error)),
            Err(error) if error.is_outage() => Err(error),
            Err(error) => unknown(error).map(|_| false),
            Ok(_) => Ok(false),
        }
    }
}

/// What matters in the plan of a query that has no condition of its own.
#[derive(Debug, Default, PartialEq)]
struct PolicyPlan {
    reads: usize,
    empty_reads: usize,
    filters: Vec<String>,
    has_subquery: bool,
    /// Whether other nodes read too, and their plans are not shown.
    lacks_shards: bool,
}

impl PolicyPlan {
    fn of(lines: &[String]) -> Self {
        let mut plan = Self::default();
        for (at, line) in lines.iter().enumerate() {
            let text = step(line);
            plan.filters.extend(filter(line).map(String::from));
            plan.has_subquery |= text.starts_with("CreatingSet");
            if is_empty_read(line) {
                plan.empty_reads += 1;
            } else if ["ReadFromRemote", "ReadFromParallel", "ReadFromCluster"]
                .iter()
                .any(|name| text.starts_with(name))
            {
                plan.lacks_shards |=
                    lines.get(at + 1).is_none_or(|next| depth(next) <= depth(line));
            } else if text.starts_with("ReadFrom") {
                plan.reads += 1;
            }
        }
        plan
    }
}

/// A line of a plan, without its indent and the drawing of the tree.
fn step(line: &str) -> &str {
    line.trim_start_matches([' ', '│', '├', '└', '─'])
}

fn depth(line: &str) -> usize {
    line.chars().count() - step(line).chars().count()
}

fn is_empty_read(line: &str) -> bool {
    step(line).starts_with("Read") && line.ends_with("(Read from NullSource)")
}

fn filter(line: &str) -> Option<&str> {
    let labels = ["Filter column:", "Prewhere filter column:", "Row level filter column:"];
    let filter = labels.iter().find_map(|label| step(line).strip_prefix(label))?;
    Some(filter.trim().trim_end_matches(" (removed)")).filter(|it| !it.starts_with("indexHint("))
}

/// Whether a filter only compares a column with one value, in either of the ways that plans write that.
fn is_equality(filter: &str) -> bool {
    static EQUALITY: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let value = r"(_CAST|getSetting)\([^()]*\)";
        Regex::new(&format!(r"^(equals\([\w.]+, {value}\)|[\w.]+ = ('[^']*'|\d+|{value}))$")).ok()
    });
    EQUALITY.as_ref().is_some_and(|pattern| pattern.is_match(filter))
}

/// For each empty read, whether a policy applies. Its plan has no filter, but still has the columns
/// that a policy tests, and so a header of more than one line.
async fn empty_reads_filtered(reader: &Reader, table: &Table, place: &str) -> Result<Vec<bool>> {
    let lines = explain(reader, table, "header = 1", NO_COLUMN, place).await?;
    let has_columns = |at: usize| match lines.get(at + 1..at + 3) {
        Some([header, next]) => depth(next) == depth(header) + "Header: ".len(),
        _ => false,
    };
    Ok((0..lines.len()).filter(|at| is_empty_read(&lines[*at])).map(has_columns).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_lone_comparison_spares_the_search() {
        for (filter, expected) in [
            ("equals(tenant, _CAST('7'_String, 'String'_String))", true),
            ("equals(tenant, getSetting('SQL_tenant'_String))", true),
            ("tenant = '7'", true),
            ("id = 7", true),
            ("notEquals(tenant, _CAST('7'_String, 'String'_String))", false),
            ("or(equals(tenant, _CAST('7'_String, 'String'_String)), 1_UInt8)", false),
            ("tenant = '7' OR tenant = ''", false),
            ("tenant != '7'", false),
        ] {
            assert_eq!(is_equality(filter), expected, "{filter}");
        }
    }
}

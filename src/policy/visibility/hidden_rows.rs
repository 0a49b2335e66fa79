//! Which tables hold rows that are not the caller's, and which of those a tenant may read.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use futures_util::{StreamExt, stream};

use super::visible::{Question, Visibility, VisibleCatalogue, VisibleTable};
use crate::{
    auth::settings::NOBODIES,
    catalogue::{
        MAX_PROXY_DEPTH, TTL, Table, engines,
        gather::{AT_ONCE, MOST_LOOKED_UP},
        lookups::row_policies::{self, Declared, Filtering, Strangers},
        shards::{SHARD_TTL, ShardTable},
    },
    error::{Kind, Result},
    policy::{
        ScopedCatalogue,
        tenancy::{is_read_by_key, keeps_row_policies},
    },
    sql::quote,
    store::Age,
};

/// How old an answer may be for a list, which gives names and no rows.
const LISTED_FOR: Duration = Duration::from_secs(30);
/// How long a list waits to hear of a table whose rows are on another server.
const TRIAL_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq)]
pub(in crate::policy) enum TrialPurpose {
    Reading,
    Listing,
}

/// How a row policy comes to hold for a table's reader.
#[derive(PartialEq)]
pub(in crate::policy) enum RowsRoute {
    OwnPolicy,
    /// A view that reads its sources as the caller.
    Sources,
    /// It does not, or the table cannot be tried without harm.
    None,
}

impl RowsRoute {
    pub(in crate::policy) fn of(table: &Table) -> Self {
        match &*table.engine {
            "View" if keeps_row_policies(table) => Self::Sources,
            "Buffer" | "Merge" | "Alias" | "Dictionary" => Self::None,
            engine if engine.ends_with("View") || engines::is_stream(engine) => Self::None,
            _ if is_read_by_key(table) => Self::None,
            _ => Self::OwnPolicy,
        }
    }
}

impl VisibleCatalogue {
    pub(in crate::policy) fn filtering(&self, table: &Table) -> Option<&Filtering> {
        self.filterings.get(&table.database)?.get(&table.name).map(|it| &**it)
    }

    fn note_filtering(&mut self, database: &str, name: &str, filtering: Arc<Filtering>) {
        self.filterings.entry(database.into()).or_default().insert(name.into(), filtering);
        self.forget_judgements();
    }

    /// A Distributed table goes by its shard table. If only other nodes have that, it is trusted.
    fn take_declared(&mut self, declared: &Declared, roots: &[Arc<Table>]) {
        for table in self.tables.with_sources(roots) {
            let storage = self.tables.storage(&table);
            let local = self.tables.get(&storage.database, &storage.name);
            let filtering = match local.filter(|it| RowsRoute::of(it) == RowsRoute::OwnPolicy) {
                Some(local) if !local.is_distributed() => declared.of(local),
                _ => Filtering::ByTenant(None),
            };
            self.note_filtering(&table.database, &table.name, filtering.into());
        }
    }

    /// A `*` does not share a view or the like, which may show any table's rows, unless
    /// `allowedTables` names it.
    pub(super) fn is_shared(&self, table: &Table) -> bool {
        let database = &table.database;
        let name = &table.name;
        let default = &self.tables.default_database;
        self.rules.share_by_name(database, name, default)
            || self.rules.share_all_in(database)
                && (RowsRoute::of(table) == RowsRoute::OwnPolicy
                    || self.rules.allow_by_name(database, name, default))
    }

    /// How much a tenant may see of `table`, going only by whose rows it would show.
    pub(super) fn by_rows(&self, table: &Table, depth: usize) -> Visibility {
        if table.is_system() {
            let is_allowed =
                self.rules.allow(&table.database, &table.name, &self.tables.default_database);
            return if is_allowed { Visibility::Transparent } else { Visibility::Hidden };
        }
        self.remembered(Question::Rows, table, depth, || {
            let route = RowsRoute::of(table);
            let sources = self.tables.sources(table);
            let of_source = |source: &&Arc<Table>| match depth {
                0 => Visibility::Hidden,
                _ => self.by_rows(source, depth - 1),
            };
            let beneath = sources.as_ref().map_or(Visibility::Hidden, |sources| {
                sources.iter().map(of_source).min().unwrap_or(Visibility::Transparent)
            });
            // The shards' plans show a filter, but not whether a proxy there goes round it.
            let has_sound_shards = || {
                let is_sound =
                    |it| RowsRoute::of(it) == RowsRoute::OwnPolicy && !it.is_distributed();
                if let Some(ShardTable::Mixed | ShardTable::Unanswered) =
                    self.tables.on_shards(table)
                {
                    return false;
                }
                sources
                    .iter()
                    .flatten()
                    // A gateway's table that has its shard table's name stands for one that is unseen.
                    .filter(|it| !std::ptr::eq(&****it, table))
                    .all(|it| is_sound(it) || of_source(it) > Visibility::Hidden)
            };
            match route {
                RowsRoute::None
                    if self.is_shared(table) && !engines::has_own_rows(&table.engine) =>
                {
                    Visibility::Opaque
                }
                _ if self.is_shared(table) => beneath.max(Visibility::Opaque),
                RowsRoute::Sources => beneath,
                RowsRoute::OwnPolicy
                    if self.filtering(table).is_some_and(Filtering::is_by_tenant)
                        && has_sound_shards() =>
                {
                    Visibility::Transparent
                }
                _ => Visibility::Hidden,
            }
        })
    }

    pub(in crate::policy) fn hides_rows(&self, table: &Table, depth: usize) -> bool {
        let is_tenants = self.rules.written.is_tenant
            && !table.is_system()
            && RowsRoute::of(table) != RowsRoute::Sources
            && !self.is_shared(table);
        is_tenants || self.filters_rows(table, depth)
    }

    /// Whether a row policy, or a view that the caller cannot see into, leaves rows out.
    fn filters_rows(&self, table: &Table, depth: usize) -> bool {
        if self
            .filtering(table)
            .is_some_and(|it| !matches!(it, Filtering::Missing | Filtering::NeedsArguments))
        {
            return true;
        } else if table.is_system() || engines::has_own_rows(&table.engine) {
            return false;
        }
        let judge = || {
            let Some(sources) = self.tables.sources(table).filter(|_| depth > 0) else {
                return self.rules.is_restricted();
            };
            match &*table.engine {
                "Distributed" | "Buffer" | "Alias" => {
                    sources.iter().any(|source| self.filters_rows(source, depth - 1))
                }
                _ => {
                    self.visibility(table) != Visibility::Transparent
                        || sources.iter().any(|source| self.hides_rows(source, depth - 1))
                }
            }
        };
        let as_visibility = || if judge() { Visibility::Opaque } else { Visibility::Transparent };
        self.remembered(Question::Filters, table, depth, as_visibility) == Visibility::Opaque
    }

    /// Whether nothing but the rows that it would show keeps `table` from a tenant.
    pub(in crate::policy) fn lacks_policy(&self, table: &Table) -> bool {
        self.rules.written.is_tenant
            && self.by_names(table, MAX_PROXY_DEPTH) > Visibility::Hidden
            && self.by_rows(table, MAX_PROXY_DEPTH) == Visibility::Hidden
    }
}

impl VisibleTable {
    /// Whether no setting could change which rows the policies of this table and its sources let through.
    pub(in crate::policy) fn has_only_plain_policies(&self) -> bool {
        let tables = self.catalogue.tables.with_sources(std::slice::from_ref(&self.table));
        let mut filterings = tables.iter().filter_map(|table| self.catalogue.filtering(table));
        filterings.all(|it| matches!(it, Filtering::Missing | Filtering::ByEquality))
    }
}

/// Whether a read of it can be planned with no request to another kind of server.
fn can_be_planned(table: &Table) -> bool {
    table.engine == "View" || engines::is_on_this_server(&table.engine) || table.is_distributed()
}

/// Finds out what row policies do to `roots` and to all that they read.
pub(in crate::policy) async fn try_row_policies(
    scoped: &ScopedCatalogue,
    gathered: &mut VisibleCatalogue,
    roots: &[Arc<Table>],
    purpose: TrialPurpose,
) -> Result<()> {
    if !scoped.is_for_tenant() && purpose == TrialPurpose::Listing {
        return Ok(());
    } else if let Some(declared) = &scoped.declared_policies {
        gathered.take_declared(declared, roots);
        return Ok(());
    }
    let mut trials = Vec::new();
    let mut on_shards = Vec::new();
    for table in gathered.tables.with_sources(roots) {
        let local = gathered.tables.get(&table.database, &table.name);
        let needs_tenant = scoped.is_for_tenant()
            && RowsRoute::of(&table) == RowsRoute::OwnPolicy
            && !gathered.is_shared(&table);
        // A view that the caller cannot see into has hidden rows anyway.
        let needs_any = purpose == TrialPurpose::Reading
            && can_be_planned(&table)
            && (table.engine != "View"
                || gathered.by_names(&table, MAX_PROXY_DEPTH) == Visibility::Transparent);
        if local.is_none_or(|local| local.engine != table.engine) {
            on_shards.push(table);
        } else if !table.is_system() && (needs_tenant || needs_any) {
            trials.push((table, needs_tenant));
        }
    }
    let is_many = trials.len() > MOST_LOOKED_UP;
    let loads: Vec<_> = trials
        .into_iter()
        .map(|(table, needs_tenant)| async move {
            let loading = filtering(scoped, &table, needs_tenant, purpose, is_many);
            let found = match purpose == TrialPurpose::Listing
                && !engines::is_on_this_server(&table.engine)
            {
                true => tokio::time::timeout(TRIAL_PATIENCE, loading).await.unwrap_or_else(|_| {
                    Ok(Filtering::Unknown(Kind::Timeout.because("It is slow to answer.")).into())
                }),
                false => loading.await,
            };
            (table, found)
        })
        .collect();
    for (table, found) in stream::iter(loads).buffer_unordered(AT_ONCE).collect::<Vec<_>>().await {
        let found = found?;
        if matches!(*found, Filtering::ForNow) {
            scoped.is_provisional.store(true, Ordering::Relaxed);
        }
        // What holds for a Distributed table holds for a shard table that only other nodes have.
        let shard = table
            .shard_name()
            .filter(|shard| on_shards.iter().any(|it| (&*it.database, &*it.name) == *shard));
        for (database, name) in shard.into_iter().chain([(&*table.database, &*table.name)]) {
            gathered.note_filtering(database, name, found.clone());
        }
    }
    Ok(())
}

async fn filtering(
    scoped: &ScopedCatalogue,
    table: &Arc<Table>,
    needs_tenant: bool,
    purpose: TrialPurpose,
    is_many: bool,
) -> Result<Arc<Filtering>> {
    let name = quote::table(&table.database, &table.name);
    let key = format!("{} {needs_tenant} {} {name}", scoped.rules.id, table.engine);
    let last = scoped.memory.filterings.last(&key);
    let is_provisional = last.as_ref().is_some_and(|it| matches!(**it, Filtering::ForNow));
    let age = match purpose {
        TrialPurpose::Listing => Age::AtMost(LISTED_FOR),
        TrialPurpose::Reading if is_provisional => Age::FRESH,
        // Asking takes a connection to each shard, or runs a view's scalar subqueries, and here
        // no table is opened by the answer.
        TrialPurpose::Reading
            if (table.is_distributed() || table.engine == "View") && !needs_tenant =>
        {
            Age::AtMost(SHARD_TTL)
        }
        TrialPurpose::Reading => Age::AtMost(TTL),
    };
    // Renewing many at once in the background would fill the pool's queue.
    if let Some(last) = &last
        && (is_many || purpose == TrialPurpose::Listing)
        && age.allows(last)
    {
        return Ok(last.value.clone());
    }
    let load = || {
        let this = scoped.without_call();
        let table = table.clone();
        let last = last.clone();
        async move {
            if !this.is_for_tenant() {
                return row_policies::any(&this.reader, &table).await;
            }
            let strangers = strangers(&this);
            match needs_tenant {
                true => row_policies::by_tenant(&strangers, &table, last.as_deref()).await,
                false => row_policies::any(&strangers.readers[0].1, &table).await,
            }
        }
    };
    Ok(scoped.memory.filterings.get(&key, age, load).await?.value)
}

fn strangers(scoped: &ScopedCatalogue) -> Strangers {
    let reader = |tenant| scoped.logins.own.reader().as_caller(scoped.caller.as_tenant(tenant));
    Strangers {
        settings: scoped.caller.scope.settings.of_tenant().map(Into::into).collect(),
        readers: NOBODIES.map(|value| (value, reader(Some(value)))).into(),
        unset: reader(None),
    }
}

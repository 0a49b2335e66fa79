//! One caller's view of one connection's catalogue.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use super::{
    names::NameSet,
    refusal::{Judged, Refusal, require},
    visibility::{
        self,
        hidden_rows::TrialPurpose,
        visible::{VisibleCatalogue, VisibleTable},
    },
};
use crate::{
    auth::{Caller, rules::TableRules, scope::SystemTables},
    catalogue::{
        Catalogue, Reader, TTL, Table, Tables, gather,
        lookups::{
            self,
            row_policies::{Declared, Filtering},
        },
    },
    config::Declarations,
    error::{Error, Kind, Result},
    fuzzy,
    store::{Age, RefreshedMap},
    text::{NAME_CHARS, clip, list_some},
};

const HIDDEN_NAMES_BYTES: usize = 32 << 20;
const RULES_BYTES: usize = 64 << 20;
const SIZES_BYTES: usize = 4 << 20;
const FILTERINGS_BYTES: usize = 32 << 20;
/// How long a list waits to judge a view over a remote database, before it leaves the view out.
pub(super) const REMOTE_PATIENCE: Duration = Duration::from_secs(2);
/// A name has at most this many dots tried as the end of a database's name.
const MOST_SPLITS: usize = 4;

/// What has been worked out about each scope on one connection. Numbers are ids of rules.
pub(crate) struct ScopeMemory {
    hidden_tables: RefreshedMap<u64, NameSet>,
    pub(super) full_rules: RefreshedMap<u64, TableRules>,
    /// What row policies do to each table, by the rules' id and the table's name.
    pub(super) filterings: RefreshedMap<String, Filtering>,
    /// The rows beneath each table, by the same key.
    pub(super) sizes: RefreshedMap<String, Option<u64>>,
}

impl Default for ScopeMemory {
    fn default() -> Self {
        Self {
            hidden_tables: RefreshedMap::new(HIDDEN_NAMES_BYTES),
            full_rules: RefreshedMap::new(RULES_BYTES),
            filterings: RefreshedMap::new(FILTERINGS_BYTES),
            sizes: RefreshedMap::new(SIZES_BYTES),
        }
    }
}

/// The logins through which a caller's tables are looked at.
#[derive(Clone)]
pub(crate) struct Logins {
    pub(crate) own: Catalogue,
    /// The connection's own, if the caller has another.
    pub(crate) usual: Option<Catalogue>,
}

/// Gives out only what the caller's scope shows. Its fields are the policy's alone.
#[derive(Clone)]
pub(crate) struct ScopedCatalogue {
    /// As written. A table is judged by those of the [`VisibleCatalogue`] that it comes from.
    pub(super) rules: Arc<TableRules>,
    pub(super) system_tables: SystemTables,
    pub(super) has_raw_sql: bool,
    pub(super) default_database: Arc<str>,
    pub(super) catalogue: Catalogue,
    /// For what is asked on this call's behalf alone, and so waits in its caller's queue.
    pub(super) reader: Reader,
    pub(super) memory: Arc<ScopeMemory>,
    pub(super) caller: Arc<Caller>,
    pub(super) logins: Logins,
    /// Stands in for trying the policies, where the login is not the one that they are for.
    pub(super) declared_policies: Option<Arc<Declared>>,
    pub(super) is_provisional: Arc<AtomicBool>,
    /// What the team has declared for the connection, if anything.
    pub(super) declared: Option<Arc<Declarations>>,
}

impl ScopedCatalogue {
    pub(crate) fn new(
        caller: Arc<Caller>,
        default_database: Arc<str>,
        logins: Logins,
        reader: Reader,
        memory: Arc<ScopeMemory>,
    ) -> Self {
        Self {
            rules: caller.scope.tables.clone(),
            system_tables: caller.scope.system_tables,
            has_raw_sql: caller.has_raw_sql(),
            default_database,
            catalogue: logins.own.clone(),
            reader,
            memory,
            caller,
            logins,
            declared_policies: None,
            is_provisional: Arc::default(),
            declared: None,
        }
    }

    pub(crate) fn with_declared(self, declared: Option<Arc<Declarations>>) -> Self {
        Self { declared, ..self }
    }

    /// It changes when a reload changes what is declared for this connection, and is 0 if nothing is.
    pub(crate) fn declared_version(&self) -> u64 {
        self.declared.as_ref().map_or(0, |declared| declared.version())
    }

    /// Whether a table was given out that must be tried again before each query.
    pub(crate) fn is_provisional(&self) -> bool {
        self.is_provisional.load(Ordering::Relaxed)
    }

    /// This call's reader, fit for look-ups in `database`.
    pub(super) async fn reader_in(&self, database: &str) -> Result<Reader> {
        self.catalogue.reader_in(database, &self.reader).await
    }

    /// `age`, unless it is too old to judge a scope by.
    pub(super) fn age_for_scope(&self, age: Age) -> Age {
        if age == Age::Any && self.rules.is_restricted() { Age::AtMost(TTL) } else { age }
    }

    /// These tables, where the rules allow their names, and all that they read.
    pub(super) async fn gather<'a>(
        &self,
        names: impl IntoIterator<Item = (&'a str, &'a str)>,
        age: Age,
    ) -> Result<Arc<VisibleCatalogue>> {
        self.gather_for(TrialPurpose::Reading, names, age).await
    }

    pub(super) async fn gather_for<'a>(
        &self,
        purpose: TrialPurpose,
        names: impl IntoIterator<Item = (&'a str, &'a str)>,
        age: Age,
    ) -> Result<Arc<VisibleCatalogue>> {
        let mut tables = Tables::new(self.default_database.clone());
        let rules = visibility::full_rules(self).await?;
        let names: Vec<_> = names
            .into_iter()
            .filter(|(database, name)| rules.allow(database, name, &self.default_database))
            .collect();
        gather::named(&mut tables, &self.catalogue, names.clone(), age).await?;
        let roots = names.iter().filter_map(|(database, name)| tables.get(database, name));
        let roots = roots.cloned().collect();
        self.judged(VisibleCatalogue::unshared(rules, tables), roots, age, purpose, None).await
    }

    /// Adds to `gathered` all that it takes to judge `roots`.
    async fn judged(
        &self,
        mut gathered: VisibleCatalogue,
        roots: Vec<Arc<Table>>,
        age: Age,
        purpose: TrialPurpose,
        patience: Option<Duration>,
    ) -> Result<Arc<VisibleCatalogue>> {
        gather::sources_of(&mut gathered.tables, &self.catalogue, roots.clone(), age, patience)
            .await?;
        if self.rules.is_restricted() {
            // Boxed, as few callers need these and every call would otherwise have room for them.
            Box::pin(visibility::close_dotted_columns(self, &mut gathered, &roots, age)).await;
            Box::pin(visibility::withhold_computed_columns(
                self,
                &mut gathered,
                &roots,
                age,
                patience,
            ))
            .await?;
            Box::pin(visibility::try_row_policies(self, &mut gathered, &roots, purpose)).await?;
        }
        Ok(gathered.with_declared(self.declared.clone()))
    }

    /// All the tables of these databases, and what it takes to judge them.
    pub(super) async fn gather_whole(
        &self,
        databases: Vec<String>,
        age: Age,
    ) -> Result<Arc<VisibleCatalogue>> {
        let mut tables = Tables::new(self.default_database.clone());
        let rules = visibility::full_rules(self).await?;
        gather::listings(&mut tables, &self.catalogue, databases, age).await;
        if !self.rules.is_restricted() {
            return Ok(
                VisibleCatalogue::unshared(rules, tables).with_declared(self.declared.clone())
            );
        }
        let allowed =
            tables.iter().filter(|it| rules.allow(&it.database, &it.name, &self.default_database));
        let roots = allowed.cloned().collect();
        let gathered = VisibleCatalogue::unshared(rules, tables);
        self.judged(gathered, roots, age, TrialPurpose::Listing, Some(REMOTE_PATIENCE)).await
    }

    /// The databases in which the caller could have tables: those that can be listed unasked, and
    /// those that are on other servers.
    pub(super) async fn reachable(&self, age: Age) -> Result<(Vec<String>, Vec<String>)> {
        let overview = self.catalogue.overview(age).await?;
        let names = overview
            .databases
            .keys()
            .filter(|database| self.rules.may_allow_in(database, &self.default_database));
        Ok(names.cloned().partition(|database| {
            overview.is_local(database) || **database == *self.default_database
        }))
    }

    pub(super) async fn gather_reachable(&self, age: Age) -> Result<Arc<VisibleCatalogue>> {
        self.gather_whole(self.reachable(age).await?.0, age).await
    }

    /// Every database that can be listed unasked, hidden ones too.
    pub(super) async fn gather_everything(&self, age: Age) -> Result<Arc<VisibleCatalogue>> {
        let overview = self.catalogue.overview(age).await?;
        let local = overview.databases.keys().filter(|database| overview.is_local(database));
        self.gather_whole(local.cloned().collect(), age).await
    }

    /// The names of hidden tables. Only the first call waits for them, since that takes every listing.
    pub(super) async fn hidden_tables(&self) -> Result<Arc<NameSet>> {
        if !self.rules.is_restricted() {
            return Ok(Arc::default());
        }
        let load = || self.without_call().load_hidden_tables();
        Ok(self.memory.hidden_tables.get(&self.rules.id, Age::Any, load).await?.value)
    }

    async fn load_hidden_tables(self) -> Result<NameSet> {
        let age = Age::AtMost(TTL);
        let own = self.gather_everything(age).await?;
        // A scope's own login does not see the tables on which it has no grant.
        let mut unseen = Tables::new(self.default_database.clone());
        if let Some(usual) = &self.logins.usual
            && let Ok(overview) = usual.overview(age).await
        {
            let local = overview.databases.keys().filter(|database| overview.is_local(database));
            gather::listings(&mut unseen, usual, local.cloned().collect(), age).await;
        }
        Ok(own.hidden_names(Some(&unseen)).collect())
    }

    /// For a load that outlives the call, and so must not hold its caller's permit.
    pub(super) fn without_call(&self) -> Self {
        Self { reader: self.catalogue.reader(), ..self.clone() }
    }

    /// `judged`, with the next step added if it is a refusal.
    pub(super) async fn hinted<T>(&self, judged: Judged<T>) -> Result<T> {
        let refusal = match judged {
            Ok(value) => return Ok(value),
            Err(Refusal::Other(error)) => return Err(error),
            Err(refusal) => refusal,
        };
        if let Refusal::NoSuchTable { database, .. } = &refusal
            && !self.rules.is_restricted()
        {
            self.check_database(database).await?;
        }
        let nothing = |_| {
            VisibleCatalogue::new(self.rules.clone(), Tables::new(self.default_database.clone()))
        };
        Err(refusal
            .explained(&self.gather_reachable(Age::AtMost(TTL)).await.unwrap_or_else(nothing)))
    }

    /// The table, as it was no more than `age` ago.
    pub(crate) async fn table(&self, database: &str, name: &str, age: Age) -> Result<VisibleTable> {
        let gathered = self.gather([(database, name)], self.age_for_scope(age)).await?;
        self.hinted(require(&gathered, database, name)).await
    }

    /// As [`Self::table`], where a name with a dot may be the table's own, or `database.name`.
    pub(crate) async fn find(
        &self,
        name: &str,
        database: Option<&str>,
        age: Age,
    ) -> Result<VisibleTable> {
        let whole = (database.unwrap_or(&self.default_database), name);
        let splits = name.match_indices('.').map(|(at, _)| (&name[..at], &name[at + 1..]));
        let splits: Vec<_> = splits
            .filter(|(first, _)| database.is_none_or(|database| database == *first))
            .take(MOST_SPLITS)
            .collect();
        let readings = || [whole].into_iter().chain(splits.iter().copied());
        let gathered = self.gather(readings(), self.age_for_scope(age)).await?;
        let existing =
            readings().find(|(database, name)| gathered.tables.get(database, name).is_some());
        let (database, name) = existing.or(splits.first().copied()).unwrap_or(whole);
        self.hinted(require(&gathered, database, name)).await
    }

    /// Those of these that the caller can see, for advice: once known, they are seldom waited for.
    pub(crate) async fn known(&self, names: &[(&str, &str)]) -> Result<Vec<VisibleTable>> {
        let gathered = self.gather(names.iter().copied(), self.age_for_scope(Age::Any)).await?;
        Ok(names.iter().filter_map(|(database, name)| gathered.get(database, name)).collect())
    }

    /// The same for callers whose rules and login show them the same tables and columns.
    pub(crate) fn schema_key(&self) -> (u64, u64) {
        (self.rules.id, self.catalogue.login_id())
    }

    /// Whether the caller's rows are only a part of each table, whose size they must not learn.
    pub(crate) fn is_for_tenant(&self) -> bool {
        self.rules.written.is_tenant
    }

    /// Whether the table's figures would count rows outside the scope.
    pub(crate) fn hides_size_of(&self, table: &VisibleTable) -> bool {
        self.is_for_tenant() || table.has_hidden_rows()
    }

    pub(crate) async fn total_rows(&self, table: &VisibleTable) -> Result<Option<u64>> {
        if self.hides_size_of(table) {
            return Ok(None);
        }
        lookups::total_rows(&self.reader_in(table.database()).await?, &table.table).await
    }

    /// The databases in which the caller has tables, in order.
    pub(crate) async fn databases(&self, age: Age) -> Result<Vec<String>> {
        let (mut names, remote) = self.reachable(self.age_for_scope(age)).await?;
        if self.rules.is_restricted() {
            let gathered = self.gather_whole(names.clone(), Age::AtMost(TTL)).await?;
            // One that cannot be listed now may well have tables, and the rules give its name.
            names.retain(|name| {
                gathered.tables.failure(name).is_some() || gathered.listed(name).next().is_some()
            });
        }
        names.extend(remote);
        names.sort_unstable();
        Ok(names)
    }

    /// A hidden database gets the same answer as one that does not exist.
    pub(super) async fn check_database(&self, name: &str) -> Result<()> {
        let is_default = name == &*self.default_database;
        if is_default || self.rules.may_allow_in(name, &self.default_database) {
            for age in [Age::AtMost(TTL), Age::FRESH] {
                if self.catalogue.overview(age).await?.databases.contains_key(name)
                    && (is_default
                        || !self.rules.is_restricted()
                        || self.has_tables(name, age).await?)
                {
                    return Ok(());
                }
            }
        }
        Err(self.no_such_database(name, &self.databases(Age::AtMost(TTL)).await?))
    }

    async fn has_tables(&self, database: &str, age: Age) -> Result<bool> {
        let gathered = self.gather_whole(vec![database.into()], age).await?;
        gathered
            .tables
            .failure(database)
            .cloned()
            .map_or(Ok(gathered.listed(database).next().is_some()), Err)
    }

    fn no_such_database(&self, name: &str, databases: &[String]) -> Error {
        let near = fuzzy::closest(
            &clip(name, fuzzy::MAX_NAME_CHARS),
            databases.iter().map(|database| (&**database, &**database, "")),
        );
        let hint = match near.is_empty() {
            true => format!("The databases are: {}.", list_some(databases)),
            false => format!("Did you mean: {}?", near.join(", ")),
        };
        match self.rules.allow_any_in(name) {
            true => Kind::NotFound
                .because(format!("There is no database `{}`.", clip(name, NAME_CHARS))),
            false => {
                Kind::Forbidden.because("That database is outside your scope, or does not exist.")
            }
        }
        .hint(hint)
    }
}

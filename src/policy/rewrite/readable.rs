//! The tables that a statement reads, each with what is open of it.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use futures_util::{StreamExt, TryStreamExt, stream};

use super::{
    Reads, Trials,
    barrier::{
        masks::{check_read_by_key, has_nulls},
        stored_columns::StoredColumns,
        view_arguments,
    },
    limits,
    survey::Survey,
};
use crate::{
    catalogue::{
        Column, TTL, engines,
        gather::AT_ONCE,
        lookups::row_policies::{self, Filtering},
    },
    error::{Cause, Error, Kind, Result},
    policy::{
        ScopedCatalogue, VisibleTable,
        discovery::{
            self,
            schema::{hidden_names, open_columns},
        },
        errors::withheld,
        refusal::{Judged, Refusal, require},
        visibility::visible::VisibleCatalogue,
    },
    sql::{params::Params, tree::*},
    store::Age,
    text::list_some,
};

/// The most times that one statement may name a table or CTE, which bounds what its review costs.
const MAX_MENTIONS: usize = 5000;
/// More parts than any path into a column needs.
const MAX_NAME_PARTS: usize = 64;
/// This is limited because each takes a pass over the statement's names.
const MAX_LIMITED_TABLES: usize = 32;
/// This is limited because each takes a round trip to ClickHouse.
const MAX_DESCRIBED_VIEWS: usize = 8;

pub(in crate::policy) struct Readable {
    pub(super) table: VisibleTable,
    /// Whether a rule limits its columns, even if it has no others at present.
    pub(super) is_limited: bool,
    pub(super) hides_rows: bool,
    is_wholly_open: bool,
    /// The columns that the caller may read.
    pub(super) columns: Vec<Column>,
    /// The names of those that are only a part of a hidden column.
    pub(super) parts: HashSet<String>,
    positions: HashMap<String, usize>,
    pub(super) stored: Arc<StoredColumns>,
    /// The start, up to any dot, of each hidden column's name.
    pub(super) hidden_roots: HashSet<String>,
    hidden_names: Vec<String>,
}

pub(super) fn root(name: &str) -> &str {
    name.split('.').next().unwrap_or_default()
}

fn is_under(name: &str, start: &str) -> bool {
    name.strip_prefix(start).is_some_and(|rest| rest.starts_with('.'))
}

impl Readable {
    fn new(table: VisibleTable) -> Self {
        Self {
            is_limited: table.has_hidden_columns(),
            hides_rows: table.has_hidden_rows(),
            is_wholly_open: table.is_wholly_open(),
            table,
            columns: Vec::new(),
            parts: HashSet::new(),
            positions: HashMap::new(),
            stored: Arc::default(),
            hidden_roots: HashSet::new(),
            hidden_names: Vec::new(),
        }
    }

    fn set_columns(&mut self, columns: Vec<Column>) {
        self.columns = columns.into_iter().filter(|column| !column.is_ephemeral()).collect();
        self.positions = self.columns.iter().map(|column| column.name.clone()).zip(0..).collect();
    }

    async fn load_columns(&mut self, scoped: &ScopedCatalogue) -> Result<()> {
        let table = self.table.clone();
        let all = discovery::all_columns(scoped, &table, Age::AtMost(TTL)).await?;
        let rule = table.catalogue.rules.columns_of(table.database(), table.name());
        self.set_columns(open_columns(&rule, &all));
        if !table.table.is_system() {
            self.stored = StoredColumns::of(scoped, &table).await?.into();
        }
        if self.is_limited {
            let whole: HashSet<_> = all.list.iter().map(|column| &column.name).collect();
            self.parts = self.positions.keys().filter(|it| !whole.contains(it)).cloned().collect();
            let hidden = all.every().filter(|column| !rule.allows(&column.name));
            self.hidden_roots = hidden.map(|column| root(&column.name).into()).collect();
            self.hidden_names = hidden_names(&rule, &all).map(String::from).collect();
        }
        Ok(())
    }

    pub(super) fn column(&self, name: &str) -> Option<&Column> {
        self.positions.get(name).map(|at| &self.columns[*at])
    }

    /// Whether a hidden value may lie beneath one of the column's NULLs.
    pub(super) fn may_mask(&self, column: &Column) -> bool {
        (self.hides_rows || !self.is_wholly_open || self.stored.holds_masks)
            && has_nulls(column)
            && !self.stored.is_as_inserted(&column.name)
    }

    /// The open columns that the statement could use, or more.
    pub(super) fn usable<'a>(&'a self, survey: &'a Survey) -> impl Iterator<Item = &'a Column> {
        self.columns.iter().filter(|it| survey.has_matcher || survey.words.contains(root(&it.name)))
    }

    pub(super) fn may_use_mask(&self, survey: &Survey) -> bool {
        self.usable(survey).any(|column| self.may_mask(column))
    }

    /// The column that `name` means in a SELECT whose first table this is, under `qualifier`.
    pub(super) fn column_meant(
        &self,
        name: &Name,
        qualifier: &str,
        survey: &Survey,
    ) -> Option<&Column> {
        match name.0.as_slice() {
            [first, ..] if survey.aliases.contains_key(first) => None,
            [name] => self.column(name),
            [first, name] if first == qualifier => self.column(name),
            _ => None,
        }
    }

    pub(super) fn hides_columns_under(&self, name: &str) -> bool {
        self.hidden_names.iter().any(|hidden| is_under(hidden, name))
    }

    /// Whether a path into this column could reach a separate one that only a table beneath declares.
    pub(super) fn may_reach_beneath(&self, column: &Column) -> bool {
        let is_declared = |name: &str| {
            self.column(name).is_some() || self.hidden_names.iter().any(|it| it == name)
        };
        !self.is_wholly_open
            && engines::passes_columns_on(self.table.engine())
            && self
                .stored
                .types
                .names()
                .any(|name| is_under(name, &column.name) && !is_declared(name))
    }

    pub(super) fn allows(&self, path: &str) -> bool {
        let table = &self.table;
        table.catalogue.rules.columns_of(table.database(), table.name()).allows(path)
    }
}

#[derive(Default)]
pub(in crate::policy) struct Readables {
    /// By database and name, in the order first named.
    tables: Vec<(Name, Readable)>,
    positions: HashMap<Name, usize>,
    /// By the printed call of a parameterised view, the view with the columns of that call.
    view_calls: HashMap<String, Readable>,
    dictionaries: Vec<VisibleTable>,
}

fn too_many(what: String) -> Refusal {
    let error = Kind::InvalidArgument.because(format!("{what}, which is the limit under a scope."));
    error.hint("Simplify the query.").into()
}

fn too_many_calls() -> Refusal {
    too_many(format!("The query calls parameterised views in more than {MAX_DESCRIBED_VIEWS} ways"))
}

fn reads_in_arguments() -> Refusal {
    let error = Kind::Forbidden
        .because("The arguments of that view cannot read a table or a dictionary in your scope.");
    error.hint("Select the value first, and pass that.").into()
}

/// For routes that read a table whole, with no way to leave columns out.
fn require_whole(
    gathered: &Arc<VisibleCatalogue>,
    database: &str,
    name: &str,
) -> Judged<VisibleTable> {
    let table = require(gathered, database, name)?;
    if table.has_hidden_columns() {
        let reason = "Some of that table's columns are outside your scope, so select the ones you need from it.";
        return Err(Refusal::Forbidden {
            reason: reason.into(),
            name: name.into(),
            cause: Cause::Other,
        });
    }
    Ok(table)
}

impl Readables {
    /// Refuses the first table or dictionary that is outside the scope.
    pub(super) async fn of(scoped: &ScopedCatalogue, survey: &Survey) -> Judged<Self> {
        if survey.mentions > MAX_MENTIONS {
            return Err(too_many(format!(
                "The query names tables and CTEs more than {MAX_MENTIONS} times"
            )));
        } else if survey.paths.iter().any(|path| path.len() > MAX_NAME_PARTS) {
            return Err(too_many(format!(
                "A name in the query has more than {MAX_NAME_PARTS} parts"
            )));
        }
        let default = &*scoped.default_database;
        let dictionaries = survey.dictionaries.iter().map(|name| name.as_ref()?.as_table(default));
        let dictionaries: Vec<_> = dictionaries
            .collect::<Option<_>>()
            .ok_or_else(|| Refusal::because("Give the dictionary's name as a plain string."))?;
        let tables = survey.tables.iter().filter_map(|(name, _)| name.as_table(default));
        let names: HashSet<_> = tables.chain(dictionaries.iter().copied()).collect();
        let gathered = scoped.gather(names, Age::AtMost(TTL)).await?;

        let mut found = Self::default();
        for (database, name) in dictionaries {
            if !found.dictionaries.iter().any(|it| (it.database(), it.name()) == (database, name)) {
                let mut source = Readable::new(require_whole(&gathered, database, name)?);
                source.load_columns(scoped).await?;
                check_read_by_key(&source)?;
                found.dictionaries.push(source.table);
            }
        }
        for (name, is_whole) in &survey.tables {
            let (database, name) = name.as_table(default).ok_or_else(Error::internal)?;
            found.add(if *is_whole { require_whole } else { require }(&gathered, database, name)?);
        }
        if found.limited().count() > MAX_LIMITED_TABLES {
            return Err(too_many(format!(
                "The query reads more than {MAX_LIMITED_TABLES} tables with columns outside your scope"
            )));
        }
        found.load_columns(scoped, 0).await?;
        // The rows that a materialized view has dropped are hidden rows to whatever could find their traces.
        let reads_layout = limits::reads_layout(survey);
        for (_, table) in &mut found.tables {
            table.hides_rows |=
                table.stored.keeps_dictionaries || table.stored.has_remains && reads_layout;
        }
        Ok(found)
    }

    fn add(&mut self, table: VisibleTable) {
        let name = Name::of([table.database(), table.name()]);
        if !self.positions.contains_key(&name) {
            self.positions.insert(name.clone(), self.tables.len());
            self.tables.push((name, Readable::new(table)));
        }
    }

    /// Adds the tables that stand on the right of an IN. Whether or not one that is outside the
    /// scope exists, the answer is the same.
    pub(super) async fn add_sets(
        &mut self,
        scoped: &ScopedCatalogue,
        names: &[(&str, &str)],
    ) -> Judged<()> {
        let gathered = scoped.gather(names.iter().copied(), Age::AtMost(TTL)).await?;
        let known = self.tables.len();
        for (database, name) in names {
            gathered.get(database, name).ok_or_else(|| Refusal::outside(name))?;
            self.add(require_whole(&gathered, database, name)?);
        }
        Ok(self.load_columns(scoped, known).await?)
    }

    async fn load_columns(&mut self, scoped: &ScopedCatalogue, from: usize) -> Result<()> {
        // Collected first, since a stream that holds the closure would keep a review from being `Send`.
        let loads: Vec<_> =
            self.tables[from..].iter_mut().map(|(_, it)| it.load_columns(scoped)).collect();
        stream::iter(loads).buffer_unordered(AT_ONCE).try_collect().await
    }

    /// Finds the row policies of the views that could not be planned with made-up arguments.
    pub(super) async fn try_policies_of_views(
        &mut self,
        scoped: &ScopedCatalogue,
        survey: &Survey,
        params: &Params,
    ) {
        let mut tried = HashSet::new();
        for (name, call) in &survey.view_calls {
            let Some(view) = self.positions.get(name).map(|at| &mut self.tables[*at].1) else {
                continue;
            };
            let filtering = view.table.catalogue.filtering(&view.table.table);
            if !view.hides_rows
                && matches!(filtering, Some(Filtering::NeedsArguments))
                && tried.insert(name)
            {
                let found = match call {
                    Some(call) if tried.len() <= MAX_DESCRIBED_VIEWS => {
                        row_policies::view_has_policy(&scoped.reader, &call.to_string(), params)
                            .await
                            .ok()
                    }
                    _ => None,
                };
                view.hides_rows |= found != Some(false);
            }
        }
    }

    /// The queries that must succeed before an argument may go to a view that hides rows.
    pub(super) fn trials(&self, survey: &Survey) -> Judged<Trials> {
        let mut trials = Trials::new();
        let mut seen = HashSet::new();
        for (name, call) in &survey.view_calls {
            let Some(view) = self.named(name).filter(|it| it.hides_rows) else { continue };
            let Some(call @ Relation::Function { arguments, .. }) = call else {
                return Err(reads_in_arguments());
            };
            if seen.insert(call.to_string()) {
                trials.extend(view_arguments::trial(view, arguments)?);
            }
            if seen.len() > MAX_DESCRIBED_VIEWS {
                return Err(too_many_calls());
            }
        }
        Ok(trials)
    }

    /// A parameterised view's columns depend on its arguments, so the catalogue does not have them.
    pub(super) async fn describe_views(
        &mut self,
        scoped: &ScopedCatalogue,
        survey: &Survey,
        params: &Params,
        reading: Reads,
    ) -> Judged<()> {
        for (name, call) in &survey.view_calls {
            let Some(view) = self
                .named(name)
                .filter(|it| it.hides_rows || it.stored.holds_masks || reading == Reads::Nothing)
            else {
                continue;
            };
            let mut view =
                Readable { stored: view.stored.clone(), ..Readable::new(view.table.clone()) };
            let call = call.as_ref().map(ToString::to_string).ok_or_else(reads_in_arguments)?;
            if self.view_calls.contains_key(&call) {
                continue;
            } else if self.view_calls.len() == MAX_DESCRIBED_VIEWS {
                return Err(too_many_calls());
            }
            let reply =
                scoped.reader.read_with(&format!("DESCRIBE (SELECT * FROM {call})"), params).await;
            let rows = reply.map_err(withheld)?.all::<Vec<String>>()?;
            let column = |row: &Vec<String>| Some(Column::derived(row.first()?, row.get(1)?));
            view.set_columns(rows.iter().filter_map(column).collect());
            self.view_calls.insert(call, view);
        }
        Ok(())
    }

    pub(super) fn named(&self, name: &Name) -> Option<&Readable> {
        self.positions.get(name).map(|at| &self.tables[*at].1)
    }

    /// `None` for what is neither a table nor a parameterised view.
    pub(super) fn get(&self, relation: &Relation) -> Option<&Readable> {
        match relation {
            Relation::Table(name) => self.named(name),
            Relation::Function { name, .. } => {
                let view = self.named(name)?;
                let described = (!self.view_calls.is_empty())
                    .then(|| self.view_calls.get(&relation.to_string()));
                Some(described.flatten().unwrap_or(view))
            }
            Relation::Cte(_) | Relation::Subquery(_) | Relation::View(_) => None,
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Readable> {
        self.tables.iter().map(|(_, table)| table)
    }

    pub(super) fn limited(&self) -> impl Iterator<Item = &Readable> {
        self.iter().filter(|table| table.is_limited)
    }

    /// The start, up to any dot, of each open column's name in any of the tables.
    pub(super) fn open_roots(&self) -> HashSet<&str> {
        self.iter().flat_map(|table| &table.columns).map(|column| root(&column.name)).collect()
    }

    fn all(&self) -> impl Iterator<Item = &VisibleTable> {
        self.iter().map(|it| &it.table).chain(&self.dictionaries)
    }

    /// Whether the statement reads any stored rows, as one of only `numbers()` does not.
    pub(in crate::policy) fn has_any(&self) -> bool {
        self.all().next().is_some()
    }

    /// Whether the statement reads something whose definition the caller may not know.
    pub(in crate::policy) fn has_opaque(&self) -> bool {
        self.all().any(|table| !table.is_transparent())
    }

    pub(in crate::policy) fn has_opaque_dictionary(&self) -> bool {
        self.dictionaries.iter().any(|table| !table.is_transparent())
    }

    pub(in crate::policy) fn has_hidden_rows(&self) -> bool {
        self.iter().any(|table| table.hides_rows)
    }

    pub(in crate::policy) fn hidden_columns(&self) -> impl Iterator<Item = &String> {
        self.limited().flat_map(|table| &table.hidden_names)
    }

    /// The open columns of all the tables, without their comments, which may hold hidden names.
    pub(in crate::policy) fn open_columns(&self) -> Vec<Column> {
        let columns = self.iter().flat_map(|table| &table.columns);
        columns.map(|column| Column::derived(&column.name, &column.type_name)).collect()
    }

    /// For each limited table, what the caller may use of it.
    pub(in crate::policy) fn alternatives(&self) -> Vec<String> {
        let describe = |it: &Readable| {
            format!(
                "{} ({})",
                it.table.short_name(),
                list_some(it.columns.iter().map(|it| &it.name))
            )
        };
        self.limited().map(describe).collect()
    }
}

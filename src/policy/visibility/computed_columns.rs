//! Hides the columns whose expression reads what the caller may not, as by `dictGet` or `IN`.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures_util::{StreamExt, stream};

use super::visible::VisibleCatalogue;
use crate::{
    catalogue::{Formula, Formulas, Input, MAX_PROXY_DEPTH, Table, engines, gather},
    error::Result,
    policy::{ScopedCatalogue, system::Reach},
    sql::{
        definition::{Mention, mentions},
        tree::Reference,
    },
    store::Age,
};

/// A table, and formulas among which are its own.
type Computed = (Arc<Table>, Arc<Formulas>);

/// Limits the columns of `roots` and of all that they read, where `allowedColumns` does not.
pub(in crate::policy) async fn withhold_computed_columns(
    scoped: &ScopedCatalogue,
    gathered: &mut VisibleCatalogue,
    roots: &[Arc<Table>],
    age: Age,
    patience: Option<Duration>,
) -> Result<()> {
    let computed = gather_formulas(scoped, gathered, roots, age, patience).await?;
    if computed.iter().all(|(table, formulas)| formulas.of(table).is_empty()) {
        return Ok(());
    }
    // A column that is hidden in one round may be read by another table's in the next.
    loop {
        let mut is_settled = true;
        for (table, formulas) in &computed {
            let hidden = gathered.hidden_formulas(table, formulas.of(table));
            let known = gathered.rules.withheld(&table.database, &table.name);
            if hidden.iter().all(|name| known.contains(name)) {
                continue;
            }
            let all = scoped.catalogue.columns(table, true, age).await?;
            let all = all.every().map(|column| &*column.name);
            Arc::make_mut(&mut gathered.rules).withhold(&table.database, &table.name, all, hidden);
            gathered.forget_judgements();
            is_settled = false;
        }
        if is_settled {
            return Ok(());
        }
    }
}

/// The tables that could have such columns, with what those read gathered too.
async fn gather_formulas(
    scoped: &ScopedCatalogue,
    gathered: &mut VisibleCatalogue,
    roots: &[Arc<Table>],
    age: Age,
    patience: Option<Duration>,
) -> Result<Vec<Computed>> {
    let mut found = Vec::<Computed>::new();
    let mut level = roots.to_vec();
    let mut seen = std::collections::HashSet::new();
    while !level.is_empty() {
        let mut tables = gathered.tables.with_sources(&level);
        tables.retain(|table| {
            let (database, name) = (&table.database, &table.name);
            !table.is_system()
                && !matches!(&*table.engine, "View" | "Dictionary")
                && !gathered.rules.limit_columns(database, name)
                && seen.insert((database.clone(), name.clone()))
        });
        let new = formulas(scoped, gathered, tables, age).await?;
        let formulas = new.iter().flat_map(|(table, formulas)| formulas.of(table));
        level = formulas.map(|formula| formula.view.clone()).collect();
        gather::sources_of(&mut gathered.tables, &scoped.catalogue, level.clone(), age, patience)
            .await?;
        found.extend(new);
    }
    Ok(found)
}

/// A database whose formulas cannot be read is taken out of `gathered`.
async fn formulas(
    scoped: &ScopedCatalogue,
    gathered: &mut VisibleCatalogue,
    tables: Vec<Arc<Table>>,
    age: Age,
) -> Result<Vec<Computed>> {
    if tables.is_empty() {
        return Ok(Vec::new());
    }
    let overview = scoped.catalogue.overview(Age::Any).await?;
    let mut by_database = HashMap::<_, Vec<_>>::new();
    for table in tables {
        // Another server's tables have no expressions of ClickHouse's.
        if overview.is_local(&table.database) || !overview.databases.contains_key(&table.database) {
            by_database.entry(table.database.clone()).or_default().push(table);
        }
    }
    let mut loads = Vec::new();
    for (database, tables) in by_database {
        if tables.len() > gather::MOST_LOOKED_UP || gathered.tables.is_listed(&database) {
            loads.push((database, None, tables));
            continue;
        }
        for table in tables {
            loads.push((database.clone(), Some(table.name.clone()), vec![table]));
        }
    }
    let loads: Vec<_> = loads
        .into_iter()
        .map(|(database, name, tables)| async move {
            (scoped.catalogue.formulas(&database, name.as_deref(), age).await, tables)
        })
        .collect();
    let mut found = Vec::new();
    for (loaded, tables) in stream::iter(loads).buffered(gather::AT_ONCE).collect::<Vec<_>>().await
    {
        match loaded {
            Ok(all) => found.extend(tables.into_iter().map(|it| (it, all.value.clone()))),
            Err(error) => gathered.tables.fail(&tables[0].database, error),
        }
    }
    Ok(found)
}

impl VisibleCatalogue {
    /// The columns of `table` that read something hidden, or are computed from one that does.
    fn hidden_formulas(&self, table: &Table, formulas: &[Formula]) -> Vec<String> {
        let reading = formulas.iter().filter(|formula| self.reads_hidden(&formula.view));
        let mut hidden: Vec<_> = reading.map(|formula| formula.column.clone()).collect();
        if engines::passes_columns_on(&table.engine) || table.engine == "MaterializedView" {
            let sources = self.tables.sources(table).unwrap_or_default();
            // Of a materialized view's sources, only its target gives it columns.
            let count = if table.engine == "MaterializedView" {
                table.target().iter().count()
            } else {
                sources.len()
            };
            for source in sources.into_iter().take(count) {
                hidden.extend_from_slice(self.rules.withheld(&source.database, &source.name));
            }
        }
        while let Some(next) = formulas.iter().find(|formula| {
            !hidden.is_empty()
                && !hidden.contains(&formula.column)
                && may_read(&formula.view, &hidden)
        }) {
            hidden.push(next.column.clone());
        }
        hidden
    }

    fn reads_hidden(&self, view: &Table) -> bool {
        let is_open = |input: &Input| match input {
            // A value may be worked out as a row is inserted, when no tenant's policy applies.
            Input::Seen(table) => {
                self.shows(table)
                    && !self.shows_hidden_columns(view, table)
                    && !(self.rules.written.is_tenant && self.hides_rows(table, MAX_PROXY_DEPTH))
            }
            Input::Unseen { .. } => false,
        };
        self.tables.inputs(view).is_none_or(|inputs| !inputs.iter().all(is_open))
    }

    /// Whether `reader` could show a column of `source` that the caller may not see.
    pub(super) fn shows_hidden_columns(&self, reader: &Table, source: &Table) -> bool {
        let rule = |table: &Table| self.rules.columns_of(&table.database, &table.name);
        match self.rules.withheld(&source.database, &source.name) {
            // A Distributed table's columns are its shard table's, under the same names.
            [] => {
                self.limits_columns(source)
                    && !(reader.is_distributed() && rule(reader).is_within(&rule(source)))
            }
            // Such a table has the same ones withheld.
            _ if engines::passes_columns_on(&reader.engine) => false,
            withheld => may_read(reader, withheld) || reads_whole(reader, source),
        }
    }
}

/// Whether the definition of `reader` names one of `columns`, or could take one in without its name.
fn may_read(reader: &Table, columns: &[String]) -> bool {
    let Some(mentions) = mentions(&reader.definition) else { return true };
    // A virtual column may hold the partition key.
    let is_withheld = |name: &str| {
        name.starts_with("_part")
            || columns.iter().any(|column| column == name || column.split('.').next() == Some(name))
    };
    mentions
        .iter()
        .flat_map(Mention::parts)
        .any(|name| is_withheld(name) || name.split('.').any(is_withheld))
        || reader.query().is_some_and(|query| {
            query.takes_identifier || query.parse().is_none_or(|tree| Reach::of(&tree).has_matcher)
        })
}

/// On the right of an IN a table gives all its columns, and `joinGet` may be told any.
fn reads_whole(reader: &Table, source: &Table) -> bool {
    let is_source = |reference: &Reference| match reference {
        Reference::Set(name) | Reference::Dictionary(Some(name)) => name.last() == source.name,
        _ => false,
    };
    reader.query().is_some_and(|query| {
        query.parse().is_none_or(|tree| tree.references().iter().any(is_source))
    })
}

//! Which materialized views read or write each table.
//!
//! ClickHouse cannot be asked what writes to one table, so all of them are read at once.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use super::definitions;
use crate::{
    catalogue::{Reader, Table, engines::has_own_rows},
    error::Result,
    sql::{
        definition::{Elements, FormulaKind, ViewQuery},
        tree::{Body, Expr, Relation, Select, Source, Tree},
    },
    store::HeapBytes,
};

/// A database and a table in it.
type DatabaseAndName = (String, String);

pub(crate) struct Flows {
    views: Vec<Arc<Table>>,
    by_table: HashMap<DatabaseAndName, Vec<DatabaseAndName>>,
    /// The tables in which a view may have stored something of what it meant to leave out: a value
    /// beneath a NULL, or a dropped row's entry in a column's dictionary.
    with_remains: HashSet<DatabaseAndName>,
}

impl Flows {
    pub(crate) async fn read(reader: &Reader) -> Result<Self> {
        let views = definitions(reader, "engine = 'MaterializedView'").await?;
        let mut by_table = HashMap::<_, Vec<_>>::new();
        for view in &views {
            for table in view.target().into_iter().chain(view.inputs()) {
                by_table.entry(table).or_default().push((view.database.clone(), view.name.clone()));
            }
        }
        let with_remains = with_remains(reader, &views).await?;
        Ok(Self { views: views.into_iter().map(Arc::new).collect(), by_table, with_remains })
    }

    pub(crate) fn views(&self) -> &[Arc<Table>] {
        &self.views
    }

    pub(crate) fn leaves_remains_in(&self, table: &Table) -> bool {
        self.with_remains.contains(&(table.database.clone(), table.name.clone()))
    }

    pub(crate) fn views_of(&self, table: &Table) -> &[DatabaseAndName] {
        self.by_table.get(&(table.database.clone(), table.name.clone())).map_or(&[], Vec::as_slice)
    }
}

/// A view makes such remains or hands on those of its sources, and a proxy passes on what it is given.
async fn with_remains(reader: &Reader, views: &[Table]) -> Result<HashSet<DatabaseAndName>> {
    if views.is_empty() {
        return Ok(HashSet::new());
    }
    let is_related =
        "notEmpty(dependencies_table) OR has(['Buffer', 'Distributed', 'Alias'], engine)";
    let related = definitions(reader, is_related).await?;
    let related: HashMap<_, _> =
        related.iter().map(|it| ((it.database.clone(), it.name.clone()), it)).collect();
    let is_plain = |name: DatabaseAndName| {
        related.get(&name).is_some_and(|it| has_own_rows(&it.engine) && !has_formulas(it))
    };
    let mut pending = Vec::new();
    let mut copies = HashMap::<_, Vec<_>>::new();
    for (view, target) in views.iter().filter_map(|view| Some((view, view.target()?))) {
        if is_plain_copy(view) && view.inputs().all(is_plain) {
            view.inputs().for_each(|input| copies.entry(input).or_default().push(target.clone()));
        } else {
            pending.push(target);
        }
    }
    let mut found = HashSet::new();
    while let Some(name) = pending.pop() {
        if found.insert(name.clone()) {
            pending.extend(related.get(&name).into_iter().flat_map(|proxy| proxy.inputs()));
            pending.extend(copies.remove(&name).into_iter().flatten());
        }
    }
    Ok(found)
}

fn has_formulas(table: &Table) -> bool {
    Elements::parse(&table.definition).is_none_or(|elements| {
        let mut kinds = elements.columns.iter().filter_map(|column| column.formula);
        kinds.any(|kind| kind != FormulaKind::Ephemeral)
    })
}

/// Whether it takes every row of one table, and its columns as they are. Any expression could leave
/// an operand beneath a NULL.
fn is_plain_copy(view: &Table) -> bool {
    let tree = view.query().and_then(ViewQuery::parse);
    let Some(Tree { body: Body::Query(query), .. }) = &tree else { return false };
    let Some(select) = query.only_select() else { return false };
    let Some(source @ Source { relation: Relation::Table(_), .. }) = select.sources().next() else {
        return false;
    };
    let is_column =
        |item: &Expr| matches!(item.core(), Expr::Name(_)) || *item == Expr::star(Vec::new());
    let bare = Select { end: select.end, ..Select::of(select.items.clone(), source.clone()) };
    select.items.iter().all(is_column) && *select == bare
}

impl HeapBytes for Flows {
    fn heap_bytes(&self) -> usize {
        let names =
            self.by_table.keys().chain(self.by_table.values().flatten()).chain(&self.with_remains);
        let names = names
            .map(|(database, name)| size_of::<DatabaseAndName>() + database.len() + name.len());
        names.sum::<usize>() + self.views.heap_bytes()
    }
}

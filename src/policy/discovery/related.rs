//! A table's layout and its neighbours, less whatever names something hidden.

use std::sync::Arc;

use serde::Serialize;

use crate::{
    catalogue::{
        TTL,
        lookups::layout::{self, Layout},
    },
    error::Result,
    policy::{ScopedCatalogue, TableSchema, VisibleTable},
    sql::{
        definition::{Mention, mentions},
        masking::url_secrets::Text,
    },
    store::Age,
};

/// The most materialized views that are followed from one table, as each takes look-ups.
const MOST_VIEWS: usize = 50;

#[derive(Serialize, PartialEq)]
pub(crate) struct Neighbour {
    /// As `database.name`.
    table: String,
    /// The materialized view that moves the rows.
    #[serde(skip_serializing_if = "Option::is_none")]
    via: Option<String>,
}

#[derive(Default)]
pub(crate) struct Neighbours {
    pub(crate) reads_from: Vec<Neighbour>,
    pub(crate) feeds: Vec<Neighbour>,
    /// Whether there are more views than were followed.
    pub(crate) is_partial: bool,
}

fn add(list: &mut Vec<Neighbour>, table: &VisibleTable, via: Option<&VisibleTable>) {
    let name = |table: &VisibleTable| format!("{}.{}", table.database(), table.name());
    let new = Neighbour { table: name(table), via: via.map(name) };
    list.extend(Some(new).filter(|new| !list.contains(new)));
}

impl VisibleTable {
    fn target(&self) -> Option<Self> {
        let (database, name) = self.table.target()?;
        self.source(&database, &name)
    }

    fn inputs(&self) -> Vec<Self> {
        match self.catalogue.tables.sources(&self.table) {
            // Only these are not named in the definition, or not on this node.
            Some(sources) if matches!(self.engine(), "Merge" | "Distributed") => {
                sources.into_iter().filter_map(|source| self.catalogue.visible(source)).collect()
            }
            _ => {
                let names = self.table.inputs();
                names.filter_map(|(database, name)| self.source(&database, &name)).collect()
            }
        }
    }

    /// What a view reads, as far as the caller may know.
    pub(crate) fn beneath_view(&self) -> Vec<Self> {
        if self.engine() == "View" && self.is_transparent() { self.inputs() } else { Vec::new() }
    }

    fn is(&self, other: &Self) -> bool {
        (self.database(), self.name()) == (other.database(), other.name())
    }
}

impl TableSchema {
    /// A view's SELECT, if it names nothing hidden, less the secrets of any URL that it reads.
    pub(crate) fn query(&self) -> Option<String> {
        let query = self.table.query().filter(|_| self.table.engine().ends_with("View"))?;
        self.may_show(&query.sql).then(|| Text::Definition.mask(&query.sql).into())
    }

    fn may_show(&self, sql: &str) -> bool {
        if !self.table.catalogue.rules.is_restricted() {
            return true;
        }
        let Some(mentions) = mentions(sql) else { return false };
        let is_open = |text: &str| self.redact(text) == text;
        // A column of which only some fields are allowed is not among the hidden names.
        let is_hidden_field = |name: String| {
            let root = format!("{}.", name.split('.').next().unwrap_or_default());
            self.table.has_hidden_columns()
                && self.columns.iter().any(|column| column.name.starts_with(&root))
                && self.columns.iter().all(|column| column.name != name)
        };
        is_open(sql)
            && mentions.iter().all(|mention| match mention {
                Mention::Literal(value) => is_open(value),
                Mention::Name(name) | Mention::Call(name) => {
                    name.0.iter().all(|part| is_open(part)) && !is_hidden_field(name.0.join("."))
                }
            })
    }

    /// Nor may a name such as `by_salary` give a hidden one away.
    fn may_show_name(&self, name: &str) -> bool {
        let words: Vec<_> = name.split('_').collect();
        let mut runs = (1..=words.len()).flat_map(|length| words.windows(length));
        runs.all(|run| {
            let run = run.join("_");
            self.redact(&run) == run
        })
    }
}

/// That of the table that holds the rows. Parts are not given for one on shards, where a
/// single node's would mislead, nor to a tenant.
pub(crate) async fn layout(scoped: &ScopedCatalogue, schema: &TableSchema) -> Result<Layout> {
    let table = &schema.table;
    let storage = schema.table.storage();
    let has_layout = storage.engine().ends_with("MergeTree")
        || storage.engine() == "MaterializedView" && storage.is_transparent();
    // A Merge table has many tables beneath it, each with a layout of its own.
    if !has_layout || table.engine() == "Merge" {
        return Ok(Layout::default());
    }
    let local = table.catalogue.tables.get(storage.database(), storage.name());
    let is_local = local.is_some_and(|local| Arc::ptr_eq(local, &storage.table));
    let cluster = table.table.shard().filter(|_| !is_local).map(|shard| shard.cluster);
    let reader = scoped.reader_in(table.database()).await?;
    let mut layout = layout::of(&reader, &storage.table, cluster.as_deref()).await?;
    layout.indexes.retain(|it| {
        schema.may_show_name(&it.name)
            && schema.may_show(&it.expression)
            && schema.may_show(&it.kind)
    });
    layout.projections.retain(|it| schema.may_show_name(&it.name) && schema.may_show(&it.query));
    layout.ttl.retain(|rule| schema.may_show(rule));
    if table.is_sharded() || scoped.hides_size_of(table) {
        (layout.parts, layout.granules) = (None, None);
    }
    Ok(layout)
}

/// What the table's definition reads and writes, and the materialized views on either side of it.
pub(crate) async fn neighbours(
    scoped: &ScopedCatalogue,
    table: &VisibleTable,
) -> Result<Neighbours> {
    let mut found = Neighbours::default();
    if table.is_transparent() {
        table.inputs().iter().for_each(|input| add(&mut found.reads_from, input, None));
        table.target().iter().for_each(|target| add(&mut found.feeds, target, None));
    }
    let flows = scoped.catalogue.flows(Age::AtMost(TTL)).await?;
    let shard = table.table.is_distributed().then(|| table.storage());
    let selves: Vec<_> = [table].into_iter().chain(&shard).collect();
    let views = selves.iter().flat_map(|it| flows.views_of(&it.table));
    let mut names: Vec<_> = views.map(|(database, name)| (&**database, &**name)).collect();
    names.retain(|(database, name)| {
        table.catalogue.rules.allow(database, name, &scoped.default_database)
    });
    if names.is_empty() {
        return Ok(found);
    }
    // To a restricted caller, even the number of views may be hidden.
    found.is_partial = names.len() > MOST_VIEWS && !scoped.rules.is_restricted();
    names.truncate(MOST_VIEWS);
    let gathered = scoped.gather(names.iter().copied(), Age::AtMost(TTL)).await?;
    let views = names.iter().filter_map(|(database, name)| gathered.get(database, name));
    let is_self = |other: &VisibleTable| selves.iter().any(|it| it.is(other));
    for view in views.filter(VisibleTable::is_transparent) {
        let inputs = view.inputs();
        let target = view.target();
        if target.as_ref().is_some_and(is_self) {
            inputs.iter().for_each(|input| add(&mut found.reads_from, input, Some(&view)));
            if inputs.is_empty() {
                add(&mut found.reads_from, &view, None);
            }
        }
        match target.filter(|_| inputs.iter().any(is_self)) {
            Some(target) => add(&mut found.feeds, &target, Some(&view)),
            None if inputs.iter().any(is_self) => add(&mut found.feeds, &view, None),
            None => {}
        }
    }
    Ok(found)
}

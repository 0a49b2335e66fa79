//! The tables of a statement that is being corrected, as far as its caller can see them.

use std::collections::{HashMap, HashSet};

use super::mend::{Changes, Table, Tables, spelling};
use crate::{
    advice::mentions::{Mentions, known, patiently},
    call::Call,
    catalogue::TTL,
    error::Result,
    policy::{TableSchema, discovery},
    sql::{
        definition::expression,
        tree::{Expr, Name, Relation, Source, Tree, WithItem, visit::VisitMut},
    },
    store::Age,
};

const MAX_TABLES: usize = 16;

/// The names of the tables that the statement reads, as it writes them.
fn written(tree: &Tree) -> Vec<Name> {
    let mut names = Vec::new();
    tree.for_each_select(|select| {
        for source in select.sources() {
            if let Relation::Table(name) = &source.relation
                && names.len() < MAX_TABLES
                && !names.contains(name)
            {
                names.push(name.clone());
            }
        }
    });
    names
}

pub(super) async fn of(call: &Call, tree: &Tree) -> Result<Tables> {
    let catalogue = call.catalogue();
    let visible = known(call, &Mentions::of(tree, call.default_database()).names()).await?;
    let mut tables = Tables::new();
    for name in written(tree) {
        let place = name.as_table(call.default_database());
        if let Some(table) = visible.iter().find(|it| Some((it.database(), it.name())) == place) {
            let schema = discovery::schema(&catalogue, table, Age::AtMost(TTL));
            let schema = patiently(call, schema).await?;
            let id = id_of(&schema);
            let may_be_final = table.merging().is_some() || table.query().is_some();
            tables.insert(name, Table { columns: schema.columns, may_be_final, id });
        }
    }
    Ok(tables)
}

/// ClickHouse has no unique keys, so this goes by the name: `id`, or `member_id` in `members`. It is
/// no id in a view, which may repeat it, or if the rows that share it are sorted by something more.
fn id_of(schema: &TableSchema) -> Option<usize> {
    let letters = |name: &str| name.to_lowercase().replace('_', "");
    let table = letters(schema.table.name());
    let is_own = |stem: &str| {
        let ending = table.strip_prefix(stem);
        matches!(ending, Some("" | "s" | "es"))
            || stem.strip_suffix('y').is_some_and(|stem| table == format!("{stem}ies"))
    };
    let is_id =
        |name: &str| letters(name).strip_suffix("id").is_some_and(|it| it.is_empty() || is_own(it));
    let at = schema.columns.iter().position(|column| is_id(&column.name))?;
    let id = Expr::Name(Name::of([&schema.columns[at].name]));
    let is_shared = matches!(expression(&schema.sorting_key), Some(Expr::Tuple(keys)) if keys.iter().rev().skip(1).any(|key| *key == id));
    (!is_shared && schema.table.engine() != "View").then_some(at)
}

/// Respells each name that is no table's, if it can mean only one table or CTE.
pub(super) async fn mend_names(call: &Call, tree: &mut Tree, changes: &mut Changes) {
    let mut ctes = HashSet::new();
    tree.for_each_select(|select| {
        ctes.extend(select.with.items.iter().filter_map(|item| match item {
            WithItem::Cte(cte) => Some(cte.name.name.clone()),
            WithItem::Expr(_) => None,
        }));
    });
    let mut renamed = HashMap::new();
    for name in written(tree) {
        let Ok(Some(meant)) = patiently(call, meant(call, &name, &ctes)).await else { continue };
        changes.respell(&name.0.join("."), &meant.0.join("."));
        renamed.insert(name, meant);
    }
    Rename(renamed).tree(tree);
    tree.find_ctes(false);
}

async fn meant(call: &Call, name: &Name, ctes: &HashSet<String>) -> Result<Option<Name>> {
    let catalogue = call.catalogue();
    let Some((database, table)) = name.as_table(call.default_database()) else { return Ok(None) };
    if !catalogue.known(&[(database, table)]).await?.is_empty() {
        return Ok(None);
    }
    let mut parts = Vec::new();
    if name.single().is_none() {
        let databases = catalogue.databases(Age::AtMost(TTL)).await?;
        let Some(database) = spelling::in_any_case(database, &databases) else { return Ok(None) };
        parts.push(database.to_owned());
    }
    // As in other databases, a CTE comes before a table of its name.
    let ctes = || ctes.iter().filter(|_| name.single().is_some());
    let listed =
        discovery::tables(&catalogue, Some(parts.first().map_or(database, |it| it))).await?;
    let tables: Vec<_> = listed.iter().map(|table| table.name().to_owned()).collect();
    let found = spelling::in_any_case(table, ctes())
        .or_else(|| spelling::in_any_case(table, &tables))
        .or_else(|| spelling::but_for_a_slip(table, ctes().chain(&tables)));
    let Some(found) = found else { return Ok(None) };
    parts.push(found.to_owned());
    Ok(Some(Name(parts)).filter(|meant| meant != name))
}

struct Rename(HashMap<Name, Name>);

impl VisitMut for Rename {
    fn source(&mut self, source: &mut Source) {
        if let Relation::Table(name) = &mut source.relation
            && let Some(meant) = self.0.get(name)
        {
            name.clone_from(meant);
        }
        self.walk_source(source);
    }
}

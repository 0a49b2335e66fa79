//! Gives an outer join NULLs with no setting: a Nullable column's default is NULL.

use std::collections::{BTreeMap, BTreeSet};

use super::made_up::{Use, lacks_null};
use crate::{
    advice::{
        fix::Edit,
        traps::{
            resolver::{Resolver, SourceColumn},
            subexpr::BlockId,
        },
    },
    sql::tree::{Expr, Name, Relation, Select, Source, Transformer},
};

/// Reads each optional source through a subquery that makes its used columns Nullable.
pub(super) fn edits(resolver: &Resolver, uses: &[Use]) -> Vec<Edit> {
    let mut sides: BTreeMap<_, BTreeSet<&str>> = BTreeMap::new();
    for Use { side, value, .. } in uses {
        let names = sides.entry(*side).or_default();
        match value {
            Some((_, column)) => names.extend([column.name]),
            None => names.extend(starred(resolver, *side)),
        }
    }
    sides.into_iter().filter_map(|(side, names)| edit(resolver, side, names)).collect()
}

/// The columns of a source that `*` gives.
fn starred<'a>(resolver: &'a Resolver, (block, index): (BlockId, usize)) -> Vec<&'a str> {
    let source = &resolver.block(block).sources[index];
    let Some(id) = source.block.filter(|_| resolver.spend(1).is_some()) else {
        let stored = resolver.stored_columns(source).unwrap_or_default().iter();
        return stored
            .filter(|it| !it.is_computed() && !it.is_ephemeral())
            .map(|it| &*it.name)
            .collect();
    };
    let inner = resolver.block(id);
    let mut names = Vec::from_iter(inner.outputs.keys().copied());
    for (index, source) in inner.sources.iter().enumerate() {
        if inner.stars.iter().any(|star| star.is_none() || *star == source.written.qualifier()) {
            names.extend(starred(resolver, (id, index)));
        }
    }
    names
}

fn edit(
    resolver: &Resolver,
    (block, source): (BlockId, usize),
    mut names: BTreeSet<&str>,
) -> Option<Edit> {
    names.retain(|name| lacks_null(resolver, SourceColumn { block, source, name }));
    if names.is_empty() {
        return None;
    }
    let source = &resolver.block(block).sources[source];
    let column = |name: &str| Expr::Name(Name::of([name]));
    let nullable = |name: &str| Expr::call("toNullable", vec![column(name)]);
    // `*` leaves a table's computed columns out, so those that may be needed are named.
    let is_named = |name: &str| {
        resolver.blocks.sites.iter().any(|site| site.subexpr.name().is_some_and(|it| it.1 == name))
    };
    let stored = resolver.stored_columns(source).unwrap_or_default().iter();
    let computed = stored.filter(|it| it.is_computed() && is_named(&it.name)).map(|it| &*it.name);
    let mut items = Vec::from_iter(computed.map(|name| match names.remove(name) {
        true => nullable(name).named(name),
        false => column(name),
    }));
    let replacements =
        Vec::from_iter(names.iter().map(|name| (nullable(name), (*name).to_owned())));
    let replace =
        (!names.is_empty()).then_some(Transformer::Replace { is_strict: false, replacements });
    items.insert(0, Expr::star(Vec::from_iter(replace)));
    Some(Edit::source(source.written, move |source| {
        let alias = source.qualifier().map(Into::into);
        let select = Select::of(items.clone(), source.clone());
        *source = Source { alias, ..Relation::Subquery(Box::new(select.into())).into() };
    }))
}

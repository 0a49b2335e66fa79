//! A statement's expressions, and the stored column that a name stands for, for other advice.

use std::{collections::HashMap, iter::successors};

use super::{
    blocks::{Blocks, MAX_DEPTH, SiteClause},
    known_joins::KnownJoins,
    resolver::{Context, Meaning, Resolver, SourceColumn, TableColumns},
};
use crate::{
    catalogue::Column,
    sql::{
        Request,
        tree::{Expr, Name, Relation},
    },
};

pub(in crate::advice) struct Lineage<'a> {
    request: &'a Request,
    pub(super) blocks: Blocks<'a>,
}

/// An expression of the request's own tree, without its brackets and aliases.
pub(in crate::advice) struct Written<'a> {
    pub(in crate::advice) expr: &'a Expr,
    pub(in crate::advice) parent: Option<&'a Expr>,
    /// Whether it is in a WHERE, a PREWHERE or an ON.
    pub(in crate::advice) is_filter: bool,
}

impl<'a> Lineage<'a> {
    pub(in crate::advice) fn of(request: &'a Request) -> Option<Self> {
        Some(Self { request, blocks: Blocks::of(request.tree())? })
    }

    /// Each comes after its own parts.
    pub(in crate::advice) fn expressions(&self) -> impl DoubleEndedIterator<Item = Written<'a>> {
        self.blocks.sites.iter().map(|site| Written {
            expr: site.subexpr.expr,
            parent: site.parent.map(|parent| parent.expr),
            is_filter: matches!(site.clause, SiteClause::Filter | SiteClause::On),
        })
    }

    /// The WHERE and PREWHERE of every SELECT, split at AND.
    pub(in crate::advice) fn filters(&self) -> impl Iterator<Item = &'a Expr> {
        self.blocks.all.iter().flat_map(|block| &block.filters).map(|filter| filter.expr)
    }

    /// For each of `names`, the table and column whose values reach it unchanged.
    pub(in crate::advice) fn origins(
        &self,
        names: &[&Expr],
        columns_of: impl Fn(&Name) -> Option<Vec<Column>>,
    ) -> Vec<Option<(Name, String)>> {
        let tables = self.blocks.sources().filter_map(|source| source.table());
        let tables: TableColumns =
            tables.filter_map(|name| Some((name.clone(), columns_of(name)?))).collect();
        let Self { request, blocks } = self;
        let known = &KnownJoins::default();
        let context = Context {
            request,
            blocks,
            known,
            result: None,
            takes_settings: false,
            uses_nulls: false,
        };
        let resolver = Resolver::new(context, &tables);
        let address = |expr: &Expr| std::ptr::from_ref(expr).addr();
        let sites = self.blocks.sites.iter().filter(|site| site.subexpr.name().is_some());
        let sites: HashMap<_, _> = sites.map(|it| (address(it.subexpr.expr), it.subexpr)).collect();
        let origin = |name: &&Expr| {
            let mut last = None;
            let start = Meaning::Subexpr(*sites.get(&address(name))?);
            let next = |meaning: &_| resolver.follow(*meaning).or_else(|| made_nullable(*meaning));
            for meaning in successors(Some(start), next).take(MAX_DEPTH) {
                last = match meaning {
                    Meaning::Column(column) if is_of_union(&resolver, column) => return None,
                    Meaning::Column(column) => Some(column),
                    Meaning::Subexpr(_) => None,
                };
            }
            Some((resolver.source(last?).table()?.clone(), last?.name.to_owned()))
        };
        names.iter().map(origin).collect()
    }
}

/// The argument of `toNullable`, which changes no value.
fn made_nullable(meaning: Meaning<'_>) -> Option<Meaning<'_>> {
    let Meaning::Subexpr(call) = meaning else { return None };
    let argument = call.arguments().first().copied();
    argument.filter(|_| call.function() == "tonullable").map(Meaning::Subexpr)
}

/// The resolver follows only the first arm, and the others have values of their own.
fn is_of_union(resolver: &Resolver, column: SourceColumn) -> bool {
    match &resolver.source(column).written.relation {
        Relation::Subquery(query) => query.only_select().is_none(),
        Relation::Cte(name) => {
            let mut ctes = resolver.block(column.block).ctes.iter();
            ctes.any(|cte| cte.name == *name && cte.query.only_select().is_none())
        }
        _ => false,
    }
}

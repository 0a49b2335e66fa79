//! Where a statement uses the values that an outer join makes up for a row with no match.

use std::iter::successors;

use crate::{
    advice::traps::{
        blocks::{BlockSource, MAX_DEPTH, Site, SiteClause},
        resolver::{Meaning, Resolver, SourceColumn},
        result,
        rules::defaults::is_default,
        subexpr::{BlockId, Subexpr},
    },
    sql::tree::{Expr, Strictness},
};

/// Aggregates that skip a NULL, and whose result a 0 changes.
const SKIP_NULLS: &[&str] =
    &["count", "countdistinct", "uniq", "uniqexact", "avg", "min", "median", "quantile"];
/// Aggregates that give 0 for 0, and in which it changes nothing if there are other rows.
const PASS_ON: &[&str] = &["sum", "sumif", "max", "maxif"];
/// How the names begin of functions whose result is Nullable already, or is an array and cannot be.
const NEED_NO_NULL: &[&str] =
    &["tonullable", "nullif", "grouparray", "groupuniqarray", "array_agg", "topk", "quantiles"];

/// What a use makes of a made-up value, from the plainest fault to the least likely.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    /// It takes it for NULL. This completes "so the call …".
    Misread(&'static str),
    /// It tests for the default, which is how ClickHouse's own users find a row with no match.
    TestForDefault,
    /// It puts it in a column of the result, and that has a default in it.
    Shown,
    Computed,
    /// It seldom gives anything else for a default than for NULL.
    Faint,
}

pub(super) struct Use<'a> {
    pub(super) role: Role,
    /// The SELECT that it is in.
    pub(super) block: BlockId,
    /// The SELECT with the join, and the optional source.
    pub(super) side: (BlockId, usize),
    /// As it is written, and that source's column. `None` for a `*`.
    pub(super) value: Option<(Subexpr<'a>, SourceColumn<'a>)>,
    /// What it is an argument of.
    pub(super) call: Option<Subexpr<'a>>,
}

pub(super) fn uses<'a>(resolver: &'a Resolver) -> Vec<Use<'a>> {
    let mut uses = Vec::new();
    for site in resolver.blocks.sites.iter().filter(|site| site.subexpr.name().is_some()) {
        let value = site.subexpr;
        let made_up = resolver.meanings(value).filter_map(|meaning| match meaning {
            Meaning::Column(column) if is_made_up(resolver, site, column) => Some(column),
            _ => None,
        });
        uses.extend(made_up.filter_map(|column| {
            Some(Use {
                role: role(resolver, site)?,
                block: value.block,
                side: (column.block, column.source),
                value: Some((value, column)),
                call: site.parent,
            })
        }));
    }
    for (id, block) in resolver.blocks.all.iter().enumerate() {
        for (index, source) in block.sources.iter().enumerate() {
            let takes = |star: &Option<&str>| star.is_none() || *star == source.written.qualifier();
            // No row of an anti join has a match, so its author wants none of that side's columns.
            let is_anti = source.join.strictness == Some(Strictness::Anti);
            if source.is_optional && !is_anti && block.stars.iter().any(takes) {
                let is_shown = !resolver.block(0).stars.is_empty()
                    && result::all_columns(resolver).has_default;
                let role = if is_shown { Role::Shown } else { Role::Faint };
                uses.push(Use { role, block: id, side: (id, index), value: None, call: None });
            }
        }
    }
    uses
}

fn is_made_up(resolver: &Resolver, site: &Site, column: SourceColumn) -> bool {
    let source = resolver.source(column);
    if !source.is_optional {
        return false;
    }
    let is_in_own_join = site.clause == SiteClause::On
        && source
            .join
            .on
            .as_ref()
            .is_some_and(|on| Subexpr::root(on, column.block).contains(site.subexpr));
    // An unqualified USING column takes its value from whichever side has one.
    let mut using = resolver.block(column.block).sources.iter().flat_map(BlockSource::using);
    let is_shared =
        matches!(site.subexpr.name(), Some((None, _))) && using.any(|it| it == column.name);
    !is_in_own_join && !is_shared && lacks_null(resolver, column)
}

/// Whether its type is not Nullable and could be, as far as can be told.
pub(super) fn lacks_null(resolver: &Resolver, column: SourceColumn) -> bool {
    let meanings = successors(Some(Meaning::Column(column)), |it| resolver.follow(*it));
    match meanings.take(MAX_DEPTH).last() {
        Some(Meaning::Column(origin)) => resolver
            .stored_type(origin)
            .is_none_or(|kind| !kind.has("Nullable") && kind.class().is_scalar()),
        Some(Meaning::Subexpr(origin)) => {
            let function = origin.function();
            !matches!(origin.expr, Expr::Array(_))
                && !NEED_NO_NULL.iter().any(|start| function.starts_with(start))
        }
        None => false,
    }
}

/// `None` if the use is right with a default, and would be no more so with NULL.
fn role(resolver: &Resolver, site: &Site) -> Option<Role> {
    let value = site.subexpr;
    let as_result = |item| match result::own_column(resolver, item) {
        Some(seen) if seen.has_default => Role::Shown,
        _ => Role::Faint,
    };
    let Some(call) = site.parent else { return Some(as_result(value)) };
    let (name, arguments) = (&*call.function(), call.arguments());
    let is_first = arguments.first().is_some_and(|first| std::ptr::eq(first.expr, value.expr));
    let other = arguments.get(usize::from(is_first)).copied();
    let meets_default = other.is_some_and(is_default);
    Some(match name {
        _ if site.clause == SiteClause::On => Role::Faint,
        "isnull" | "equals" if is_tested_both_ways(resolver, site) => return None,
        "isnull" => Role::Misread("is never true"),
        "isnotnull" => Role::Misread("is always true"),
        "coalesce" | "ifnull" | "nullif" if is_first && meets_default => return None,
        "coalesce" | "ifnull" if is_first => Role::Misread("never falls back"),
        "notequals" | "greater" if meets_default => return None,
        "notempty" => return None,
        "empty" => Role::TestForDefault,
        "equals" if meets_default => Role::TestForDefault,
        "equals" | "in" | "like" => Role::Faint,
        _ if is_first && SKIP_NULLS.contains(&name.trim_end_matches("if")) => {
            Role::Misread("includes those rows")
        }
        _ if is_first && PASS_ON.contains(&name) => as_result(call),
        _ => Role::Computed,
    })
}

/// As in `x IS NULL OR x = 0`, which is right either way.
fn is_tested_both_ways(resolver: &Resolver, site: &Site) -> bool {
    let value = site.subexpr;
    let either = resolver.blocks.around(site).nth(1).filter(|parent| parent.function() == "or");
    let sides = either.map(Subexpr::arguments).unwrap_or_default();
    let has = |function: &str| {
        sides.iter().any(|side| match &side.arguments()[..] {
            [tested, rest @ ..] => {
                side.function() == function
                    && tested.expr == value.expr
                    && rest.iter().copied().all(is_default)
            }
            [] => false,
        })
    };
    resolver.spend(sides.len()).is_some() && has("isnull") && has("equals")
}

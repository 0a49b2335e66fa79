//! Signs that a statement counts on a type's default, so that NULL in its place would break it.

use crate::{
    advice::traps::{
        blocks::Site,
        resolver::{Meaning, Resolver},
        subexpr::Subexpr,
    },
    sql::tree::Expr,
};

/// Picks out the expressions that can give a default.
pub(super) type IsValue<'a> = &'a dyn Fn(Subexpr) -> bool;

pub(super) fn is_default(subexpr: Subexpr) -> bool {
    let literal = match &subexpr.arguments()[..] {
        [only, ..] if subexpr.function().starts_with("to") || subexpr.function() == "cast" => *only,
        _ => subexpr,
    };
    literal.number() == Some(0.0)
        || literal.text().is_some_and(|text| {
            text.is_empty() || text.starts_with("1970-01-01") || text.starts_with("00000000-0000")
        })
}

/// Whether `subexpr` is such a value, or a name for one.
pub(super) fn stands_for(resolver: &Resolver, subexpr: Subexpr, is_value: IsValue) -> bool {
    resolver
        .meanings(subexpr)
        .any(|meaning| matches!(meaning, Meaning::Subexpr(it) if is_value(it)))
}

/// Whether the value goes into a test for which `is_test` holds, and never into one for NULL.
/// That is given each expression of the statement, with its function and arguments.
pub(super) fn has_test(
    resolver: &Resolver,
    is_value: IsValue,
    is_test: impl Fn(&Site, &str, &[Subexpr]) -> bool,
) -> Option<bool> {
    resolver.spend(resolver.blocks.sites.len())?;
    let mut is_tested = false;
    for site in &resolver.blocks.sites {
        match (&*site.subexpr.function(), &site.subexpr.arguments()[..]) {
            ("isnull", &[value]) if stands_for(resolver, value, is_value) => return Some(false),
            (function, arguments) => is_tested |= is_test(site, function, arguments),
        }
    }
    Some(is_tested)
}

/// As in `previous = 0`, which is how ClickHouse's own users find that there was no row.
pub(super) fn is_tested_for_default(resolver: &Resolver, is_value: IsValue) -> Option<bool> {
    let is_tested = |it: Subexpr| {
        let converted = it.arguments().first().copied().filter(|_| it.function().starts_with("to"));
        [it].into_iter().chain(converted).any(|it| stands_for(resolver, it, is_value))
    };
    has_test(resolver, is_value, |site, function, arguments| match (function, arguments) {
        ("empty", &[value]) => is_tested(value) && !leads_to_null(site),
        ("equals", &[value, other]) => {
            (is_default(other) || other.number() == Some(1970.0))
                && is_tested(value)
                && !leads_to_null(site)
        }
        _ => false,
    })
}

/// As in `CASE WHEN previous = 0 THEN NULL`, which guards a division and is right with NULL too.
fn leads_to_null(test: &Site) -> bool {
    let branches = test.parent.map(Subexpr::arguments).unwrap_or_default();
    let mut pairs = branches.windows(2);
    pairs.any(|it| std::ptr::eq(it[0].expr, test.subexpr.expr) && *it[1].expr == Expr::Null)
}

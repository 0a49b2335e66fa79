//! An estimate of distinct values beside an exact count, where the difference looks like duplicates.

use crate::{
    advice::{
        fix::Edit,
        traps::{
            blocks::Site,
            resolver::Resolver,
            result,
            rules::{Find, Rule},
            suspect::Suspect,
        },
    },
    sql::tree::Expr,
};

pub(in crate::advice::traps) const RULE: Rule =
    Rule { looks_for: "an estimate beside an exact count", find: Find::InExpression(find) };

/// Each function, and a number of values below which it is exact, but for rare collisions of hashes.
const ESTIMATES: [(&str, f64); 5] = [
    ("uniq", 10_000.0),
    ("uniqcombined", 4_000.0),
    ("uniqcombined64", 4_000.0),
    ("uniqtheta", 4_000.0),
    ("uniqhll12", 16.0),
];

/// Well over the error of any of them.
const NEAR: f64 = 0.1;

fn find(resolver: &Resolver, site: &Site) -> Option<Suspect> {
    let call = site.subexpr;
    let function = call.function();
    let (_, exact_below) = ESTIMATES.iter().find(|it| it.0 == function.trim_end_matches("if"))?;
    let own = result::own_column(resolver, call);
    let most = match own {
        Some(seen) => Some(seen.largest),
        None => result::rows_read(resolver).map(|rows| rows as f64),
    };
    resolver.spend(resolver.blocks.sites.len())?;
    let is_count = |other: &Site| {
        other.subexpr.block == call.block
            && ["count", "countif"].contains(&&*other.subexpr.function())
            // Two figures that are far apart are not taken to be about duplicates.
            && own.zip(result::own_column(resolver, other.subexpr)).is_none_or(|(estimate, count)| {
                (estimate.largest - count.largest).abs() < count.largest * NEAR
            })
    };
    if most.is_some_and(|most| most < *exact_below) || !resolver.blocks.sites.iter().any(is_count) {
        return None;
    }
    let note = format!(
        "`{}` is an estimate that may be off by 1% or more, so a small difference from a count shows nothing. uniqExact is exact.",
        call.quoted()
    );
    Some(Suspect::certain(note).fixed_by([Edit::expr(call.expr, |expr| {
        if let Expr::Call(call) = expr {
            call.name = if call.name.ends_with("If") { "uniqExactIf" } else { "uniqExact" }.into();
            call.parameters = None;
        }
    })]))
}

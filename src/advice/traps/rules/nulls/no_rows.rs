//! An aggregate of no rows, which gives 0, 1970 or NaN as if that were a value.

use crate::{
    advice::{
        fix::Edit,
        traps::{
            blocks::Site,
            probe::ProbeWriter,
            resolver::Resolver,
            result,
            rules::{Find, Rule, defaults::is_tested_for_default},
            subexpr::Subexpr,
            suspect::Suspect,
            type_class::{TypeClass, type_class},
        },
    },
    sql::{tree::Expr, vocabulary::listed},
};

pub(in crate::advice::traps) const RULE: Rule =
    Rule { looks_for: "an aggregate of no rows", find: Find::InExpression(find) };

#[rustfmt::skip]
const AGGREGATES: &[&str] = &[
    "min", "max", "sum", "avg", "any", "anylast", "argmin", "argmax", "median", "medianexact", "quantile",
    "quantileexact", "stddevpop", "stddevsamp", "stddev_pop", "stddev_samp", "varpop", "varsamp",
];

fn find(resolver: &Resolver, site: &Site) -> Option<Suspect> {
    let call = site.subexpr;
    let Expr::Call(written) = call.expr else { return None };
    let name = written.name.to_ascii_lowercase();
    let stem = name.strip_suffix("if").unwrap_or(&name);
    // Whoever writes sumIf expects a 0 where no row meets the condition.
    if !AGGREGATES.contains(&stem) || name == "sumif" || call.is_window() {
        return None;
    }
    let has_condition = stem != name || written.filter.is_some();
    if !has_condition && (!resolver.block(call.block).groups.is_empty() || has_rows(resolver, call))
    {
        return None;
    }
    let value = *call.arguments().first().filter(|_| !is_guarded(site, has_condition))?;
    let is_time = || matches!(type_class(resolver, value), TypeClass::Time | TypeClass::Day);
    let is_small = result::is_small(resolver);
    let is_suspect = match result::own_column(resolver, call) {
        Some(seen) => seen.has_default,
        // Arithmetic on a time in 1970 leaves no trace of it.
        None if (has_condition || is_small) && stem != "sum" && is_time() => true,
        None => is_small && result::all_columns(resolver).has_default,
    };
    if !is_suspect
        || resolver.type_of(value).is_some_and(|kind| kind.is_nullable())
        || is_tested_for_default(resolver, &|it| std::ptr::eq(it.expr, call.expr))?
    {
        return None;
    }
    let default = match stem {
        "sum" => "0",
        "min" | "max" | "any" | "anylast" | "argmin" | "argmax" if is_time() => "1970-01-01",
        "min" | "max" | "any" | "anylast" | "argmin" | "argmax" => "0 or ''",
        _ => "NaN",
    };
    let or_null = match written.name.split_at_checked(stem.len())? {
        (stem, "") => format!("{stem}OrNull"),
        (stem, _) => format!("{stem}OrNullIf"),
    };
    let note = format!(
        "Where `{}` has no rows to take, it gives {default}, which is no value in the data. {or_null} gives NULL.",
        call.quoted()
    );
    let suspect = Suspect::new(probe(resolver, call, has_condition), |evidence| {
        (!evidence.is_some_and(Suspect::has_rows)).then_some(note)
    });
    let suspect = suspect.fixed_by([Edit::rename(call.expr, or_null)]);
    let suspect = suspect.fixed_by(super::let_casts_pass(resolver));
    // A 0 is often real, but a time in 1970 is not.
    Some(if default == "1970-01-01" { suspect } else { suspect.if_rows_change() })
}

/// Counts the rows of one table that go into the call. A single one clears it, however many more
/// a run of the fix would have to read.
fn probe(resolver: &Resolver, call: Subexpr, has_condition: bool) -> Option<String> {
    let block = resolver.block(call.block);
    let [source] = &block.sources[..] else { return None };
    source.table().filter(|_| block.groups.is_empty())?;
    let mut writer = ProbeWriter::new(resolver, &[call.block], call)?;
    if has_condition {
        writer.keep_where(*call.arguments().last()?)?;
    }
    writer.finish(&["1".into()], ["count()", "0"])
}

/// Whether a count decides if it is used, as in `if(count() = 0, NULL, min(day))`.
fn is_guarded(site: &Site, has_condition: bool) -> bool {
    // A count of all the rows does not tell whether any meets a condition.
    let counts = |it: &Expr| match it {
        Expr::Call(call) if listed(&["count"], &call.name) => {
            let picks_rows = matches!(call.arguments[..], [Expr::Case(_) | Expr::Call(_)]);
            !has_condition || picks_rows || call.filter.is_some()
        }
        Expr::Call(call) => listed(&["countIf"], &call.name),
        _ => false,
    };
    let choice = site.parent.filter(|parent| parent.function() == "if");
    choice.is_some_and(|it| it.arguments().first().is_some_and(|test| test.expr.contains(counts)))
}

/// Whether another column of the result shows that the SELECT had rows.
fn has_rows(resolver: &Resolver, call: Subexpr) -> bool {
    resolver.block(call.block).items.iter().any(|item| {
        let function = item.function();
        (function == "count" || AGGREGATES.contains(&&*function))
            && result::own_column(resolver, *item).is_some_and(|seen| seen.largest > 0.0)
    })
}

//! A sum or average of 64-bit integers, whose total wraps round with no error.

use crate::advice::{
    fix::Edit,
    traps::{
        blocks::{MAX_DEPTH, Site},
        resolver::Resolver,
        result,
        rules::{Find, Rule},
        subexpr::Subexpr,
        suspect::Suspect,
        type_class::{TypeClass, type_class},
    },
};
use crate::sql::types::Class;

pub(in crate::advice::traps) const RULE: Rule =
    Rule { looks_for: "a sum that overflows 64 bits", find: Find::InExpression(find) };

/// A total that has wrapped may land anywhere in 64 bits, and so all but 1 in 1,000 are larger.
const LARGE: f64 = 1e16;
/// Stands in for the rows read, where the caller may not know them.
const MANY_ROWS: u64 = 10_000;

fn find(resolver: &Resolver, site: &Site) -> Option<Suspect> {
    let call = site.subexpr;
    let function = call.function();
    let stem = function.trim_end_matches("if").trim_end_matches("ornull");
    if !["sum", "avg"].contains(&stem) {
        return None;
    }
    let own = result::own_column(resolver, call);
    // Other columns may hint at large values, but that is too little to leave a large query in doubt.
    let around = result::column_around(resolver, call).filter(|_| !result::is_small(resolver));
    let largest = own.or(around).unwrap_or_else(|| result::all_columns(resolver)).largest;
    let quotients = resolver.blocks.around(site).filter(|it| it.function() == "divide");
    let divisors = Vec::from_iter(quotients.map(|it| constant(*it.arguments().get(1)?, MAX_DEPTH)));
    let mut scale: f64 = divisors.iter().flatten().map(|it| it.max(1.0)).product();
    // What is not the sum itself, nor that in other units, may be divided by the number of rows.
    let is_in_units = !divisors.is_empty() && divisors.iter().all(Option::is_some);
    if stem == "avg" || own.is_none() && !is_in_units {
        scale *= result::rows_read(resolver).unwrap_or(MANY_ROWS).max(1) as f64;
    }
    if largest * scale < LARGE {
        return None;
    }
    let value = *call.arguments().first()?;
    let is_wide = match resolver.type_of(value) {
        Some(kind) => matches!(kind.class(), Class::Integer { bits: 64, .. }),
        None => {
            !["toint128", "touint128"].contains(&&*value.function())
                && type_class(resolver, value) == TypeClass::Integer
        }
    };
    let note = format!(
        "`{}` adds up in 64 bits, and a larger total is wrapped round with no error. Give it toInt128({}).",
        call.quoted(),
        value.quoted()
    );
    is_wide.then(|| {
        Suspect::certain(note).fixed_by([Edit::wrap(value.expr, "toInt128")]).if_rows_change()
    })
}

/// A number as units are written, such as `1024 * 1024` or `pow(10, 9)`.
fn constant(subexpr: Subexpr, depth: usize) -> Option<f64> {
    let depth = depth.checked_sub(1)?;
    match (&*subexpr.function(), &subexpr.arguments()[..]) {
        ("multiply", &[left, right]) => Some(constant(left, depth)? * constant(right, depth)?),
        ("pow" | "power", &[base, exponent]) => Some(base.number()?.powf(exponent.number()?)),
        _ => subexpr.number(),
    }
}

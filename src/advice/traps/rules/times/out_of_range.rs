//! A date that its type cannot hold, and that silently becomes the nearest one that it can.

use std::ops::RangeInclusive;

use crate::{
    advice::{
        fix::Edit,
        traps::{
            blocks::Site,
            resolver::Resolver,
            rules::{Find, Rule},
            suspect::Suspect,
        },
    },
    sql::tree::Expr,
};

pub(in crate::advice::traps) const RULE: Rule =
    Rule { looks_for: "a date outside its type's range", find: Find::InExpression(find) };

/// The years of Date32 and DateTime64.
const WIDE_YEARS: RangeInclusive<u16> = 1900..=2299;

fn find(_: &Resolver, site: &Site) -> Option<Suspect> {
    let made = site.subexpr;
    let kind = match &*made.function() {
        "todate" | "date" => "Date".to_owned(),
        "todatetime" => "DateTime".to_owned(),
        "cast" => made.cast_type()?.under_own_names().name().to_owned(),
        _ => return None,
    };
    let [text] = made.arguments()[..] else { return None };
    let text = text.text()?.to_owned();
    let year: u16 = text.split_once('-')?.0.parse().ok()?;
    let (last_year, wider, precision) = match &*kind {
        "Date" => (2149, "toDate32", None),
        "DateTime" => (2106, "toDateTime64", Some(Expr::number(0))),
        _ => return None,
    };
    if (1970..=last_year).contains(&year) || !WIDE_YEARS.contains(&year) {
        return None;
    }
    let note = format!(
        "A {kind} holds only the years 1970 to {last_year}, so `{}` is another day. Use {wider}.",
        made.quoted()
    );
    Some(Suspect::certain(note).fixed_by([Edit::expr(made.expr, move |expr| {
        *expr =
            Expr::call(wider, [Expr::text(&text)].into_iter().chain(precision.clone()).collect());
    })]))
}

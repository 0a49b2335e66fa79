//! Casts to standard SQL's types of numbers, which keep fewer digits here than elsewhere.

use std::mem::take;

use super::rounding::nearest_decimal;
use crate::{
    advice::{
        fix::Edit,
        traps::{
            blocks::Site,
            resolver::{Meaning, Resolver},
            rules::{Find, Rule},
            subexpr::Subexpr,
            suspect::Suspect,
            type_class::{TypeClass, type_class},
        },
    },
    sql::{tree::Expr, types::Type, vocabulary::listed},
};

pub(in crate::advice::traps) const NARROW_TYPE: Rule =
    Rule { looks_for: "digits lost in a cast", find: Find::InExpression(narrow_type) };
pub(in crate::advice::traps) const NO_ROUNDING: Rule =
    Rule { looks_for: "a cast that does not round", find: Find::InExpression(no_rounding) };

fn narrow_type(_: &Resolver, site: &Site) -> Option<Suspect> {
    let (Expr::Cast(_, kind) | Expr::TextCast(_, kind)) = site.subexpr.expr else { return None };
    let (means, wider) = match kind.arguments() {
        None if kind.under_own_names().name() == "Decimal" => {
            ("Decimal(10, 0), which has no digits after the point", "Decimal(38, 10)")
        }
        None if kind.name().eq_ignore_ascii_case("float") => {
            ("Float32, which keeps about 7 digits", "Float64")
        }
        _ => return None,
    };
    let note = format!("In `{}`, the type means {means}. Cast to {wider}.", site.subexpr.quoted());
    let suspect = Suspect::certain(note).fixed_by([Edit::expr(site.subexpr.expr, move |expr| {
        if let Expr::Cast(_, kind) | Expr::TextCast(_, kind) = expr {
            **kind = Type::of(wider);
        }
    })]);
    // A cast that is compared for equality often converts a key, and keys are whole.
    let is_compared = site.parent.is_some_and(|parent| parent.function() == "equals");
    Some(if is_compared { suspect.if_rows_change() } else { suspect })
}

fn no_rounding(resolver: &Resolver, site: &Site) -> Option<Suspect> {
    let Expr::Cast(_, kind) = site.subexpr.expr else { return None };
    let value = *site.subexpr.arguments().first()?;
    let scale = match kind.under_own_names() {
        own if own.name() == "Decimal" && own.arguments().is_some() => own.number(1).unwrap_or(0),
        // A quotient is often cast in order to drop its fraction, but an average is not.
        _ if listed(&["int", "integer", "bigint", "smallint"], kind.name()) => {
            is_average(resolver, value).then_some(0)?
        }
        _ => return None,
    };
    let is_text = || resolver.type_of(value).is_some_and(|it| !it.class().is_number());
    let is_exact = match type_class(resolver, value) {
        TypeClass::Decimal(own) => own as usize <= scale,
        TypeClass::Unknown => value.text().is_some() || is_text(),
        _ => true,
    };
    if is_exact || scale >= super::rounding::SURE_DIGITS {
        return None;
    }
    let note = format!(
        "`{}` cuts off the digits that do not fit, and does not round. Round the value first.",
        site.subexpr.quoted()
    );
    Some(Suspect::certain(note).fixed_by([Edit::expr(value.expr, move |value| {
        *value = Expr::call("round", vec![nearest_decimal(take(value)), Expr::number(scale)]);
    })]))
}

fn is_average(resolver: &Resolver, value: Subexpr) -> bool {
    matches!(resolver.origin(value), Meaning::Subexpr(it) if it.function().starts_with("avg"))
}

#[cfg(test)]
mod tests {
    use crate::advice::traps::testing::RuleTest;

    const TABLES: &[&str] = &["t(n UInt8, f Float64, d Decimal(9, 2), s String)"];

    #[test]
    fn a_type_of_clickhouses_own_or_with_its_digits_is_meant() {
        let rule = RuleTest { rule: super::NARROW_TYPE, tables: TABLES };
        assert_eq!(
            rule.fix("SELECT CAST(n AS numeric), CAST(n AS FLOAT) FROM t").unwrap(),
            "SELECT CAST(n AS Decimal(38, 10)), CAST(n AS Float64) FROM t"
        );
        assert_eq!(
            rule.fix("SELECT rank() OVER (ORDER BY f::numeric) FROM t").unwrap(),
            "SELECT rank() OVER (ORDER BY CAST(f AS Decimal(38, 10))) FROM t"
        );
        assert!(!rule.suspects("SELECT n::Float32, n::numeric(9, 0) FROM t"));
    }

    #[test]
    fn only_a_value_with_more_digits_than_the_type_needs_rounding() {
        let rule = RuleTest { rule: super::NO_ROUNDING, tables: TABLES };
        for (cast, is_trap) in [
            ("f::numeric(9, 2)", true),
            ("d::numeric(9, 1)", true),
            ("avg(n)::int", true),
            ("d::numeric(9, 2)", false),
            ("n::numeric(9, 2)", false),
            ("s::numeric(9, 2)", false),
            ("(n / 10)::int", false),
        ] {
            assert_eq!(rule.suspects(&format!("SELECT {cast} FROM t")), is_trap, "{cast}");
        }
    }
}

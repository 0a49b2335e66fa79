//! Rounding of floats, which takes a half to the even neighbour, and division that was meant to round down.

use std::mem::take;

use crate::{
    advice::{
        fix::Edit,
        traps::{
            blocks::Site,
            resolver::Resolver,
            result,
            rules::{Find, Rule},
            subexpr::Subexpr,
            suspect::Suspect,
            type_class::{TypeClass, type_class},
        },
    },
    sql::tree::{Expr, Operator},
};

pub(in crate::advice::traps) const HALF_TO_EVEN: Rule =
    Rule { looks_for: "halves that are rounded down", find: Find::InExpression(half_to_even) };
pub(in crate::advice::traps) const WHOLE_DIVISION: Rule = Rule {
    looks_for: "division that keeps its fraction",
    find: Find::InExpression(whole_division),
};

/// How many digits after the point of a float of everyday size are beyond doubt.
pub(super) const SURE_DIGITS: usize = 9;

/// A conversion cuts digits off, and so would make 0.28999… of the float 0.29.
pub(super) fn nearest_decimal(value: Expr) -> Expr {
    let decimal = Expr::call("toDecimal128", vec![value, Expr::number(SURE_DIGITS + 3)]);
    Expr::call("round", vec![decimal, Expr::number(SURE_DIGITS)])
}

fn half_to_even(resolver: &Resolver, site: &Site) -> Option<Suspect> {
    // A figure from many rows is seldom exactly a half, so that is not worth a second run.
    if site.subexpr.function() != "round" || !result::is_small(resolver) {
        return None;
    }
    let arguments = site.subexpr.arguments();
    let digits = arguments.get(1).map_or(Some(0.0), |it| it.number())?;
    let value = *arguments.first().filter(|_| digits < SURE_DIGITS as f64)?;
    let is_decimal = value.function() == "round"
        || value.function().starts_with("todecimal")
        || value.cast_type().is_some_and(|kind| kind.under_own_names().name() == "Decimal");
    // A Float32 has too few digits to tell whether it stands for a half.
    if is_decimal
        || type_class(resolver, value) != TypeClass::Unknown
        || resolver.type_of(value).is_some_and(|kind| kind.unwrapped().name() == "Float32")
    {
        return None;
    }
    let note = format!(
        "`{}` rounds a float, so it can take a half down, as in round(2.5) = 2. A Decimal's halves go away from zero.",
        site.subexpr.quoted()
    );
    let edits = [
        Edit::expr(value.expr, |value| *value = nearest_decimal(take(value))),
        // The conversion alone can give 0.5699999 for 0.57.
        Edit::expr(site.subexpr.expr, move |rounded| {
            let float = Expr::call("toFloat64", vec![take(rounded)]);
            *rounded = Expr::call("round", vec![float, Expr::number(digits)]);
        }),
    ];
    Some(Suspect::certain(note).fixed_by(edits).if_rows_change())
}

/// The fraction is usually wanted. It is not in `x / 10 * 10`, which would be `x`, or in `x / 60 % 60`.
fn whole_division(resolver: &Resolver, site: &Site) -> Option<Suspect> {
    let division = Some(site.subexpr).filter(|it| it.function() == "divide")?;
    let [dividend, divisor] = division.arguments()[..] else { return None };
    let parent = site.parent?;
    let is_divisor = |it: &Subexpr| it.expr == divisor.expr && !std::ptr::eq(it.expr, divisor.expr);
    let is_meant = match parent.expr {
        Expr::Binary(_, Operator::Multiply, _) => parent.arguments().iter().any(is_divisor),
        Expr::Binary(left, Operator::Modulo, _) => std::ptr::eq(left.core(), division.expr),
        _ => false,
    };
    let is_integer = |it: Subexpr| type_class(resolver, it) == TypeClass::Integer;
    if !is_meant || divisor.number().is_none() || !is_integer(divisor) || !is_integer(dividend) {
        return None;
    }
    let note =
        format!("`{}` keeps its fraction, even of integers. intDiv drops it.", division.quoted());
    Some(Suspect::certain(note).fixed_by([Edit::expr(division.expr, |expr| {
        *expr = Expr::call("intDiv", expr.operands());
    })]))
}

#[cfg(test)]
mod tests {
    use crate::advice::traps::testing::RuleTest;

    #[test]
    fn division_is_whole_only_where_a_fraction_would_make_no_sense() {
        let rule = RuleTest { rule: super::WHOLE_DIVISION, tables: &["t(n UInt32, f Float64)"] };
        assert_eq!(
            rule.fix("SELECT n / 10 * 10, n / 60 % 60 FROM t").unwrap(),
            "SELECT intDiv(n, 10) * 10, intDiv(n, 60) % 60 FROM t"
        );
        assert!(!rule.suspects("SELECT n / 10, n / 10 * 100, f / 10 * 10, count() / 2 FROM t"));
    }
}

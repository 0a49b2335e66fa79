//! Decimal division, which keeps only as many digits as its dividend has.

use crate::advice::fix::Edit;
use crate::advice::traps::rules::{Find, Rule};
use crate::advice::traps::{
    blocks::Site,
    resolver::{Meaning, Resolver},
    subexpr::Subexpr,
    suspect::Suspect,
    type_class::{TypeClass, type_class},
};

/// With this many digits, a ratio makes a percentage with two.
const ENOUGH_DIGITS: f64 = 4.0;

pub(in crate::advice::traps) const RULE: Rule =
    Rule { looks_for: "digits lost in Decimal division", find: Find::InExpression(find) };

fn find(resolver: &Resolver, site: &Site) -> Option<Suspect> {
    if site.subexpr.function() != "divide" {
        return None;
    }
    let [dividend, divisor] = site.subexpr.arguments()[..] else { return None };
    let TypeClass::Decimal(scale) = type_class(resolver, dividend) else { return None };
    let outer_function = site.parent.map(Subexpr::function).unwrap_or_default();
    let wants_more = outer_function == "round"
        && site.parent?.arguments().get(1).and_then(|it| it.number()) > Some(f64::from(scale));
    let is_short = f64::from(scale) + digits_gained(resolver, dividend) < ENOUGH_DIGITS;
    let is_harmful = match type_class(resolver, divisor) {
        TypeClass::Decimal(_) => is_short,
        // An amount shared out is as precise as the amount, unless the loss is then multiplied.
        TypeClass::Integer => is_short && ["multiply", "sum", "avg"].contains(&&*outer_function),
        _ => return None,
    };
    (is_harmful || wants_more).then(|| {
        Suspect::certain(format!(
            "`{}` divides a Decimal, so it keeps {scale} digits after the point and drops the rest, without rounding. Divide toFloat64({}) instead.",
            site.subexpr.quoted(),
            dividend.quoted(),
        ))
        .fixed_by([Edit::wrap(dividend.expr, "toFloat64")])
    })
}

/// Multiplying by 100 before dividing keeps two more digits.
fn digits_gained(resolver: &Resolver, dividend: Subexpr) -> f64 {
    match resolver.origin(dividend) {
        Meaning::Subexpr(product) if product.function() == "multiply" => {
            let factors = product.arguments().into_iter().filter_map(Subexpr::number);
            factors.map(|factor| factor.abs().log10()).sum()
        }
        _ => 0.0,
    }
}

#[cfg(test)]
mod tests {
    use crate::advice::traps::testing::RuleTest;

    const RULE: RuleTest = RuleTest {
        rule: super::RULE,
        tables: &["orders(total Decimal(18, 2), tax Decimal(18, 2), rate Decimal(9, 6), n UInt8)"],
    };

    #[test]
    fn the_fix_divides_floats() {
        assert_eq!(
            RULE.fix("SELECT tax / total, (tax + 1) / total AS r FROM orders").unwrap(),
            "SELECT toFloat64(tax) / total, (toFloat64(tax + 1)) / total AS r FROM orders"
        );
    }

    #[test]
    fn the_note_quotes_the_division_as_it_was_written() {
        assert_eq!(
            RULE.note("SELECT sum(total - tax * n) / sum(total) FROM orders").unwrap(),
            "`sum(total - tax * n) / sum(total)` divides a Decimal, so it keeps 2 digits after the point and drops the rest, without rounding. Divide toFloat64(sum(total - tax * n)) instead."
        );
    }

    #[test]
    fn a_very_long_expression_is_quoted_in_part() {
        let sql = format!("SELECT tax / nullIf(total, 0{}) FROM orders", " + 1".repeat(480));
        assert!(RULE.note(&sql).unwrap().contains("…` divides a Decimal"));
    }

    #[test]
    fn a_decimal_is_followed_through_aliases_and_subqueries() {
        for sql in [
            "SELECT sum(tax) AS t, sum(total) AS total, t / total FROM orders",
            "WITH (SELECT sum(total) FROM orders) AS total SELECT tax / total FROM orders",
            "WITH s AS (SELECT * FROM orders) SELECT divide(tax, total) FROM s",
            "SELECT CAST(n, 'Decimal(9, 1)') / 3::Decimal(9, 1) FROM orders",
            "SELECT round(sum(total) / count(), 4) FROM orders",
            "SELECT sum(total / n) FROM orders",
            "SELECT tax / total FROM (SELECT * EXCEPT (n) FROM orders)",
        ] {
            assert!(RULE.suspects(sql), "{sql}");
        }
    }

    #[test]
    fn a_division_that_keeps_enough_digits_is_no_trap() {
        for sql in [
            "SELECT toFloat64(tax) / total FROM orders",
            "SELECT 100 * tax / total FROM orders",
            "SELECT rate / total FROM orders",
            "SELECT tax / total FROM (SELECT * REPLACE (toFloat64(tax) AS tax) FROM orders)",
            "SELECT sum(total) / count() FROM orders",
        ] {
            assert!(!RULE.suspects(sql), "{sql}");
        }
    }
}

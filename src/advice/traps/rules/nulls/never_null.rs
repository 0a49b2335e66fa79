//! A test for NULL in a column that cannot hold one, and so stores a missing value as its default.

use crate::{
    advice::{
        fix::Edit,
        traps::{
            blocks::Site,
            probe::ProbeWriter,
            resolver::{Meaning, Resolver},
            rules::{Find, Rule},
            subexpr::Subexpr,
            suspect::Suspect,
        },
    },
    sql::{
        tree::{Expr, Operator},
        types::Class,
    },
};

pub(in crate::advice::traps) const RULE: Rule =
    Rule { looks_for: "a test for NULL that no row can meet", find: Find::InExpression(find) };

fn find(resolver: &Resolver, site: &Site) -> Option<Suspect> {
    let test = site.subexpr;
    let (effect, operator) = match &*test.function() {
        "isnull" => ("never", Operator::Equal),
        "isnotnull" => ("always", Operator::NotEqual),
        _ => return None,
    };
    let [value] = test.arguments()[..] else { return None };
    if is_tested_again(resolver, site, value)? || may_gain_nulls(resolver, value) {
        return None;
    }
    let kind = resolver.type_of(value).filter(|kind| !kind.is_nullable())?;
    // A 0 is often a real number, so whether it means "missing" is for the author to say.
    let (shown, default, is_mechanical) = match kind.class() {
        Class::String => ("''", Expr::text(""), true),
        Class::Date { .. } => ("1970-01-01", Expr::text("1970-01-01"), true),
        class if class.is_time() => ("1970-01-01", Expr::number(0), true),
        class if class.is_number() && operator == Operator::Equal => ("0", Expr::number(0), false),
        _ => return None,
    };
    let note = format!(
        "`{}` is not Nullable, so `{}` is {effect} true. A missing value is stored as {shown}, and some rows hold that.",
        value.quoted(),
        test.quoted()
    );
    let mut writer = ProbeWriter::new(resolver, &[test.block], test)?;
    let is_default = format!("({}) = {default}", writer.write(value)?.sql);
    let probe = writer.finish(&[is_default], ["countIf(_v0)", "count()"]);
    let edit = Edit::expr(test.expr, move |expr| {
        if let Some(value) = expr.operands().pop() {
            *expr = Expr::Binary(value.into(), operator, default.clone().into());
        }
    });
    let write_note = |evidence| Suspect::has_rows(evidence?).then_some(note);
    Some(Suspect::new(probe, write_note).fixed_by(is_mechanical.then_some(edit)))
}

/// As in `x IS NULL OR x = ''`, where the author has thought of the default.
fn is_tested_again(resolver: &Resolver, site: &Site, value: Subexpr) -> Option<bool> {
    let parent = site.parent.filter(|parent| ["or", "and"].contains(&&*parent.function()));
    let sides = parent.map(Subexpr::arguments).unwrap_or_default();
    resolver.spend(sides.len())?;
    Some(sides.iter().filter(|side| side.expr.contains(|it| it == value.expr)).count() > 1)
}

/// An outer join, a union or a ROLLUP on the way can put a NULL in its place.
fn may_gain_nulls(resolver: &Resolver, value: Subexpr) -> bool {
    resolver.meanings(value).any(|meaning| match meaning {
        Meaning::Column(column) => {
            let source = resolver.source(column);
            source.is_optional || source.block.is_some_and(|it| resolver.block(it).is_reduced)
        }
        Meaning::Subexpr(subexpr) => matches!(subexpr.expr, Expr::Subquery(_)),
    })
}

#[cfg(test)]
mod tests {
    use crate::advice::traps::testing::RuleTest;

    const RULE: RuleTest =
        RuleTest { rule: super::RULE, tables: &["t(s String, n UInt8, maybe Nullable(String))"] };

    #[test]
    fn the_note_needs_rows_that_hold_the_default() {
        let sql = "SELECT count() FROM t WHERE s IS NULL";
        let fixed = RULE.fix_given(sql, Some((3.0, 9.0)));
        assert_eq!(fixed.unwrap(), "SELECT count() FROM t WHERE s = ''");
        assert_eq!(RULE.note_given(sql, (0.0, 9.0)), None);
        let of_number = "SELECT count() FROM t WHERE n IS NULL";
        assert!(RULE.note_given(of_number, (3.0, 9.0)).unwrap().contains("stored as 0"));
        assert_eq!(RULE.fix_given(of_number, Some((3.0, 9.0))), None);
    }

    #[test]
    fn a_value_that_can_be_null_is_no_trap() {
        for sql in [
            "SELECT maybe IS NULL, s IS NULL OR s = '', n IS NOT NULL FROM t",
            "SELECT b.s IS NULL FROM t a LEFT JOIN t b USING n",
            "SELECT s IS NULL FROM (SELECT s FROM t UNION ALL SELECT NULL)",
        ] {
            assert!(!RULE.suspects(sql), "{sql}");
        }
    }
}

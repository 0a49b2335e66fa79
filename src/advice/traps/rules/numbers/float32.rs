//! A Float32 compared with a number that it cannot hold.

use crate::advice::{
    fix::Edit,
    traps::{
        blocks::Site,
        probe::ProbeWriter,
        resolver::Resolver,
        rules::{Find, Rule},
        subexpr::Subexpr,
        suspect::Suspect,
    },
};

pub(in crate::advice::traps) const RULE: Rule = Rule {
    looks_for: "a Float32 compared with a decimal fraction",
    find: Find::InExpression(find),
};

/// A longer list is a program's, which took the values from the column.
const MAX_NUMBERS: usize = 16;

fn find(resolver: &Resolver, site: &Site) -> Option<Suspect> {
    let function = site.subexpr.function();
    let (value, mut numbers) = match (&*function, &site.subexpr.arguments()[..]) {
        ("in" | "notin", &[value, set]) => (value, set.members()),
        ("between", &[value, low, high]) => (value, vec![low, high]),
        (
            "equals" | "notequals" | "less" | "lessorequals" | "greater" | "greaterorequals",
            &[left, right],
        ) => match left.number() {
            Some(_) => (right, vec![left]),
            None => (left, vec![right]),
        },
        _ => return None,
    };
    numbers.retain(|it| it.number().is_some_and(|number| f64::from(number as f32) != number));
    let number = numbers.first().filter(|_| numbers.len() <= MAX_NUMBERS)?.quoted();
    if resolver.type_of(value)?.unwrapped().name() != "Float32" {
        return None;
    }
    let note = format!(
        "`{}` is a Float32, and its nearest value to {number} is not equal to the Float64 {number}. Compare it with toFloat32({number}).",
        value.quoted()
    );
    let suspect = Suspect::if_any_row(probe(resolver, site.subexpr, value, &numbers), note);
    Some(suspect.fixed_by(numbers.iter().map(|number| Edit::wrap(number.expr, "toFloat32"))))
}

/// Counts the rows that hold one of the numbers.
fn probe(
    resolver: &Resolver,
    test: Subexpr,
    value: Subexpr,
    numbers: &[Subexpr],
) -> Option<String> {
    let mut writer = ProbeWriter::new(resolver, &[test.block], test)?;
    let value = writer.write(value)?.sql;
    let tests: Vec<_> = numbers.iter().map(|it| format!("_v0 = toFloat32({})", it.expr)).collect();
    writer.finish(&[value], [&format!("countIf({})", tests.join(" OR ")), "count()"])
}

#[cfg(test)]
mod tests {
    use crate::advice::traps::testing::RuleTest;

    const RULE: RuleTest = RuleTest { rule: super::RULE, tables: &["t(f Float32, d Float64)"] };

    #[test]
    fn only_the_numbers_that_a_float32_cannot_hold_are_converted() {
        assert_eq!(
            RULE.fix("SELECT f IN (0.1, 0.5), 0.7 >= f FROM t").unwrap(),
            "SELECT f IN (toFloat32(0.1), 0.5), toFloat32(0.7) >= f FROM t"
        );
        assert!(!RULE.suspects("SELECT f = 0.25, f > 3, d = 0.1 FROM t"));
    }
}

//! Days of the week numbered as another database numbers them.

use crate::{
    advice::{
        fix::Edit,
        traps::{
            blocks::Site,
            resolver::{Meaning, Resolver},
            rules::{Find, Rule},
            subexpr::Subexpr,
            suspect::Suspect,
        },
    },
    sql::tree::Expr,
};

pub(in crate::advice::traps) const RULE: Rule =
    Rule { looks_for: "days of the week", find: Find::InExpression(find) };

/// The modes of `toDayOfWeek` in which Sunday is 0, as in PostgreSQL, and 1, as in MySQL.
const SUNDAY_IS_0: u8 = 2;
const SUNDAY_IS_1: u8 = 3;

fn find(resolver: &Resolver, site: &Site) -> Option<Suspect> {
    let (day, numbers, is_sunday_named) = compared(site.subexpr)?;
    let mut numbers: Vec<_> = numbers.iter().filter_map(|it| it.number()).collect();
    numbers.sort_by(f64::total_cmp);
    let is_range = site.subexpr.function() == "between";
    let mode = match numbers[..] {
        [0.0, 6.0] if is_range => None,
        [1.0, 7.0] if is_range => return None,
        [0.0, 6.0] => Some(SUNDAY_IS_0),
        [1.0, 7.0] => Some(SUNDAY_IS_1),
        // Elsewhere 0 may be Sunday or Monday.
        [0.0, ..] => is_sunday_named.then_some(SUNDAY_IS_0),
        _ => return None,
    };
    let Meaning::Subexpr(call) = resolver.origin(day) else { return None };
    if !["todayofweek", "dayofweek"].contains(&&*call.function()) || call.arguments().len() != 1 {
        return None;
    }
    let advice = match mode {
        Some(mode) => {
            format!("For a week that starts on Sunday, give it {mode} as its second argument.")
        }
        None => "To count from 0, give it a second argument: 1 to start on Monday, or 2 on Sunday."
            .into(),
    };
    let note = format!("`{}` runs from 1 for Monday to 7 for Sunday. {advice}", call.quoted());
    // Under ClickHouse's own name for the function, 1 and 7 may well mean Monday and Sunday.
    let mode = mode.filter(|mode| *mode != SUNDAY_IS_1 || call.function() == "dayofweek");
    Some(Suspect::certain(note).fixed_by(mode.map(|mode| {
        Edit::expr(call.expr, move |expr| {
            // Several comparisons may lead to one call, through its alias.
            if let Expr::Call(call) = expr {
                call.arguments.truncate(1);
                call.arguments.push(Expr::number(mode));
            }
        })
    })))
}

/// A value, what it is compared with, and whether a CASE says that 0 is Sunday.
fn compared(subexpr: Subexpr) -> Option<(Subexpr, Vec<Subexpr>, bool)> {
    let arguments = || subexpr.arguments();
    if let Expr::Case(case) = subexpr.expr
        && case.subject.is_some()
    {
        let arguments = arguments();
        let branches = arguments.get(1..)?.chunks_exact(2);
        let is_sunday = |text: &str| text.to_ascii_lowercase().starts_with("sun");
        let names_sunday =
            |it: &[Subexpr]| it[0].number() == Some(0.0) && it[1].text().is_some_and(is_sunday);
        let numbers = branches.clone().map(|branch| branch[0]).collect::<Vec<_>>();
        let has_zero = numbers.iter().any(|it| it.number() == Some(0.0));
        return has_zero.then(|| (arguments[0], numbers, branches.clone().any(names_sunday)));
    }
    match (&*subexpr.function(), &arguments()[..]) {
        ("equals" | "notequals", &[day, number]) => Some((day, vec![number], false)),
        ("in" | "notin", &[day, set]) => Some((day, set.members(), false)),
        ("between", &[day, low, high]) => Some((day, vec![low, high], false)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use crate::advice::traps::testing::RuleTest;

    const RULE: RuleTest = RuleTest { rule: super::RULE, tables: &[] };

    #[test]
    fn only_a_weekend_or_a_named_sunday_shows_which_numbering_is_meant() {
        for (sql, fixed) in [
            ("SELECT toDayOfWeek(t) IN (6, 0)", Some("SELECT toDayOfWeek(t, 2) IN (6, 0)")),
            ("SELECT dayofweek(t) NOT IN (1, 7)", Some("SELECT dayofweek(t, 3) NOT IN (1, 7)")),
            (
                "SELECT CASE toDayOfWeek(t) WHEN 0 THEN 'Sun' END",
                Some("SELECT CASE toDayOfWeek(t, 2) WHEN 0 THEN 'Sun' END"),
            ),
            ("SELECT toDayOfWeek(t) IN (1, 7)", None),
            ("SELECT toDayOfWeek(t) AS d WHERE d = 0", None),
            ("SELECT toDayOfWeek(t) BETWEEN 0 AND 4", None),
        ] {
            assert!(RULE.suspects(sql), "{sql}");
            assert_eq!(RULE.fix(sql).as_deref(), fixed);
        }
        for sql in ["toDayOfWeek(t) IN (6, 7)", "toDayOfWeek(t, 2) = 0", "toHour(t) IN (0, 6)"] {
            assert!(!RULE.suspects(&format!("SELECT {sql}")), "{sql}");
        }
    }
}

//! Epoch milliseconds, or a finer unit, taken for seconds.

use std::ops::Range;

use crate::advice::traps::rules::{Find, Rule};
use crate::{
    advice::traps::{
        blocks::{MAX_DEPTH, Site},
        resolver::{Meaning, Resolver, SourceColumn},
        subexpr::Subexpr,
        suspect::Suspect,
        type_class::{PICKS, TypeClass, type_class},
    },
    advice::{findings::Finding, fix::Edit},
    sql::{
        quote,
        tree::{Expr, Operator},
        types::Class,
    },
};

/// A column has one unit throughout, so a few rows show it.
const PROBED_ROWS: u64 = 1_000;
/// From 1990 to 2100.
const PLAUSIBLE_SECONDS: Range<f64> = 6.3e8..4.1e9;
/// Each unit, how many make a second, and the ending of ClickHouse's functions for it.
const UNITS: [(&str, f64, &str); 3] =
    [("milliseconds", 1e3, "Milli"), ("microseconds", 1e6, "Micro"), ("nanoseconds", 1e9, "Nano")];
const TAKE_WHOLE_SECONDS: &[&str] = &["fromunixtimestamp", "from_unixtime", "minus"];
const READ_SECONDS: &[&str] =
    &["todatetime", "todatetime64", "todate", "todate32", "fromunixtimestamp", "from_unixtime"];

pub(in crate::advice::traps) const RULE: Rule =
    Rule { looks_for: "milliseconds taken for seconds", find: Find::InExpression(find) };

fn find(resolver: &Resolver, site: &Site) -> Option<Suspect> {
    let (value, column) = taken_for_seconds(resolver, site.subexpr)?;
    let probe = format!(
        "SELECT toFloat64(ifNull(min(_v), 0)), toFloat64(ifNull(max(_v), 0)), count() FROM (SELECT {} AS _v FROM {} LIMIT {PROBED_ROWS}) WHERE _v > 0",
        quote::name(column.name),
        resolver.source(column).table()?,
    );
    let name = column.name.to_owned();
    let call = site.subexpr.quoted();
    let keeps_fraction = !TAKE_WHOLE_SECONDS.contains(&&*site.subexpr.function());
    let edits = UNITS.map(|(_, per_second, _)| {
        Edit::expr(value.expr, move |expr| {
            let operands = [std::mem::take(expr), Expr::number(per_second)];
            *expr = match (keeps_fraction, operands) {
                (true, [value, by]) => Expr::Binary(value.into(), Operator::Divide, by.into()),
                (false, operands) => Expr::call("intDiv", operands.into()),
            }
        })
    });
    Some(Suspect::judged(Some(probe), move |evidence| {
        let (least, most) = evidence?.values;
        let fits = |per_second: f64| {
            [least, most].iter().all(|value| PLAUSIBLE_SECONDS.contains(&(value / per_second)))
        };
        let mut units = UNITS.iter().zip(edits);
        let ((unit, _, ending), edit) = units.find(|((_, per_second, _), _)| fits(*per_second))?;
        Some(Finding::new(format!(
            "`{name}` holds epoch {unit} (about {most:.2e}), but `{call}` takes it for seconds. Convert it with fromUnixTimestamp64{ending}(toInt64({name}))."
        )).fixed_by([edit]))
    }))
}

/// What `subexpr` compares with seconds, or converts as if it held them, and the wide column behind it.
fn taken_for_seconds<'a>(
    resolver: &'a Resolver,
    subexpr: Subexpr<'a>,
) -> Option<(Subexpr<'a>, SourceColumn<'a>)> {
    let wide = |value| Some((value, wide_integer(resolver, value)?));
    let against = |value: Subexpr<'a>, bound: Subexpr| {
        is_seconds(resolver, bound, MAX_DEPTH).then(|| wide(value)).flatten()
    };
    let gives_time = || matches!(type_class(resolver, subexpr), TypeClass::Time | TypeClass::Day);
    match (&*subexpr.function(), &subexpr.arguments()[..]) {
        ("less" | "lessorequals" | "greater" | "greaterorequals" | "minus", &[left, right]) => {
            against(left, right).or_else(|| against(right, left))
        }
        ("between", &[value, start, end]) => against(value, start).or_else(|| against(value, end)),
        ("cast", &[value, ..]) if gives_time() => wide(value),
        (name, &[value, ..]) if READ_SECONDS.contains(&name) => wide(value),
        _ => None,
    }
}

/// The stored column that gives `subexpr` its value, if it is wide enough for milliseconds.
fn wide_integer<'a>(resolver: &'a Resolver, mut subexpr: Subexpr<'a>) -> Option<SourceColumn<'a>> {
    loop {
        resolver.spend(1)?;
        match resolver.origin(subexpr) {
            Meaning::Column(column) => {
                let class = resolver.stored_type(column)?.class();
                return matches!(class, Class::Integer { bits: 64.., .. }).then_some(column);
            }
            Meaning::Subexpr(call) => {
                let name = &*call.function();
                let keeps_value = PICKS.contains(&name) || ["toint64", "touint64"].contains(&name);
                subexpr = *call.arguments().first().filter(|_| keeps_value)?;
            }
        }
    }
}

/// Whether it is a time, or a number of seconds since 1970, by its own text.
fn is_seconds(resolver: &Resolver, subexpr: Subexpr, depth: usize) -> bool {
    let Meaning::Subexpr(subexpr) = resolver.origin(subexpr) else { return false };
    let Some(depth) = depth.checked_sub(1) else { return false };
    if let Some(number) = subexpr.number() {
        return PLAUSIBLE_SECONDS.contains(&number);
    }
    match (&*subexpr.function(), &subexpr.arguments()[..]) {
        ("tounixtimestamp" | "unix_timestamp", _) => true,
        ("plus" | "minus" | "touint32" | "touint64" | "toint64", &[first, ..]) => {
            is_seconds(resolver, first, depth)
        }
        // Only their columns' types could tell, and those would cost a look-up.
        ("multiply" | "divide", _) => false,
        (name, _) if PICKS.contains(&name) || name.starts_with("sum") || subexpr.is_window() => {
            false
        }
        _ => type_class(resolver, subexpr) == TypeClass::Time,
    }
}

#[cfg(test)]
mod tests {
    use crate::advice::traps::testing::RuleTest;

    const RULE: RuleTest =
        RuleTest { rule: super::RULE, tables: &["logs(ms UInt64, secs UInt32)"] };
    const TRAP: &str = "SELECT count() FROM logs WHERE ms > now() - INTERVAL 1 DAY";

    #[test]
    fn the_columns_values_tell_its_unit() {
        assert_eq!(
            RULE.note_given(TRAP, (1.7e12, 1.71e12)).unwrap(),
            "`ms` holds epoch milliseconds (about 1.71e12), but `ms > now() - INTERVAL 1 DAY` takes it for seconds. Convert it with fromUnixTimestamp64Milli(toInt64(ms))."
        );
        assert!(RULE.note_given(TRAP, (1.7e18, 1.71e18)).unwrap().contains("nanoseconds"));
        assert_eq!(RULE.note_given(TRAP, (1.7e9, 1.71e9)), None);
        assert_eq!(RULE.note_given(TRAP, (5.0, 1.71e12)), None);
        assert_eq!(RULE.note(TRAP), None);
    }

    #[test]
    fn the_probe_reads_the_stored_column() {
        let probe = RULE.probe("WITH e AS (SELECT ms AS t FROM logs) SELECT toDate(max(t)) FROM e");
        assert!(probe.contains("(SELECT ms AS _v FROM logs LIMIT 1000)"), "{probe}");
    }

    #[test]
    fn only_a_wide_column_that_is_taken_for_seconds_is_a_trap() {
        for (expression, is_trap) in [
            ("CAST(ms AS DateTime)", true),
            ("ms BETWEEN 1709251200 AND 1709337600", true),
            ("toUnixTimestamp(now()) - 3600 < ms", true),
            ("toDateTime(secs)", false),
            ("toDateTime(intDiv(ms, 1000))", false),
            ("ms > toUnixTimestamp(now()) * 1000", false),
            ("ms < 1709337600000", false),
        ] {
            let sql = format!("SELECT {expression} FROM logs");
            assert_eq!(RULE.suspects(&sql), is_trap, "{expression}");
        }
    }
}

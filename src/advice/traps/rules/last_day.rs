//! A range of times that ends at its last day's midnight.

use chrono::NaiveDate;

use super::{Find, Rule};
use crate::{
    advice::traps::{
        blocks::Site,
        probe::{Fragment, ProbeWriter},
        resolver::{Meaning, Resolver},
        subexpr::Subexpr,
        suspect::Suspect,
        type_class::{TypeClass, type_class},
    },
    sql::{tree::Expr, vocabulary::listed},
};

/// Functions whose result is a day that a range is meant to include.
const LAST_DAYS: &[&str] = &[
    "today",
    "yesterday",
    "current_date",
    "tolastdayofmonth",
    "tolastdayofweek",
    "last_day",
    "makedate",
];
/// Functions that give midnight if their first argument is a day.
#[rustfmt::skip]
const CONVERSIONS: &[&str] = &[
    "todate", "todate32", "date", "todatetime", "todatetime64", "cast", "parsedatetimebesteffort",
];
const PARTS_OF_DAY: &[&str] = &["tointervalsecond", "tointervalminute", "tointervalhour"];
/// How many conversions round a date are looked through.
const MAX_WRAPPERS: usize = 4;

pub(super) const RULE: Rule =
    Rule { looks_for: "a range that leaves out its last day", find: Find::InExpression(find) };

fn find(resolver: &Resolver, site: &Site) -> Option<Suspect> {
    let (time, end) = match (&*site.subexpr.function(), &site.subexpr.arguments()[..]) {
        ("between", &[time, _, end])
        | ("lessorequals", &[time, end])
        | ("greaterorequals", &[end, time]) => (time, end),
        _ => return None,
    };
    if !is_day(resolver, end, MAX_WRAPPERS)
        || type_class(resolver, time) != TypeClass::Time
        || is_constant(time)
    {
        return None;
    }
    let shown_time = time.quoted();
    let shown_end = end.quoted();
    Some(Suspect::unless_harmless(
        probe(resolver, site.subexpr, time, end),
        format!(
            "`{shown_time}` has a time of day, so a range up to {shown_end} ends at 00:00:00 and leaves out the rest of that day."
        ),
        "left out",
        format!("To include the day, end with `{shown_time} < toDate({shown_end}) + 1`."),
    ))
}

/// As in `today() >= now() - INTERVAL 1 DAY`, or in `day >= now()` read from the right.
fn is_constant(time: Subexpr) -> bool {
    time.expr.contains(|it| matches!(it, Expr::Call(call) if listed(&["now", "now64"], &call.name)))
}

fn is_day(resolver: &Resolver, subexpr: Subexpr, wrappers: usize) -> bool {
    let Meaning::Subexpr(subexpr) = resolver.origin(subexpr) else { return false };
    let Some(wrappers) = wrappers.checked_sub(1) else { return false };
    let text = match subexpr.expr {
        Expr::Parameter(name, _) => resolver.request.params.get(name).and_then(|it| it.as_str()),
        _ => subexpr.text(),
    };
    if let Some(text) = text {
        return NaiveDate::parse_from_str(text, "%Y-%m-%d").is_ok();
    }
    match (&*subexpr.function(), &subexpr.arguments()[..]) {
        // A plain number that is taken from a time counts seconds.
        ("minus", &[start, step]) => {
            !PARTS_OF_DAY.contains(&&*step.function())
                && type_class(resolver, start) != TypeClass::Time
                && is_day(resolver, start, wrappers)
        }
        (name, &[inner, ..]) if CONVERSIONS.contains(&name) => is_day(resolver, inner, wrappers),
        (name, _) => LAST_DAYS.contains(&name),
    }
}

/// Counts the rows that are on the last day, and after its midnight.
fn probe(resolver: &Resolver, range: Subexpr, time: Subexpr, end: Subexpr) -> Option<String> {
    let mut writer = ProbeWriter::new(resolver, &[range.block], range)?;
    let Fragment { sql: time, sources } = writer.write(time)?;
    let end = writer.write(end)?.sql;
    let sql = format!("({time}) > ({end}) AND toDate({time}) = toDate({end})");
    writer.keep(Fragment { sql, sources });
    writer.finish(&["1".into()], ["count()", "0"])
}

#[cfg(test)]
mod tests {
    use crate::advice::traps::testing::RuleTest;

    const RULE: RuleTest = RuleTest { rule: super::RULE, tables: &["logs(at DateTime, d Date)"] };

    fn filtered(condition: &str) -> String {
        format!("SELECT count() FROM logs WHERE {condition}")
    }

    #[test]
    fn the_note_counts_the_rows_that_are_left_out() {
        let sql = filtered("at BETWEEN '2024-03-01' AND '2024-03-07'");
        assert_eq!(
            RULE.note_given(&sql, (23.0, 0.0)).unwrap(),
            "`at` has a time of day, so a range up to '2024-03-07' ends at 00:00:00 and leaves out the rest of that day. Rows left out: 23. To include the day, end with `at < toDate('2024-03-07') + 1`."
        );
        assert_eq!(RULE.note_given(&sql, (0.0, 0.0)), None);
    }

    #[test]
    fn the_probe_keeps_the_other_filters_and_the_settings() {
        let sql = filtered("at <= today() AND d > '2024-01-01' SETTINGS session_timezone = 'UTC'");
        let probe = RULE.probe(&sql);
        let filters = "(_s0.d > '2024-01-01') AND ((_s0.at) > (today()) AND toDate(_s0.at) = toDate(today()))";
        assert!(probe.contains(filters) && !probe.contains("<="), "{probe}");
        assert!(probe.ends_with(" SETTINGS session_timezone = 'UTC'"), "{probe}");
    }

    #[test]
    fn only_a_time_that_runs_up_to_a_whole_day_is_a_trap() {
        for (condition, is_trap) in [
            ("DATE '2024-03-07' >= at", true),
            ("at <= '2024-03-07'::Date", true),
            ("at <= today() - 1", true),
            ("at <= today() - INTERVAL 1 SECOND", false),
            ("at < '2024-03-08'", false),
            ("at <= '2024-03-07 23:59:59'", false),
            ("d <= '2024-03-07'", false),
            ("toStartOfDay(at) <= '2024-03-07'", false),
            ("today() >= now() - INTERVAL 1 DAY", false),
        ] {
            assert_eq!(RULE.suspects(&filtered(condition)), is_trap, "{condition}");
        }
    }
}

//! A day taken for all its hours, where ClickHouse takes it for its first moment.

use std::mem::take;

use chrono::{Datelike, NaiveDate};

use crate::advice::traps::rules::{Find, Rule, defaults::is_default};
use crate::{
    advice::fix::Edit,
    advice::traps::{
        blocks::Site,
        probe::{Fragment, ProbeWriter},
        resolver::{Meaning, Resolver},
        subexpr::Subexpr,
        suspect::Suspect,
        type_class::{TypeClass, type_class},
    },
    sql::{
        tree::{Between, Chain, Expr, Operator},
        vocabulary::listed,
    },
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

pub(in crate::advice::traps) const RULE: Rule =
    Rule { looks_for: "a range that leaves out its last day", find: Find::InExpression(find) };

pub(in crate::advice::traps) const ONE_DAY: Rule =
    Rule { looks_for: "a time compared with a day", find: Find::InExpression(one_day) };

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
    let edit =
        (!spans_whole_months(site, end)).then(|| Edit::expr(site.subexpr.expr, include_last_day));
    Some(Suspect::unless_harmless(
        probe(resolver, site.subexpr, time, end),
        format!(
            "`{shown_time}` has a time of day, so a range up to {shown_end} ends at 00:00:00 and leaves out the rest of that day."
        ),
        "left out",
        format!("To include the day, end with `{shown_time} < toDate({shown_end}) + 1`."),
    ).fixed_by(edit))
}

/// From the first of one month to the first of another, the end is seldom meant to be included.
fn spans_whole_months(site: &Site, end: Subexpr) -> bool {
    let first_of_month = |expr: &Expr| match expr {
        Expr::Text(text) => str::from_utf8(text).ok().and_then(date).filter(|day| day.day() == 1),
        _ => None,
    };
    let end = end.arguments().first().copied().unwrap_or(end);
    let Some(end) = first_of_month(end.expr) else { return false };
    let range = site.parent.filter(|parent| parent.function() == "and").unwrap_or(site.subexpr);
    range.expr.contains(|it| first_of_month(it).is_some_and(|start| start < end))
}

fn include_last_day(range: &mut Expr) {
    let before_next = |time: Expr, end: Expr| {
        // A text is read in the time's own zone, and a Date may not be.
        let next = match &end {
            Expr::Text(day) => str::from_utf8(day).ok().and_then(date).and_then(|it| it.succ_opt()),
            _ => None,
        };
        let day = Expr::call("toDate", vec![end]);
        let computed = Expr::Binary(day.into(), Operator::Plus, Expr::number(1).into());
        let next = next.map_or(computed, |day| Expr::text(&day.to_string()));
        Expr::Binary(time.into(), Operator::Less, next.into())
    };
    *range = match take(range) {
        Expr::Between(between) => {
            let Between { value, is_negated, low, high } = *between;
            let from = Expr::Binary(value.clone().into(), Operator::GreaterOrEqual, low.into());
            let within = Expr::Chain(Chain::And, vec![from, before_next(value, high)]);
            if is_negated { Expr::Not(within.into()) } else { within }
        }
        Expr::Binary(time, Operator::LessOrEqual, end)
        | Expr::Binary(end, Operator::GreaterOrEqual, time) => before_next(*time, *end),
        other => other,
    };
}

fn one_day(resolver: &Resolver, site: &Site) -> Option<Suspect> {
    let is_a_day = |it: &Subexpr| is_day(resolver, *it, MAX_WRAPPERS);
    let (time, day) = match (&*site.subexpr.function(), &site.subexpr.arguments()[..]) {
        ("equals" | "notequals", &[day, time]) if is_a_day(&day) => (time, day),
        ("equals" | "notequals" | "in" | "notin", &[time, days]) => {
            let days = days.members();
            (time, *days.first().filter(|_| days.iter().all(is_a_day))?)
        }
        _ => return None,
    };
    // The first moment of 1970 stands for no time at all.
    if is_default(day) || type_class(resolver, time) != TypeClass::Time || is_constant(time) {
        return None;
    }
    let shown = time.quoted();
    let note = format!(
        "`{shown}` has a time of day, so it equals {} only at 00:00:00. For the whole day, compare toDate({shown}).",
        day.quoted()
    );
    Some(Suspect::certain(note).fixed_by([Edit::wrap(time.expr, "toDate")]))
}

fn date(text: &str) -> Option<NaiveDate> {
    NaiveDate::parse_from_str(text, "%Y-%m-%d").ok()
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
        return date(text).is_some();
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
    fn the_fix_ends_before_the_next_day() {
        for (written, fixed) in [
            (
                "at BETWEEN '2024-02-01' AND '2024-02-29'",
                "(at >= '2024-02-01') AND (at < '2024-03-01')",
            ),
            ("today() >= at", "at < (toDate(today()) + 1)"),
        ] {
            assert_eq!(RULE.fix(&filtered(written)).unwrap(), filtered(fixed));
        }
        let one_day = RuleTest { rule: super::ONE_DAY, ..RULE };
        let fixed = one_day.fix(&filtered("at IN ('2024-02-01', today())"));
        assert_eq!(fixed.unwrap(), filtered("toDate(at) IN ('2024-02-01', today())"));
        assert!(!one_day.suspects(&filtered("d = '2024-02-01' AND at = '2024-02-01 10:00:00'")));
    }

    #[test]
    fn midnight_that_may_be_meant_is_left_alone() {
        for months in [
            "at BETWEEN '2024-02-01' AND '2024-03-01'",
            "at >= '2024-01-01' AND at <= '2024-03-01'",
        ] {
            assert!(RULE.suspects(&filtered(months)));
            assert_eq!(RULE.fix(&filtered(months)), None);
        }
        assert!(RULE.fix(&filtered("at BETWEEN '2024-02-25' AND '2024-03-01'")).is_some());
        assert!(
            !RuleTest { rule: super::ONE_DAY, ..RULE }.suspects(&filtered("at = '1970-01-01'"))
        );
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

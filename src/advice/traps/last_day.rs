//! A range of times that ends at its last day's midnight.

use chrono::NaiveDate;

use super::{
    finding::Finding,
    kinds::{TypeClass, kind},
    query::{Query, Value},
    sample::{Fragment, Sample},
};
use crate::sql::shape::{ExprId, Node};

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
/// How many conversions round a date are looked through.
const MAX_WRAPPERS: usize = 4;

pub(super) fn find(query: &Query, expr: ExprId) -> Option<Finding> {
    let (time, end) = match query.shape.call(expr) {
        ("between", &[time, _, end])
        | ("<=" | "lessorequals", &[time, end])
        | (">=" | "greaterorequals", &[end, time]) => (time, end),
        _ => return None,
    };
    if !is_day(query, end, MAX_WRAPPERS)
        || kind(query, time) != TypeClass::Time
        || is_constant(query, time)
    {
        return None;
    }
    let (shown_time, shown_end) = (query.quoted(time), query.quoted(end));
    Some(Finding::unless_harmless(
        probe(query, expr, time, end),
        format!(
            "`{shown_time}` has a time of day, so a range up to {shown_end} ends at 00:00:00 and leaves out the rest of that day."
        ),
        "left out",
        format!("To include the day, end with `{shown_time} < toDate({shown_end}) + 1`."),
    ))
}

/// As in `today() >= now() - INTERVAL 1 DAY`, or in `day >= now()` read from the right.
fn is_constant(query: &Query, expr: ExprId) -> bool {
    let mut words = query.shape.exprs[expr].tokens.clone();
    words.any(|at| query.statement.tokens.is_any(at, &["now", "now64"]))
}

fn is_day(query: &Query, expr: ExprId, wrappers: usize) -> bool {
    let (Value::Expr(expr), Some(wrappers)) = (query.origin(expr), wrappers.checked_sub(1)) else {
        return false;
    };
    let is_date = |text: &str| NaiveDate::parse_from_str(text, "%Y-%m-%d").is_ok();
    match (&query.shape.exprs[expr].node, query.shape.call(expr)) {
        (Node::Text(text), _) => is_date(text),
        (Node::Parameter(name), _) => {
            query.params.get(name).and_then(|value| value.as_str()).is_some_and(is_date)
        }
        (
            _,
            (
                "todate"
                | "todate32"
                | "date"
                | "todatetime"
                | "todatetime64"
                | "cast"
                | "parsedatetimebesteffort"
                | "-",
                [inner, ..],
            ),
        ) => {
            let is_part_of_day = ["tointervalsecond", "tointervalminute", "tointervalhour"];
            let steps_back = query
                .shape
                .call(expr)
                .1
                .iter()
                .any(|it| is_part_of_day.contains(&query.shape.call(*it).0));
            let is_seconds =
                query.shape.call(expr).0 == "-" && kind(query, *inner) == TypeClass::Time;
            !steps_back && !is_seconds && is_day(query, *inner, wrappers)
        }
        (_, (name, _)) => LAST_DAYS.contains(&name),
    }
}

fn probe(query: &Query, expr: ExprId, time: ExprId, end: ExprId) -> Option<String> {
    let mut sample = Sample::new(query, &[query.shape.exprs[expr].select], expr)?;
    let (time, end) = (sample.write(time)?, sample.write(end)?.sql);
    let sql = format!("({0}) > ({end}) AND toDate({0}) = toDate({end})", time.sql);
    sample.keep(Fragment { sql, sources: time.sources });
    sample.probe(&["1".into()], ["count()", "0"])
}

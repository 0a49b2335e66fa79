//! Lets a window skip rows by the Date in a table's key, where the time itself is not in the key.
//!
//! An INSERT can put anything in a Date that is not MATERIALIZED, and ClickHouse keeps no range of
//! a column outside the keys. So only the Date's definition, or a look at every row, proves that a
//! condition on it drops none. Only where a scan is out of reach does a sample have to do.

use serde_json::Value;

use super::{
    clock::Clock,
    field::Field,
    source::{probe, qualified, unmerged},
    subject::Subject,
    window::Window,
};
use crate::{
    call::allowance::rows_to_read,
    call::{Call, MAX_OWN_ROWS},
    catalogue::Column,
    policy::{TableSchema, discovery},
    sql::{
        definition::{FormulaKind, expression},
        quote::literal,
        tree::{Expr, Operator},
        types::Class,
    },
    text::find_word,
};

/// The most rows of which each is checked. A check reads more than the scan that it saves once.
const MAX_CHECKED: u64 = 1_000_000;
/// How many rows are looked at to learn whether the Date is meant to be the time's day.
const SAMPLED: u64 = 100_000;
/// Past this many rows, a scan of the time would take much of a call's time, or all of it.
const MAX_TIMES_READ: u64 = 200_000_000;
/// Rows that are further from their Date than this leave little to skip.
const MAX_DAYS_APART: i32 = 366;
const UTC: &str = ", 'UTC'";

/// A Date that lies near the day of the row's time.
#[derive(Clone, Debug, PartialEq)]
pub(in crate::tools) struct DateKey {
    column: String,
    /// The zone of that day, as a further argument.
    zone: String,
    /// The least and the most days by which the Date comes after that day.
    days_after: [i32; 2],
    /// Whether that is known of every row, and not just of a sample.
    is_proved: bool,
}

/// What a call asks, as far as that bears on the Date.
pub(in crate::tools) struct Question<'a> {
    pub(in crate::tools) window: &'a Window,
    pub(in crate::tools) filters: &'a [Value],
    /// Whether it names no time column and no zone, and asks only about whole days.
    pub(in crate::tools) is_about_days: bool,
}

impl DateKey {
    /// In any zone, an instant's date is within a day of its date in UTC.
    fn in_any_zone(date: &Column) -> Self {
        Self { column: date.name.clone(), zone: UTC.into(), days_after: [-1, 1], is_proved: true }
    }

    /// What a reader must know if the condition may drop rows of the time `time`.
    pub(super) fn note(&self, time: &str) -> Option<String> {
        (!self.is_proved).then(|| format!(
            "A window on `{time}` alone would read the whole table, so a row counts only if its `{0}` is within a day of the window, as in every sampled row. To take in others, filter on a range of `{0}` yourself.",
            self.column
        ))
    }

    /// What the Date meets in each row whose time is `op` (`>=` or `<`) `bound`.
    pub(super) fn compare(&self, op: &str, bound: &str) -> String {
        let Self { column, zone, days_after: [least, most], .. } = self;
        let (op, instant, days) = match op {
            ">=" => (">=", bound.to_owned(), least),
            _ => ("<=", format!("toDateTime64({bound}, 6) - INTERVAL 1 MICROSECOND"), most),
        };
        let shift = match days {
            0 => String::new(),
            ..0 => format!(" - {}", -days),
            _ => format!(" + {days}"),
        };
        format!("{} {op} toDate({instant}{zone}){shift}", qualified(column))
    }

    /// By the definition of `date`, if that makes it the day of the time.
    fn defined(date: &Column, time: &Column, per_second: Option<i64>) -> Option<Self> {
        let (FormulaKind::Materialized, formula) = date.formula()? else { return None };
        let mut zone = None;
        let mut divisor = 1_i64;
        let formula = expression(formula)?;
        let mut expr = &formula;
        loop {
            let (inner, by) = match expr.without_brackets() {
                Expr::Name(name) if name.single() == Some(&time.name) => break,
                Expr::Binary(inner, Operator::Divide | Operator::IntegerDivide, by) => {
                    (&**inner, whole_number(by)?)
                }
                Expr::Call(call) => {
                    let (inner, rest) = call.arguments.split_first()?;
                    if let Some(Expr::Text(name)) = rest.last() {
                        zone.get_or_insert_with(|| String::from_utf8_lossy(name).into_owned());
                    }
                    let has_only_constants =
                        rest.iter().all(|it| matches!(it, Expr::Text(_) | Expr::Number(_)));
                    let by = match (&*call.name, rest) {
                        _ if !has_only_constants => return None,
                        ("toDate" | "toDate32" | "toDateTime" | "toDateTime64", _)
                        | ("toTimeZone" | "toInt64" | "toUInt64", _)
                        | ("fromUnixTimestamp", []) => 1,
                        ("intDiv", [by]) => whole_number(by)?,
                        ("fromUnixTimestamp64Milli", _) => 1000,
                        ("fromUnixTimestamp64Micro", _) => 1_000_000,
                        ("fromUnixTimestamp64Nano", _) => 1_000_000_000,
                        _ => return None,
                    };
                    (inner, by)
                }
                _ => return None,
            };
            divisor = divisor.checked_mul(by)?;
            expr = inner;
        }
        if divisor != per_second.unwrap_or(1) {
            return None;
        }
        // With more than one step, an outer one may have lost the zone of an inner one.
        let is_one_step = matches!(formula.without_brackets(), Expr::Call(call)
            if matches!(call.arguments.first(), Some(Expr::Name(_))));
        let own_zone = match time.class() {
            Class::DateTime { zone, .. } => zone.clone(),
            _ => None,
        };
        // The server's zone need not be the one that it had when the rows were written.
        Some(match zone.or(own_zone).filter(|_| is_one_step) {
            Some(zone) => Self {
                column: date.name.clone(),
                zone: format!(", {}", literal(&zone)),
                days_after: [0, 0],
                is_proved: true,
            },
            None => Self::in_any_zone(date),
        })
    }

    /// By a look at every row. The table's present size is part of the query, so an answer that is
    /// kept in the cache serves only until rows are added.
    async fn checked(
        call: &Call,
        subject: &TableSchema,
        date: &Column,
        clock: &Clock,
    ) -> Option<Self> {
        let size = call.catalogue().total_rows(&subject.table).await.ok()?;
        let size = size.filter(|rows| *rows <= MAX_CHECKED && !subject.table.is_sharded())?;
        let (rows, days_after) = gaps(call, subject, date, clock, UTC, size + 1).await?;
        let is_near = days_after.iter().all(|days| days.abs() <= MAX_DAYS_APART);
        let key = Self { column: date.name.clone(), zone: UTC.into(), days_after, is_proved: true };
        (rows <= size && is_near).then_some(key)
    }
}

fn whole_number(expr: &Expr) -> Option<i64> {
    let Expr::Number(digits) = expr else { return None };
    digits.trim_end_matches('.').parse().ok()
}

/// Over the first rows: their number, and the least and most days from the time's day to the Date.
async fn gaps(
    call: &Call,
    subject: &TableSchema,
    date: &Column,
    clock: &Clock,
    zone: &str,
    limit: u64,
) -> Option<(u64, [i32; 2])> {
    // A row that has a time but no Date is as far from it as can be.
    let gap = format!(
        "if({} IS NULL, NULL, ifNull({}, {}))",
        clock.value(),
        clock.days_to(date, zone),
        MAX_DAYS_APART + 1
    );
    let sql = format!(
        "SELECT count(), [min(gap), max(gap)] FROM (SELECT {gap} AS gap FROM {} LIMIT {limit})",
        unmerged(subject)
    );
    probe::<(u64, [i32; 2])>(&call.sampling(), sql).await.filter(|(rows, _)| *rows > 0)
}

/// The Date that lets ClickHouse skip more rows than the time does.
pub(super) fn keyed_date<'a>(subject: &'a TableSchema, clock: &Clock) -> Option<&'a Column> {
    let in_partition = |name: &str| find_word(&subject.partition_key, name).is_some();
    let in_sorting = |name: &str| find_word(&subject.sorting_key, name);
    let comes_first = |date: &&Column| match (in_sorting(&date.name), in_sorting(&clock.name)) {
        (Some(date), Some(time)) if date < time => true,
        (place, time) => in_partition(&date.name) || place.is_some() && time.is_none(),
    };
    let dates = subject.columns.iter().filter(|it| matches!(it.class(), Class::Date { .. }));
    let date = dates.filter(comes_first).min_by_key(|date| !in_partition(&date.name));
    date.filter(|_| !clock.is_date && !in_partition(&clock.name))
}

impl Clock {
    /// The clock that reads least for the question: this one, with a condition on the Date where
    /// that drops no row. In a large table where it might, a question about days gets the Date itself,
    /// and in a very large one any other question gets the condition all the same.
    pub(in crate::tools) async fn narrowed(
        self,
        call: &Call,
        subject: Subject<'_>,
        question: Question<'_>,
    ) -> Self {
        let Some(subject) = subject.table_of(&self) else { return self };
        let date = keyed_date(subject, &self).filter(|_| question.window.is_bounded());
        let Some(date) = date else { return self };
        let is_system_log = subject.table.storage().database() == "system"
            && date.name == "event_date"
            && ["event_time", "event_time_microseconds"].contains(&&*self.name);
        let time = subject.column(&self.name).ok().filter(|_| self.keeps_order());
        let defined = time.and_then(|time| DateKey::defined(date, time, self.per_second()));
        // The Date of a time before 1970 may have wrapped round.
        let defined =
            defined.filter(|_| !(self.is_wide && question.window.may_reach_before_1971()));
        if let Some(key) = defined.or(is_system_log.then(|| DateKey::in_any_zone(date))) {
            return self.with_date_key(Some(key));
        } else if question.filters.iter().any(|filter| filter["column"] == *date.name) {
            return self;
        }
        let stored_rows = discovery::stored_rows(&call.catalogue(), &subject.table).await;
        if stored_rows.is_some_and(|rows| rows <= MAX_CHECKED) {
            let key = DateKey::checked(call, subject, date, &self).await;
            return self.with_date_key(key);
        }
        let most_scanned = if question.is_about_days { MAX_OWN_ROWS } else { MAX_TIMES_READ };
        let Some(all) = stored_rows.filter(|rows| *rows > most_scanned) else { return self };
        if !self.needs_date(call, subject, date, &question, all).await {
            self
        } else if question.is_about_days {
            let clock = Self::new(call, subject, Field::column(date), None).await;
            clock.map(|clock| clock.in_place_of(&self)).unwrap_or(self)
        } else {
            self.with_date_key(Some(DateKey { is_proved: false, ..DateKey::in_any_zone(date) }))
        }
    }

    /// Whether `date` seems to be this time's day, and the time alone would read much of `all` rows.
    async fn needs_date(
        &self,
        call: &Call,
        subject: &TableSchema,
        date: &Column,
        question: &Question<'_>,
        all: u64,
    ) -> bool {
        // To stand in for the time, it must be the very day.
        let (zone, most) = if question.is_about_days { (&*self.zone, 0) } else { (UTC, 1) };
        let sample = gaps(call, subject, date, self, zone, SAMPLED).await;
        if sample.is_none_or(|(_, days_after)| days_after.iter().any(|days| days.abs() > most)) {
            return false;
        }
        // Later in the sorting key, or with a skip index, the time may prune by itself.
        let conditions = question.window.conditions(self).join(" AND ");
        let inside = format!("SELECT 1 FROM {} WHERE {conditions}", unmerged(subject));
        rows_to_read(call, &subject.table, &inside).await.is_none_or(|rows| rows >= all / 20)
    }
}

/// Whether each bound that is given is a date with no time of day.
pub(in crate::tools) fn are_dates(bounds: &[Option<&str>]) -> bool {
    bounds.iter().flatten().all(|bound| bound.trim().parse::<chrono::NaiveDate>().is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_materialized_day_of_the_time_is_proved() {
        let column = |name: &str, kind: &str, formula: &str| {
            Column::new(name.into(), kind.into(), formula.into(), String::new())
        };
        let (tokyo, any) = (Some((", 'Asia/Tokyo'", [0, 0])), Some((UTC, [-1, 1])));
        for (formula, kind, per_second, expected) in [
            ("MATERIALIZED toDate(t)", "DateTime('Asia/Tokyo')", None, tokyo),
            ("MATERIALIZED toDate(t, 'Asia/Tokyo')", "DateTime('UTC')", None, tokyo),
            ("MATERIALIZED toDate(t)", "DateTime64(3)", None, any),
            ("MATERIALIZED t", "DateTime", None, any),
            ("MATERIALIZED toDate(toTimeZone(t, 'UTC'))", "DateTime", None, any),
            ("MATERIALIZED toDate(t / 1000)", "UInt64", Some(1000), any),
            ("MATERIALIZED toDate(fromUnixTimestamp64Milli(t))", "Int64", Some(1000), any),
            ("MATERIALIZED toDate(intDiv(t, 1000))", "UInt64", Some(1_000_000), None),
            ("MATERIALIZED toDate(t) + 7", "DateTime", None, None),
            ("MATERIALIZED toDate(t, zone)", "DateTime", None, None),
            ("MATERIALIZED toStartOfMonth(t)", "DateTime", None, None),
            ("MATERIALIZED toDate(other)", "DateTime", None, None),
            ("toDate(t)", "DateTime", None, None),
        ] {
            let (date, time) = (column("d", "Date", formula), column("t", kind, ""));
            let key = DateKey::defined(&date, &time, per_second);
            assert_eq!(key.as_ref().map(|it| (&*it.zone, it.days_after)), expected, "{formula}");
        }
    }
}

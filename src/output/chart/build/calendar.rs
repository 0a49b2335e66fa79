//! Times in the forms that results have them: as dates, as keys such as 202611, and as text.

use chrono::{DateTime, NaiveDate, NaiveDateTime};

use super::sheet::{Sheet, label};
use crate::{output::chart::model::Scale, sql::types::Class};

#[rustfmt::skip]
const MONTHS: [&str; 12] = [
    "January", "February", "March", "April", "May", "June", "July", "August", "September",
    "October", "November", "December",
];
const WEEKDAYS: [&str; 7] =
    ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
const KEY_YEARS: std::ops::Range<i32> = 1900..2200;
/// Unix seconds from 1973 to 2286.
const EPOCH_SECONDS: std::ops::Range<i64> = 100_000_000..10_000_000_000;
const TIME_WORDS: [&str; 7] = ["ts", "time", "timestamp", "epoch", "unix", "bucket", "minute"];

/// A number that is one part of a date.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Part {
    Year,
    Quarter,
    Month,
    Day,
    /// From Monday, which is 1.
    Weekday,
    /// A day of the week, in a numbering that is not known.
    OtherWeekday,
    Hour,
}

pub(super) fn part(sheet: &Sheet, column: usize) -> Option<Part> {
    let own = &sheet.columns[column];
    let name =
        own.name.rsplit('.').next().unwrap_or_default().to_ascii_lowercase().replace('_', "");
    let name = name.trim_end_matches("number").trim_end_matches("num");
    let (part, range) = match (&*own.meaning.function, name) {
        _ if !matches!(sheet.class(column), Class::Integer { .. }) => return None,
        ("toyear" | "year", _) | (_, "year" | "yr") => (Part::Year, 1900..=2200),
        ("toquarter", _) | (_, "quarter") => (Part::Quarter, 1..=4),
        ("tomonth" | "month", _) | ("", "month") => (Part::Month, 1..=12),
        ("todayofmonth", _) | ("", "day" | "dayofmonth") => (Part::Day, 1..=31),
        ("todayofweek", _) => (Part::Weekday, 1..=7),
        (_, "weekday" | "dow" | "dayofweek") => (Part::OtherWeekday, 0..=7),
        ("tohour", _) | (_, "hour" | "hourofday") => (Part::Hour, 0..=24),
        _ => return None,
    };
    sheet.numbers(column).all(|it| range.contains(&(it as i64))).then_some(part)
}

/// The name of a month or a weekday, by its number.
pub(super) fn name_of(part: Part, number: f64) -> Option<&'static str> {
    let names = match part {
        Part::Month => &MONTHS[..],
        Part::Weekday => &WEEKDAYS[..],
        _ => return None,
    };
    names.get((number as usize).checked_sub(1)?).map(|name| &name[..3])
}

/// The number of each label, if all are names of months or all of weekdays.
pub(super) fn numbers_of_names(labels: &[String]) -> Option<Vec<f64>> {
    let among = |names: &[&str]| {
        let is = |label: &str, name: &str| {
            label.eq_ignore_ascii_case(name) || label.eq_ignore_ascii_case(&name[..3])
        };
        labels
            .iter()
            .map(|label| Some(names.iter().position(|it| is(label, it))? as f64 + 1.0))
            .collect()
    };
    Option::or_else(among(&MONTHS), || among(&WEEKDAYS))
}

pub(super) fn seconds(time: impl Into<NaiveDateTime>) -> f64 {
    time.into().and_utc().timestamp_micros() as f64 / 1e6
}

/// By the wall clock, so any offset is ignored.
pub(in crate::output::chart) fn parse(text: &str) -> Option<f64> {
    if text.len() == "2026-11".len() {
        return format!("{text}-01").parse::<NaiveDate>().ok().map(seconds);
    }
    let (date, rest) =
        NaiveDate::parse_and_remainder(text, "%F").ok().filter(|_| text.find('-') == Some(4))?;
    let Some(clock) = rest.strip_prefix([' ', 'T']) else {
        return rest.is_empty().then(|| seconds(date));
    };
    let read = |format| chrono::NaiveTime::parse_and_remainder(clock, format).ok();
    Some(seconds(date.and_time(read("%T%.f").or_else(|| read("%R"))?.0)))
}

fn from_key(key: i64) -> Option<NaiveDate> {
    let key = if key < 1_000_000 { key * 100 + 1 } else { key };
    let year = i32::try_from(key / 10_000).ok().filter(|it| KEY_YEARS.contains(it))?;
    NaiveDate::from_ymd_opt(year, (key / 100 % 100) as u32, (key % 100) as u32)
}

/// Whether it has keys such as 202611 that are of a year and a week.
pub(super) fn is_week_key(sheet: &Sheet, column: usize) -> bool {
    let is_named = sheet.columns[column].meaning.function.ends_with("yearweek")
        || sheet.is_named(column, &["week", "yearweek", "wk"]);
    is_named && sheet.numbers(column).all(|it| (100_000.0..1_000_000.0).contains(&it))
}

/// A cell's label, and its place on the axis if it has one.
type Time = (String, Option<f64>);

/// Each row's label and time, if the column holds times in any form. NULL has no time.
pub(super) fn times(sheet: &Sheet, column: usize) -> Option<(Scale, Vec<Time>)> {
    let is_id = sheet.is_named(column, &["id", "code", "zip", "sku"]) || is_week_key(sheet, column);
    let is_epoch = sheet.is_named(column, &TIME_WORDS)
        || sheet.columns[column].meaning.function == "tounixtimestamp";
    let read = |cell: &serde_json::Value| match sheet.class(column) {
        _ if cell.is_null() => Some((label(cell), None)),
        Class::Date { .. } | Class::DateTime { .. } | Class::String => {
            Some((label(cell), Some(parse(cell.as_str()?)?)))
        }
        Class::Integer { .. } if !is_id => match cell.as_i64()? {
            key if is_epoch && EPOCH_SECONDS.contains(&key) => Some((
                DateTime::from_timestamp(key, 0)?.format("%F %T UTC").to_string(),
                Some(key as f64),
            )),
            key @ 100_000..100_000_000 => {
                let date = from_key(key)?;
                let format = if key < 1_000_000 { "%Y-%m" } else { "%F" };
                Some((date.format(format).to_string(), Some(seconds(date))))
            }
            _ => None,
        },
        _ => None,
    };
    let times: Vec<_> = sheet.cells(column).map(read).collect::<Option<_>>()?;
    let known = || times.iter().filter_map(|it| it.1);
    known().next()?;
    let has_clock = known().any(|it| it % 86_400.0 != 0.0);
    Some((Scale::Time { has_clock }, times))
}

/// The label and time of a row that has its date in parts, the year first.
pub(super) fn joined(parts: &[(Part, f64)]) -> Option<(String, Option<f64>)> {
    let of = |wanted| parts.iter().find(|it| it.0 == wanted).map(|it| it.1 as u32);
    let year = of(Part::Year)? as i32;
    let (date, label) = match (of(Part::Month), of(Part::Day), of(Part::Quarter)) {
        (Some(month), Some(day), _) => {
            (NaiveDate::from_ymd_opt(year, month, day)?, format!("{year}-{month:02}-{day:02}"))
        }
        (Some(month), ..) => {
            (NaiveDate::from_ymd_opt(year, month, 1)?, format!("{year}-{month:02}"))
        }
        (_, _, Some(quarter)) => {
            (NaiveDate::from_ymd_opt(year, quarter * 3 - 2, 1)?, format!("{year} Q{quarter}"))
        }
        _ => return None,
    };
    Some((label, Some(seconds(date))))
}

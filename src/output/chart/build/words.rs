//! Names of columns as a person would say them.

use super::sheet::{Column, text_label};
use crate::{
    output::chart::reading::{Family, Role},
    sql::tree::{Expr, parse},
    text::{clip, is_in_word, words},
};

const NAME_CHARS: usize = 80;
/// A title names so many measures, and counts the others.
const MAX_LISTED: usize = 4;
#[rustfmt::skip]
const SHORT_WORDS: [(&str, &str); 5] =
    [("pct", "%"), ("avg", "average"), ("cnt", "count"), ("dow", "weekday"), ("usd", "USD")];
/// The start of a function's name, and the word before its argument.
#[rustfmt::skip]
const AGGREGATES: [(&str, &str); 7] = [
    ("sum", "total"), ("avg", "average"), ("uniq", "distinct"), ("min", "lowest"),
    ("max", "highest"), ("median", "median"), ("count", "count of"),
];
#[rustfmt::skip]
const PERIODS: [(&str, &str); 12] = [
    ("todate", "day"), ("toyyyymmdd", "day"), ("todayofmonth", "day"), ("tomonday", "week"),
    ("toweek", "week"), ("toyyyymm", "month"), ("tomonth", "month"), ("toquarter", "quarter"),
    ("toyear", "year"), ("tohour", "hour"), ("todayofweek", "weekday"), ("tostartofinterval", "time"),
];

pub(super) fn of_column(column: &Column) -> String {
    match &column.meaning.role {
        Role::Measure(it) if it.family == Family::Count && column.name.len() == 1 => {
            if it.is_total() && !it.adds_up { "distinct count" } else { "count" }.into()
        }
        _ => phrase(&column.name),
    }
}

/// A column with no alias has its expression for a name.
pub(crate) fn phrase(name: &str) -> String {
    let name = &*clip(name, 4 * NAME_CHARS);
    let plain = match name.chars().all(is_in_word) {
        true => Some(of_identifier(name)),
        false => {
            let tree = parse(&format!("SELECT {name}"));
            let items = tree.select_query().and_then(|it| it.only_select()).map(|it| &it.items[..]);
            match items.filter(|_| tree.is_whole()) {
                Some([Expr::Alias(_, alias)]) if name.to_ascii_lowercase().contains(" as ") => {
                    Some(of_identifier(alias))
                }
                Some([item]) => of_expression(item),
                _ => None,
            }
        }
    };
    text_label(&clip(plain.as_deref().filter(|it| !it.is_empty()).unwrap_or(name), NAME_CHARS))
}

/// What the buckets of this function are called. Its name is in lower case.
pub(super) fn period(function: &str) -> Option<&str> {
    let listed = PERIODS.iter().find(|it| it.0 == function).map(|it| it.1);
    let start = function.strip_prefix("tostartof");
    listed.or(start.map(|it| if it.ends_with("minutes") { "time" } else { it }))
}

fn of_identifier(name: &str) -> String {
    if !name.contains(char::is_lowercase) {
        return name.replace('_', " ").trim().into();
    }
    let whole =
        |word: String| SHORT_WORDS.iter().find(|it| it.0 == word).map_or(word, |it| it.1.into());
    words(name).into_iter().map(whole).collect::<Vec<_>>().join(" ")
}

fn of_expression(expr: &Expr) -> Option<String> {
    let call = match expr {
        Expr::Name(name) => return Some(of_identifier(name.last())),
        Expr::Index(_, key) => return of_expression(key),
        Expr::Text(key) => return String::from_utf8(key.clone()).ok(),
        Expr::Call(call) if call.over.is_none() => call,
        _ => return None,
    };
    let name = call.name.to_ascii_lowercase();
    let first = || of_expression(call.arguments.first()?);
    if let Some(period) = period(&name) {
        return Some(period.into());
    }
    match (&*name, &call.arguments[..], call.parameters.as_deref()) {
        ("count", [], _) => Some("count".into()),
        ("round" | "tostring" | "tofloat64", ..) => first(),
        ("arrayelement", [_, key], _) => of_expression(key),
        (_, [_], Some([Expr::Number(level)])) if name.starts_with("quantile") => {
            Some(format!("p{} {}", (level.parse::<f64>().ok()? * 1e4).round() / 100.0, first()?))
        }
        (_, [_], None) if name.strip_prefix('p').is_some_and(|it| it.parse::<u16>().is_ok()) => {
            Some(format!("{name} {}", first()?))
        }
        (_, [_], None) if !name.ends_with("if") => {
            let (_, word) = AGGREGATES.iter().find(|it| name.starts_with(it.0))?;
            let of = first()?;
            Some(match *word {
                _ if name == "countdistinct" => format!("distinct {of}"),
                "total" if of.starts_with("total") => format!("sum of {of}"),
                word => format!("{word} {of}"),
            })
        }
        _ => None,
    }
}

/// As in "a, b and c".
pub(super) fn listed(mut names: Vec<String>) -> String {
    if names.len() > MAX_LISTED {
        let more = names.split_off(MAX_LISTED - 1).len();
        names.push(format!("{more} more"));
    }
    match names.split_last() {
        Some((last, others)) if !others.is_empty() => format!("{} and {last}", others.join(", ")),
        _ => names.concat(),
    }
}

/// A function's name and a quantile such as `p95` keep their case.
pub(crate) fn capitalised(text: &str) -> String {
    let word = text.split([' ', ',']).next().unwrap_or_default();
    let mut letters = text.chars();
    match letters.next().filter(|_| word.chars().all(char::is_alphabetic)) {
        Some(first) => first.to_uppercase().chain(letters).collect(),
        None => text.into(),
    }
}

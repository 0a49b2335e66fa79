//! Which rows a tool measured, in words for a chart.

use serde_json::{Map, Value};

use super::{clock::Clock, subject::Subject};
use crate::output::chart::reading::Context;

/// `window` is the arguments `from`, `to` and `last`.
pub(in crate::tools) fn context(
    subject: Subject<'_>,
    filters: &[Value],
    window: [Option<&str>; 3],
    clock: Option<&Clock>,
) -> Context {
    let own = match subject {
        Subject::Select(selection) => selection.context(),
        _ => Context { source: subject.title().into(), ..Context::default() },
    };
    let ends = ["from", "before", "last"].into_iter().zip(window);
    let period: Vec<_> =
        ends.filter_map(|(word, value)| Some(format!("{word} {}", value?))).collect();
    let zone = clock.filter(|it| !it.is_date).and_then(|it| it.zone.split('\'').nth(1));
    Context {
        period: (!period.is_empty()).then(|| period.join(", ")),
        filters: own.filters.iter().cloned().chain(filters.iter().map(filter)).collect(),
        zone: zone.map(String::from),
        ..own
    }
}

pub(in crate::tools) fn filter(filter: &Value) -> String {
    let parts = [filter.get("column"), filter.get("op"), filter.get("value")];
    parts.into_iter().flatten().map(value).collect::<Vec<_>>().join(" ")
}

/// A segment, as in `service = payment and region in (eu, us)`.
pub(in crate::tools) fn segment(terms: &Map<String, Value>) -> String {
    let term = |(dimension, of): (&String, &Value)| {
        // A Map's key says enough, and leaves room for the values.
        let key = dimension.strip_suffix("']").and_then(|it| it.split_once("['"));
        let dimension = key.map_or(&**dimension, |(_, key)| key);
        format!("{dimension} {} {}", if of.is_array() { "in" } else { "=" }, value(of))
    };
    terms.iter().map(term).collect::<Vec<_>>().join(" and ")
}

fn value(value: &Value) -> String {
    match value {
        Value::String(text) if !text.is_empty() => text.clone(),
        Value::Array(items) => {
            format!("({})", items.iter().map(self::value).collect::<Vec<_>>().join(", "))
        }
        other => other.to_string(),
    }
}

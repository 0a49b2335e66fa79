//! The report as a chart: baseline against current for the whole, each driver and the rest.

use serde_json::Value;

use super::report::{Cause, DriverReport, Report};
use crate::output::{ChartOfObject, chart::of_comparison};

#[derive(Clone)]
pub(super) struct ChartTitle {
    pub(super) table: String,
    pub(super) metric: String,
}

pub(super) fn chart(report: &Report, title: ChartTitle) -> ChartOfObject {
    let mut parts = vec![("all rows".to_owned(), report.figures.values())];
    parts.extend(report.drivers.iter().map(|driver| (name(driver), driver.figures.values())));
    parts.extend(report.rest.iter().map(|rest| ("the rest".to_owned(), rest.values())));
    Box::new(move || Ok(of_comparison(&title.table, &title.metric, &parts)))
}

fn name(driver: &DriverReport) -> String {
    let term = |(dimension, value): (&String, &Value)| {
        // A Map's key says enough, and leaves room for the values.
        let key = dimension.strip_suffix("']").and_then(|it| it.split_once("['"));
        let dimension = key.map_or(&**dimension, |(_, key)| key);
        match value {
            Value::Array(values) => {
                format!(
                    "{dimension} in {}",
                    values.iter().map(text).collect::<Vec<_>>().join(" | ")
                )
            }
            _ => format!("{dimension} = {}", text(value)),
        }
    };
    let name = driver.terms.iter().map(term).collect::<Vec<_>>().join(", ");
    match driver.cause {
        Some(Cause::New) => name + " (new)",
        Some(Cause::Gone) => name + " (gone)",
        _ => name,
    }
}

fn text(value: &Value) -> String {
    value.as_str().filter(|text| !text.is_empty()).map_or_else(|| value.to_string(), String::from)
}

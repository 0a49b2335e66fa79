//! The report as a chart: baseline against current for the whole, each driver and the rest.

use serde_json::Value;

use super::report::{DriverReport, Report};
use crate::output::chart::{Picture, of_comparison, picture};

pub(super) async fn draw(report: &Report, table: &str, metric: &str, max_bytes: usize) -> Picture {
    let mut parts = vec![("all rows".to_owned(), report.figures.values())];
    parts.extend(report.drivers.iter().map(|driver| (name(driver), driver.figures.values())));
    parts.extend(report.rest.iter().map(|rest| ("the rest".to_owned(), rest.values())));
    let (table, metric) = (table.to_owned(), metric.to_owned());
    picture(move || Ok(of_comparison(&table, &metric, &parts)), max_bytes).await
}

fn name(driver: &DriverReport) -> String {
    let term = |(dimension, value): (&String, &Value)| {
        // A Map's key says enough, and leaves room for the values.
        let key = dimension.strip_suffix("']").and_then(|it| it.split_once("['"));
        let dimension = key.map_or(&**dimension, |(_, key)| key);
        match value.as_str().filter(|text| !text.is_empty()) {
            Some(text) => format!("{dimension} = {text}"),
            None => format!("{dimension} = {value}"),
        }
    };
    driver.terms.iter().map(term).collect::<Vec<_>>().join(", ")
}

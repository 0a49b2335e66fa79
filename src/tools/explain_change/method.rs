//! How each kind of metric is taken apart.

use super::{scans::RowValue, search::Model};
use crate::{
    error::Result,
    note::Note,
    sql::types::Class,
    tools::measure::{Metric, invalid},
};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Method {
    Count,
    Distinct,
    Sum,
    Average,
    /// As the rate of rows beyond a point between the two periods' values.
    Quantile,
}

impl Method {
    pub(super) fn of(metric: &Metric) -> Result<Self> {
        let refuse = |reason: &str, hint: Note| {
            Err(invalid(
                format!("`{}` cannot be split among segments: {reason}.", metric.name),
                hint,
            ))
        };
        match (&*metric.function, metric.argument.as_ref().map(|field| field.class())) {
            (_, Some(Class::State(_))) => refuse(
                "its column holds aggregate states, not rows",
                Note::from("Use the table that feeds this one")
                    .then_pointer(&["aggregate"], ", or aggregate with group_by")
                    .then("."),
            ),
            ("min" | "max", _) => refuse(
                "one row decides it",
                Note::from("Use p1 or p99")
                    .then_pointer(&["run_query"], ", or find the row with run_query and ORDER BY")
                    .then("."),
            ),
            ("count", _) => Ok(Self::Count),
            ("uniq", _) => Ok(Self::Distinct),
            ("sum", _) => Ok(Self::Sum),
            ("avg", _) => Ok(Self::Average),
            (_, Some(kind)) if kind.is_number() => Ok(Self::Quantile),
            _ => refuse(
                "it is not a number",
                "Take the quantile of a number, such as a duration.".into(),
            ),
        }
    }

    pub(super) fn model(self) -> Model {
        match self {
            Self::Count | Self::Distinct => Model::Count,
            Self::Sum => Model::Sum,
            Self::Average | Self::Quantile => Model::Mean,
        }
    }

    pub(super) fn row_value(self, [baseline, current]: [f64; 2]) -> RowValue {
        match self {
            Self::Count => RowValue::One,
            Self::Distinct => RowValue::Shared,
            Self::Sum | Self::Average => RowValue::Itself,
            Self::Quantile => RowValue::Above(f64::midpoint(baseline, current)),
        }
    }

    /// What `share` means, where the drivers' own changes do not add up to the whole.
    pub(super) fn share_note(self) -> Option<&'static str> {
        match self {
            Self::Count | Self::Sum => None,
            Self::Distinct => Some(
                "For `share`, a value that occurs in several segments is divided among them by its rows.",
            ),
            Self::Average => Some(
                "`within` is the part of the overall change that comes from the segment's own average, and `mix` from its share of the rows.",
            ),
            Self::Quantile => Some(
                "`share` is the segment's part in the change in how many rows lie above the midpoint of the two overall values.",
            ),
        }
    }
}

//! How each kind of metric is taken apart.

use super::{
    scans::{PeriodSurvey, RowValue},
    search::Model,
};
use crate::{
    error::Result,
    note::Note,
    tools::measure::{Metric, Shape, invalid},
};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Method {
    Count,
    /// The rows of two sets, such as slow and fast ones, by what tells the sets apart.
    Contrast,
    Distinct,
    Sum,
    Average,
    /// As an average in which each row weighs what it adds to the divisor.
    Ratio,
    /// As the rate of rows beyond a point between the two periods' values.
    Quantile,
}

pub(super) const NOT_SPLIT: &str = "The totals are of the metric as written, but the change was not split among segments. That can be done only for one count, sum, avg, uniq or percentile, for sums and counts added together, or for a ratio of those. Ask about each part by itself.";

impl Method {
    /// `None` if only the metric's totals can be given.
    pub(super) fn of(metric: &Metric) -> Result<Option<Self>> {
        let refuse = |reason: &str, hint: Note| {
            Err(invalid(
                format!("`{}` cannot be split among segments: {reason}.", metric.name),
                hint,
            ))
        };
        let is_number = metric.argument.as_ref().is_some_and(|field| field.class().is_number());
        match metric.shape {
            Shape::OfStates => refuse(
                "its column holds aggregate states, not rows",
                Note::from("Use the table that feeds this one")
                    .then_pointer(&["aggregate"], ", or aggregate with group_by")
                    .then("."),
            ),
            Shape::Extreme => refuse(
                "one row decides it",
                Note::from("Use p1 or p99")
                    .then_pointer(&["run_query"], ", or find the row with run_query and ORDER BY")
                    .then("."),
            ),
            Shape::Count => Ok(Some(Self::Count)),
            Shape::Distinct => Ok(Some(Self::Distinct)),
            Shape::Sum => Ok(Some(Self::Sum)),
            Shape::Average => Ok(Some(Self::Average)),
            Shape::Ratio => Ok(Some(Self::Ratio)),
            Shape::Other => Ok(None),
            Shape::Quantile if is_number => Ok(Some(Self::Quantile)),
            Shape::Quantile => refuse(
                "it is not a number",
                "Take the quantile of a number, such as a duration.".into(),
            ),
        }
    }

    pub(super) fn model(self) -> Model {
        match self {
            Self::Count | Self::Distinct => Model::Count,
            Self::Contrast => Model::Contrast,
            Self::Sum => Model::Sum,
            Self::Average | Self::Ratio | Self::Quantile => Model::Mean,
        }
    }

    /// `whole` is the metric in each period, less its factor. `None` if the rows cannot be weighed.
    pub(super) fn row_value(
        self,
        whole: [f64; 2],
        surveys: [&PeriodSurvey; 2],
    ) -> Option<RowValue> {
        let middle = f64::midpoint(whole[0], whole[1]);
        Some(match self {
            Self::Count | Self::Contrast => RowValue::One,
            Self::Distinct => RowValue::Shared,
            Self::Sum | Self::Average => RowValue::Itself,
            Self::Quantile => RowValue::Above(middle),
            Self::Ratio => {
                let [before, after] = surveys.map(|survey| survey.weights);
                let unit = (before.squares + after.squares) / (before.sum + after.sum);
                let is_fit = before.least.min(after.least) >= 0.0 && unit.is_normal() && unit > 0.0;
                is_fit.then_some(RowValue::Weighted { unit, ratio: middle })?
            }
        })
    }

    /// What `share` means, where the drivers' own changes do not add up to the whole.
    pub(super) fn share_note(self) -> Option<&'static str> {
        match self {
            Self::Count | Self::Sum | Self::Average | Self::Ratio => None,
            Self::Contrast => Some(
                "`share` is the part of the current rows that a segment has beyond what the baseline would give it.",
            ),
            Self::Distinct => Some(
                "For `share`, a value that occurs in several segments is divided among them by its rows.",
            ),
            Self::Quantile => Some(
                "`share` is of the change in how many rows lie above the two values' midpoint.",
            ),
        }
    }
}

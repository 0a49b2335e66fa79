//! From a tool's result to a chart.
//!
//! A [`Sheet`] has the rows that can be drawn. [`roles`] sorts its columns into dimensions and
//! measures, [`plan`] chooses x and the series, and [`form`] how to draw them. [`grid`] finds the
//! rows of each place, and [`plot`] makes the marks.

mod buckets;
mod calendar;
mod dimension;
mod form;
mod grid;
mod measures;
mod one_row;
mod plan;
mod plot;
mod roles;
mod sheet;
mod subtotals;
#[cfg(test)]
mod tests;
mod words;

use serde::Serialize;

pub(super) use self::{
    calendar::parse as parse_time,
    sheet::{exact, number, text_label},
};
pub(crate) use self::{
    sheet::Sheet,
    words::{capitalised, phrase},
};
use super::{
    model::{Chart, ChartKind, Choice, Unfit},
    reading::Context,
};

/// What the view needs to know of a column.
#[derive(Serialize)]
pub(crate) struct ColumnRole {
    /// Whether it is an amount, rather than a name, an id or a year.
    is_measure: bool,
    /// Whether a sum of its rows means anything.
    adds_up: bool,
}

impl Sheet {
    pub(crate) fn column_roles(&self) -> Vec<ColumnRole> {
        let measures = roles::measures(self);
        let role = |at| ColumnRole {
            is_measure: measures.contains(&at),
            adds_up: !self.had_subtotals && measures.contains(&at) && self.adds_up(at),
        };
        (0..self.columns.len()).map(role).collect()
    }

    pub(crate) fn chart(&self, context: &Context, choice: &Choice) -> Result<Chart, Unfit> {
        if self.rows.is_empty() {
            return Err(Unfit::NoRows);
        }
        let roles = roles::of(self, choice);
        let kind = choice.kind.unwrap_or_default();
        let mut context = context.clone();
        for (name, value) in &roles.constants {
            let is_said = context.filters.iter().any(|it| it.contains(value));
            context.filters.extend((!is_said).then(|| format!("{name} = {value}")));
        }
        let is_one_row = self.rows.len() == 1
            && (roles.dimensions.is_empty()
                || kind == ChartKind::Auto
                    && self.reading.partial.as_ref().is_none_or(Vec::is_empty));
        let mut chart = match is_one_row {
            _ if roles.measures.is_empty() => return Err(Unfit::NoNumbers),
            true => one_row::chart(self, &roles, kind)?,
            false => plot::chart(self, &plan::of(self, roles, choice)?)?,
        };
        if chart.panels.iter().all(|panel| panel.values().next().is_none()) {
            return Err(Unfit::NoValues);
        }
        chart.subtitle = context.written(self.zone());
        chart.remarks.extend(self.remarks());
        Ok(chart.completed())
    }
}

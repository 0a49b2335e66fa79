//! All that the charts of an answer are made from, for the PNG and the view alike.

use std::{borrow::Cow, sync::Arc};

use serde::Serialize;
use serde_json::value::RawValue;

use super::{
    build::{ColumnRole, Sheet},
    model::{Chart, ChartKind, Choice, Unfit},
    reading::{Context, Reading},
};
use crate::{clickhouse::RowSet, text::to_json};

pub(crate) enum Figure {
    Rows(Box<RowsFigure>),
    /// A tool's own charts of what it found.
    Findings(Vec<Chart>),
}

pub(crate) struct RowsFigure {
    pub(crate) rows: Arc<RowSet>,
    pub(crate) reading: Reading,
    pub(crate) context: Context,
    pub(crate) kind: ChartKind,
    /// What the tool left out to fit the caps.
    pub(crate) remark: Option<String>,
    /// Whether these are all the rows that a chart may have, rather than only those for a model.
    pub(crate) is_whole: bool,
}

#[derive(Serialize)]
struct Table<'a> {
    columns: &'a [String],
    types: &'a [String],
    roles: Vec<ColumnRole>,
    rows: Box<RawValue>,
    totals: Option<&'a RawValue>,
    truncated: bool,
}

#[derive(Default, Serialize)]
struct ForView<'a> {
    charts: Cow<'a, [Chart]>,
    /// Why there are none.
    unfit: Option<String>,
    /// Which rows these are, for a table that has no chart to say so.
    subtitle: String,
    table: Option<Table<'a>>,
    /// The figure's new id, if the rows were read again and so may be newer than the model's.
    rerun: Option<String>,
}

impl RowsFigure {
    fn chart(&self, sheet: &Sheet, choice: &Choice) -> Result<Chart, Unfit> {
        let choice = Choice { kind: choice.kind.or(Some(self.kind)), ..choice.clone() };
        let mut chart = sheet.chart(&self.context, &choice)?;
        chart.remarks.extend(self.remark.clone());
        Ok(chart)
    }

    fn table(&self, sheet: &Sheet, most: usize) -> Option<Table<'_>> {
        let set = &self.rows;
        let end = set.ends[..set.len().min(most)].last().map_or(0, |end| *end);
        Some(Table {
            columns: &set.columns,
            types: &set.types,
            roles: sheet.column_roles(),
            rows: RawValue::from_string(format!("[{}]", &set.json[..end])).ok()?,
            totals: set.totals.as_deref().and_then(|it| serde_json::from_str(it).ok()),
            truncated: set.is_partial() || set.len() > most || self.remark.is_some(),
        })
    }
}

impl Figure {
    pub(crate) fn is_whole(&self) -> bool {
        !matches!(self, Self::Rows(figure) if !figure.is_whole)
    }

    pub(crate) fn rows(&self) -> usize {
        match self {
            Self::Rows(figure) => figure.rows.len(),
            Self::Findings(charts) => charts.iter().map(|chart| chart.rows).sum(),
        }
    }

    /// About what it takes in memory.
    pub(crate) fn bytes(&self) -> usize {
        match self {
            Self::Rows(figure) => figure.rows.bytes() + 200 * figure.rows.columns.len() + 4096,
            Self::Findings(charts) => charts.iter().map(Chart::bytes).sum(),
        }
    }

    pub(super) fn charts(&self) -> Result<Cow<'_, [Chart]>, Unfit> {
        match self {
            Self::Rows(it) => {
                Ok(vec![it.chart(&Sheet::of(&it.rows, &it.reading), &Choice::default())?].into())
            }
            Self::Findings(charts) if charts.is_empty() => Err(Unfit::NoRows),
            Self::Findings(charts) => Ok(charts.into()),
        }
    }

    pub(super) fn for_view(&self, choice: &Choice, rows: usize, rerun: Option<String>) -> String {
        let mut view = ForView { rerun, ..ForView::default() };
        match self {
            Self::Findings(charts) => view.charts = charts.into(),
            Self::Rows(figure) => {
                let sheet = Sheet::of(&figure.rows, &figure.reading);
                match figure.chart(&sheet, choice) {
                    Ok(chart) => view.charts = vec![chart].into(),
                    Err(unfit) => view.unfit = Some(format!("There is no chart: {unfit}")),
                }
                view.subtitle = figure.context.written(sheet.zone());
                view.table =
                    Some(rows).filter(|it| *it > 0).and_then(|it| figure.table(&sheet, it));
            }
        }
        if !choice.hidden.is_empty()
            && let Some(first) = view.charts.to_mut().first_mut()
        {
            first.hide(&choice.hidden);
        }
        to_json(&view)
    }
}

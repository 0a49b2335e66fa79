//! What a chart shows, whichever tool it comes from.

use serde::Deserialize;

/// As many as there are colours.
pub(super) const MAX_SERIES: usize = 8;
pub(super) const MAX_PANELS: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ChartKind {
    Line,
    Bar,
    Stacked,
    Scatter,
    Heatmap,
}

/// Why a result has no chart.
#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum Unfit {
    #[error("the result has no rows.")]
    NoRows,
    #[error(
        "it needs x as the first column, then a series if there is one, then numbers, as in SELECT day, country, count()."
    )]
    NoNumbers,
    #[error(
        "a heat map needs the columns x, y and a number, as in SELECT hour, weekday, count(), or x and a number for each y."
    )]
    NotAGrid,
    #[error("no row has both an x and a finite number.")]
    NoValues,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Scale {
    /// Seconds since 1970 by the wall clock, whatever its zone.
    Time {
        has_clock: bool,
    },
    Linear {
        is_whole: bool,
    },
    /// 0, 1, 2 and so on.
    Category,
}

/// One value of x.
#[derive(Debug)]
pub(super) struct Place {
    pub(super) label: String,
    /// Where it is on the scale.
    pub(super) at: f64,
    /// A bucket that is cut short.
    pub(super) is_partial: bool,
}

#[derive(Debug)]
pub(super) struct Axis {
    pub(super) name: String,
    pub(super) scale: Scale,
    /// In the order of `at`.
    pub(super) places: Vec<Place>,
}

impl Axis {
    /// Spaces the places evenly, in the order that they have.
    pub(super) fn make_categories(&mut self) {
        self.scale = Scale::Category;
        self.places.iter_mut().zip(0..).for_each(|(place, at)| place.at = at.into());
    }

    /// The distance from the first place to the last.
    pub(super) fn span(&self) -> f64 {
        self.places.last().zip(self.places.first()).map_or(0.0, |(last, first)| last.at - first.at)
    }

    /// The least distance between two places, if there are two.
    pub(super) fn least_gap(&self) -> Option<f64> {
        self.places.windows(2).map(|pair| pair[1].at - pair[0].at).reduce(f64::min)
    }
}

/// A colour in the legend, or a heat map's row.
#[derive(Debug)]
pub(super) struct Series {
    pub(super) name: String,
    /// Drawn in grey, as a baseline is.
    pub(super) is_muted: bool,
}

impl Series {
    pub(super) fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), is_muted: false }
    }
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Point {
    /// An index into the axis's places.
    pub(super) place: usize,
    /// An index into the chart's series.
    pub(super) series: usize,
    /// `None` leaves a gap.
    pub(super) value: Option<f64>,
}

/// Values that share a scale.
#[derive(Debug)]
pub(super) struct Panel {
    pub(super) name: String,
    /// In the order of their places.
    pub(super) points: Vec<Point>,
}

impl Panel {
    pub(super) fn values(&self) -> impl Iterator<Item = f64> {
        self.points.iter().filter_map(|point| point.value)
    }

    /// The points that have a value, each with it.
    pub(super) fn marks(&self) -> impl Iterator<Item = (&Point, f64)> {
        self.points.iter().filter_map(|point| Some((point, point.value?)))
    }
}

#[derive(Debug)]
pub(crate) struct Chart {
    pub(super) kind: ChartKind,
    pub(super) title: String,
    pub(super) x: Axis,
    /// What the series are values of. Empty if they are not a column's.
    pub(super) series_name: String,
    pub(super) series: Vec<Series>,
    pub(super) panels: Vec<Panel>,
    /// Ends of "The chart shows only …", for the picture and a note alike. They hold no user's text.
    pub(super) only: Vec<String>,
    pub(super) notes: Vec<String>,
}

impl Chart {
    /// With nothing to show yet.
    pub(super) fn new(kind: ChartKind, x: Axis) -> Self {
        let (title, series_name, series, panels, only, notes) = Default::default();
        Self { kind, title, x, series_name, series, panels, only, notes }
    }

    pub(super) fn only_text(&self) -> Option<String> {
        (!self.only.is_empty()).then(|| self.only.join(", and "))
    }

    pub(super) fn all_notes(&self) -> impl Iterator<Item = String> {
        let only = self.only_text().map(|only| format!("The chart shows only {only}."));
        only.into_iter().chain(self.notes.iter().cloned())
    }
}

/// The least and the greatest of `values`, or zeros if there are none.
pub(super) fn bounds(values: impl Iterator<Item = f64>) -> (f64, f64) {
    values.map(|it| (it, it)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or_default()
}

/// Floats that differ by a smaller part of their size than this have no room for ticks between them.
pub(super) const RESOLUTION: f64 = 1e-13;

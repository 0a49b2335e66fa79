//! What a chart shows. The PNG and the view both draw this, and decide nothing but where things go.

use serde::{Deserialize, Serialize};

/// As many as there are colours.
pub(super) const MAX_SERIES: usize = 10;
pub(super) const MAX_PANELS: usize = 3;
/// Floats that differ by a smaller part of their size than this have no room for ticks between them.
pub(super) const RESOLUTION: f64 = 1e-13;

/// What a model or a person may ask for.
#[derive(Debug, Clone, Copy, PartialEq, Default, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ChartKind {
    #[default]
    Auto,
    Line,
    Bar,
    Stacked,
    Scatter,
    Heatmap,
}

/// What the person chose in the view. Columns go by their places, and the rest is chosen for them.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Choice {
    pub(crate) kind: Option<ChartKind>,
    pub(crate) x: Option<usize>,
    /// It is empty for no series.
    pub(crate) series: Option<Vec<usize>>,
    pub(crate) measures: Option<Vec<usize>>,
    /// The places of the first chart's series that are turned off.
    pub(crate) hidden: Vec<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Default, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Form {
    /// Each value is written large, under its place's label.
    Number,
    Line,
    #[default]
    Bar,
    Stacked,
    /// Bars whose ends also give each step's share of the one before.
    Funnel,
    Scatter,
    /// Each series is a row of cells.
    Heatmap,
}

impl Form {
    pub(super) fn has_bars(self) -> bool {
        matches!(self, Self::Bar | Self::Stacked | Self::Funnel)
    }
}

/// Why a result has no chart.
#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum Unfit {
    #[error("the result has no rows.")]
    NoRows,
    #[error("it needs a number and something to set it against, as in SELECT day, count().")]
    NoNumbers,
    #[error("the rows are records rather than figures. Group them, or name a kind of chart.")]
    Records,
    #[error(
        "a heat map needs two keys and a number, as in SELECT hour, weekday, count(), or one key and several numbers."
    )]
    NotAGrid,
    #[error("several rows fall in one place, and their values cannot be added up.")]
    Repeats,
    #[error("no row has both an x and a finite number.")]
    NoValues,
}

#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub(super) enum Scale {
    /// Seconds since 1970 by the wall clock, whatever its zone.
    Time {
        has_clock: bool,
    },
    Linear {
        is_whole: bool,
    },
    /// 0, 1, 2 and so on.
    #[default]
    Category,
}

/// One value of x.
#[derive(Debug, Clone, Serialize)]
pub(super) struct Place {
    pub(super) label: String,
    /// Where it is on the scale.
    pub(super) at: f64,
    /// A bucket that is cut short.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_partial: bool,
}

impl Place {
    pub(super) fn new(label: impl Into<String>, at: f64) -> Self {
        Self { label: label.into(), at, is_partial: false }
    }
}

#[derive(Debug, Clone, Serialize)]
pub(super) struct Tick {
    pub(super) at: f64,
    pub(super) label: String,
    /// Goes under the label, as a date goes under a time.
    pub(super) context: String,
}

#[derive(Debug, Clone, Default, Serialize)]
pub(super) struct Axis {
    pub(super) name: String,
    #[serde(skip)]
    pub(super) scale: Scale,
    /// In the order of `at`.
    pub(super) places: Vec<Place>,
    pub(super) range: (f64, f64),
    /// How much of the scale one place has to itself.
    pub(super) pitch: f64,
    /// Sets of ticks, the finest first, of which a picture takes the first that fits. Categories
    /// have none, and go by their places' labels.
    pub(super) ticks: Vec<Vec<Tick>>,
}

impl Axis {
    pub(super) fn of_categories(name: &str, labels: impl IntoIterator<Item = String>) -> Self {
        let places = labels.into_iter().zip(0..).map(|(label, at)| Place::new(label, at.into()));
        Self { name: name.into(), places: places.collect(), ..Self::default() }
    }

    /// Spaces the places evenly, in the order that they have.
    pub(super) fn make_categories(&mut self) {
        self.scale = Scale::Category;
        self.places.iter_mut().zip(0..).for_each(|(place, at)| place.at = at.into());
    }
}

/// A colour in the legend, or a heat map's row.
#[derive(Debug, Clone, Serialize)]
pub(super) struct Series {
    pub(super) name: String,
    /// Its place among the colours. One with none is grey, as a baseline is.
    pub(super) colour: Option<usize>,
}

impl Series {
    pub(super) fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), colour: Some(0) }
    }

    pub(super) fn muted(name: impl Into<String>) -> Self {
        Self { name: name.into(), colour: None }
    }
}

/// One value, as a point, a bar or a cell.
#[derive(Debug, Clone, Default, Serialize)]
pub(super) struct Mark {
    /// An index into the axis's places.
    pub(super) place: usize,
    /// An index into the chart's series.
    pub(super) series: usize,
    /// `None` leaves a gap.
    pub(super) value: Option<f64>,
    /// With every digit that the result has.
    pub(super) exact: String,
    /// What is written on it, if there is room.
    pub(super) text: String,
    /// Which of its place's bars it is.
    pub(super) lane: usize,
    /// Where its bar begins.
    pub(super) from: f64,
    /// The strength of its cell's colour, from -1 to 1.
    pub(super) shade: f32,
}

/// What is written at the end of a bar, or of a whole stack.
#[derive(Debug, Clone, Serialize)]
pub(super) struct End {
    pub(super) place: usize,
    pub(super) lane: usize,
    pub(super) at: f64,
    pub(super) text: String,
}

/// Values that share a scale.
#[derive(Debug, Clone, Default, Serialize)]
pub(super) struct Panel {
    pub(super) name: String,
    /// In the order of their places.
    pub(super) marks: Vec<Mark>,
    pub(super) ends: Vec<End>,
    /// How many bars stand side by side at each place.
    pub(super) lanes: usize,
    pub(super) range: (f64, f64),
    /// For a heat map, the ends of the scale of colours, each `at` its shade.
    pub(super) ticks: Vec<Tick>,
}

impl Panel {
    pub(super) fn new(name: impl Into<String>, marks: Vec<Mark>) -> Self {
        Self { name: name.into(), marks, ..Self::default() }
    }

    pub(super) fn values(&self) -> impl Iterator<Item = f64> + Clone {
        self.marks.iter().filter_map(|mark| mark.value)
    }

    /// The marks that have a value, each with it.
    pub(super) fn drawn(&self) -> impl Iterator<Item = (&Mark, f64)> + Clone {
        self.marks.iter().filter_map(|mark| Some((mark, mark.value?)))
    }
}

/// A stretch of x that is marked, such as an anomaly.
#[derive(Debug, Clone, Serialize)]
pub(super) struct Band {
    pub(super) from: f64,
    pub(super) to: f64,
    pub(super) label: String,
}

#[derive(Debug, Clone, Default, Serialize)]
pub(crate) struct Chart {
    pub(super) form: Form,
    /// Whether its bars lie beside their names.
    pub(super) lies: bool,
    pub(super) title: String,
    /// The source, the filters and the time zone.
    pub(super) subtitle: String,
    /// Sentences on what is left out or added up.
    pub(super) remarks: Vec<String>,
    pub(super) x: Axis,
    /// What the series are values of. Empty if they are not a column's.
    pub(super) series_name: String,
    pub(super) series: Vec<Series>,
    /// Whether the panels' names leave anything to say about the colours.
    pub(super) has_legend: bool,
    pub(super) panels: Vec<Panel>,
    pub(super) bands: Vec<Band>,
    /// The columns whose values are drawn.
    pub(super) measures: Vec<usize>,
    /// How many rows are in the marks.
    pub(super) rows: usize,
}

impl Chart {
    pub(crate) fn remark(&mut self, sentence: String) {
        self.remarks.push(sentence);
    }

    /// About what it takes in memory.
    pub(crate) fn bytes(&self) -> usize {
        let marks: usize = self.panels.iter().map(|panel| panel.marks.len()).sum();
        let labels = self.x.places.iter().map(|place| place.label.len() + size_of::<Place>());
        marks * 2 * size_of::<Mark>() + labels.sum::<usize>() + 4096
    }
}

/// The least and the greatest of `values`, or zeros if there are none.
pub(super) fn bounds(values: impl Iterator<Item = f64>) -> (f64, f64) {
    values.map(|it| (it, it)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or_default()
}

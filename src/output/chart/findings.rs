//! The charts of a tool's own findings, which need no guess at what their columns are.

use serde_json::Value;

use super::{
    build::{exact, number, parse_time, text_label},
    model::{Axis, Band, Chart, Form, Mark, Panel, Place, Scale, Series, bounds},
    reading::Context,
    scales::times::DAY,
};

/// What a chart is of.
pub(crate) struct Heading<'a> {
    pub(crate) title: String,
    pub(crate) context: Option<&'a Context>,
    /// The name of the values.
    pub(crate) measure: &'a str,
    /// The names of the series. The first is drawn in grey if there are several, as what the
    /// others are set against.
    pub(crate) series: Vec<String>,
}

pub(crate) struct Bucket {
    /// Its start by the wall clock, as ClickHouse writes a date or a time.
    pub(crate) start: String,
    pub(crate) is_partial: bool,
    /// One for each series.
    pub(crate) values: Vec<Value>,
}

impl Heading<'_> {
    fn chart<'a>(self, form: Form, x: Axis, values: impl Iterator<Item = &'a [Value]>) -> Chart {
        let marks = values.enumerate().flat_map(|(place, values)| {
            let mark = move |(series, it)| Mark {
                place,
                series,
                value: number(it),
                exact: exact(it),
                ..Mark::default()
            };
            values.iter().enumerate().map(mark)
        });
        let mut series: Vec<_> =
            self.series.iter().map(|it| Series::named(text_label(it))).collect();
        if let [first, _, ..] = &mut series[..] {
            first.colour = None;
        }
        Chart {
            form,
            lies: form == Form::Bar,
            title: self.title,
            subtitle: self.context.map(|it| it.written(None)).unwrap_or_default(),
            rows: x.places.len(),
            x,
            series,
            panels: vec![Panel::new(self.measure, marks.collect())],
            ..Chart::default()
        }
    }

    /// Bars for named parts of the rows, each with a value for each series.
    pub(crate) fn parts(self, parts: &[(String, Vec<Value>)]) -> Chart {
        let x = Axis::of_categories("", parts.iter().map(|(name, _)| text_label(name)));
        self.chart(Form::Bar, x, parts.iter().map(|(_, values)| &values[..])).completed()
    }

    /// Lines through the last `most` of the buckets, which are in order. Each band is a label and
    /// the times at which it starts and ends.
    pub(crate) fn timeline(
        self,
        buckets: &[Bucket],
        bands: &[(String, [String; 2])],
        most: usize,
    ) -> Chart {
        let shown = &buckets[buckets.len().saturating_sub(most)..];
        let mut places: Vec<Place> = Vec::new();
        for bucket in shown {
            // When the clocks go back, an hour comes twice.
            let earliest = places.last().map_or(f64::MIN, |last| last.at + 1.0);
            let at = parse_time(&bucket.start).unwrap_or(0.0).max(earliest);
            places.push(Place { is_partial: bucket.is_partial, ..Place::new(&bucket.start, at) });
        }
        let (first, last) = bounds(places.iter().map(|place| place.at));
        let mut gaps: Vec<_> = places.windows(2).map(|pair| pair[1].at - pair[0].at).collect();
        gaps.sort_by(f64::total_cmp);
        let pitch = gaps.get(gaps.len() / 2).copied().unwrap_or(DAY);
        // A point stands at its bucket's start, and a band has the whole of each of its points.
        let band = |(label, ends): &(String, [String; 2])| {
            let edge = |at: usize| {
                Some(
                    (parse_time(&ends[at])? - pitch / 2.0)
                        .clamp(first - pitch / 2.0, last + pitch / 2.0),
                )
            };
            let from = edge(0)?.min(last - pitch / 2.0);
            Some(Band { from, to: edge(1)?.max(from + pitch), label: label.clone() })
        };
        let scale = Scale::Time { has_clock: places.iter().any(|place| place.at % DAY != 0.0) };
        let x = Axis { scale, places, pitch, ..Axis::default() };
        let mut chart = self.chart(Form::Line, x, shown.iter().map(|it| &it.values[..]));
        let is_shown = |(_, [_, end]): &&(String, [String; 2])| {
            shown.len() == buckets.len() || parse_time(end).is_some_and(|end| end > first)
        };
        chart.bands = bands.iter().filter(is_shown).filter_map(band).collect();
        chart.remarks.extend(
            (shown.len() < buckets.len())
                .then(|| format!("Only the last {most} of {} buckets are drawn.", buckets.len())),
        );
        chart.completed()
    }
}

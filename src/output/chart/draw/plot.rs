//! Lines, points and upright bars, in panels that share an x axis.

use super::{
    bars::Bars,
    canvas::{Align, Colour, FAINT, FAINT_INK, Spot, TEXT},
    numbers::{self, Tick, widened},
    page::{GAP, GRID, LINE, MARGIN, PARTIAL_BAND, Page},
    times::{self, DAY},
};
use crate::output::chart::model::{Axis, Chart, ChartKind, Panel, Scale, bounds};

/// By the number of panels.
const PANEL_HEIGHTS: [f32; 3] = [320.0, 210.0, 180.0];
const Y_STEPS: usize = 8;
/// Pixels between ticks, enough for a date.
const TICK_PITCH: f32 = 96.0;
/// Room for the half of the last tick's label that may reach past the plot.
const OVERHANG: f32 = 30.0;
/// The part of a range that is left free beyond the values.
const PADDING: f64 = 0.04;
/// A line's axis leaves out zero if its values span less than this part of their size.
const FLAT: f64 = 0.1;
/// With more points than this on a line, dots would hide it.
const MAX_DOTS: usize = 60;
/// The part of the room between places that bars fill, and the most pixels that they take.
const BAR_FILL: f32 = 0.8;
const MAX_BAR_WIDTH: f32 = 120.0;
const DASH: f32 = 5.0;

/// Maps values to pixels.
#[derive(Clone, Copy)]
struct Ruler {
    range: (f64, f64),
    pixels: (f32, f32),
}

impl Ruler {
    fn pixel(self, value: f64) -> f32 {
        let share = (value - self.range.0) / (self.range.1 - self.range.0);
        self.pixels.0 + (self.pixels.1 - self.pixels.0) * share as f32
    }

    fn length(self, span: f64) -> f32 {
        self.pixel(self.range.0 + span) - self.pixels.0
    }
}

pub(super) fn draw(page: &mut Page) {
    let chart = page.chart;
    page.legend();
    let ranges: Vec<_> = chart.panels.iter().map(|panel| y_range(panel, chart.kind)).collect();
    let y_ticks = |(range, panel): (&(f64, f64), &Panel)| {
        numbers::ticks(*range, Y_STEPS, panel.values().all(|value| value.fract() == 0.0))
    };
    let y_ticks: Vec<_> = ranges.iter().zip(&chart.panels).map(y_ticks).collect();
    let labels = page.widest(y_ticks.iter().flatten().map(|tick| &tick.label));
    let left = MARGIN + labels.max(OVERHANG) + GAP;
    let x = Ruler { range: x_range(chart), pixels: (left, page.right - OVERHANG) };
    let x_ticks = x_ticks(page, x);
    let height = PANEL_HEIGHTS[(chart.panels.len() - 1).min(PANEL_HEIGHTS.len() - 1)];

    for ((panel, range), y_ticks) in chart.panels.iter().zip(ranges).zip(&y_ticks) {
        page.heading(&panel.name, left, "");
        let y = Ruler { range, pixels: (page.top + height, page.top) };
        draw_grid(page, (x, y), &x_ticks, y_ticks);
        match chart.kind {
            ChartKind::Line => draw_lines(page, panel, (x, y)),
            ChartKind::Bar | ChartKind::Stacked => draw_bars(page, panel, (x, y)),
            _ => draw_points(page, panel, (x, y)),
        }
        page.top += height + GAP;
    }
    page.top -= GAP;
    if chart.x.scale == Scale::Category {
        page.place_labels(x.pixels.0, x.pixels.1);
    }
    for tick in &x_ticks {
        let (x, y) = (x.pixel(tick.at), page.top + 2.0 * GAP);
        page.canvas.text(&tick.label, (x, y), Align::Centre, TEXT);
        page.canvas.text(&tick.context, (x, y + LINE), Align::Centre, FAINT);
    }
    if !x_ticks.is_empty() {
        let has_context = x_ticks.iter().any(|tick| !tick.context.is_empty());
        page.top += GAP + if has_context { 2.0 * LINE } else { LINE };
    }
    page.centred(&chart.x.name, x.pixels.0.midpoint(x.pixels.1), FAINT);
}

fn y_range(panel: &Panel, kind: ChartKind) -> (f64, f64) {
    let (low, high) = bounds(panel.values());
    let is_flat = high > low && high - low < FLAT * low.abs().max(high.abs());
    let (low, high) = widened(match kind {
        ChartKind::Bar | ChartKind::Stacked => Bars::new(panel, kind).range(),
        ChartKind::Line if !is_flat => (low.min(0.0), high.max(0.0)),
        _ => (low, high),
    });
    let padding = |end: f64| {
        if end == 0.0 && kind != ChartKind::Scatter { 0.0 } else { (high - low) * PADDING }
    };
    (low - padding(low), high + padding(high))
}

/// How much of the scale one place has to itself.
fn pitch(axis: &Axis) -> f64 {
    axis.least_gap().unwrap_or(match axis.scale {
        Scale::Time { .. } => DAY,
        Scale::Linear { .. } => axis.places[0].at.abs().max(1.0),
        Scale::Category => 1.0,
    })
}

fn x_range(chart: &Chart) -> (f64, f64) {
    let axis = &chart.x;
    let padding = match axis.scale {
        Scale::Category => 0.5,
        _ => (pitch(axis) / 2.0).max(axis.span() * PADDING / 2.0),
    };
    (axis.places[0].at - padding, axis.places[0].at + axis.span() + padding)
}

fn x_ticks(page: &Page, x: Ruler) -> Vec<Tick> {
    let axis = &page.chart.x;
    let length = x.pixels.1 - x.pixels.0;
    let steps = |pitch: f32| (length / pitch).max(2.0) as usize;
    match axis.scale {
        Scale::Category => Vec::new(),
        _ if axis.places.len() == 1 => {
            let place = &axis.places[0];
            vec![Tick { at: place.at, label: place.label.clone(), context: String::new() }]
        }
        Scale::Time { has_clock } => {
            let least = (x.range.1 - x.range.0) * f64::from(TICK_PITCH / length);
            // Ticks between monthly rows would suggest days that are not there.
            let rows = if has_clock { 0.0 } else { pitch(axis).min(axis.span() / 3.0).max(DAY) };
            times::ticks(x.range, least.max(rows), axis.places[0].at)
        }
        Scale::Linear { is_whole } => {
            let trial = numbers::ticks(x.range, steps(TICK_PITCH / 2.0), is_whole);
            let widest = page.widest(trial.iter().map(|tick| &tick.label));
            numbers::ticks(x.range, steps((widest + LINE).max(TICK_PITCH / 2.0)), is_whole)
        }
    }
}

fn draw_grid(page: &mut Page, (x, y): (Ruler, Ruler), x_ticks: &[Tick], y_ticks: &[Tick]) {
    let (axis, (left, right), (bottom, top)) = (&page.chart.x, x.pixels, y.pixels);
    for place in axis.places.iter().filter(|place| place.is_partial) {
        let middle = x.pixel(place.at);
        let half = (x.length(pitch(axis)) / 2.0).max(1.0);
        page.canvas.rectangle((middle - half, top), (middle + half, bottom), PARTIAL_BAND);
    }
    for x in x_ticks.iter().map(|tick| x.pixel(tick.at)) {
        page.canvas.rectangle((x, top), (x, bottom + GAP / 2.0), GRID);
    }
    for tick in y_ticks {
        let y = y.pixel(tick.at);
        let colour = if tick.at == 0.0 { FAINT_INK } else { GRID };
        page.canvas.rectangle((left, y), (right, y), colour);
        page.canvas.text(&tick.label, (left - GAP, y), Align::Right, TEXT);
    }
    page.canvas.rectangle((left, top), (left, bottom), FAINT_INK);
}

fn draw_lines(page: &mut Page, panel: &Panel, (x, y): (Ruler, Ruler)) {
    let places = &page.chart.x.places;
    // The first series is drawn last, and so is never hidden.
    for series in (0..page.chart.series.len()).rev() {
        let colour = page.colour(series);
        let points = panel.points.iter().filter(|point| point.series == series).map(|point| {
            let place = &places[point.place];
            Some(((x.pixel(place.at), y.pixel(point.value?)), place.is_partial))
        });
        let points: Vec<_> = points.collect();
        for run in points.split(Option::is_none) {
            let run: Vec<_> = run.iter().flatten().collect();
            for pair in run.windows(2) {
                match pair[0].1 || pair[1].1 {
                    true => draw_dashes(page, pair[0].0, pair[1].0, colour),
                    false => page.canvas.line(pair[0].0, pair[1].0, 1.0, colour),
                }
            }
            for (spot, is_partial) in &run {
                if *is_partial {
                    page.ring(*spot, colour);
                } else if run.len() == 1 || points.len() <= MAX_DOTS {
                    // A point with no neighbour has no line to show it.
                    page.canvas.dot(*spot, 3.0, colour);
                }
            }
        }
    }
}

fn draw_dashes(page: &mut Page, from: Spot, to: Spot, colour: Colour) {
    let (dx, dy) = (to.0 - from.0, to.1 - from.1);
    let count = (dx.hypot(dy) / DASH).ceil();
    let spot = |step: usize| (from.0 + dx * step as f32 / count, from.1 + dy * step as f32 / count);
    for step in (0..count as usize).step_by(2) {
        page.canvas.line(spot(step), spot(step + 1), 0.7, colour);
    }
}

fn draw_points(page: &mut Page, panel: &Panel, (x, y): (Ruler, Ruler)) {
    let radius = if panel.points.len() <= MAX_DOTS { 4.5 } else { 2.5 };
    for (point, value) in panel.marks() {
        let spot = (x.pixel(page.chart.x.places[point.place].at), y.pixel(value));
        page.canvas.dot(spot, radius, page.colour(point.series));
    }
}

fn draw_bars(page: &mut Page, panel: &Panel, (x, y): (Ruler, Ruler)) {
    let axis = &page.chart.x;
    let bars = Bars::new(panel, page.chart.kind);
    let room = x.length(pitch(axis));
    let lanes = bars.lanes as f32;
    // Gaps of under a pixel would come out as stripes.
    let filled = if room * (1.0 - BAR_FILL) < 1.0 { room } else { room * BAR_FILL };
    let width = (filled.min(MAX_BAR_WIDTH) / lanes).max(1.0);
    for bar in bars.all.iter().filter(|bar| bar.from != bar.to) {
        let left = x.pixel(axis.places[bar.place].at) + width * (bar.lane as f32 - lanes / 2.0);
        let (from, to) = ((left, y.pixel(bar.from)), (left + width, y.pixel(bar.to)));
        page.canvas.rectangle(from, to, page.colour(bar.series));
    }
}

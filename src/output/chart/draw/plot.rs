//! Lines, points and upright bars, in panels that share an x axis.

use super::{
    canvas::{Align, Colour, FAINT, FAINT_INK, SMALL, Spot, Style, TEXT, on},
    page::{GAP, GRID, LINE, MARGIN, PARTIAL_BAND, Page, colour},
};
use crate::output::chart::model::{Chart, Form, Panel, Tick};

/// By the number of panels.
const PANEL_HEIGHTS: [f32; 3] = [320.0, 210.0, 170.0];
/// Room for the half of the last tick's label that may reach past the plot.
const OVERHANG: f32 = 30.0;
/// With more points than this on a line, dots would hide it.
const MAX_DOTS: usize = 60;
/// The part of the room between places that bars fill, and the most pixels that they take.
const BAR_FILL: f32 = 0.8;
const MAX_BAR_WIDTH: f32 = 120.0;
const DASH: f32 = 5.0;
const BAND: Colour = [253, 226, 222];
const BAND_TEXT: Style = Style { colour: [180, 35, 24], ..SMALL };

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

pub(super) fn draw(page: &mut Page, chart: &Chart) {
    let labels = page.widest(chart.panels.iter().flat_map(|it| &it.ticks).map(|tick| &tick.label));
    let left = MARGIN + labels.max(OVERHANG) + GAP;
    let x = Ruler { range: chart.x.range, pixels: (left, page.right - OVERHANG) };
    let fits = |ticks: &&Vec<Tick>| {
        let widest = page.widest(ticks.iter().map(|tick| &tick.label));
        ticks.windows(2).all(|pair| x.length(pair[1].at - pair[0].at) >= widest + 2.0 * GAP)
    };
    let x_ticks =
        chart.x.ticks.iter().find(fits).or(chart.x.ticks.last()).map_or(&[][..], Vec::as_slice);
    let height = PANEL_HEIGHTS[chart.panels.len().clamp(1, PANEL_HEIGHTS.len()) - 1];

    for panel in &chart.panels {
        page.heading(&panel.name, left, "");
        let y = Ruler { range: panel.range, pixels: (page.top + height, page.top) };
        draw_bands(page, chart, (x, y));
        draw_grid(page, (x, y), x_ticks, &panel.ticks);
        match chart.form {
            Form::Line => draw_lines(page, chart, panel, (x, y)),
            Form::Scatter => draw_points(page, chart, panel, (x, y)),
            _ => draw_bars(page, chart, panel, (x, y)),
        }
        page.top += height + GAP;
    }
    page.top -= GAP;
    if x_ticks.is_empty() {
        page.place_labels(&chart.x, x.pixels.0, x.pixels.1);
    } else {
        for tick in x_ticks {
            let (x, y) = (x.pixel(tick.at), page.top + 2.0 * GAP);
            page.canvas.text(&tick.label, (x, y), Align::Centre, TEXT);
            page.canvas.text(&tick.context, (x, y + LINE), Align::Centre, FAINT);
        }
        let has_context = x_ticks.iter().any(|tick| !tick.context.is_empty());
        page.top += GAP + if has_context { 2.0 * LINE } else { LINE };
    }
    page.axis_name(&chart.x.name, x.pixels.0.midpoint(x.pixels.1));
}

/// Shades the marked stretches of x, and the buckets that are cut short.
fn draw_bands(page: &mut Page, chart: &Chart, (x, y): (Ruler, Ruler)) {
    let (bottom, top) = y.pixels;
    for place in chart.x.places.iter().filter(|place| place.is_partial) {
        let (middle, half) = (x.pixel(place.at), (x.length(chart.x.pitch) / 2.0).max(1.0));
        page.canvas.rectangle((middle - half, top), (middle + half, bottom), PARTIAL_BAND);
    }
    for band in &chart.bands {
        let (from, to) = (x.pixel(band.from), x.pixel(band.to));
        page.canvas.rectangle((from, top), (to.max(from + 3.0), bottom), BAND);
    }
    let mut written: Vec<(f32, f32)> = Vec::new();
    for band in &chart.bands {
        let width = page.canvas.width(&band.label, BAND_TEXT);
        let left = (x.pixel(band.from) + 2.0).min(x.pixels.1 - width);
        let line =
            written.iter().filter(|it| it.0 < left + width + GAP && left < it.1 + GAP).count();
        page.canvas.text(
            &band.label,
            (left, top + GAP + BAND_TEXT.size * line as f32),
            Align::Left,
            BAND_TEXT,
        );
        written.push((left, left + width));
    }
}

fn draw_grid(page: &mut Page, (x, y): (Ruler, Ruler), x_ticks: &[Tick], y_ticks: &[Tick]) {
    let ((left, right), (bottom, top)) = (x.pixels, y.pixels);
    for x in x_ticks.iter().map(|tick| x.pixel(tick.at)) {
        page.canvas.rectangle((x, bottom), (x, bottom + GAP / 2.0), FAINT_INK);
    }
    for tick in y_ticks {
        let y = y.pixel(tick.at);
        let colour = if tick.at == 0.0 { FAINT_INK } else { GRID };
        page.canvas.rectangle((left, y), (right, y), colour);
        page.canvas.text(&tick.label, (left - GAP, y), Align::Right, TEXT);
    }
    page.canvas.rectangle((left, top), (left, bottom), FAINT_INK);
}

fn draw_lines(page: &mut Page, chart: &Chart, panel: &Panel, (x, y): (Ruler, Ruler)) {
    let mut order: Vec<_> = chart.series.iter().enumerate().rev().collect();
    // The first series in colour is drawn last, and so is never hidden.
    order.sort_by_key(|(_, series)| series.colour.is_some());
    for (at, series) in order {
        let colour = colour(series);
        let points = panel.marks.iter().filter(|mark| mark.series == at).map(|mark| {
            let place = &chart.x.places[mark.place];
            Some(((x.pixel(place.at), y.pixel(mark.value?)), place.is_partial))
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

/// A point has its name beside it, unless that would cover another point or name.
fn draw_points(page: &mut Page, chart: &Chart, panel: &Panel, (x, y): (Ruler, Ruler)) {
    let radius = if panel.marks.len() <= MAX_DOTS { 4.5 } else { 2.5 };
    let spots = panel
        .drawn()
        .map(|(mark, value)| (mark, x.pixel(chart.x.places[mark.place].at), y.pixel(value)));
    let mut taken: Vec<_> = spots.clone().map(|(_, x, y)| (x - radius, x + radius, y)).collect();
    for (mark, x, y) in spots {
        page.canvas.dot((x, y), radius, colour(&chart.series[mark.series]));
        let (left, width) = (x + radius + 2.0, page.canvas.width(&mark.text, SMALL));
        let touches = |it: &(f32, f32, f32)| {
            it.0 < left + width && left < it.1 && (it.2 - y).abs() < SMALL.size
        };
        if width > 0.0 && left + width < page.right && !taken.iter().any(touches) {
            page.label(
                &mark.text,
                (left, y),
                width + 1.0,
                Align::Left,
                Style { size: SMALL.size, ..FAINT },
            );
            taken.push((left, left + width, y));
        }
    }
}

fn draw_bars(page: &mut Page, chart: &Chart, panel: &Panel, (x, y): (Ruler, Ruler)) {
    let room = x.length(chart.x.pitch);
    let lanes = panel.lanes as f32;
    // Gaps of under a pixel would come out as stripes.
    let filled = if room * (1.0 - BAR_FILL) < 1.0 { room } else { room * BAR_FILL };
    let width = (filled.min(MAX_BAR_WIDTH) / lanes).max(1.0);
    let left = |place: usize, lane: usize| {
        x.pixel(chart.x.places[place].at) + width * (lane as f32 - lanes / 2.0)
    };
    for (mark, value) in panel.drawn().filter(|it| it.1 != 0.0) {
        let (left, colour) = (left(mark.place, mark.lane), colour(&chart.series[mark.series]));
        let (from, to) = (y.pixel(mark.from), y.pixel(mark.from + value));
        page.canvas.rectangle((left, from), (left + width, to), colour);
        if page.canvas.width(&mark.text, SMALL) < width && (to - from).abs() > SMALL.size {
            page.canvas.text(
                &mark.text,
                (left + width / 2.0, from.midpoint(to)),
                Align::Centre,
                on(colour),
            );
        }
    }
    let room = if panel.lanes > 1 { width } else { room } - 2.0;
    if panel.ends.iter().all(|end| page.canvas.width(&end.text, SMALL) <= room) {
        for end in &panel.ends {
            let spot = (left(end.place, end.lane) + width / 2.0, y.pixel(end.at) - GAP);
            page.canvas.text(&end.text, spot, Align::Centre, SMALL);
        }
    }
}

//! Bars that lie beside their names, with their values at their ends.

use super::{
    bars::{Bar, Bars},
    canvas::{Align, FAINT, INK, TEXT},
    numbers::{Digits, widened},
    page::{GAP, LINE, Page},
};
use crate::output::chart::model::{ChartKind, Panel};

const NAME_WIDTH: f32 = 400.0;
const BAR_HEIGHT: f32 = 17.0;
const VALUE_DIGITS: i32 = 4;

pub(super) fn draw(page: &mut Page) {
    let chart = page.chart;
    page.legend();
    let names: Vec<_> = chart.x.places.iter().map(|place| &*place.label).collect();
    let names = page.fit(&names, NAME_WIDTH.min(page.right / 2.0));
    let left = page.beyond_labels(&names, &chart.x.name);
    for panel in &chart.panels {
        page.heading(&panel.name, left, &chart.x.name);
        draw_panel(page, panel, &names, left);
        page.top += LINE;
    }
}

fn draw_panel(page: &mut Page, panel: &Panel, names: &[String], left: f32) {
    let kind = page.chart.kind;
    let bars = Bars::new(panel, kind);
    // A stack has its sum at its end.
    let lanes = || bars.all.chunk_by(|a, b| (a.place, a.lane) == (b.place, b.lane));
    let sum = |lane: &[Bar]| lane.iter().map(|bar| bar.to - bar.from).sum::<f64>();
    let digits = Digits::new(VALUE_DIGITS, lanes().map(sum));
    let texts: Vec<_> = lanes().map(|lane| digits.write_in_full(sum(lane))).collect();
    let length = page.right - left - page.widest(&texts) - GAP;
    let (low, high) = widened(bars.range());
    let x = |value: f64| left + length * ((value - low) / (high - low)) as f32;
    let top = page.top;
    let pitch = BAR_HEIGHT * bars.lanes as f32 + GAP;
    let y = |place: usize, lane: usize| top + pitch * place as f32 + BAR_HEIGHT * lane as f32;

    for (place, name) in names.iter().enumerate() {
        let middle = y(place, 0) + (pitch - GAP) / 2.0;
        page.canvas.text(name, (left - GAP, middle), Align::Right, TEXT);
    }
    for bar in &bars.all {
        let y = y(bar.place, bar.lane);
        let colour = page.colour(bar.series);
        page.canvas.rectangle((x(bar.from), y), (x(bar.to), y + BAR_HEIGHT - 1.0), colour);
    }
    for (lane, text) in lanes().zip(&texts) {
        let end = lane.iter().map(|bar| bar.to).fold(0.0, f64::max);
        let spot = (x(end) + GAP, y(lane[0].place, lane[0].lane) + BAR_HEIGHT / 2.0);
        page.canvas.text(
            text,
            spot,
            Align::Left,
            if kind == ChartKind::Stacked { FAINT } else { TEXT },
        );
    }
    page.top = y(names.len(), 0) - GAP / 2.0;
    page.canvas.rectangle((x(0.0), top - GAP / 2.0), (x(0.0), page.top), INK);
}

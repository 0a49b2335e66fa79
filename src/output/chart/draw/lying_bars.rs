//! Bars that lie beside their names, with their values at their ends. Panels stand side by side.

use super::{
    canvas::{Align, FAINT, HEADING, INK, TEXT, on},
    page::{GAP, LINE, MARGIN, Page, colour},
};
use crate::output::chart::model::{Chart, Panel};

const BAR_HEIGHT: f32 = 17.0;

pub(super) fn draw(page: &mut Page, chart: &Chart) {
    let names: Vec<_> = chart.x.places.iter().map(|place| &*place.label).collect();
    let names = page.fit(&names, page.right / if chart.panels.len() > 1 { 3.5 } else { 2.0 });
    let left = page.beyond_labels(&names, &chart.x.name);
    let lanes = chart.panels.iter().map(|panel| panel.lanes).max().unwrap_or(1);
    let pitch = BAR_HEIGHT * lanes as f32 + GAP;
    let width = (page.right - left + LINE) / chart.panels.len() as f32;
    let start = |panel: usize| left + width * panel as f32;

    let y = page.top + LINE / 2.0;
    if chart.panels.iter().any(|panel| !panel.name.is_empty()) {
        page.label(&chart.x.name, (left - GAP, y), left - GAP - MARGIN, Align::Right, FAINT);
        for (at, panel) in chart.panels.iter().enumerate() {
            page.label(&panel.name, (start(at), y), width - LINE, Align::Left, HEADING);
        }
        page.top += LINE + GAP;
    }
    for (place, name) in names.iter().enumerate() {
        let middle = page.top + pitch * place as f32 + (pitch - GAP) / 2.0;
        page.canvas.text(name, (left - GAP, middle), Align::Right, TEXT);
    }
    for (at, panel) in chart.panels.iter().enumerate() {
        draw_panel(page, chart, panel, (start(at), width - LINE), pitch);
    }
    page.top += pitch * names.len() as f32 + GAP;
}

fn draw_panel(
    page: &mut Page,
    chart: &Chart,
    panel: &Panel,
    (left, width): (f32, f32),
    pitch: f32,
) {
    let labels = page.widest(panel.ends.iter().map(|end| &end.text)) + GAP;
    let length = (width - labels).max(LINE);
    let (low, high) = panel.range;
    let x = |value: f64| left + length * ((value - low) / (high - low)) as f32;
    let top = page.top + (pitch - GAP - BAR_HEIGHT * panel.lanes as f32) / 2.0;
    let y = |place: usize, lane: usize| top + pitch * place as f32 + BAR_HEIGHT * lane as f32;
    for (mark, value) in panel.drawn() {
        let (from, to, y) = (x(mark.from), x(mark.from + value), y(mark.place, mark.lane));
        let colour = colour(&chart.series[mark.series]);
        page.canvas.rectangle((from, y), (to, y + BAR_HEIGHT - 1.0), colour);
        if page.canvas.width(&mark.text, on(colour)) + GAP / 2.0 <= (to - from).abs() {
            page.canvas.text(
                &mark.text,
                (from.midpoint(to), y + BAR_HEIGHT / 2.0),
                Align::Centre,
                on(colour),
            );
        }
    }
    for end in &panel.ends {
        let spot = (x(end.at) + GAP, y(end.place, end.lane) + BAR_HEIGHT / 2.0);
        page.canvas.text(&end.text, spot, Align::Left, TEXT);
    }
    let bottom = page.top + pitch * chart.x.places.len() as f32 - GAP / 2.0;
    page.canvas.rectangle((x(0.0), page.top - GAP / 2.0), (x(0.0), bottom), INK);
}

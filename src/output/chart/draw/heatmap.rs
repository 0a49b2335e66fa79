//! A grid of coloured cells, with their values where they fit.

use super::{
    canvas::{Align, Colour, SMALL, TEXT, mix, on},
    page::{GAP, LINE, MARGIN, Page},
};
use crate::output::chart::model::{Chart, Panel};

const NAME_WIDTH: f32 = 220.0;
/// Rows share this height, as far as each has one in `ROW_HEIGHTS`.
const HEIGHT: f32 = 420.0;
const ROW_HEIGHTS: (f32, f32) = (16.0, 36.0);
const KEY_SIZE: (f32, f32) = (140.0, 12.0);
/// Not white, so that the least value differs from none.
const PALE: Colour = [226, 236, 245];
const POSITIVE: Colour = [8, 69, 148];
const NEGATIVE: Colour = [179, 64, 0];

fn colour(shade: f32) -> Colour {
    mix(PALE, if shade < 0.0 { NEGATIVE } else { POSITIVE }, shade.abs())
}

pub(super) fn draw(page: &mut Page, chart: &Chart) {
    let Some(panel) = chart.panels.first() else { return };
    let names: Vec<_> = chart.series.iter().map(|series| &*series.name).collect();
    let names = page.fit(&names, NAME_WIDTH);
    let left = page.beyond_labels(&names, &chart.series_name);
    page.heading(&panel.name, left, &chart.series_name);

    let width = (page.right - left) / chart.x.places.len() as f32;
    let height = (HEIGHT / names.len() as f32).clamp(ROW_HEIGHTS.0, ROW_HEIGHTS.1).round();
    let top = page.top;
    for (row, name) in names.iter().enumerate() {
        let spot = (left - GAP, top + height * (row as f32 + 0.5));
        page.canvas.text(name, spot, Align::Right, TEXT);
    }
    let has_values = panel.marks.iter().all(|it| page.canvas.width(&it.text, SMALL) + 2.0 <= width);
    let border = if width >= GAP { 1.0 } else { 0.0 };
    for (mark, _) in panel.drawn() {
        let (x, y) = (left + width * mark.place as f32, top + height * mark.series as f32);
        let colour = colour(mark.shade);
        page.canvas.rectangle((x, y), (x + width - border, y + height - 1.0), colour);
        if has_values {
            page.canvas.text(
                &mark.text,
                (x + width / 2.0, y + height / 2.0),
                Align::Centre,
                on(colour),
            );
        }
    }
    page.top += height * names.len() as f32;
    page.place_labels(&chart.x, left, page.right);
    page.axis_name(&chart.x.name, left.midpoint(page.right));
    draw_key(page, panel);
}

/// Takes a line for the scale of colours.
fn draw_key(page: &mut Page, panel: &Panel) {
    let [low, high] = &panel.ticks[..] else { return };
    let (left, y) = (MARGIN + page.widest([&low.label]) + GAP, page.top + LINE / 2.0);
    page.canvas.text(&low.label, (MARGIN, y), Align::Left, TEXT);
    for step in 0..KEY_SIZE.0 as u16 {
        let shade =
            low.at as f32 + (high.at - low.at) as f32 * f32::from(step) / (KEY_SIZE.0 - 1.0);
        let x = left + f32::from(step);
        page.canvas.rectangle((x, y - KEY_SIZE.1 / 2.0), (x, y + KEY_SIZE.1 / 2.0), colour(shade));
    }
    page.canvas.text(&high.label, (left + KEY_SIZE.0 + GAP, y), Align::Left, TEXT);
    page.top += LINE + GAP;
}

//! A grid of coloured cells, with their values where they fit.

use super::{
    canvas::{Align, Colour, FAINT, INK, Style, TEXT, WHITE, mix},
    numbers::Digits,
    page::{GAP, LINE, Page},
};
use crate::output::chart::model::{Panel, bounds};

const NAME_WIDTH: f32 = 220.0;
/// Rows share this height, as far as each has one in `ROW_HEIGHTS`.
const HEIGHT: f32 = 420.0;
const ROW_HEIGHTS: (f32, f32) = (16.0, 36.0);
const KEY_SIZE: (f32, f32) = (14.0, 140.0);
const CELL_TEXT_SIZE: f32 = 14.0;
const VALUE_DIGITS: i32 = 3;
/// Not white, so that the least value differs from none.
const PALE: Colour = [226, 236, 245];
const POSITIVE: Colour = [8, 69, 148];
const NEGATIVE: Colour = [179, 64, 0];
/// Text is white on cells with at least this share of the full colour.
const DARK: f32 = 0.55;

/// A value's colour, and whether that is dark. With both signs, zero is the palest.
fn shade(value: f64, (low, high): (f64, f64)) -> (Colour, bool) {
    let share = match (low < 0.0, high > 0.0) {
        _ if low == high => 0.5,
        (true, true) => value.abs() / high.max(-low),
        (true, false) => (high - value) / (high - low),
        (false, _) => (value - low) / (high - low),
    } as f32;
    (mix(PALE, if value < 0.0 { NEGATIVE } else { POSITIVE }, share), share >= DARK)
}

pub(super) fn draw(page: &mut Page, panel: &Panel) {
    let chart = page.chart;
    let names: Vec<_> = chart.series.iter().map(|series| &*series.name).collect();
    let names = page.fit(&names, NAME_WIDTH);
    let left = page.beyond_labels(&names, &chart.series_name);
    page.heading(&panel.name, left, &chart.series_name);
    let range = bounds(panel.values());
    let digits = Digits::new(VALUE_DIGITS, panel.values());
    draw_key(page, range, digits);

    let width = (page.right - left) / chart.x.places.len() as f32;
    let height = (HEIGHT / names.len() as f32).clamp(ROW_HEIGHTS.0, ROW_HEIGHTS.1).round();
    let top = page.top;
    for (row, name) in names.iter().enumerate() {
        let spot = (left - GAP, top + height * (row as f32 + 0.5));
        page.canvas.text(name, spot, Align::Right, TEXT);
    }
    let style = Style { size: CELL_TEXT_SIZE, colour: INK };
    let fits = |value| page.canvas.width(&digits.write(value), style) + GAP / 2.0 <= width;
    let has_values = panel.values().all(fits);
    let border = if width >= GAP { 1.0 } else { 0.0 };
    for (point, value) in panel.marks() {
        let (x, y) = (left + width * point.place as f32, top + height * point.series as f32);
        let (colour, is_dark) = shade(value, range);
        page.canvas.rectangle((x, y), (x + width - border, y + height - 1.0), colour);
        if has_values {
            let style = Style { colour: if is_dark { WHITE } else { INK }, ..style };
            let middle = (x + width / 2.0, y + height / 2.0);
            page.canvas.text(&digits.write(value), middle, Align::Centre, style);
        }
    }
    page.top += height * names.len() as f32;
    page.place_labels(left, page.right);
    page.centred(&chart.x.name, left.midpoint(page.right), FAINT);
}

/// Takes the right of the page for the scale of colours.
fn draw_key(page: &mut Page, (low, high): (f64, f64), digits: Digits) {
    let (width, height) = if low == high { (KEY_SIZE.0, KEY_SIZE.0) } else { KEY_SIZE };
    let ends = [high, low].map(|end| digits.write(end));
    let left = page.right - page.widest(&ends) - GAP - width;
    for step in 0..height as u16 {
        let value = high - (high - low) * f64::from(step) / f64::from(height - 1.0);
        let y = page.top + f32::from(step);
        page.canvas.rectangle((left, y), (left + width, y), shade(value, (low, high)).0);
    }
    for (text, down) in ends.iter().zip([width / 2.0, height - width / 2.0]) {
        page.canvas.text(text, (left + width + GAP, page.top + down), Align::Left, TEXT);
    }
    page.right = left - LINE;
}

//! Single values, written large.

use super::{
    canvas::{Align, FAINT, INK, Style},
    page::{GAP, LINE, MARGIN, Page},
};
use crate::output::chart::model::Chart;

const PER_ROW: usize = 4;
const LARGEST: f32 = 64.0;

pub(super) fn draw(page: &mut Page, chart: &Chart) {
    let marks: Vec<_> = chart.panels.iter().flat_map(|panel| &panel.marks).collect();
    let room = (page.right - MARGIN) / marks.len().clamp(1, PER_ROW) as f32 - 2.0 * LINE;
    let largest = Style { size: LARGEST, colour: INK };
    let widest = marks.iter().map(|it| page.canvas.width(&it.text, largest)).fold(room, f32::max);
    let style = Style { size: (LARGEST * room / widest).floor(), ..largest };
    for row in marks.chunks(PER_ROW) {
        for (at, mark) in row.iter().enumerate() {
            let left = MARGIN + (room + 2.0 * LINE) * at as f32;
            page.canvas.text(&mark.text, (left, page.top + style.size / 2.0), Align::Left, style);
            if marks.len() > 1 {
                let spot = (left, page.top + style.size + GAP);
                page.label(&chart.x.places[mark.place].label, spot, room, Align::Left, FAINT);
            }
        }
        page.top += style.size + if marks.len() > 1 { LINE + 2.0 * GAP } else { GAP };
    }
}

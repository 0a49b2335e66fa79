//! From a chart to a PNG.

mod bars;
mod canvas;
mod heatmap;
mod labels;
mod named_bars;
mod numbers;
mod page;
mod plot;
mod times;

use self::{
    canvas::{DrawError, HEADING, WIDTH},
    page::{LINE, Page},
};
use super::model::{Chart, ChartKind, Scale};

/// The PNG, and a note with the key to its numbered labels.
pub(super) fn draw(chart: &Chart) -> Result<(Vec<u8>, Option<String>), DrawError> {
    let mut page = Page::new(chart)?;
    let has_rows = !chart.series.is_empty() && !chart.x.places.is_empty();
    match (chart.kind, chart.panels.first().filter(|_| has_rows)) {
        (_, None) => {
            page.top += LINE;
            let message = if has_rows { "No numeric metric to draw" } else { "No rows matched" };
            page.centred(message, WIDTH / 2.0, HEADING);
        }
        (ChartKind::Heatmap, Some(panel)) => heatmap::draw(&mut page, panel),
        (ChartKind::Bar | ChartKind::Stacked, _) if chart.x.scale == Scale::Category => {
            named_bars::draw(&mut page)
        }
        _ => plot::draw(&mut page),
    }
    page.finish()
}

//! From charts to a PNG.

mod canvas;
mod heatmap;
mod labels;
mod large_numbers;
mod lying_bars;
mod page;
mod plot;

use self::{
    canvas::{DrawError, FAINT, TITLE},
    page::{GAP, LINE, Page},
};
use super::model::{Chart, Form};

const TITLE_LINES: usize = 3;
const REMARK_LINES: usize = 4;

/// The PNG of one chart under another, and a note with the key to its numbered labels.
pub(super) fn draw(charts: &[Chart]) -> Result<(Vec<u8>, Option<String>), DrawError> {
    let mut page = Page::new()?;
    for chart in charts {
        page.start_chart();
        page.paragraph(&chart.title, TITLE, TITLE_LINES);
        page.paragraph(&chart.subtitle, FAINT, REMARK_LINES);
        page.top += GAP;
        page.legend(chart);
        match chart.form {
            _ if chart.x.places.is_empty() => {}
            Form::Number => large_numbers::draw(&mut page, chart),
            Form::Heatmap => heatmap::draw(&mut page, chart),
            _ if chart.lies => lying_bars::draw(&mut page, chart),
            _ => plot::draw(&mut page, chart),
        }
        page.paragraph(&chart.remarks.join(" "), FAINT, REMARK_LINES);
        page.top += LINE;
    }
    page.finish()
}

//! What every kind of chart has: a title, colours, a legend and labels along x.

use super::{
    canvas::{Align, Canvas, Colour, DrawError, FAINT, HEADING, INK, Style, TEXT, WHITE, WIDTH},
    labels::StandIns,
};
use crate::output::chart::model::{Chart, MAX_SERIES, Scale};

pub(super) const MARGIN: f32 = 14.0;
/// The height of a line of text.
pub(super) const LINE: f32 = 20.0;
/// Between a label and what it names.
pub(super) const GAP: f32 = 8.0;
pub(super) const GRID: Colour = [228; 3];
pub(super) const PARTIAL_BAND: Colour = [255, 243, 205];
const GREY: Colour = [153; 3];
/// Told apart with the common kinds of colour blindness too.
#[rustfmt::skip]
const COLOURS: [Colour; MAX_SERIES] = [
    [0, 114, 178], [230, 159, 0], [0, 158, 115], [213, 94, 0],
    [204, 121, 167], [86, 180, 233], [40, 40, 40], GREY,
];
const LEGEND_TEXT_WIDTH: f32 = 190.0;
const SWATCH: f32 = 13.0;
/// The longest that a label along x is when turned upright.
const UPRIGHT_LABEL_LENGTH: f32 = 150.0;

pub(super) struct Page<'a> {
    pub(super) chart: &'a Chart,
    pub(super) canvas: Canvas,
    stand_ins: StandIns,
    /// Where the next thing goes.
    pub(super) top: f32,
    /// Where the legend begins.
    pub(super) right: f32,
}

impl<'a> Page<'a> {
    pub(super) fn new(chart: &'a Chart) -> Result<Self, DrawError> {
        let canvas = Canvas::new()?;
        let stand_ins = StandIns::default();
        let mut page = Self { chart, canvas, stand_ins, top: MARGIN, right: WIDTH - MARGIN };
        page.centred(&chart.title, WIDTH / 2.0, Style { size: 21.0, colour: INK });
        if let Some(only) = chart.only_text() {
            page.centred(&format!("Only {only}"), WIDTH / 2.0, FAINT);
        }
        Ok(page)
    }

    /// The PNG, and a note with the key to its numbered labels.
    pub(super) fn finish(self) -> Result<(Vec<u8>, Option<String>), DrawError> {
        Ok((self.canvas.into_png(MARGIN as usize)?, self.stand_ins.key()))
    }

    pub(super) fn fit(&mut self, labels: &[&str], room: f32) -> Vec<String> {
        self.stand_ins.fit(&self.canvas, labels, room, TEXT)
    }

    pub(super) fn widest(&self, texts: impl IntoIterator<Item = impl AsRef<str>>) -> f32 {
        texts.into_iter().map(|it| self.canvas.width(it.as_ref(), TEXT)).fold(0.0, f32::max)
    }

    /// Where a plot begins that has these labels to its left, under their `name`.
    pub(super) fn beyond_labels(&self, labels: &[String], name: &str) -> f32 {
        MARGIN + self.widest(labels).max(self.widest([name]).min(LEGEND_TEXT_WIDTH)).ceil() + GAP
    }

    /// Draws a user's text in at most `room` pixels.
    pub(super) fn label(
        &mut self,
        text: &str,
        spot: (f32, f32),
        room: f32,
        align: Align,
        style: Style,
    ) {
        let text = self.stand_ins.fit(&self.canvas, &[text], room, style).concat();
        self.canvas.text(&text, spot, align, style);
    }

    /// Takes a line of the page, unless `text` is empty.
    pub(super) fn centred(&mut self, text: &str, x: f32, style: Style) {
        if !text.is_empty() {
            let room = 2.0 * (x.min(WIDTH - x) - MARGIN);
            self.label(text, (x, self.top + LINE / 2.0), room, Align::Centre, style);
            self.top += style.size + GAP;
        }
    }

    /// Takes a line for a panel's name, with `beside` over the labels to its left.
    pub(super) fn heading(&mut self, name: &str, left: f32, beside: &str) {
        let y = self.top + LINE / 2.0;
        self.label(name, (left, y), self.right - left, Align::Left, HEADING);
        self.label(beside, (left - GAP, y), left - GAP - MARGIN, Align::Right, FAINT);
        if !name.is_empty() || !beside.is_empty() {
            self.top += LINE + GAP;
        }
    }

    pub(super) fn colour(&self, series: usize) -> Colour {
        let all = &self.chart.series;
        let index = all[..series].iter().filter(|it| !it.is_muted).count();
        if all[series].is_muted { GREY } else { COLOURS[index % COLOURS.len()] }
    }

    /// Takes the right of the page, if the panels' names do not say what each colour is.
    pub(super) fn legend(&mut self) {
        let chart = self.chart;
        let names_panels =
            chart.series.iter().map(|it| &it.name).eq(chart.panels.iter().map(|it| &it.name));
        let is_plain = chart.series_name.is_empty() && (chart.series.len() == 1 || names_panels);
        let names: Vec<_> = chart.series.iter().filter(|_| !is_plain).map(|it| &*it.name).collect();
        let mut texts = self.fit(&names, LEGEND_TEXT_WIDTH);
        texts
            .extend(chart.x.places.iter().any(|it| it.is_partial).then(|| "partial bucket".into()));
        if texts.is_empty() {
            return;
        }
        let heading = self.fit(&[&chart.series_name], LEGEND_TEXT_WIDTH).concat();
        let left = self.right - (SWATCH + GAP + self.widest(&texts)).max(self.widest([&heading]));
        let mut y = self.top + LINE / 2.0;
        self.canvas.text(&heading, (left, y), Align::Left, FAINT);
        for (index, text) in texts.iter().enumerate() {
            y += LINE + 3.0;
            let colour = if index < names.len() { self.colour(index) } else { PARTIAL_BAND };
            self.canvas.rectangle(
                (left, y - SWATCH / 2.0),
                (left + SWATCH, y + SWATCH / 2.0),
                colour,
            );
            if index == names.len() {
                self.ring((left + SWATCH / 2.0, y), INK);
            }
            self.canvas.text(text, (left + SWATCH + GAP, y), Align::Left, TEXT);
        }
        self.right = left - 2.0 * GAP;
    }

    /// Marks a partial bucket's value.
    pub(super) fn ring(&mut self, centre: (f32, f32), colour: Colour) {
        self.canvas.dot(centre, 4.5, colour);
        self.canvas.dot(centre, 3.0, WHITE);
    }

    /// Labels evenly spaced places under a plot: level if they fit, or else upright, and then only
    /// as many as there is room for.
    pub(super) fn place_labels(&mut self, left: f32, right: f32) {
        let axis = &self.chart.x;
        let pitch = (right - left) / axis.places.len() as f32;
        let mut labels: Vec<_> = axis.places.iter().map(|place| &*place.label).collect();
        if matches!(axis.scale, Scale::Time { .. }) && labels.iter().all(|it| it.ends_with(":00")) {
            labels.iter_mut().for_each(|label| *label = &label[..label.len() - ":00".len()]);
        }
        let is_level = pitch >= UPRIGHT_LABEL_LENGTH || self.widest(&labels) + GAP <= pitch;
        // The numbers between two labels can be inferred.
        let is_level = is_level || matches!(axis.scale, Scale::Linear { .. });
        let (needs, room) = match is_level {
            true if pitch >= UPRIGHT_LABEL_LENGTH => (pitch, pitch - GAP),
            true => (self.widest(&labels).min(UPRIGHT_LABEL_LENGTH) + GAP, UPRIGHT_LABEL_LENGTH),
            false => (TEXT.size, UPRIGHT_LABEL_LENGTH),
        };
        let every = (needs / pitch).ceil().max(1.0) as usize;
        let texts = self.fit(&labels.into_iter().step_by(every).collect::<Vec<_>>(), room);
        for (index, text) in texts.iter().enumerate() {
            let x = left + pitch * ((index * every) as f32 + 0.5);
            self.canvas.rectangle((x, self.top), (x, self.top + GAP / 2.0), INK);
            match is_level {
                true => self.canvas.text(text, (x, self.top + 2.0 * GAP), Align::Centre, TEXT),
                false => self.canvas.text(text, (x, self.top + GAP), Align::Upwards, TEXT),
            }
        }
        self.top += GAP + if is_level { LINE } else { self.widest(&texts) + GAP / 2.0 };
    }
}

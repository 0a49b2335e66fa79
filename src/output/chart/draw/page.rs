//! What every kind of chart has: a title, colours, a legend and labels along x.

use super::{
    canvas::{Align, Canvas, Colour, DrawError, FAINT, HEADING, INK, Style, TEXT, WHITE, WIDTH},
    labels::StandIns,
};
use crate::output::chart::model::{Axis, Chart, Form, MAX_SERIES, Series};

pub(super) const MARGIN: f32 = 14.0;
/// The height of a line of text.
pub(super) const LINE: f32 = 20.0;
/// Between a label and what it names.
pub(super) const GAP: f32 = 8.0;
pub(super) const GRID: Colour = [228; 3];
pub(super) const PARTIAL_BAND: Colour = [255, 243, 205];
const GREY: Colour = [153; 3];
/// The first seven are told apart with the common kinds of colour blindness too.
#[rustfmt::skip]
const COLOURS: [Colour; MAX_SERIES] = [
    [0, 114, 178], [230, 159, 0], [0, 158, 115], [213, 94, 0], [204, 121, 167],
    [86, 180, 233], [40, 40, 40], [122, 85, 214], [160, 190, 40], [138, 90, 68],
];
const LEGEND_TEXT_WIDTH: f32 = 380.0;
const SWATCH: f32 = 13.0;
/// The longest that a label along x is when turned upright.
const UPRIGHT_LABEL_LENGTH: f32 = 190.0;

pub(super) struct Page {
    pub(super) canvas: Canvas,
    stand_ins: StandIns,
    /// Where the next thing goes.
    pub(super) top: f32,
    /// Where the room for a plot ends.
    pub(super) right: f32,
}

pub(super) fn colour(series: &Series) -> Colour {
    series.colour.map_or(GREY, |at| COLOURS[at % MAX_SERIES])
}

impl Page {
    pub(super) fn new() -> Result<Self, DrawError> {
        Ok(Self { canvas: Canvas::new()?, stand_ins: StandIns::default(), top: MARGIN, right: 0.0 })
    }

    pub(super) fn start_chart(&mut self) {
        self.right = WIDTH - MARGIN;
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
        MARGIN + self.widest(labels).max(self.widest([name]).min(WIDTH / 5.0)).ceil() + GAP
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

    /// Takes up to `most` lines of the page. The last is shortened if the text needs more.
    pub(super) fn paragraph(&mut self, text: &str, style: Style, most: usize) {
        let room = WIDTH - 2.0 * MARGIN;
        let mut lines: Vec<String> = Vec::new();
        for word in text.split(' ').filter(|word| !word.is_empty()) {
            let word = self.stand_ins.fit(&self.canvas, &[word], room, style).concat();
            let is_last = lines.len() == most;
            match lines.last_mut() {
                Some(line)
                    if is_last || self.canvas.width(&format!("{line} {word}"), style) <= room =>
                {
                    *line += &format!(" {word}");
                }
                _ => lines.push(word),
            }
        }
        for line in lines {
            self.label(&line, (MARGIN, self.top + LINE / 2.0), room, Align::Left, style);
            self.top += style.size + GAP / 2.0;
        }
    }

    /// Takes a line for the name of the x axis, unless it has none.
    pub(super) fn axis_name(&mut self, name: &str, x: f32) {
        if !name.is_empty() {
            let room = 2.0 * (x.min(WIDTH - x) - MARGIN);
            self.label(name, (x, self.top + LINE / 2.0), room, Align::Centre, FAINT);
            self.top += LINE;
        }
        self.top += GAP;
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

    /// Takes as many lines as the colours' names need.
    pub(super) fn legend(&mut self, chart: &Chart) {
        let named = chart.series.iter().filter(|_| chart.has_legend);
        let texts =
            self.fit(&named.clone().map(|it| &*it.name).collect::<Vec<_>>(), LEGEND_TEXT_WIDTH);
        let mut entries: Vec<_> = texts.into_iter().zip(named.map(colour)).collect();
        let is_shaded = !chart.lies && !chart.x.ticks.is_empty() && chart.form != Form::Heatmap;
        let is_partial = is_shaded && chart.x.places.iter().any(|it| it.is_partial);
        entries.extend(is_partial.then(|| ("incomplete period".into(), PARTIAL_BAND)));
        let mut left = MARGIN;
        for (text, colour) in &entries {
            let width = SWATCH + GAP / 2.0 + self.widest([text]);
            if left + width > self.right {
                (left, self.top) = (MARGIN, self.top + LINE);
            }
            let y = self.top + LINE / 2.0;
            self.canvas.rectangle(
                (left, y - SWATCH / 2.0),
                (left + SWATCH, y + SWATCH / 2.0),
                *colour,
            );
            self.canvas.text(text, (left + SWATCH + GAP / 2.0, y), Align::Left, TEXT);
            left += width + 2.0 * GAP;
        }
        if !entries.is_empty() {
            self.top += LINE + GAP;
        }
    }

    /// Marks a partial bucket's value.
    pub(super) fn ring(&mut self, centre: (f32, f32), colour: Colour) {
        self.canvas.dot(centre, 4.5, colour);
        self.canvas.dot(centre, 3.0, WHITE);
    }

    /// Labels evenly spaced places under a plot: level if they fit, or else upright, and then only
    /// as many as there is room for.
    pub(super) fn place_labels(&mut self, axis: &Axis, left: f32, right: f32) {
        let pitch = (right - left) / axis.places.len() as f32;
        let mut labels: Vec<_> = axis.places.iter().map(|place| &*place.label).collect();
        if !axis.ticks.is_empty() && labels.iter().all(|it| it.ends_with(":00")) {
            labels.iter_mut().for_each(|label| *label = &label[..label.len() - ":00".len()]);
        }
        // The values between two labels of a scale can be inferred.
        let is_level = pitch >= UPRIGHT_LABEL_LENGTH
            || self.widest(&labels) + GAP <= pitch
            || !axis.ticks.is_empty();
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
                true => {
                    let x = x.min(WIDTH - self.widest([text]) / 2.0);
                    self.canvas.text(text, (x, self.top + 2.0 * GAP), Align::Centre, TEXT);
                }
                false => self.canvas.text(text, (x, self.top + GAP), Align::Upwards, TEXT),
            }
        }
        self.top += GAP + if is_level { LINE } else { self.widest(&texts) + GAP / 2.0 };
    }
}

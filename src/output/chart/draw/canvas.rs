//! A picture of fixed width that grows downwards, with smooth lines and text.

use ab_glyph::{Font, FontRef, GlyphId, ScaleFont};

pub(super) type Colour = [u8; 3];
/// Pixels from the left, and from the top.
pub(super) type Spot = (f32, f32);

pub(super) const WIDTH: f32 = 900.0;
const ROW_BYTES: usize = WIDTH as usize * 3;
pub(super) const WHITE: Colour = [255; 3];
pub(super) const INK: Colour = [30; 3];
pub(super) const FAINT_INK: Colour = [100; 3];

#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub(in crate::output::chart) enum DrawError {
    Font(#[from] ab_glyph::InvalidFont),
    Png(#[from] png::EncodingError),
}

#[derive(Clone, Copy)]
pub(super) enum Align {
    Left,
    Centre,
    Right,
    /// Reads upwards, and ends at the spot.
    Upwards,
}

#[derive(Clone, Copy)]
pub(super) struct Style {
    pub(super) size: f32,
    pub(super) colour: Colour,
}

pub(super) const TEXT: Style = Style { size: 15.0, colour: INK };
pub(super) const FAINT: Style = Style { size: 15.0, colour: FAINT_INK };
pub(super) const SMALL: Style = Style { size: 13.0, colour: INK };
pub(super) const HEADING: Style = Style { size: 16.0, colour: INK };
pub(super) const TITLE: Style = Style { size: 21.0, colour: INK };

/// Small text that can be read on this colour.
pub(super) fn on([red, green, blue]: Colour) -> Style {
    let lightness = 0.3 * f32::from(red) + 0.59 * f32::from(green) + 0.11 * f32::from(blue);
    Style { colour: if lightness < 140.0 { WHITE } else { INK }, ..SMALL }
}

pub(super) struct Canvas {
    pixels: Vec<u8>,
    font: FontRef<'static>,
}

impl Canvas {
    pub(super) fn new() -> Result<Self, DrawError> {
        Ok(Self { pixels: Vec::new(), font: FontRef::try_from_slice(dejavu::sans::regular())? })
    }

    fn blend(&mut self, x: i32, y: i32, colour: Colour, cover: f32) {
        if cover <= 0.0 || x < 0 || y < 0 || x >= WIDTH as i32 {
            return;
        }
        let start = y as usize * ROW_BYTES + x as usize * 3;
        if start >= self.pixels.len() {
            self.pixels.resize((y as usize + 1) * ROW_BYTES, u8::MAX);
        }
        let pixel = &mut self.pixels[start..start + 3];
        let old = [pixel[0], pixel[1], pixel[2]];
        pixel.copy_from_slice(&if cover >= 1.0 { colour } else { mix(old, colour, cover) });
    }

    /// Between two opposite corners, and at least a pixel each way.
    pub(super) fn rectangle(&mut self, from: Spot, to: Spot, colour: Colour) {
        let pixels = |a: f32, b: f32| {
            let start = a.min(b).round() as i32;
            start..(a.max(b).round() as i32).max(start + 1)
        };
        for y in pixels(from.1, to.1) {
            pixels(from.0, to.0).for_each(|x| self.blend(x, y, colour, 1.0));
        }
    }

    /// With round ends.
    pub(super) fn line(&mut self, from: Spot, to: Spot, radius: f32, colour: Colour) {
        let dx = to.0 - from.0;
        let dy = to.1 - from.1;
        let reach = radius + 1.0;
        let length_squared = (dx * dx + dy * dy).max(f32::EPSILON);
        for y in (from.1.min(to.1) - reach) as i32..=(from.1.max(to.1) + reach) as i32 {
            let down = y as f32 + 0.5 - from.1;
            // Only the stretch of the line that is within reach of this row.
            let [a, b] = match dy.abs() < 1.0 {
                true => [from.0, to.0],
                false => [-reach, reach].map(|by| from.0 + dx * ((down + by) / dy).clamp(0.0, 1.0)),
            };
            for x in (a.min(b) - reach) as i32..=(a.max(b) + reach) as i32 {
                let across = x as f32 + 0.5 - from.0;
                let along = ((across * dx + down * dy) / length_squared).clamp(0.0, 1.0);
                let distance = (across - along * dx).hypot(down - along * dy);
                self.blend(x, y, colour, radius + 0.5 - distance);
            }
        }
    }

    pub(super) fn dot(&mut self, centre: Spot, radius: f32, colour: Colour) {
        self.line(centre, centre, radius, colour);
    }

    pub(super) fn has_glyph(&self, letter: char) -> bool {
        self.font.glyph_id(letter) != GlyphId(0)
    }

    pub(super) fn width(&self, text: &str, style: Style) -> f32 {
        let font = self.font.as_scaled(style.size);
        text.chars().map(|letter| font.h_advance(font.glyph_id(letter))).sum()
    }

    /// `spot` is half-way up the letters.
    pub(super) fn text(&mut self, text: &str, spot: Spot, align: Align, style: Style) {
        let font = self.font.clone().into_scaled(style.size);
        let mut along = match align {
            Align::Left => 0.0,
            Align::Centre => (-self.width(text, style) / 2.0).round(),
            Align::Right | Align::Upwards => -self.width(text, style).round(),
        };
        // A digit is about 0.6 of the size high.
        let baseline = (style.size * 0.3).round();
        let (x, y) = (spot.0.round() as i32, spot.1.round() as i32);
        for id in text.chars().map(|letter| font.glyph_id(letter)) {
            let glyph = id.with_scale_and_position(style.size, (along, baseline));
            along += font.h_advance(id);
            let Some(outline) = font.outline_glyph(glyph) else { continue };
            let corner = outline.px_bounds().min;
            outline.draw(|right, down, cover| {
                let right = corner.x as i32 + right as i32;
                let down = corner.y as i32 + down as i32;
                match align {
                    Align::Upwards => self.blend(x + down, y - right, style.colour, cover),
                    _ => self.blend(x + right, y + down, style.colour, cover),
                }
            });
        }
    }

    /// Ends the picture `margin` pixels below the lowest thing in it.
    pub(super) fn into_png(mut self, margin: usize) -> Result<Vec<u8>, DrawError> {
        let height = self.pixels.len() / ROW_BYTES + margin;
        let mut png = Vec::new();
        self.pixels.resize(height * ROW_BYTES, u8::MAX);
        let mut encoder = png::Encoder::new(&mut png, WIDTH as u32, height as u32);
        encoder.set_color(png::ColorType::Rgb);
        encoder.write_header()?.write_image_data(&self.pixels)?;
        Ok(png)
    }
}

/// `share` of the way from one colour to the other.
pub(super) fn mix(from: Colour, to: Colour, share: f32) -> Colour {
    let channel = |from: u8, to: u8| (from as f32 + (to as f32 - from as f32) * share + 0.5) as u8;
    [channel(from[0], to[0]), channel(from[1], to[1]), channel(from[2], to[2])]
}

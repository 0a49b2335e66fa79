//! Fits users' text into its room, and gives a number to what cannot be drawn rightly.

use super::canvas::{Canvas, Style};
use crate::text::{clip, to_json};

/// More than fit across the picture.
const MAX_CHARS: usize = 200;
/// Of a label in the key.
const KEY_CHARS: usize = 60;
/// Kept before the point where two shortened labels begin to differ.
const CONTEXT_CHARS: usize = 4;

/// The labels that are drawn as `[1]`, `[2]` and so on.
#[derive(Default)]
pub(super) struct StandIns(Vec<String>);

impl StandIns {
    fn number(&mut self, label: &str) -> String {
        let index = self.0.iter().position(|known| known == label).unwrap_or_else(|| {
            self.0.push(label.into());
            self.0.len() - 1
        });
        format!("[{}]", index + 1)
    }

    /// Each label in at most `room` pixels. Different labels stay different.
    pub(super) fn fit(
        &mut self,
        canvas: &Canvas,
        labels: &[&str],
        room: f32,
        style: Style,
    ) -> Vec<String> {
        let fits = |text: &str| canvas.width(text, style) <= room;
        let short: Vec<_> = labels.iter().map(|it| shorten(it, without_middle, fits)).collect();
        let rivals = |texts: &[String], at: usize| -> Vec<&str> {
            let others = (0..labels.len()).filter(|it| texts[*it] == texts[at]);
            others.map(|it| labels[it]).filter(|other| *other != labels[at]).collect()
        };
        let from_difference = |(at, label): (usize, &&str)| {
            let shared =
                |other: &str| label.chars().zip(other.chars()).take_while(|(a, b)| a == b).count();
            let Some(shared) = rivals(&short, at).into_iter().map(shared).min() else {
                return short[at].clone();
            };
            let rest = label.chars().skip(shared.saturating_sub(CONTEXT_CHARS));
            let rest: String = std::iter::once('…').chain(rest).collect();
            shorten(&rest, |text, most| clip(text, most).into(), fits)
        };
        let short: Vec<_> = labels.iter().enumerate().map(from_difference).collect();
        let drawn = |(at, text): (usize, &String)| {
            let can_draw = text.chars().all(|it| canvas.has_glyph(it) && !needs_layout(it));
            match can_draw && rivals(&short, at).is_empty() {
                true => text.clone(),
                false => self.number(labels[at]),
            }
        };
        short.iter().enumerate().map(drawn).collect()
    }

    pub(super) fn key(&self) -> Option<String> {
        let entry = |(label, number): (&String, usize)| {
            format!("[{number}] {}", to_json(&without_middle(label, KEY_CHARS)))
        };
        let entries: Vec<_> = self.0.iter().zip(1..).map(entry).collect();
        (!entries.is_empty()).then(|| {
            format!("The chart numbers the labels it cannot draw: {}.", entries.join(", "))
        })
    }
}

/// The longest form of `text` that fits, where `cut` gives one of so many characters.
fn shorten(text: &str, cut: impl Fn(&str, usize) -> String, fits: impl Fn(&str) -> bool) -> String {
    let text = cut(text, MAX_CHARS);
    if fits(&text) {
        return text;
    }
    let lengths = Vec::from_iter(1..text.chars().count());
    cut(&text, lengths.partition_point(|most| fits(&cut(&text, *most))).max(1))
}

/// Paths and ids often differ only at the end, so both ends stay.
fn without_middle(text: &str, most: usize) -> String {
    let count = text.chars().count();
    let head = most / 2;
    if count <= most {
        return text.into();
    }
    let tail = text.chars().skip(count - (most - 1 - head));
    text.chars().take(head).chain(['…']).chain(tail).collect()
}

/// Whether drawing glyphs one by one from left to right would misrepresent text with this letter.
fn needs_layout(letter: char) -> bool {
    matches!(letter,
        // Hebrew and Arabic to the scripts of India and South-East Asia, and their other forms.
        '\u{590}'..='\u{109f}' | '\u{fb1d}'..='\u{fdff}' | '\u{fe70}'..='\u{feff}'
        // Joiners, separators and marks of direction, which are invisible.
        | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}'
    ) || letter.is_control()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::output::chart::draw::canvas::TEXT;

    fn fit(labels: &[&str]) -> (Vec<String>, Option<String>) {
        let canvas = Canvas::new().unwrap();
        let mut stand_ins = StandIns::default();
        let fitted = stand_ins.fit(&canvas, labels, 150.0, TEXT);
        assert!(fitted.iter().all(|text| canvas.width(text, TEXT) <= 150.0), "{fitted:?}");
        (fitted, stand_ins.key())
    }

    #[test]
    fn only_text_that_would_be_drawn_wrongly_is_numbered() {
        let (fitted, key) = fit(&["Москва", "東京", "Αθήνα", "שלום", "دبي", "東京", "a\u{202e}b"]);
        assert_eq!(fitted, ["Москва", "[1]", "Αθήνα", "[2]", "[3]", "[1]", "[4]"]);
        assert!(key.unwrap().contains(r#"[1] "東京", [2] "שלום", [3] "دبي""#));
    }

    #[test]
    fn long_labels_stay_apart_wherever_they_differ() {
        let long = "/a/long/path".repeat(30);
        for (before, after) in [("", &*long), (&long, ""), (&long, &long)] {
            let labels = ["X", "Y"].map(|part| format!("{before}{part}{after}"));
            let (fitted, key) = fit(&[&labels[0], &labels[1]]);
            assert!(fitted[0].contains('X') && fitted[1].contains('Y'), "{fitted:?}");
            assert_eq!(key, None);
        }
    }
}

//! Functions that write or read a time in a format, whose letters differ in each database.

use super::{Mender, kinds::ValueKind};
use crate::sql::tree::{Call, Expr};

/// PostgreSQL's patterns for numbers, the longer first, and ClickHouse's.
#[rustfmt::skip]
const NUMBERS: [(&str, &str); 13] = [
    ("HH24", "%H"), ("HH12", "%I"), ("YYYY", "%Y"), ("IYYY", "%G"), ("DDD", "%j"), ("HH", "%I"), ("YY", "%y"),
    ("MM", "%m"), ("MI", "%i"), ("SS", "%S"), ("DD", "%d"), ("IW", "%V"), ("Q", "%Q"),
];
/// Those for names, and whether PostgreSQL pads the name.
const NAMES: [(&str, &str, bool); 4] =
    [("Month", "%M", true), ("Mon", "%b", false), ("Day", "%W", true), ("Dy", "%a", false)];
/// The length of September and of Wednesday.
const PADDED_CHARS: usize = 9;

/// A part of a format, and what is done to the text that it gives.
#[derive(Default)]
struct Piece {
    format: String,
    change_case: Option<&'static str>,
    is_padded: bool,
}

impl Piece {
    fn is_plain(&self) -> bool {
        self.change_case.is_none() && !self.is_padded
    }

    fn of(self, time: &Expr) -> Expr {
        let mut text = Expr::call("formatDateTime", vec![time.clone(), Expr::text(&self.format)]);
        if let Some(function) = self.change_case {
            text = Expr::call(function, vec![text]);
        }
        match self.is_padded {
            true => Expr::call("rightPad", vec![text, Expr::number(PADDED_CHARS)]),
            false => text,
        }
    }
}

impl Mender<'_> {
    pub(super) fn with_own_format(&self, call: &Call) -> Option<Expr> {
        let (value, format) = match call.arguments.as_slice() {
            [value, Expr::Text(format)] | [Expr::Text(format), value] => (value, format),
            _ => return None,
        };
        let format = str::from_utf8(format).ok()?;
        let read = || {
            let format: String = pieces(format)?.into_iter().map(|piece| piece.format).collect();
            // With no year, each database has one of its own.
            format
                .contains("%Y")
                .then(|| Expr::call("parseDateTime", vec![value.clone(), Expr::text(&format)]))
        };
        match call.name.to_ascii_lowercase().as_str() {
            "to_char" => {
                let mut texts: Vec<_> =
                    pieces(format)?.into_iter().map(|it| it.of(value)).collect();
                if texts.len() > 1 { Some(Expr::call("concat", texts)) } else { texts.pop() }
            }
            "to_date" if format.eq_ignore_ascii_case("YYYY-MM-DD") => {
                Some(Expr::call("toDate32", vec![value.clone()]))
            }
            "to_date" => Some(Expr::call("toDate32", vec![read()?])),
            "to_timestamp" => read(),
            "strftime" if !matches!(value, Expr::Text(_)) => {
                let time = match self.kind(value) {
                    ValueKind::Text => {
                        Expr::call("toDateTime64OrNull", vec![value.clone(), Expr::number(0)])
                    }
                    _ => value.clone(),
                };
                Some(Piece { format: of_strftime(format)?, ..Piece::default() }.of(&time))
            }
            _ => None,
        }
    }
}

/// `None` if the format has a pattern that ClickHouse lacks.
fn pieces(mut format: &str) -> Option<Vec<Piece>> {
    const LONGEST_FORMAT: usize = 64;
    let starts = |text: &str, word: &str| {
        text.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word))
    };
    (format.len() <= LONGEST_FORMAT).then_some(())?;
    let mut pieces: Vec<Piece> = Vec::new();
    while let Some(first) = format.chars().next() {
        let rest = if starts(format, "FM") { &format["FM".len()..] } else { format };
        let mut piece = Piece::default();
        if let Some((word, own, pads)) = NAMES.iter().find(|it| starts(rest, it.0)) {
            let change_case = match rest.as_bytes() {
                [b'a'..=b'z', ..] => Some("lower"),
                [_, b'A'..=b'Z', ..] => Some("upper"),
                _ => None,
            };
            piece =
                Piece { format: (*own).into(), change_case, is_padded: *pads && rest == format };
            format = &rest[word.len()..];
        } else if let Some((word, own)) = NUMBERS.iter().find(|it| starts(format, it.0)) {
            (piece.format, format) = ((*own).into(), &format[word.len()..]);
        } else {
            (piece.format, format) =
                (first.into(), format.strip_prefix([' ', '-', '/', ':', ',', '.'])?);
        }
        match pieces.last_mut().filter(|last| last.is_plain() && piece.is_plain()) {
            Some(last) => last.format += &piece.format,
            None => pieces.push(piece),
        }
    }
    Some(pieces)
}

fn of_strftime(format: &str) -> Option<String> {
    let mut own = String::new();
    let mut letters = format.chars();
    while let Some(letter) = letters.next() {
        own.push(letter);
        if letter == '%' {
            own.push(match letters.next()? {
                'M' => 'i',
                same @ ('Y' | 'm' | 'd' | 'H' | 'S' | 'j' | 'w' | 'F' | 'T' | '%') => same,
                _ => return None,
            });
        }
    }
    Some(own)
}

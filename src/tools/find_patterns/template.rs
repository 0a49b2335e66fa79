//! A line with its variable parts masked.

use std::fmt;

use super::shape::fields;

const CALENDAR: [&str; 19] = [
    "Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec", "Mon",
    "Tue", "Wed", "Thu", "Fri", "Sat", "Sun",
];
/// A unit that changes with the size of its number is a part of that number.
const UNITS: [&str; 14] =
    ["B", "KB", "kB", "MB", "GB", "TB", "KiB", "MiB", "GiB", "ns", "us", "ms", "s", "sec"];
/// Variables with only these between them, as in a list or a time, are one variable.
const JOINERS: [char; 3] = [' ', ',', ':'];

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Piece {
    Word(String),
    Mark(char),
    Variable,
}

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Template(pub(super) Vec<Piece>);

impl Template {
    /// From the first `length` fields of two lines that have the same marks. A field is a variable
    /// if it looks like one, if the lines differ in it, or if `is_open` says so of its place.
    pub(super) fn of(
        [line, other]: [&str; 2],
        length: usize,
        is_open: impl Fn(usize) -> bool,
    ) -> Self {
        let mut template = Self::default();
        let mut others = fields(other);
        let mut is_in_query_string = false;
        for (at, (field, mark)) in fields(line).enumerate() {
            if at == length {
                template.push(Piece::Variable);
                break;
            }
            let differs = others.next().is_some_and(|(other, _)| other != field);
            is_in_query_string |= field.starts_with('/') && field.contains('?');
            let is_unit = UNITS.contains(&field)
                && template.0.ends_with(&[Piece::Variable, Piece::Mark(' ')]);
            if differs || is_open(at) || is_in_query_string || is_unit || looks_variable(field) {
                template.push(Piece::Variable);
            } else if !field.is_empty() {
                template.push(Piece::Word(field.into()));
            }
            is_in_query_string &= mark == Some('=');
            if let Some(mark) = mark.filter(|_| !is_in_query_string) {
                template.push(Piece::Mark(mark));
            }
        }
        template
    }

    /// The same, with a variable at `place`.
    pub(super) fn masked_at(&self, place: usize) -> Self {
        let mut masked = Self::default();
        for (at, piece) in self.0.iter().enumerate() {
            masked.push(if at == place { Piece::Variable } else { piece.clone() });
        }
        masked
    }

    pub(super) fn words(&self) -> usize {
        self.0.iter().filter(|piece| matches!(piece, Piece::Word(_))).count()
    }

    fn push(&mut self, piece: Piece) {
        let is_joiner = |piece: &Piece| matches!(piece, Piece::Mark(it) if JOINERS.contains(it));
        let before = self.0.iter().rposition(|piece| !is_joiner(piece));
        match (&piece, before) {
            (Piece::Variable, Some(at)) if self.0.get(at) == Some(&Piece::Variable) => {
                self.0.truncate(at + 1);
            }
            // Padding varies with the width of what it pads.
            (Piece::Mark(' '), _) if self.0.last() == Some(&piece) => {}
            _ => self.0.push(piece),
        }
    }
}

fn looks_variable(field: &str) -> bool {
    let is_path = field.len() > 1 && field.starts_with('/');
    let is_host = field.matches('.').count() >= 2
        && !field.ends_with('.')
        && !field.contains(char::is_uppercase);
    is_path || is_host || field.contains(|c: char| c.is_ascii_digit()) || CALENDAR.contains(&field)
}

impl fmt::Display for Template {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|piece| match piece {
            Piece::Word(word) => out.write_str(word),
            Piece::Mark(mark) => write!(out, "{mark}"),
            Piece::Variable => out.write_str("<*>"),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_varies_is_masked() {
        for (line, other, expected) in [
            ("", "", ""),
            ("sent 1.5 KB to db.eu.local:80", "sent 2 KB to db.eu.local:81", "sent <*> to <*>"),
            ("at Mon Jul  3 10:00:01", "at Mon Jul  4 10:00:01", "at <*>"),
            ("GET /a?b=c&d=e took=3", "GET /a?b=c&d=e took=4", "GET <*> took=<*>"),
            ("mask (ffff) é", "mask (beef) é", "mask (<*>) é"),
        ] {
            assert_eq!(Template::of([line, other], usize::MAX, |_| false).to_string(), expected);
        }
    }
}

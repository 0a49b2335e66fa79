//! The Values format as TSV. It puts every string in quotes, and escapes it as TSV does.

use super::QUOTED_MARK;

#[derive(Clone, Copy, PartialEq)]
enum Place {
    BetweenRows,
    CellStart,
    Cell,
    /// In the rest of the word NULL.
    Null,
    Text,
    Escape,
    /// Not in rows any more. The reader of the TSV knows an error by its marker.
    Error,
}

#[derive(Clone)]
pub(crate) struct Quoted {
    /// The first reply's, as this format has none. It is empty once it has been passed on.
    header: Vec<u8>,
    is_mixed: Vec<bool>,
    place: Place,
    column: usize,
    /// How many brackets are open inside the cell.
    depth: usize,
}

impl Quoted {
    pub(super) fn new(header: Vec<u8>, is_mixed: Vec<bool>) -> Self {
        Self { header, is_mixed, place: Place::BetweenRows, column: 0, depth: 0 }
    }

    pub(super) fn feed(&mut self, chunk: &[u8]) -> Vec<u8> {
        let mut out = std::mem::take(&mut self.header);
        out.reserve(chunk.len());
        for byte in chunk {
            self.place = self.take(*byte, &mut out);
        }
        out
    }

    fn take(&mut self, byte: u8, out: &mut Vec<u8>) -> Place {
        let is_mixed = self.is_mixed.get(self.column) == Some(&true);
        if self.place == Place::CellStart && is_mixed && byte != b'N' {
            out.extend(QUOTED_MARK);
        }
        let (copied, place) = match (self.place, byte) {
            (Place::Error, _) | (_, b'\r') => (byte, Place::Error),
            (Place::BetweenRows, b'(') => return Place::CellStart,
            (Place::BetweenRows, b',' | b'\n') => return Place::BetweenRows,
            (Place::BetweenRows, _) => (byte, Place::Error),
            (Place::Text, b'\\') => (byte, Place::Escape),
            (Place::Escape, _) => (byte, Place::Text),
            (place, b'\'') => {
                out.extend((is_mixed || self.depth > 0).then_some(byte));
                return if place == Place::Text { Place::Cell } else { Place::Text };
            }
            (Place::Text, _) => (byte, Place::Text),
            (Place::CellStart, b'N') => {
                out.extend(b"\\N");
                return Place::Null;
            }
            (Place::Null, b'U' | b'L') => return Place::Null,
            (_, b',') if self.depth == 0 => {
                self.column += 1;
                (b'\t', Place::CellStart)
            }
            (_, b')') if self.depth == 0 => {
                self.column = 0;
                (b'\n', Place::BetweenRows)
            }
            _ => {
                self.depth += usize::from(b"([{".contains(&byte));
                self.depth = self.depth.saturating_sub(b")]}".contains(&byte).into());
                (byte, Place::Cell)
            }
        };
        out.push(copied);
        place
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tsv_is_the_same_however_the_reply_is_split() {
        let reply =
            r"('1','a\'),(',[NULL,'\\']),(NULL,NULL,(1,{'k':2})),([1],'',-1.5)__exception__";
        let expected = "\\='1'\ta\\'),(\t[NULL,'\\\\']\n\\N\t\\N\t(1,{'k':2})\n\\=[1]\t\t-1.5\n";
        for size in 1..reply.len() {
            let mut quoted = Quoted::new(b"head\n".into(), vec![true, false, false]);
            let tsv: Vec<_> =
                reply.as_bytes().chunks(size).flat_map(|it| quoted.feed(it)).collect();
            assert_eq!(String::from_utf8(tsv).unwrap(), format!("head\n{expected}__exception__"));
        }
    }
}

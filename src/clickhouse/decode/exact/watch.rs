//! Notices that a TSV reply has lost something, and says which format keeps it.

use memchr::{memchr, memchr2};

use super::{
    Transcoder,
    binary::{Binary, Layout},
    quoted::Quoted,
};
use crate::sql::{
    quote::unescape,
    types::{Class, Type, is_utc},
};

/// Enough of a cell to tell `false` from a longer word, and a number from a date.
const TELLING_BYTES: usize = 6;

enum Stage {
    Header,
    /// There is a column of mixed types.
    Rows,
    Done,
}

pub(in crate::clickhouse) struct Watch<'a> {
    /// The zone of the times whose type names none, if the reader needs instants.
    zone: Option<&'a str>,
    stage: Stage,
    header: Vec<u8>,
    is_mixed: Vec<bool>,
    column: usize,
    /// The start of the cell that is being read.
    start: Vec<u8>,
}

impl<'a> Watch<'a> {
    pub(in crate::clickhouse) fn new(zone: Option<&'a str>) -> Self {
        Self {
            zone,
            stage: Stage::Header,
            header: Vec::new(),
            is_mixed: Vec::new(),
            column: 0,
            start: Vec::new(),
        }
    }

    /// Gives, at most once, the way to read the query again.
    pub(in crate::clickhouse) fn feed(&mut self, mut chunk: &[u8]) -> Option<Transcoder> {
        while let Stage::Header = self.stage {
            let end = memchr(b'\n', chunk);
            let has_names = end.is_some() && self.header.contains(&b'\n');
            self.header.extend(chunk.split_off(..end.map_or(chunk.len(), |end| end + 1))?);
            end?;
            if has_names && let Some(binary) = self.read_types() {
                return Some(binary);
            }
        }
        if !matches!(self.stage, Stage::Rows) || !self.has_doubtful_cell(chunk) {
            return None;
        }
        self.stage = Stage::Done;
        Some(Transcoder::Quoted(Quoted::new(self.header.clone(), self.is_mixed.clone())))
    }

    fn read_types(&mut self) -> Option<Transcoder> {
        self.stage = Stage::Done;
        let line = str::from_utf8(self.header.split(|byte| *byte == b'\n').nth(1)?).ok()?;
        let may_mix = ["Dynamic", "Variant", "Geometry"].iter().any(|name| line.contains(name));
        if !may_mix && self.zone.is_none() {
            return None;
        }
        let kind =
            |cell: &str| Type::of(&String::from_utf8_lossy(&unescape(cell.as_bytes(), None)));
        let kinds: Vec<_> = line.split('\t').map(kind).collect();
        self.is_mixed = kinds.iter().map(|kind| *kind.class() == Class::Mixed).collect();
        if self.is_mixed.contains(&true) {
            self.stage = Stage::Rows;
        }
        let usual = self.zone?;
        let is_local = |class: &Class| match class {
            Class::DateTime { zone, .. } => !is_utc(zone.as_deref().unwrap_or(usual)),
            _ => false,
        };
        let has_local_times = kinds.iter().any(|kind| kind.class().any(&is_local));
        (has_local_times && kinds.iter().all(|kind| Layout::of(kind).is_some()))
            .then(|| Transcoder::Binary(Binary::default()))
    }

    fn has_doubtful_cell(&mut self, mut chunk: &[u8]) -> bool {
        loop {
            let end = memchr2(b'\t', b'\n', chunk);
            let room = TELLING_BYTES - self.start.len();
            self.start.extend_from_slice(&chunk[..end.unwrap_or(chunk.len()).min(room)]);
            let Some(end) = end else { return false };
            if self.is_mixed.get(self.column) == Some(&true) && may_be_no_text(&self.start) {
                return true;
            }
            self.column = if chunk[end] == b'\t' { self.column + 1 } else { 0 };
            self.start.clear();
            chunk = &chunk[end + 1..];
        }
    }
}

/// Whether a value that starts so could be something that is not a string in JSON.
fn may_be_no_text(start: &[u8]) -> bool {
    match start {
        b"true" | b"false" | [b'[' | b'(' | b'{', ..] => true,
        [_, _, _, b'0'..=b'9', b'-', _] => false,
        [b'0'..=b'9' | b'-', ..] => start.iter().all(|byte| b"0123456789.e+-".contains(byte)),
        _ => false,
    }
}

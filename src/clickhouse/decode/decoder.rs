//! Reads a TSV reply as it streams in, and says when it has seen enough.
//!
//! Memory follows the caps, not the reply: rows past them are not kept, nor the bulk of a huge cell.

use memchr::{memchr, memchr_iter, memchr2};

use super::{
    row_mask::RowMask,
    row_set::{Overflow, RowSet},
    sink::Flow,
    values::{start_of_value, write_cell, write_text},
};
use crate::{
    clickhouse::client::failure::{MAX_EXCEPTION, exception, unreadable},
    error::{Error, Result},
    sql::{
        Caps,
        quote::unescape,
        types::{Class, Type, merge_function},
    },
    text::{CUT, QUOTED_CHARS, clip},
};

/// Comes before an error in mid-reply: between CRLFs since 25.11, and only followed by one in 25.8.
const MARKER: &str = "__exception__";

/// ClickHouse names a column by its expression, with a parameter's value at each use, so a small
/// query can have a name of megabytes. One that is as long as SQL may be is kept whole.
const LONG_NAME_BYTES: usize = 256 << 10;

#[derive(PartialEq)]
enum Section {
    Names,
    Types,
    Rows,
    /// After an empty line: one line of totals, or two of extremes.
    Extras,
    Malformed,
}

pub(crate) struct Decoder {
    caps: Caps,
    may_have_totals: bool,
    section: Section,
    kinds: Vec<Class>,
    set: RowSet,
    json: Vec<u8>,
    /// Rows seen, kept or not.
    seen: usize,
    line: PartLine,
    extras: Vec<Option<Vec<u8>>>,
    /// Everything from the first raw CR on. Data has none, so it begins an error.
    exception: Option<Vec<u8>>,
    stopped_early: bool,
    mask: Option<RowMask>,
}

impl Decoder {
    pub(crate) fn new(caps: Caps, may_have_totals: bool) -> Self {
        Self {
            caps,
            may_have_totals,
            section: Section::Names,
            kinds: Vec::new(),
            set: RowSet::empty(caps),
            json: Vec::new(),
            seen: 0,
            line: PartLine::default(),
            extras: Vec::new(),
            exception: None,
            stopped_early: false,
            mask: None,
        }
    }

    pub(super) fn with_mask(self, mask: Option<RowMask>) -> Self {
        Self { mask, ..self }
    }

    pub(crate) fn feed(&mut self, mut chunk: &[u8]) -> Flow {
        if self.json.capacity() == 0 {
            self.json.reserve(chunk.len().min(self.caps.bytes) * 5 / 4);
        }
        while !chunk.is_empty() {
            if let Some(exception) = &mut self.exception {
                exception.extend_from_slice(chunk);
                return if exception.len() < MAX_EXCEPTION { Flow::More } else { Flow::Enough };
            }
            // Escapes can make a cell's text twice as long as its JSON.
            let limit = match self.section {
                Section::Names => (self.caps.bytes * 2).max(LONG_NAME_BYTES),
                Section::Types => usize::MAX,
                _ => self.caps.bytes * 2,
            };
            let Some(end) = memchr2(b'\n', b'\r', chunk) else {
                self.line.push(chunk, limit);
                break;
            };
            if chunk[end] == b'\r' {
                self.line.push(&chunk[..end], limit);
                let follows_marker = self.line.text.ends_with(MARKER.as_bytes());
                self.exception = Some(if follows_marker { MARKER.into() } else { Vec::new() });
                chunk = &chunk[end..];
                continue;
            } else if self.line.text.is_empty() && end < limit {
                self.take_line(&chunk[..end], &[]);
            } else {
                self.line.push(&chunk[..end], limit);
                let line = std::mem::take(&mut self.line);
                self.take_line(&line.text, &line.clipped);
            }
            chunk = &chunk[end + 1..];
            // Totals come last, and are worth waiting for if a LIMIT keeps the rest short.
            let awaits_totals = self.may_have_totals && self.seen <= self.caps.rows + 3;
            if self.section == Section::Malformed || self.set.overflow.is_some() && !awaits_totals {
                self.stopped_early = true;
                return Flow::Enough;
            }
        }
        Flow::More
    }

    fn take_line(&mut self, line: &[u8], clipped: &[usize]) {
        let masked = self.mask.as_mut().map(|mask| mask.apply(line));
        let line = masked.as_deref().unwrap_or(line);
        let texts = || {
            line.split(|b| *b == b'\t')
                .map(|cell| String::from_utf8_lossy(&unescape(cell, None)).into_owned())
        };
        match self.section {
            Section::Names => {
                (self.set.columns, self.section) = (texts().collect(), Section::Types)
            }
            Section::Types => {
                self.set.types = texts().collect();
                self.set.kinds =
                    self.set.types.iter().map_while(|name| Type::parse(name)).collect();
                self.kinds = self.set.kinds.iter().map(|kind| kind.class().clone()).collect();
                let is_header = self.kinds.len() == self.set.columns.len();
                self.section = if is_header { Section::Rows } else { Section::Malformed };
            }
            Section::Rows if line.is_empty() && !self.empty_line_is_a_row() => {
                self.section = Section::Extras
            }
            Section::Rows => self.take_row(line, clipped),
            Section::Extras if self.extras.len() < 8 => self.take_extra(line, clipped),
            Section::Extras | Section::Malformed => self.section = Section::Malformed,
        }
    }

    fn empty_line_is_a_row(&self) -> bool {
        matches!(&self.kinds[..], [only] if only.can_be_blank())
    }

    fn take_extra(&mut self, line: &[u8], clipped: &[usize]) {
        let mut json = Vec::new();
        let is_row = !line.is_empty() && write_row(line, clipped, &self.kinds, &mut json);
        self.extras.push(is_row.then_some(json));
    }

    fn take_row(&mut self, line: &[u8], clipped: &[usize]) {
        self.seen += 1;
        if self.empty_line_is_a_row() {
            // These may turn out to be the separator and the totals; only the end will tell.
            self.extras.drain(..self.extras.len().saturating_sub(1));
            match self.extras[..] {
                [Some(_)] | [] if !line.is_empty() => self.extras.clear(),
                _ => self.take_extra(line, clipped),
            }
        }
        let start = self.json.len();
        let is_first = self.set.ends.is_empty();
        if self.set.overflow.is_some() {
            return;
        } else if self.set.ends.len() == self.caps.rows {
            self.set.overflow = Some(Overflow::Rows);
            return;
        }
        self.json.extend((!is_first).then_some(b','));
        if !write_row(line, clipped, &self.kinds, &mut self.json) {
            self.section = Section::Malformed;
        } else if is_first || self.json.len() <= self.caps.bytes && !is_cut(clipped, &self.kinds) {
            self.set.has_cut_cells |= is_cut(clipped, &self.kinds);
            self.set.ends.push(self.json.len());
        } else {
            self.json.truncate(start);
            self.set.overflow = Some(Overflow::Bytes);
        }
    }

    /// `result_rows` is ClickHouse's own count, which it gives for a reply sent in one piece.
    pub(crate) fn finish(mut self, result_rows: Option<u64>) -> Result<RowSet> {
        if let Some(text) = &self.exception {
            let text = String::from_utf8_lossy(text);
            let start = text.find("Code: ").filter(|_| text.trim_start().starts_with(MARKER));
            return Err(start.map_or_else(unreadable, |start| exception(&text[start..])));
        }
        let is_whole = self.stopped_early || self.line.text.is_empty();
        if !is_whole || !matches!(self.section, Section::Rows | Section::Extras) {
            return Err(unreadable());
        }
        // A view can have totals that the query's text does not show.
        let ends_in_totals = match self.may_have_totals {
            true => result_rows != Some(self.seen as u64),
            false => result_rows.is_some_and(|rows| rows + 2 == self.seen as u64),
        };
        let totals = match (&self.section, self.extras.as_mut_slice()) {
            (Section::Extras, [totals] | [totals, None, ..]) => totals.take(),
            (Section::Rows, [None, totals]) if !self.stopped_early && ends_in_totals => {
                self.seen -= 2;
                self.set.ends.truncate(self.seen);
                self.set.overflow.take_if(|_| self.set.ends.len() == self.seen);
                totals.take().or(Some(b"[\"\"]".into()))
            }
            _ => None,
        };
        let text = |json| String::from_utf8(json).map_err(|_| Error::internal());
        self.set.totals = totals.map(text).transpose()?;
        self.set.lost_totals = self.may_have_totals && self.stopped_early;
        self.set.json = text(self.json)?;
        let is_zoneless = |kind: &Class| matches!(kind, Class::DateTime { zone: None, .. });
        self.set.has_zoneless_times = self.kinds.iter().any(|kind| kind.any(&is_zoneless));
        self.set.notes =
            type_notes(&self.set.columns, &self.kinds).into_iter().map(Into::into).collect();
        Ok(self.set)
    }
}

/// A state's bytes are never shown, so losing some of them loses nothing.
fn is_cut(clipped: &[usize], kinds: &[Class]) -> bool {
    clipped.iter().any(|index| !matches!(kinds.get(*index), Some(Class::State(_))))
}

/// Returns whether the line had one cell for each column.
fn write_row(line: &[u8], clipped: &[usize], kinds: &[Class], out: &mut Vec<u8>) -> bool {
    let mut ends = memchr_iter(b'\t', line).chain([line.len()]);
    let mut start = 0;
    for (index, kind) in kinds.iter().enumerate() {
        let Some(end) = ends.next() else { return false };
        out.push(if index == 0 { b'[' } else { b',' });
        if clipped.contains(&index) && is_cut(&[index], kinds) {
            let cell = start_of_value(&line[start..end]);
            // The cut may have split a character.
            let whole = str::from_utf8(cell)
                .err()
                .filter(|e| e.error_len().is_none())
                .map_or(cell.len(), |e| e.valid_up_to());
            write_text(&[&cell[..whole], b" ", CUT.as_bytes()].concat(), out);
        } else {
            write_cell(&line[start..end], kind, out);
        }
        start = end + 1;
    }
    out.push(b']');
    ends.next().is_none()
}

fn type_notes(columns: &[String], kinds: &[Class]) -> Vec<String> {
    let notes = columns.iter().zip(kinds).filter_map(|(name, kind)| {
        let Class::State(function) = kind.find(&|kind| matches!(kind, Class::State(_)))? else {
            return None;
        };
        let (name, merge) = (clip(name, QUOTED_CHARS), merge_function(function));
        Some(format!("`{name}` holds aggregate states, shown as <state>. Read it with {merge}."))
    });
    notes.take(5).collect()
}

/// A line that spans chunks, with the ends of its huge cells left out.
#[derive(Default)]
struct PartLine {
    text: Vec<u8>,
    cell: usize,
    cell_start: usize,
    clipped: Vec<usize>,
}

impl PartLine {
    fn push(&mut self, mut bytes: &[u8], limit: usize) {
        loop {
            let tab = memchr(b'\t', bytes);
            let piece = &bytes[..tab.unwrap_or(bytes.len())];
            // Each huge cell leaves less for the next, so that many of them still take little.
            let allowed = (limit / (1 + self.cell_start / limit)).max(128);
            let room = allowed.saturating_sub(self.text.len() - self.cell_start);
            self.text.extend_from_slice(&piece[..piece.len().min(room)]);
            if piece.len() > room && self.clipped.last() != Some(&self.cell) {
                self.clipped.push(self.cell);
            }
            let Some(tab) = tab else { return };
            self.text.push(b'\t');
            (self.cell, self.cell_start) = (self.cell + 1, self.text.len());
            bytes = &bytes[tab + 1..];
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;
    use crate::error::Kind;

    const CAPS: Caps = Caps { rows: 5, bytes: 1000 };

    fn decode(reply: &[u8], chunk_size: usize, totals: bool) -> Result<RowSet> {
        let mut decoder = Decoder::new(CAPS, totals);
        let _ = reply.chunks(chunk_size).find(|chunk| decoder.feed(chunk) == Flow::Enough);
        decoder.finish(None)
    }

    #[test]
    fn an_error_is_never_data_however_the_reply_is_split() {
        for marker in ["\r\n__exception__\r\ntag\r\n", "__exception__\r\n", "half__exception__\r\n"]
        {
            let reply = format!(
                "a\nString\nx\n{marker}Code: 395. DB::Exception: boom. (THROWN) (version 26)\n"
            );
            for size in 1..reply.len() {
                assert_eq!(
                    decode(reply.as_bytes(), size, false).unwrap_err().message,
                    "boom. (THROWN)"
                );
            }
        }
    }

    #[test]
    fn the_bulk_of_a_huge_name_is_not_kept() {
        let reply = format!("{}\tb\nUInt8\tUInt8\n1\t2\n", "é\\t".repeat(1 << 20));
        for size in [4099, reply.len()] {
            let rows = decode(reply.as_bytes(), size, false).unwrap();
            assert!((1000..300_000).contains(&rows.columns[0].len()));
            assert_eq!((&*rows.columns[1], &*rows.json), ("b", "[1,2]"));
        }
    }

    #[test]
    fn a_reply_that_ends_in_mid_row_or_is_a_web_page_is_an_error() {
        for reply in ["a\nUInt8\n1\n2", "a\tb\nUInt8\tUInt8\n1\n", "", "<html>\n<body>\n"] {
            assert_eq!(
                decode(reply.as_bytes(), 3, false).unwrap_err().kind,
                Kind::Unavailable,
                "{reply}"
            );
        }
    }

    fn cell() -> impl Strategy<Value = Vec<u8>> {
        let pieces = r#"[ ] ( ) { } , : ' " \ \\ \x \N \u 0 1 - . e nan inf NULL null true é 9007199254740993 "a": 'a'"#;
        let piece = prop_oneof![
            9 => prop::sample::select(pieces.split(' ').collect::<Vec<_>>()).prop_map(Vec::from),
            1 => (14u8..).prop_map(|byte| vec![byte]),
        ];
        (prop::collection::vec(piece, 1..12), prop_oneof![9 => Just(1), 1 => 1..900usize])
            .prop_map(|(pieces, times)| pieces.concat().repeat(times))
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_cell_gives_valid_json_within_the_cap(
            kind in prop::sample::select(&["Int64", "Float64", "Decimal(9, 2)", "Bool", "String", "Dynamic", "JSON(a Decimal(9, 2))", "Array(JSON)", "Array(Nullable(Int64))", "Tuple(a String, b Float32)", "Map(String, Dynamic)", "Array(AggregateFunction(sum, UInt8))"][..]),
            cells in prop::collection::vec((cell(), cell()), 0..8),
            size in 1..3000usize,
        ) {
            let mut reply = format!("a\tb\n{kind}\t{kind}\n").into_bytes();
            for (a, b) in &cells {
                reply.extend([a, &b"\t"[..], b, b"\n"].concat());
            }
            let render = |size| {
                let rows = decode(&reply, size, false).unwrap();
                let fitted = rows.fitted(&Default::default(), Default::default(), CAPS.bytes);
                (fitted.to_json(), fitted.count)
            };
            let (text, count) = render(size);
            prop_assert!(text.len() <= CAPS.bytes, "{text}");
            let json: std::collections::HashMap<String, Box<serde_json::value::RawValue>> = serde_json::from_str(&text).unwrap();
            prop_assert!(count == cells.len() || json["truncated"].get() == "true");
            prop_assert_eq!(render(reply.len()).0, text);
        }
    }
}

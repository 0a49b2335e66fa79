//! Turns a TSV reply into a file, line by line. It blocks, and holds one row at a time.

use std::{
    collections::{HashSet, VecDeque},
    sync::Arc,
};

use memchr::{memchr, memchr_iter};

use super::{
    csv::Csv,
    draft::Draft,
    encoder::{Column, Encoder, Row, note_on},
    fault::ExportFault,
    folder::Folder,
    format::Format,
    jsonl::Jsonl,
    name::Owner,
    parquet::Parquet,
};
use crate::{
    clickhouse::{
        MAX_EXCEPTION, RowMask,
        decode::{decoder::Decoder, sink::Flow},
    },
    error::Error,
    policy::ScopedQuery,
    sql::{Caps, quote::unescape, types::Type},
};

pub(super) const LONGEST_ROW: usize = 64 << 20;
/// A blank line and the totals.
const TOTALS_LINES: usize = 2;
/// Those, then a blank line and two extremes.
const MOST_EXTRA_LINES: usize = 5;

/// Where a file goes, in what form, and how large it may be.
#[derive(Clone)]
pub(crate) struct Target {
    pub(super) folder: Arc<Folder>,
    pub(super) owner: Owner,
    pub(super) format: Format,
    pub(crate) max_rows: usize,
    pub(super) max_bytes: u64,
}

/// A whole file that has no name yet.
pub(crate) struct Written {
    pub(super) draft: Draft,
    pub(super) format: Format,
    pub(crate) rows: usize,
    pub(super) is_cut: bool,
    pub(crate) notes: Vec<String>,
}

/// The start of the reply: its header, the file's first rows, and any totals.
pub(super) struct FirstRows {
    pub(super) tsv: Vec<u8>,
    pub(super) has_totals: bool,
}

enum Cut {
    Rows,
    Bytes,
}

pub(super) struct Conversion {
    target: Target,
    /// `None` for rows that did not come from ClickHouse.
    query: Option<Arc<ScopedQuery>>,
    mask: Option<RowMask>,
    draft: Draft,
    names: Option<Vec<String>>,
    encoder: Option<Box<dyn Encoder>>,
    /// In one column of text, a blank line can be a row. So its last lines are held, while they
    /// may yet prove to be totals or extremes.
    held: Option<VecDeque<Vec<u8>>>,
    /// How many lines have followed the rows.
    extra_lines: usize,
    partial_line: Vec<u8>,
    /// From the line with the first raw CR on. Data has none, so it begins an error.
    exception: Option<Vec<u8>>,
    sample: Vec<u8>,
    sample_caps: Caps,
    rows: usize,
    cut: Option<Cut>,
    notes: Vec<String>,
}

impl Conversion {
    pub(super) fn new(
        target: Target,
        query: Option<Arc<ScopedQuery>>,
        sample_caps: Caps,
    ) -> Result<Self, ExportFault> {
        Ok(Self {
            draft: Draft::new(target.folder.clone(), target.owner, target.max_bytes)?,
            target,
            mask: query.as_ref().and_then(|query| query.row_mask()),
            query,
            names: None,
            encoder: None,
            held: None,
            extra_lines: 0,
            partial_line: Vec::new(),
            exception: None,
            sample: Vec::new(),
            sample_caps,
            rows: 0,
            cut: None,
            notes: Vec::new(),
        })
    }

    pub(super) fn feed(&mut self, chunk: &[u8]) -> Result<Flow, ExportFault> {
        if let Some(exception) = &mut self.exception {
            exception.extend_from_slice(chunk);
            return Ok(if exception.len() < 2 * MAX_EXCEPTION { Flow::More } else { Flow::Enough });
        }
        let (data, error) = chunk.split_at(memchr(b'\r', chunk).unwrap_or(chunk.len()));
        let mut start = 0;
        for end in memchr_iter(b'\n', data) {
            if self.partial_line.is_empty() {
                self.take_line(&data[start..end])?;
            } else {
                let mut line = std::mem::take(&mut self.partial_line);
                line.extend_from_slice(&data[start..end]);
                self.take_line(&line)?;
            }
            if self.cut.is_some() {
                return Ok(Flow::Enough);
            }
            start = end + 1;
        }
        self.partial_line.extend_from_slice(&data[start..]);
        if !error.is_empty() {
            // The marker may come before the CR, at the end of half a row.
            let marker = self.partial_line.len().saturating_sub(MAX_EXCEPTION / 2);
            self.exception = Some([&self.partial_line[marker..], error].concat());
        } else if self.partial_line.len() > LONGEST_ROW {
            return Err(ExportFault::LongRow(LONGEST_ROW));
        }
        Ok(Flow::More)
    }

    fn take_line(&mut self, line: &[u8]) -> Result<(), ExportFault> {
        let masked = self.mask.as_mut().map(|mask| mask.apply(line));
        let line = masked.as_deref().unwrap_or(line);
        if self.encoder.is_none() {
            return self.take_header(line);
        } else if let Some(held) = &mut self.held {
            if held.is_empty() && !line.is_empty() {
                return self.take_row(line);
            }
            held.push_back(line.into());
            return self.release_rows(MOST_EXTRA_LINES);
        } else if self.extra_lines == 0 && !line.is_empty() {
            return self.take_row(line);
        }
        self.extra_lines += 1;
        self.add_to_sample(line);
        if self.extra_lines > MOST_EXTRA_LINES { Err(ExportFault::Malformed) } else { Ok(()) }
    }

    /// Takes held lines for rows until at most `keep` are left, and the first of those is blank.
    fn release_rows(&mut self, keep: usize) -> Result<(), ExportFault> {
        while let Some(held) = self.held.as_mut().filter(|_| self.cut.is_none())
            && (held.len() > keep || held.front().is_some_and(|line| !line.is_empty()))
            && let Some(line) = held.pop_front()
        {
            self.take_row(&line)?;
        }
        Ok(())
    }

    fn may_have_totals(&self) -> bool {
        self.query.as_ref().is_some_and(|query| query.validated().may_have_totals())
    }

    /// Decides which of the held lines are rows.
    fn settle_held(&mut self, result_rows: Option<u64>) -> Result<(), ExportFault> {
        let lines = self.rows + self.held.as_ref().map_or(0, VecDeque::len);
        let extra = match result_rows {
            Some(rows) => lines.saturating_sub(rows as usize),
            None if self.may_have_totals() => TOTALS_LINES,
            None => 0,
        };
        self.release_rows(extra)?;
        if self.held.as_ref().is_some_and(|held| held.len() != extra) {
            return self.release_rows(0);
        }
        let held = self.held.take().filter(|_| self.cut.is_none()).unwrap_or_default();
        if [TOTALS_LINES, MOST_EXTRA_LINES].contains(&held.len()) {
            self.extra_lines = TOTALS_LINES;
            held.iter().take(TOTALS_LINES).for_each(|line| self.add_to_sample(line));
            self.notes.extend(result_rows.is_none().then(|| {
                "The last two lines were taken for the totals. In one column of text they could also be an empty row and a last one: to be sure, select a second column.".into()
            }));
        }
        Ok(())
    }

    fn add_to_sample(&mut self, line: &[u8]) {
        self.sample.extend_from_slice(line);
        self.sample.push(b'\n');
    }

    fn take_header(&mut self, line: &[u8]) -> Result<(), ExportFault> {
        self.add_to_sample(line);
        let cells = line.split(|byte| *byte == b'\t');
        let texts: Vec<String> =
            cells.map(|cell| String::from_utf8_lossy(&unescape(cell, None)).into()).collect();
        let Some(mut names) = self.names.take() else {
            self.names = Some(texts);
            return Ok(());
        };
        if names.len() != texts.len() {
            return Err(ExportFault::Malformed);
        } else if let Some(query) = &self.query {
            query.restore_names(&mut names);
        }
        let renamed = make_distinct(&mut names);
        self.notes
            .extend(note_on(&renamed, "In the file, repeated column names are numbered: {}."));
        let column =
            |(name, type_name): (_, String)| Some(Column { kind: Type::parse(&type_name)?, name });
        let columns: Option<Vec<_>> = names.into_iter().zip(texts).map(column).collect();
        let columns = columns.ok_or(ExportFault::Malformed)?;
        self.held =
            (columns.len() == 1 && columns[0].kind.class().can_be_blank()).then(VecDeque::new);
        self.encoder = Some(match self.target.format {
            Format::Csv => Box::new(Csv::new(columns)),
            Format::Jsonl => Box::new(Jsonl::new(columns)),
            Format::Parquet => Box::new(Parquet::new(columns, &mut self.draft)?),
        });
        Ok(())
    }

    fn take_row(&mut self, line: &[u8]) -> Result<(), ExportFault> {
        let encoder = self.encoder.as_mut().ok_or(ExportFault::Malformed)?;
        if self.rows == self.target.max_rows {
            self.cut = Some(Cut::Rows);
        } else if encoder.row(line, &mut self.draft)? == Row::LeftOut {
            self.cut = Some(Cut::Bytes);
        } else {
            let Caps { rows, bytes } = self.sample_caps;
            // Escapes can make a row's text twice as long as its JSON.
            if self.rows < rows && (self.rows == 0 || self.sample.len() / 2 <= bytes) {
                self.add_to_sample(line);
            }
            self.rows += 1;
        }
        Ok(())
    }

    /// The error that ClickHouse marked in the reply, if any.
    pub(super) fn exception(&self) -> Option<Error> {
        let mut decoder = Decoder::new(self.sample_caps, false);
        decoder.feed(self.exception.as_ref()?);
        decoder.finish(None).err()
    }

    /// `result_rows` is ClickHouse's own count, which it gives for a reply sent in one piece.
    pub(super) fn finish(
        mut self,
        result_rows: Option<u64>,
        zone: &str,
    ) -> Result<(Written, FirstRows), ExportFault> {
        if self.cut.is_none() && !self.partial_line.is_empty() {
            return Err(ExportFault::Malformed);
        }
        self.settle_held(result_rows)?;
        let lost_totals = self.cut.is_some() && self.may_have_totals();
        let Self { target, mut draft, encoder, rows, cut, mut notes, sample, .. } = self;
        notes.extend(encoder.ok_or(ExportFault::Malformed)?.finish(zone, &mut draft)?);
        let has_totals = self.extra_lines > 0;
        notes.extend(has_totals.then(|| "The totals are not in the file.".into()));
        notes.extend(lost_totals.then(|| "The totals were not reached.".into()));
        if let Some(cut) = &cut {
            let limit = match cut {
                Cut::Rows => "the most that you may export".into(),
                Cut::Bytes => format!("all that fit in {} bytes", target.max_bytes),
            };
            notes.insert(0, format!(
                "The export is cut short: it has only the first {rows} rows, {limit}. Filter, or export the result in parts."
            ));
        }
        let written = Written { draft, format: target.format, rows, is_cut: cut.is_some(), notes };
        Ok((written, FirstRows { tsv: sample, has_totals }))
    }
}

/// Readers keep one column of each name, or refuse the file. Returns the new names.
fn make_distinct(names: &mut [String]) -> Vec<String> {
    let mut taken: HashSet<_> = names.iter().cloned().collect();
    let mut seen = HashSet::new();
    let mut renamed = Vec::new();
    for (name, position) in names.iter_mut().zip(1..) {
        if !seen.insert(name.clone()) {
            while !taken.insert(name.clone()) {
                *name = format!("{name}_{position}");
            }
            renamed.push(name.clone());
        }
    }
    renamed
}

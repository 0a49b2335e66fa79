//! A query's result, and how it is fitted into the byte cap.

use std::{borrow::Cow, fmt::Write, time::Duration};

use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use crate::{
    error::{Kind, Result},
    sql::Caps,
    text::{CUT, clip_json, how_many_fit, to_json},
};

/// The most that the figures at a result's end can take. Always setting this much aside means
/// that a cache hit holds the same rows as the first answer.
const FIGURES: usize = 145;
const TRUNCATION_NOTES: usize = 330;

/// Which cap stopped the reading.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Overflow {
    Rows,
    Bytes,
}

#[derive(Debug)]
pub(crate) struct RowSet {
    pub(crate) columns: Vec<String>,
    pub(crate) types: Vec<String>,
    pub(crate) notes: Vec<String>,
    pub(crate) rows_read: u64,
    pub(crate) bytes_read: u64,
    pub(crate) elapsed: Duration,
    /// The rows as JSON arrays, joined by commas.
    pub(super) json: String,
    /// Where in `json` each row ends.
    pub(super) ends: Vec<usize>,
    pub(super) totals: Option<String>,
    pub(super) lost_totals: bool,
    pub(super) overflow: Option<Overflow>,
    pub(super) has_cut_cells: bool,
    pub(super) has_zoneless_times: bool,
    pub(super) timezone: Option<String>,
    max_rows: usize,
}

/// What a tool adds to a result.
#[derive(Default)]
pub(crate) struct Extras<'a> {
    /// Set for a cache hit.
    pub(crate) age: Option<Duration>,
    pub(crate) fields: &'a [(&'a str, serde_json::Value)],
    pub(crate) notes: &'a [String],
}

impl RowSet {
    pub(super) fn empty(caps: Caps) -> Self {
        Self {
            columns: Vec::new(),
            types: Vec::new(),
            notes: Vec::new(),
            rows_read: 0,
            bytes_read: 0,
            elapsed: Duration::ZERO,
            json: String::new(),
            ends: Vec::new(),
            totals: None,
            lost_totals: false,
            overflow: None,
            has_cut_cells: false,
            has_zoneless_times: false,
            timezone: None,
            max_rows: caps.rows,
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.ends.len()
    }

    /// Whether reading stopped at a cap with rows still to come.
    pub(crate) fn is_partial(&self) -> bool {
        self.overflow.is_some()
    }

    pub(crate) fn bytes(&self) -> usize {
        self.json.len() + self.columns.iter().chain(&self.types).map(String::len).sum::<usize>()
    }

    pub(crate) fn json(&self) -> &str {
        &self.json
    }

    /// The rows as values of the server's own.
    pub(crate) fn rows<'a, T: serde::Deserialize<'a>>(&'a self) -> impl Iterator<Item = Result<T>> {
        let starts = std::iter::once(0).chain(self.ends.iter().map(|end| end + 1));
        starts.zip(&self.ends).map(|(start, end)| {
            serde_json::from_str(&self.json[start..*end]).map_err(|_| unexpected())
        })
    }

    pub(crate) fn all<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        if self.is_partial() {
            return Err(unexpected());
        }
        self.rows().collect()
    }

    /// A reply of one column of text, such as EXPLAIN's.
    pub(crate) fn lines(&self) -> Result<Vec<String>> {
        #[derive(serde::Deserialize)]
        #[serde(untagged)]
        enum Line {
            Text(String),
            Binary { hex: String },
        }
        let lines = self.all()?.into_iter().map(|(line,)| match line {
            Line::Text(text) => text,
            Line::Binary { hex } => {
                String::from_utf8_lossy(&hex::decode(hex).unwrap_or_default()).into()
            }
        });
        Ok(lines.collect())
    }

    pub(crate) fn first<T: DeserializeOwned>(&self) -> Result<T> {
        self.rows().next().unwrap_or_else(|| Err(unexpected()))
    }

    /// The result as a tool's answer of at most `max_bytes`, and how many rows that holds.
    pub(crate) fn render(&self, extras: &Extras, max_bytes: usize) -> (String, usize) {
        let mut notes: Vec<_> = self.notes.iter().chain(extras.notes).map(Cow::from).collect();
        let mut fields = self
            .timezone
            .iter()
            .map(|zone| format!(",\"timezone\":{}", to_json(zone)))
            .collect::<String>();
        for (name, value) in extras.fields {
            let _ = write!(fields, ",\"{name}\":{value}");
        }
        let mut header = header_json(&self.columns, &self.types);
        let mut totals = self.totals.as_deref().map(Cow::from);
        let mut rows = Cow::from(&self.json[..self.ends.last().map_or(0, |end| *end)]);
        let mut count = self.len();

        let frame = |header: &str, fields: &str, notes: &[Cow<str>], totals: &Option<Cow<str>>| {
            header.len()
                + fields.len()
                + to_json(notes).len()
                + totals.as_ref().map_or(0, |t| t.len() + 10)
                + FIGURES
        };
        let is_whole = self.overflow.is_none() && !self.has_cut_cells;
        let truncated =
            !is_whole || frame(&header, &fields, &notes, &totals) + rows.len() > max_bytes;
        if truncated {
            let mut room = max_bytes.saturating_sub(TRUNCATION_NOTES);
            let (mut width, mut has_cut_cells) = (self.columns.len(), self.has_cut_cells);
            let first_row = self.ends.first().map_or(0, |end| *end);
            if frame(&header, &fields, &notes, &totals) + first_row > room {
                // Not even one row fits, so everything else gives way as well.
                notes.truncate(how_many_fit(&notes, room / 4));
                if fields.len() > room / 4 {
                    fields.clear();
                }
                (header, width) =
                    self.narrowed_header(room.saturating_sub(frame("", &fields, &notes, &None)));
                let share = room.saturating_sub(frame(&header, &fields, &notes, &None)) / 3;
                totals = totals
                    .filter(|_| share > width * MIN_CELL)
                    .map(|row| cut_row(&row, width, share).into());
                has_cut_cells |= totals.as_deref() != self.totals.as_deref();
            }
            room = room.saturating_sub(frame(&header, &fields, &notes, &totals));
            count = if width < self.columns.len() {
                0
            } else {
                self.ends.partition_point(|end| *end <= room)
            };
            if count == 0 && first_row > 0 {
                (rows, count) = (cut_row(&self.json[..first_row], width, room).into(), 1);
                has_cut_cells |= rows.contains(CUT);
            } else {
                rows = self.json[..self.ends[..count].last().map_or(0, |end| *end)].into();
            }
            let note = self.truncation_note(count, width, has_cut_cells, max_bytes);
            notes.insert(0, note.into());
        }

        let mut text = header;
        text.reserve(rows.len() + fields.len() + FIGURES);
        let _ = write!(text, ",\"rows\":[{rows}],\"row_count\":{count},\"truncated\":{truncated}");
        let _ = write!(
            text,
            ",\"cached\":{},\"elapsed_ms\":{},\"rows_read\":{}",
            extras.age.is_some(),
            self.elapsed.as_millis(),
            self.rows_read
        );
        if let Some(age) = extras.age {
            let _ = write!(text, ",\"age_ms\":{}", age.as_millis());
        }
        if let Some(totals) = totals {
            let _ = write!(text, ",\"totals\":{totals}");
        }
        text.push_str(&fields);
        if !notes.is_empty() {
            let _ = write!(text, ",\"notes\":{}", to_json(&notes));
        }
        text.push('}');
        (text, count)
    }

    /// The header for as many columns as leave room for a row, with long names cut.
    fn narrowed_header(&self, room: usize) -> (String, usize) {
        let whole = header_json(&self.columns, &self.types);
        if whole.len() + self.columns.len() * MIN_CELL <= room {
            return (whole, self.columns.len());
        }
        let short = |texts: &[String]| {
            texts.iter().map(|text| clip_json(text, 80).into_owned()).collect::<Vec<_>>()
        };
        let (columns, types) = (short(&self.columns), short(&self.types));
        let padded: Vec<_> =
            columns.iter().zip(&types).map(|column| (column, [0; MIN_CELL / 2])).collect();
        let width = how_many_fit(&padded, room.saturating_sub(30));
        (header_json(&columns[..width], &types[..width]), width)
    }

    fn truncation_note(
        &self,
        count: usize,
        width: usize,
        has_cut_cells: bool,
        max_bytes: usize,
    ) -> String {
        let has_more = count < self.len() || self.overflow.is_some();
        let at_row_cap = count == self.len() && self.overflow == Some(Overflow::Rows);
        let mut note = match at_row_cap {
            true => format!("Only the first {} rows are shown.", self.max_rows),
            false if has_more => format!("Only the first {count} rows fit in {max_bytes} bytes."),
            false => format!("The result was shortened to fit in {max_bytes} bytes."),
        };
        if width < self.columns.len() {
            let _ = write!(note, " Only {width} of {} columns are shown.", self.columns.len());
        }
        if has_cut_cells {
            let _ = write!(
                note,
                " Long values end in {CUT}; read on with substring() or arraySlice()."
            );
        }
        if self.lost_totals {
            note.push_str(" The totals were not reached.");
        }
        note + if has_more {
            " Filter, aggregate, select fewer columns, or page with ORDER BY, LIMIT and OFFSET."
        } else {
            " Select fewer or shorter columns."
        }
    }
}

fn header_json(columns: &[String], types: &[String]) -> String {
    format!("{{\"columns\":{},\"types\":{}", to_json(columns), to_json(types))
}

/// Room for the cut mark, its quotes and a comma.
const MIN_CELL: usize = 12;

/// The first `width` cells of a row in at most `max_bytes`. Short cells stay whole, and the long
/// ones share what is left.
fn cut_row(row: &str, width: usize, max_bytes: usize) -> String {
    let mut cells: Vec<&RawValue> = serde_json::from_str(row).unwrap_or_default();
    cells.truncate(width);
    let mut lengths: Vec<_> = cells.iter().map(|cell| cell.get().len()).collect();
    lengths.sort_unstable();
    let (mut room, mut share) = (max_bytes.saturating_sub(cells.len() + 2), usize::MAX);
    for (index, length) in lengths.iter().enumerate() {
        let fair = room / (lengths.len() - index);
        if *length > fair {
            share = fair;
            break;
        }
        room -= length;
    }
    let cells: Vec<_> = cells.iter().map(|cell| cut_cell(cell.get(), share)).collect();
    format!("[{}]", cells.join(","))
}

/// A cell's JSON in at most `max_bytes`: if need be, the start of its text as a marked string.
pub(crate) fn cut_cell(json: &str, max_bytes: usize) -> Cow<'_, str> {
    if json.len() <= max_bytes {
        return json.into();
    }
    let text = serde_json::from_str::<String>(json).unwrap_or_else(|_| json.to_owned());
    to_json(&clip_json(&text, max_bytes.saturating_sub(2))).into()
}

fn unexpected() -> crate::error::Error {
    Kind::Unavailable
        .because("ClickHouse's answer to a catalogue query was not in the expected form.")
        .hint("Check that it is a supported version, with `clickhouse-mcp-server check`.")
}

//! Fits a row set into the byte cap, as a tool's answer.

use std::{borrow::Cow, fmt::Write, time::Duration};

use serde_json::value::RawValue;

use crate::{
    clickhouse::{RowSet, decode::row_set::Overflow},
    text::{CUT, clip_json, how_many_fit, to_json},
};

/// The most that the figures at a result's end can take. Always setting this much aside means
/// that a cache hit holds the same rows as the first answer.
const FIGURES: usize = 145;
/// The most that the note on what was left out can take.
const TRUNCATION_NOTES: usize = 330;
const OFFER_OF_EXPORT: &str = " To give the user all of it as a file, pass `export`.";

/// What a tool adds to a result.
#[derive(Clone, Copy, Default)]
pub(crate) struct Extras<'a> {
    /// Set for a cache hit.
    pub(crate) age: Option<Duration>,
    pub(crate) fields: &'a [(&'a str, serde_json::Value)],
    pub(crate) notes: &'a [String],
    /// Whether the tool itself left something out to fit the caps, and says so in a note.
    pub(crate) is_reduced: bool,
    /// What to do about a truncated result, for a caller who cannot change the SQL.
    pub(crate) when_cut: Option<&'a str>,
    /// Whether a file is another way to get what was left out.
    pub(crate) may_export: bool,
    /// `,"name":value` for a field that is kept whatever else has to go.
    pub(crate) essential: &'a str,
}

impl RowSet {
    /// The result as a tool's answer of at most `max_bytes`, and how many rows that holds.
    pub(crate) fn render(&self, extras: &Extras, max_bytes: usize) -> (String, usize) {
        let (cap, max_bytes) = (max_bytes, max_bytes.saturating_sub(extras.essential.len()));
        let own = self.notes.iter().filter_map(|note| note.worded(|_| true));
        let mut notes: Vec<_> = own.chain(extras.notes.iter().map(Cow::from)).collect();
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
                + totals.as_ref().map_or(0, |t| t.len() + r#","totals":"#.len())
                + FIGURES
        };
        let is_whole = self.overflow.is_none() && !self.has_cut_cells;
        let truncated =
            !is_whole || frame(&header, &fields, &notes, &totals) + rows.len() > max_bytes;
        if truncated {
            let offer = if extras.may_export { OFFER_OF_EXPORT } else { "" };
            let mut room = max_bytes.saturating_sub(TRUNCATION_NOTES + offer.len());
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
            let note = self.truncation_note(count, width, has_cut_cells, cap, extras.when_cut);
            notes.insert(0, (note + offer).into());
        }

        let truncated = truncated || extras.is_reduced;
        let mut text = header;
        text.reserve(rows.len() + fields.len() + FIGURES);
        let _ = write!(text, ",\"rows\":[{rows}],\"row_count\":{count},\"truncated\":{truncated}");
        let _ = write!(
            text,
            ",\"cached\":{},\"elapsed_ms\":{},\"rows_read\":{}",
            extras.age.is_some(),
            self.elapsed.as_millis(),
            to_json(&self.shown_rows_read())
        );
        if let Some(age) = extras.age {
            let _ = write!(text, ",\"age_ms\":{}", age.as_millis());
        }
        if let Some(totals) = totals {
            let _ = write!(text, ",\"totals\":{totals}");
        }
        text.push_str(&fields);
        text.push_str(extras.essential);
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
            texts.iter().map(|text| clip_json(text, NAME_BYTES).into_owned()).collect::<Vec<_>>()
        };
        let (columns, types) = (short(&self.columns), short(&self.types));
        let padded: Vec<_> =
            columns.iter().zip(&types).map(|column| (column, [0; MIN_CELL / 2])).collect();
        let width =
            how_many_fit(&padded, room.saturating_sub(header_json(&[], &[]).len() + MIN_CELL / 2));
        (header_json(&columns[..width], &types[..width]), width)
    }

    fn truncation_note(
        &self,
        count: usize,
        width: usize,
        has_cut_cells: bool,
        max_bytes: usize,
        next_step: Option<&str>,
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
            let _ = write!(note, " Long values end in {CUT}");
            note.push_str(next_step.map_or("; read on with substring() or arraySlice().", |_| "."));
        }
        if self.lost_totals {
            note.push_str(" The totals were not reached.");
        }
        let usual = match has_more {
            true => {
                "Filter, aggregate, select fewer columns, or page with ORDER BY, LIMIT and OFFSET."
            }
            false => "Select fewer or shorter columns.",
        };
        format!("{note} {}", next_step.unwrap_or(usual))
    }
}

fn header_json(columns: &[String], types: &[String]) -> String {
    format!("{{\"columns\":{},\"types\":{}", to_json(columns), to_json(types))
}

/// What is kept of a column's name or type when not all columns fit.
const NAME_BYTES: usize = 80;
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

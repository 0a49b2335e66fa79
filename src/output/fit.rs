//! Fits a row set into the byte cap, as a tool's answer.

use std::{borrow::Cow, collections::HashSet, fmt::Write, time::Duration};

use serde::Serialize;
use serde_json::value::RawValue;

use super::{Audience, answer::Drawn, export::Export};
use crate::{
    clickhouse::{Checks, Fix, RowSet, decode::row_set::Overflow},
    note::Notes,
    text::{CUT, clip_json, how_many_fit, to_json},
};

/// The most that the figures at a result's end can take. Always setting this much aside means
/// that a cache hit holds the same rows as the first answer.
const FIGURES: usize = 145;
/// The most that the note on what was left out can take.
const TRUNCATION_NOTES: usize = 330;
const OFFER_OF_EXPORT: &str = " To give the user all of it as a file, pass `export`.";

/// What a tool adds to a result.
#[derive(Default)]
pub(crate) struct Extras {
    /// Set for a cache hit.
    pub(crate) age: Option<Duration>,
    pub(crate) fields: Vec<(&'static str, serde_json::Value)>,
    pub(crate) notes: Notes,
    /// Whether the tool itself left something out to fit the caps, and says so in a note.
    pub(crate) is_reduced: bool,
    /// What to do about a truncated result, for a caller who cannot change the SQL.
    pub(crate) when_cut: Option<&'static str>,
    /// Whether a file is another way to get what was left out.
    pub(crate) may_export: bool,
    /// The file that the rows are the start of. It is named whatever else has to go.
    pub(crate) export: Option<Box<Export>>,
    pub(crate) chart: Option<Drawn>,
}

impl Extras {
    /// What to do about a truncated result, where that is not the usual.
    fn next_step(&self) -> Option<String> {
        Some(match self.export.as_deref() {
            Some(Export { truncated: true, rows, .. }) => {
                format!("The export is cut short: the file has only {rows} rows.")
            }
            Some(Export { rows, .. }) => {
                format!("The file has all {rows} rows, and shortens no value.")
            }
            None => self.when_cut?.into(),
        })
    }
}

/// As much of a result as fits. Fitting measures each part as JSON, so the parts are kept that way.
pub(crate) struct FittedRows<'a> {
    set: &'a RowSet,
    age: Option<Duration>,
    header: String,
    rows: Cow<'a, str>,
    /// How many rows are shown.
    pub(crate) count: usize,
    truncated: bool,
    totals: Option<Cow<'a, str>>,
    fields: String,
    notes: Vec<String>,
}

impl FittedRows<'_> {
    pub(crate) fn to_json(&self) -> String {
        let Self { set, age, header, rows, count, truncated, totals, fields, notes } = self;
        let mut text = String::with_capacity(header.len() + rows.len() + fields.len() + FIGURES);
        let _ = write!(
            text,
            "{header},\"rows\":[{rows}],\"row_count\":{count},\"truncated\":{truncated}"
        );
        let _ = write!(
            text,
            ",\"cached\":{},\"elapsed_ms\":{},\"rows_read\":{}",
            age.is_some(),
            set.elapsed.as_millis(),
            to_json(&set.shown_rows_read())
        );
        if let Some(age) = age {
            let _ = write!(text, ",\"age_ms\":{}", age.as_millis());
        }
        if let Some(totals) = totals {
            let _ = write!(text, ",\"totals\":{totals}");
        }
        text.push_str(fields);
        if !notes.is_empty() {
            text.push_str(&field("notes", notes));
        }
        text.push('}');
        text
    }
}

/// A field of an object, other than the first.
fn field(name: &str, value: &impl Serialize) -> String {
    format!(",\"{name}\":{}", to_json(value))
}

impl Fix {
    /// The fix as a field of an answer, with as many of its rows as fit in `room` more bytes.
    fn field(&self, room: usize) -> String {
        let mut fields = format!("\"sql\":{}", to_json(&self.sql));
        if let Some(set) = self.rows.as_deref().filter(|set| !set.has_cut_cells) {
            let totals = set.totals.iter().map(|row| format!(",\"totals\":{row}"));
            let totals: String = totals.collect();
            let room = room.checked_sub(r#","rows":[],"truncated":true"#.len() + totals.len());
            let count = room.map(|room| set.ends.partition_point(|end| *end <= room));
            if let Some(count) = count.filter(|count| *count > 0 || set.len() == 0) {
                let rows = &set.json[..set.ends[..count].last().map_or(0, |end| *end)];
                let _ = write!(fields, ",\"rows\":[{rows}]{totals}");
                if count < set.len() || set.is_partial() {
                    fields += &field("truncated", &true);
                }
            }
        }
        format!(",\"fix\":{{{fields}}}")
    }
}

impl RowSet {
    /// What an answer of at most `cap` bytes can hold of the result.
    pub(crate) fn fitted(&self, extras: &Extras, audience: Audience, cap: usize) -> FittedRows<'_> {
        // These fields stay, whatever else has to go.
        let mut last = extras.export.as_ref().map(|file| field("export", file)).unwrap_or_default();
        last.extend(extras.chart.iter().map(|drawn| field("chart", drawn)));
        if self.checks != Checks::Finished {
            last += &field("unchecked", &true);
        }
        // Part of a statement would be of no use, and a very long one would crowd out the rows.
        let fix = self.fix.as_deref().filter(|fix| fix.field(0).len() <= cap / 4);
        let max_bytes = cap.saturating_sub(last.len() + fix.map_or(0, |fix| fix.field(0).len()));
        let notes = self.notes.iter().chain(extras.notes.iter());
        let mut notes: Vec<_> = notes.filter_map(|note| audience.words(note)).collect();
        // A tool and the checks on its query may have found the same thing.
        let mut seen = HashSet::new();
        notes.retain(|note| seen.insert(note.clone()));
        let mut fields =
            self.timezone.iter().map(|zone| field("timezone", zone)).collect::<String>();
        fields.extend(extras.fields.iter().map(|(name, value)| field(name, value)));
        let mut header = header_json(&self.columns, &self.types);
        let mut totals = self.totals.as_deref().map(Cow::from);
        let mut rows = Cow::from(&self.json[..self.ends.last().map_or(0, |end| *end)]);
        let mut count = self.len();

        let frame = |header: &str, fields: &str, notes: &[String], totals: &Option<Cow<str>>| {
            header.len()
                + fields.len()
                + to_json(notes).len()
                + totals.as_ref().map_or(0, |t| t.len() + r#","totals":"#.len())
                + FIGURES
        };
        let truncated =
            !self.is_whole() || frame(&header, &fields, &notes, &totals) + rows.len() > max_bytes;
        if truncated {
            let offer = if extras.may_export { OFFER_OF_EXPORT } else { "" };
            let mut room = max_bytes.saturating_sub(TRUNCATION_NOTES + offer.len());
            let mut width = self.columns.len();
            let mut has_cut_cells = self.has_cut_cells;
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
                rows = cut_row(&self.json[..first_row], width, room).into();
                count = 1;
                has_cut_cells |= rows.contains(CUT);
            } else {
                rows = self.json[..self.ends[..count].last().map_or(0, |end| *end)].into();
            }
            let next_step = extras.next_step();
            let note = self.truncation_note(count, width, has_cut_cells, cap, next_step.as_deref());
            notes.insert(0, note + offer);
        }

        if let Some(fix) = fix {
            let used = frame(&header, &fields, &notes, &totals) + rows.len();
            fields += &fix.field(max_bytes.saturating_sub(used));
        }
        fields += &last;
        let is_file_cut = extras.export.as_ref().is_some_and(|file| file.truncated);
        let truncated = truncated || extras.is_reduced || is_file_cut;
        FittedRows {
            set: self,
            age: extras.age,
            header,
            rows,
            count,
            truncated,
            totals,
            fields,
            notes,
        }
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
        let columns = short(&self.columns);
        let types = short(&self.types);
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
    let mut room = max_bytes.saturating_sub(cells.len() + 2);
    let mut share = usize::MAX;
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

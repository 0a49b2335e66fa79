//! CSV as in RFC 4180, but for its line ending. Text is always quoted, and NULL is an empty field.

use super::{
    cells::{Cell, each_cell},
    draft::Draft,
    encoder::{Column, Encoder, Row, end_line, note_on},
    fault::ExportFault,
};
use crate::{
    clickhouse::{decode::exact::QUOTED_MARK, write_cell},
    sql::{quote::unescape, types::Class},
};

/// What one column has held that a reader should know of.
#[derive(Default)]
struct Seen {
    formula: bool,
    binary: bool,
    non_ascii: bool,
    lone_null: bool,
}

pub(super) struct Csv {
    columns: Vec<(Column, Seen)>,
    buffer: Vec<u8>,
    json: Vec<u8>,
}

impl Csv {
    pub(super) fn new(columns: Vec<Column>) -> Self {
        let mut columns: Vec<_> = columns.into_iter().map(|it| (it, Seen::default())).collect();
        let mut buffer = Vec::new();
        for (column, seen) in &mut columns {
            buffer.extend((!buffer.is_empty()).then_some(b','));
            write_text(column.name.as_bytes(), seen, &mut buffer);
        }
        buffer.push(b'\n');
        Self { columns, buffer, json: Vec::new() }
    }
}

impl Encoder for Csv {
    fn row(&mut self, line: &[u8], draft: &mut Draft) -> Result<Row, ExportFault> {
        let Self { columns, buffer, json } = self;
        let start = buffer.len();
        let count = columns.len();
        each_cell(line, count, |index, Cell { text: cell, is_plain }| {
            let (Column { kind, .. }, seen) = &mut columns[index];
            let kind = kind.class();
            match kind {
                // Readers skip a blank line, and so would lose the row.
                _ if cell == b"\\N" && count == 1 => {
                    seen.lone_null = matches!(kind, Class::String | Class::Mixed | Class::Other);
                    buffer.extend_from_slice(b"\"\"");
                }
                _ if cell == b"\\N" => {}
                Class::Integer { .. }
                | Class::Float
                | Class::Decimal
                | Class::Bool
                | Class::Date { .. }
                | Class::DateTime { .. }
                    if is_plain && cell.first().is_some_and(u8::is_ascii_digit)
                        || is_bare(cell) =>
                {
                    buffer.extend_from_slice(cell)
                }
                Class::Float if cell == b"-inf" => buffer.extend_from_slice(cell),
                Class::Float if cell == b"-nan" => buffer.extend_from_slice(b"nan"),
                Class::State(_) => write_text(b"<state>", seen, buffer),
                Class::Array(_) | Class::Tuple(_) | Class::Map(..) | Class::Json(_) => {
                    json.clear();
                    write_cell(cell, kind, json);
                    write_text(json, seen, buffer);
                }
                // Only its JSON tells whether it is a list, a number or text.
                Class::Mixed => {
                    json.clear();
                    write_cell(cell, kind, json);
                    match json.first() {
                        Some(b'[' | b'{') => write_text(json, seen, buffer),
                        _ => match cell.strip_prefix(QUOTED_MARK) {
                            Some(bare) if is_bare(bare) => buffer.extend_from_slice(bare),
                            Some([b'\'', text @ .., b'\''] | text) => {
                                write_text(&unescape(text, None), seen, buffer)
                            }
                            None => write_text(&unescape(cell, None), seen, buffer),
                        },
                    }
                }
                _ if is_plain => quote(cell, seen, buffer, |out| out.extend_from_slice(cell)),
                _ => write_text(&unescape(cell, None), seen, buffer),
            }
            buffer.push(if index + 1 == count { b'\n' } else { b',' });
            Ok(())
        })?;
        end_line(buffer, start, draft)
    }

    fn finish(&mut self, _: &str, draft: &mut Draft) -> Result<Vec<String>, ExportFault> {
        draft.write(&self.buffer)?;
        let note = |test: fn(&Seen) -> bool, text| {
            let columns = self.columns.iter().filter(|(_, seen)| test(seen));
            note_on(columns.map(|(column, _)| &column.name), text)
        };
        let notes = [
            note(
                |seen| seen.formula,
                "In the file, text that a spreadsheet would run as a formula (it starts with =, +, -, @, a tab or a carriage return) has a ' put before it: {}. jsonl and parquet keep it as it is.",
            ),
            note(
                |seen| seen.binary,
                "In the file, text that is not UTF-8 is written as {\"hex\":\"…\"}: {}.",
            ),
            note(
                |seen| seen.lone_null,
                "A CSV of one column cannot tell NULL from empty text, so both are \"\" in {}.",
            ),
            note(
                |seen| seen.non_ascii,
                "The file is UTF-8. Excel shows it correctly through Data > From Text/CSV.",
            ),
        ];
        Ok(notes.into_iter().flatten().collect())
    }
}

/// Whether a number, date or Bool needs no quotes. Settings can respell some as any text.
fn is_bare(cell: &[u8]) -> bool {
    match cell {
        [b'0'..=b'9', ..] | [b'-', b'0'..=b'9', ..] => cell.iter().fold(true, |is_bare, byte| {
            is_bare & matches!(byte, b'-'..=b':' | b' ' | b'e' | b'T' | b'Z')
        }),
        _ => matches!(cell, b"true" | b"false" | b"nan" | b"inf"),
    }
}

fn write_text(text: &[u8], seen: &mut Seen, out: &mut Vec<u8>) {
    if str::from_utf8(text).is_err() {
        seen.binary = true;
        return write_text(format!(r#"{{"hex":"{}"}}"#, hex::encode(text)).as_bytes(), seen, out);
    }
    seen.non_ascii |= !text.is_ascii();
    quote(text, seen, out, |out| {
        let mut start = 0;
        // Each quote ends one piece and begins the next, and so is written twice.
        for at in memchr::memchr_iter(b'"', text) {
            out.extend_from_slice(&text[start..=at]);
            start = at;
        }
        out.extend_from_slice(&text[start..]);
    });
}

/// Puts quotes round what `write` makes of `text`, and keeps a spreadsheet from running it.
fn quote(text: &[u8], seen: &mut Seen, out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    out.push(b'"');
    if let [b'=' | b'+' | b'-' | b'@' | b'\t' | b'\r', ..] = text {
        seen.formula = true;
        out.push(b'\'');
    }
    write(out);
    out.push(b'"');
}

//! JSON Lines: an object for each row, with values as they are in a result's `rows`.

use super::{
    cells::each_cell,
    draft::Draft,
    encoder::{Column, Encoder, Row, end_line, note_on},
    fault::ExportFault,
};
use crate::{clickhouse::write_cell, sql::types::Class, text::to_json};

struct Field {
    column: Column,
    /// All that comes before the value.
    opening: Vec<u8>,
    has_quoted_numbers: bool,
}

pub(super) struct Jsonl {
    fields: Vec<Field>,
    buffer: Vec<u8>,
}

impl Jsonl {
    pub(super) fn new(columns: Vec<Column>) -> Self {
        let field = |(index, column): (_, Column)| Field {
            opening: format!("{}{}:", if index == 0 { '{' } else { ',' }, to_json(&column.name))
                .into(),
            has_quoted_numbers: false,
            column,
        };
        Self { fields: columns.into_iter().enumerate().map(field).collect(), buffer: Vec::new() }
    }
}

impl Encoder for Jsonl {
    fn row(&mut self, line: &[u8], draft: &mut Draft) -> Result<Row, ExportFault> {
        let Self { fields, buffer } = self;
        let start = buffer.len();
        each_cell(line, fields.len(), |index, cell| {
            let field = &mut fields[index];
            buffer.extend_from_slice(&field.opening);
            write_cell(cell.text, field.column.kind.class(), buffer);
            if matches!(
                field.column.kind.class(),
                Class::Integer { .. } | Class::Float | Class::Decimal
            ) {
                field.has_quoted_numbers |= buffer.last() == Some(&b'"');
            }
            Ok(())
        })?;
        buffer.extend_from_slice(b"}\n");
        end_line(buffer, start, draft)
    }

    fn finish(&mut self, _: &str, draft: &mut Draft) -> Result<Vec<String>, ExportFault> {
        draft.write(&self.buffer)?;
        let quoted = self.fields.iter().filter(|field| field.has_quoted_numbers);
        Ok(Vec::from_iter(note_on(
            quoted.map(|field| &field.column.name),
            "In the file, Decimals, integers past 2^53, nan and inf are strings, so that no reader rounds them: {}.",
        )))
    }
}

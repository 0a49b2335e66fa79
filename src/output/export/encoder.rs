//! What the formats have in common.

use std::collections::BTreeSet;

use super::{draft::Draft, fault::ExportFault};
use crate::{
    sql::types::Type,
    text::{clip, list_some},
};

/// How much text is gathered for one write.
const BUFFER_BYTES: usize = 256 << 10;
/// Of each column's name, as one note may list many.
const LISTED_CHARS: usize = 40;

pub(super) struct Column {
    /// No other column has it.
    pub(super) name: String,
    pub(super) kind: Type,
}

#[derive(PartialEq)]
pub(super) enum Row {
    Written,
    /// The file is whole without it, and would be too large with it.
    LeftOut,
}

pub(super) trait Encoder: Send {
    /// `line` is one row of TSV.
    fn row(&mut self, line: &[u8], draft: &mut Draft) -> Result<Row, ExportFault>;

    /// Ends the file, and gives the notes on it. `zone` is that of the times whose type has none.
    fn finish(&mut self, zone: &str, draft: &mut Draft) -> Result<Vec<String>, ExportFault>;
}

/// Keeps the line that starts at `start` of `buffer`, if the file has room for it.
pub(super) fn end_line(
    buffer: &mut Vec<u8>,
    start: usize,
    draft: &mut Draft,
) -> Result<Row, ExportFault> {
    if !draft.has_room_for(buffer.len()) {
        buffer.truncate(start);
        return Ok(Row::LeftOut);
    } else if buffer.len() >= BUFFER_BYTES {
        draft.write(buffer)?;
        buffer.clear();
    }
    Ok(Row::Written)
}

/// `text` with the columns' names in place of `{}`, unless there are none.
pub(super) fn note_on<'a>(
    names: impl IntoIterator<Item = &'a String>,
    text: &str,
) -> Option<String> {
    let names: BTreeSet<_> =
        names.into_iter().map(|it| format!("`{}`", clip(it, LISTED_CHARS))).collect();
    (!names.is_empty()).then(|| text.replace("{}", &list_some(names)))
}

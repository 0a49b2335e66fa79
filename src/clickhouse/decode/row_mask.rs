//! Changes the text cells of a TSV reply as it is read, before a row set or a file has them.

use std::borrow::Cow;

use crate::sql::{
    quote::{escape, unescape},
    types::Type,
};

/// Gives the new text of a cell from its column's name and its own text, or `None` to keep it.
pub(crate) type CellMask = Box<dyn Fn(&str, &str) -> Option<String> + Send + Sync>;

/// Is given each line of one reply in turn, its header included.
pub(crate) struct RowMask {
    mask: CellMask,
    names: Option<Vec<String>>,
    /// Whether each column is of text. Others, such as arrays, are escaped in another way.
    is_text: Option<Vec<bool>>,
}

impl RowMask {
    pub(crate) fn new(mask: CellMask) -> Self {
        Self { mask, names: None, is_text: None }
    }

    pub(crate) fn apply<'a>(&mut self, line: &'a [u8]) -> Cow<'a, [u8]> {
        let cells = || line.split(|byte| *byte == b'\t');
        let Some(names) = &self.names else {
            self.names = Some(cells().map(text_of).collect());
            return line.into();
        };
        let Some(is_text) = &self.is_text else {
            self.is_text = Some(cells().map(|cell| is_text_type(&text_of(cell))).collect());
            return line.into();
        };
        let masked = cells().enumerate().map(|(index, cell)| {
            let name = names.get(index).filter(|_| is_text.get(index) == Some(&true));
            match name.and_then(|name| (self.mask)(name, &text_of(cell))) {
                Some(text) => Cow::Owned(escape(&text).into_bytes()),
                None => Cow::Borrowed(cell),
            }
        });
        masked.collect::<Vec<_>>().join(&b'\t').into()
    }
}

fn text_of(cell: &[u8]) -> String {
    String::from_utf8_lossy(&unescape(cell, None)).into()
}

fn is_text_type(name: &str) -> bool {
    Type::of(name).unwrapped().name() == "String"
}

//! The names that the server puts in a statement, and the caller's own that they stand for.

use crate::{
    error::{Kind, Result},
    sql::ParsedStatement,
    store::HeapBytes,
    text::clip,
};

/// How each given name begins. No function or table has such a name, and no caller may write one.
pub(super) const PREFIX: &str = "__mcp_";
/// Bounds how much longer a text can be with the caller's names put back.
const MAX_SHOWN_CHARS: usize = 256;

/// By the number in each given name, what to show in its place.
#[derive(Default)]
pub(in crate::policy) struct GivenNames(Vec<String>);

impl GivenNames {
    pub(super) fn for_statement(statement: &ParsedStatement) -> Result<Self> {
        if !statement.spellings().any(|text| text.contains(PREFIX)) {
            return Ok(Self::default());
        }
        Err(Kind::InvalidArgument
            .because(format!("Names and strings that hold `{PREFIX}` are the server's own."))
            .hint("Choose another name, or pass the string in `params`."))
    }

    /// A new name, which the caller will see as `shown`.
    pub(super) fn give(&mut self, shown: impl AsRef<str>) -> String {
        self.0.push(clip(shown.as_ref(), MAX_SHOWN_CHARS).into());
        format!("{PREFIX}{}_", self.0.len() - 1)
    }

    /// `text` as it would be for the caller's own SQL.
    pub(in crate::policy) fn restore(&self, text: &str) -> String {
        let mut pieces = text.split(PREFIX);
        let mut restored = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let given = piece.split_once('_').and_then(|(number, rest)| {
                Some([self.0.get(number.parse::<usize>().ok()?)?, rest])
            });
            restored.extend(given.unwrap_or([PREFIX, piece]));
        }
        restored
    }
}

impl HeapBytes for GivenNames {
    fn heap_bytes(&self) -> usize {
        self.0.heap_bytes()
    }
}

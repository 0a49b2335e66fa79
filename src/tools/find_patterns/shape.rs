//! A line's shape: the line without the characters that numbers and hex ids are made of.
//!
//! It takes one pass over the bytes, where a regular expression would cost many times the scan.

use crate::sql::quote::literal;

const DROPPED: &str = "0123456789abcdefABCDEF-";
/// Lines whose shapes agree this far are not told apart.
const SHAPE_BYTES: usize = 500;
/// Where a shape is cut depends on its words' lengths, so only this many of a cut one are compared.
const WORDS_OF_CUT: usize = 30;
/// What parts a line into fields. None is dropped, so a line and its shape have the same fields.
pub(super) const MARKS: &str = " \t\n\r=,:;\"'()[]{}|";

/// The SQL for the shape of a text.
pub(super) struct ShapeSql(String);

impl ShapeSql {
    /// `can_delete` says whether `translate` can drop characters. Both forms give the same shape.
    pub(super) fn new(text: &str, can_delete: bool) -> Self {
        let whole = match can_delete {
            true => format!("translate({text},'{DROPPED}','')"),
            false => {
                let zeros = "0".repeat(DROPPED.len());
                format!("replaceAll(translate({text},'{DROPPED}','{zeros}'),'0','')")
            }
        };
        Self(format!("left({whole},{SHAPE_BYTES})"))
    }

    pub(super) fn bytes(&self) -> &str {
        &self.0
    }

    pub(super) fn id(&self) -> String {
        format!("cityHash64({})", self.0)
    }

    /// A regular expression matches no byte that is not UTF-8, so those are replaced first.
    pub(super) fn matches(&self, regex: &str) -> String {
        format!("match(toValidUTF8({}),{})", self.0, literal(regex))
    }
}

/// Each field, which may be empty, and the mark after it. Only the last has no mark.
pub(super) fn fields(text: &str) -> impl Iterator<Item = (&str, Option<char>)> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest.take()?;
        let Some((at, mark)) = text.char_indices().find(|(_, c)| MARKS.contains(*c)) else {
            return Some((text, None));
        };
        rest = text.get(at + 1..);
        Some((text.get(..at)?, Some(mark)))
    })
}

/// How many of a shape's first fields are worth comparing.
pub(super) fn sure_fields(shape: &str) -> usize {
    if shape.len() < SHAPE_BYTES {
        return usize::MAX;
    }
    let mut words = 0;
    let is_sure = |(field, mark): &(&str, Option<char>)| {
        words += usize::from(!field.is_empty());
        mark.is_some() && words <= WORDS_OF_CUT
    };
    fields(shape).take_while(is_sure).count()
}

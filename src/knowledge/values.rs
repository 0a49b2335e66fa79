//! The texts that some columns of one table hold, found by any of their words.

use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    time::Duration,
};

use super::words;
use crate::store::HeapBytes;

/// A value that was read longer ago is not shown, since its row may have gone or been hidden.
pub(super) const MAX_VALUE_AGE: Duration = Duration::from_secs(60);
/// What a value takes beyond its own bytes, with its words.
const BYTES_A_VALUE: usize = 64;
const MAX_BYTES: usize = 1 << 20;

pub(super) struct ColumnValues {
    pub(super) column: String,
    /// In order.
    pub(super) texts: Vec<Box<str>>,
    /// Whether the column has no others.
    pub(super) is_complete: bool,
}

impl ColumnValues {
    pub(super) fn new(column: &str, mut texts: Vec<String>, is_complete: bool) -> Self {
        texts.sort_unstable();
        texts.dedup();
        let texts = texts.into_iter().map(Into::into).collect();
        Self { column: column.into(), texts, is_complete }
    }

    pub(super) fn has(&self, text: &str) -> bool {
        self.texts.binary_search_by(|own| (**own).cmp(text)).is_ok()
    }

    fn bytes(&self) -> usize {
        let texts: usize = self.texts.iter().map(|text| text.len() + BYTES_A_VALUE).sum();
        size_of::<Self>() + self.column.len() + texts
    }
}

/// One word of one value.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Occurrence {
    word: u64,
    pub(super) column: u16,
    pub(super) value: u32,
    /// How many words the value has, less stop words.
    pub(super) of: u8,
}

#[derive(Default)]
pub(super) struct Values {
    pub(super) columns: Vec<ColumnValues>,
    /// In order.
    occurrences: Vec<Occurrence>,
}

/// What a word is looked up by.
pub(super) fn word_key(stem: &str) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(stem)
}

impl Values {
    /// Where there is no room for all the columns, those with the most text are left out.
    pub(super) fn new(mut columns: Vec<ColumnValues>) -> Self {
        columns.sort_by_cached_key(ColumnValues::bytes);
        let mut taken = 0;
        columns.retain(|column| {
            taken += column.bytes();
            taken <= MAX_BYTES
        });
        let mut occurrences = Vec::new();
        for (column, values) in (0..=u16::MAX).zip(&columns) {
            for (value, text) in (0..).zip(&values.texts) {
                let all = Vec::from_iter(words::of_value(text));
                let telling = all.iter().filter(|it| !words::is_stop_word(it)).count();
                let of = u8::try_from(telling.max(1)).unwrap_or(u8::MAX);
                let keys = all.iter().map(|it| word_key(&words::stem(it)));
                occurrences.extend(keys.map(|word| Occurrence { word, column, value, of }));
            }
        }
        occurrences.sort_unstable();
        occurrences.dedup();
        occurrences.shrink_to_fit();
        Self { columns, occurrences }
    }

    pub(super) fn of(&self, column: &str) -> Option<&ColumnValues> {
        self.columns.iter().find(|it| it.column == column)
    }

    /// Each column and value that has all the words of `text`, those with the fewest others first.
    pub(super) fn with_words_of(&self, text: &str) -> impl Iterator<Item = (&str, &str)> {
        let keys = Vec::from_iter(words::of_value(text).map(|it| word_key(&words::stem(&it))));
        let has_all = |it: &Occurrence| {
            keys.iter().all(|word| {
                self.occurrences.binary_search(&Occurrence { word: *word, ..*it }).is_ok()
            })
        };
        let mut found = Vec::from_iter(
            keys.iter().take(1).flat_map(|it| self.with_word(*it)).copied().filter(has_all),
        );
        found.sort_by_key(|it| it.of);
        found.into_iter().map(|it| self.at(it.column, it.value))
    }

    /// The column's name and the text, by the positions that an [`Occurrence`] gives.
    pub(super) fn at(&self, column: u16, value: u32) -> (&str, &str) {
        let column = &self.columns[usize::from(column)];
        (&column.column, &column.texts[value as usize])
    }

    /// In the order of their columns and values.
    pub(super) fn with_word(&self, word: u64) -> &[Occurrence] {
        let rest = &self.occurrences[self.occurrences.partition_point(|it| it.word < word)..];
        match rest.first().is_some_and(|it| it.word == word) {
            true => &rest[..rest.partition_point(|it| it.word == word)],
            false => &[],
        }
    }
}

impl HeapBytes for Values {
    fn heap_bytes(&self) -> usize {
        let text = |text: &str| size_of::<Box<str>>() + text.len().next_multiple_of(16);
        let column = |it: &ColumnValues| {
            size_of::<ColumnValues>()
                + it.column.len()
                + it.texts.iter().map(|it| text(it)).sum::<usize>()
        };
        size_of_val(&*self.occurrences) + self.columns.iter().map(column).sum::<usize>()
    }
}

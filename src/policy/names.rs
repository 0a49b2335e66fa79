//! A set of names that must not show, and finding them in a text.

use std::{
    borrow::Cow,
    collections::HashSet,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    ops::Range,
};

use crate::{
    store::HeapBytes,
    text::{find_word, is_in_word},
};

/// What stands in a text where a name was.
const BLANK: &str = "…";

/// In lower case, and only ASCII's, so that positions in a text stay the same.
#[derive(Default)]
pub(super) struct NameSet {
    words: HashSet<String>,
    /// Names with spaces, dots and the like, which must each be searched for.
    phrases: Vec<String>,
}

impl<S: AsRef<str>> FromIterator<S> for NameSet {
    fn from_iter<I: IntoIterator<Item = S>>(names: I) -> Self {
        let names = names.into_iter().map(|name| name.as_ref().to_ascii_lowercase());
        let (words, phrases): (HashSet<_>, HashSet<_>) =
            names.partition(|name| name.chars().all(is_in_word));
        Self { words, phrases: phrases.into_iter().collect() }
    }
}

impl NameSet {
    /// Where the names stand in `lower`, other than as parts of longer names.
    fn places<'a>(&'a self, lower: &'a str) -> impl Iterator<Item = Range<usize>> {
        let words = lower
            .split(|c| !is_in_word(c))
            .filter(|word| !word.is_empty() && self.words.contains(*word));
        let words = words.map(|word| (word.as_ptr().addr() - lower.as_ptr().addr(), word.len()));
        let phrases = self.phrases.iter().flat_map(move |phrase| {
            let from = move |start: usize| Some(start + find_word(&lower[start..], phrase)?);
            std::iter::successors(from(0), move |last| from(last + phrase.len()))
                .map(|start| (start, phrase.len()))
        });
        words.chain(phrases).map(|(start, length)| start..start + length)
    }

    /// The same for equal sets.
    pub(super) fn digest(&self) -> u64 {
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        let names = self.words.iter().chain(&self.phrases);
        names.fold(0, |sum, name| sum.wrapping_add(hasher.hash_one(name)))
    }

    fn has(&self, lower: &str) -> bool {
        self.words.contains(lower) || self.phrases.iter().any(|it| it == lower)
    }

    /// Whether `name` is one of these, in any letter case.
    pub(super) fn names(&self, name: &str) -> bool {
        self.has(&name.to_ascii_lowercase())
    }

    /// Whether `text` has one of these names that `except` lacks.
    pub(super) fn is_in(&self, text: &str, except: &Self) -> bool {
        let lower = text.to_ascii_lowercase();
        self.places(&lower).any(|place| !except.has(&lower[place]))
    }

    /// The same for one that stands as in `database.name`, which is how plans give a table.
    pub(super) fn is_after_dot_in(&self, text: &str, except: &Self) -> bool {
        let lower = text.to_ascii_lowercase();
        self.places(&lower)
            .any(|place| lower[..place.start].ends_with('.') && !except.has(&lower[place]))
    }
}

impl HeapBytes for NameSet {
    fn heap_bytes(&self) -> usize {
        self.words
            .iter()
            .chain(&self.phrases)
            .map(|name| 2 * size_of::<String>() + name.len())
            .sum()
    }
}

/// `text` with the names of each of `sets` blanked out, but for those that `is_kept` accepts.
pub(super) fn blank_out<'a>(
    text: &'a str,
    sets: &[&NameSet],
    is_kept: impl Fn(&str) -> bool,
) -> Cow<'a, str> {
    blank_places(text, sets, |place| !is_kept(&text[place.clone()]))
}

/// As [`blank_out`], but only where a name is qualified or in back-quotes, and so is no plain word.
pub(super) fn blank_out_of_prose<'a>(text: &'a str, sets: &[&NameSet]) -> Cow<'a, str> {
    let quotes: Vec<_> = text.match_indices('`').map(|(at, _)| at).collect();
    let is_of_name = |c| is_in_word(c) || c == '`' || c == '"';
    blank_places(text, sets, |place| {
        let before = text[..place.start].trim_end_matches('"').strip_suffix('.');
        let after = text[place.end..].strip_prefix('.');
        quotes.partition_point(|at| *at < place.start) % 2 == 1
            || before.is_some_and(|before| before.ends_with(is_of_name))
            || after.is_some_and(|after| after.starts_with(is_in_word))
    })
}

fn blank_places<'a>(
    text: &'a str,
    sets: &[&NameSet],
    is_blanked: impl Fn(&Range<usize>) -> bool,
) -> Cow<'a, str> {
    let lower = text.to_ascii_lowercase();
    let mut places: Vec<_> =
        sets.iter().flat_map(|set| set.places(&lower)).filter(is_blanked).collect();
    if places.is_empty() {
        return text.into();
    }
    places.sort_by_key(|place| place.start);
    let mut blanked = String::new();
    let mut copied = 0;
    for place in places {
        if let Some(kept) = text.get(copied..place.start) {
            blanked.extend([kept, BLANK]);
        }
        copied = copied.max(place.end);
    }
    (blanked + &text[copied..]).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_names_are_blanked_in_any_case() {
        let names: NameSet = ["ssn", "pay", "pay day", "收成"].into_iter().collect();
        let blanked = blank_out("SSN, ssn_2, t.ssn; Pay day or pay (收成)", &[&names], |_| false);
        assert_eq!(blanked, "…, ssn_2, t.…; … or … (…)");
    }
}

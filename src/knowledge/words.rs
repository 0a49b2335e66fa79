//! English words as names and questions use them.

use std::{collections::HashMap, sync::LazyLock};

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

/// A shorter word is too common a start of others to stand for one of them.
const SHORTEST_ABBREVIATION: usize = 3;

/// Each line has an abbreviation, and then the words that it may stand for.
static ABBREVIATIONS: LazyLock<HashMap<&str, Vec<String>>> = LazyLock::new(|| {
    let line = |line: &'static str| {
        let mut words = line.split(' ');
        Some((words.next()?, words.map(stem).collect()))
    };
    include_str!("abbreviations.txt").lines().filter_map(line).collect()
});

/// Words that hold a question together, and say nothing of the data.
#[rustfmt::skip]
const STOP_WORDS: &[&str] = &[
    "a", "about", "across", "all", "also", "among", "an", "and", "any", "are", "as", "at", "be", "been",
    "being", "both", "but", "by", "can", "could", "did", "do", "does", "each", "either", "every", "for",
    "from", "give", "had", "has", "have", "having", "how", "i", "if", "in", "into", "is", "it", "its",
    "many", "me", "much", "my", "not", "of", "on", "or", "our", "per", "please", "s", "so", "some",
    "tell", "than", "that", "the", "their", "them", "there", "these", "they", "this", "those", "to",
    "us", "was", "we", "were", "what", "when", "where", "which", "who", "whose", "why", "will", "with",
    "without", "would", "you",
];

pub(super) fn is_stop_word(word: &str) -> bool {
    STOP_WORDS.binary_search(&word).is_ok()
}

/// `word` is in lower case. Accents on Latin letters are dropped.
pub(super) fn stem(word: &str) -> String {
    if !word.is_ascii() {
        let plain = String::from_iter(word.nfd().filter(|it| !is_combining_mark(*it)));
        return if plain.is_ascii() { stem(&plain) } else { word.into() };
    }
    let singular = match word {
        "people" => "person",
        "children" => "child",
        "ids" => "id",
        word => word,
    };
    Stemmer::create(Algorithm::English).stem(singular).into_owned()
}

/// The stems of what `word` is known to be short for.
pub(super) fn expansions(word: &str) -> &'static [String] {
    ABBREVIATIONS.get(word).map_or(&[], Vec::as_slice)
}

/// Whether `short` is the start of `word`, as `plat` is of `platform`, or is `word` without its
/// vowels and some other letters, as `dlvry` is of `delivery`.
pub(super) fn may_abbreviate(short: &str, word: &str) -> bool {
    let (short, word) = (short.as_bytes(), word.as_bytes());
    if short.len() < SHORTEST_ABBREVIATION || short.len() >= word.len() || short[0] != word[0] {
        return false;
    }
    let mut letters = word[1..].iter();
    word.starts_with(short)
        || short[1..].iter().all(|it| !b"aeiou".contains(it) && letters.any(|own| own == it))
}

/// The words of a stored value. Unlike a name, it is not split at capitals: `JetBlue` is one word.
pub(super) fn of_value(value: &str) -> impl Iterator<Item = String> {
    value.split(|c: char| !c.is_alphanumeric()).filter(|it| !it.is_empty()).map(str::to_lowercase)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_abbreviation_keeps_the_start_or_the_consonants() {
        for (short, word) in [("plat", "platform"), ("dlvry", "delivery"), ("qty", "quantity")] {
            assert!(may_abbreviate(short, word), "{short}");
        }
        for (short, word) in [("pl", "platform"), ("pat", "platform"), ("ltf", "platform")] {
            assert!(!may_abbreviate(short, word), "{short}");
        }
        assert!(STOP_WORDS.is_sorted() && expansions("dob").contains(&stem("birth")));
    }
}

//! The words of a question that are worth looking for.

use crate::{
    fuzzy,
    knowledge::{values::word_key, words},
    text::clip,
};

/// Bounds the cost of a search. The rest of a longer question is ignored.
const MAX_CHARS: usize = 2000;
/// So many adjacent words may make up one name.
const LONGEST_PHRASE: usize = 5;
/// What a word counts for if it usually says what to do with the data, rather than which data.
const OF_INSTRUCTION: f32 = 0.3;
#[rustfmt::skip]
const INSTRUCTIONS: &[&str] = &[
    "above", "after", "alphabetical", "alphabetically", "ascending", "average", "before", "below",
    "between", "common", "corresponding", "count", "descending", "different", "distinct", "fewest",
    "find", "greater", "highest", "largest", "least", "less", "list", "lowest", "maximum", "minimum",
    "more", "most", "no", "number", "one", "only", "ordered", "over", "return", "show", "smallest",
    "sort", "sorted", "sum", "top", "total", "two", "unique",
];

/// A set of a question's terms, by their positions.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Terms(u32);

impl Terms {
    pub(super) fn only(position: usize) -> Self {
        Self(1 << position)
    }

    pub(super) fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub(super) fn positions(self) -> impl Iterator<Item = usize> {
        let rest = std::iter::successors(Some(self.0), |bits| Some(bits & bits.wrapping_sub(1)));
        rest.take_while(|bits| *bits != 0).map(|bits| bits.trailing_zeros() as usize)
    }
}

pub(super) struct Term {
    pub(super) text: String,
    pub(super) stem: String,
    pub(super) weight: f32,
    /// Whether it is written as a name is, with a capital inside a sentence.
    pub(super) is_proper: bool,
}

pub(super) struct Question {
    pub(super) terms: Vec<Term>,
    /// The stem of each run of adjacent words, written as one word.
    pub(super) phrases: Vec<(String, Terms)>,
    /// The keys by which values are looked up.
    pub(super) value_words: Vec<(u64, Terms)>,
}

impl Question {
    pub(super) fn new(text: &str) -> Self {
        let text = clip(text, MAX_CHARS);
        let mut question = Self { terms: Vec::new(), phrases: Vec::new(), value_words: Vec::new() };
        let tokens =
            Vec::from_iter(text.split(|c: char| !c.is_alphanumeric()).filter(|it| !it.is_empty()));
        let has_only_stop_words = tokens.iter().all(|it| words::is_stop_word(&it.to_lowercase()));
        let has_lower_case = text.contains(char::is_lowercase);
        let mut all = Vec::new();
        for (at, token) in tokens.iter().enumerate() {
            // `US` and `IN` are countries.
            let is_code = has_lower_case && token.len() > 1 && !token.contains(char::is_lowercase);
            let is_proper =
                is_code || has_lower_case && at > 0 && token.starts_with(char::is_uppercase);
            let mut of_token = Terms::default();
            for word in fuzzy::words(token) {
                let is_kept = has_only_stop_words || is_code || !words::is_stop_word(&word);
                let terms = if is_kept { question.add(&word, is_proper) } else { Terms::default() };
                of_token = of_token.with(terms);
                all.push((word, terms));
            }
            question.add_value_word(&words::stem(&token.to_lowercase()), of_token);
        }
        for length in 2..=LONGEST_PHRASE {
            for run in all.windows(length) {
                let terms = run.iter().fold(Terms::default(), |terms, it| terms.with(it.1));
                let stem = words::stem(&String::from_iter(run.iter().map(|it| &*it.0)));
                if length == 2 && run.iter().all(|it| it.1 != Terms::default()) {
                    question.add_value_word(&stem, terms);
                }
                question.phrases.extend((terms != Terms::default()).then_some((stem, terms)));
            }
        }
        // One word may be a name of several, as `userid` is `user_id`.
        let terms = question.terms.iter().enumerate();
        question.phrases.extend(terms.map(|(at, term)| (term.stem.clone(), Terms::only(at))));
        question
    }

    fn add(&mut self, word: &str, is_proper: bool) -> Terms {
        let stem = words::stem(word);
        if let Some(known) = self.terms.iter().position(|it| it.stem == stem) {
            return Terms::only(known);
        } else if self.terms.len() == u32::BITS as usize {
            return Terms::default();
        }
        let is_weak = INSTRUCTIONS.contains(&word) || word.starts_with(char::is_numeric);
        let weight = if is_weak { OF_INSTRUCTION } else { 1.0 };
        self.terms.push(Term { text: word.into(), stem, weight, is_proper });
        Terms::only(self.terms.len() - 1)
    }

    fn add_value_word(&mut self, stem: &str, terms: Terms) {
        let key = word_key(stem);
        if terms != Terms::default() && self.value_words.iter().all(|it| it.0 != key) {
            self.value_words.push((key, terms));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_telling_words_become_terms() {
        let texts = |text| Vec::from_iter(Question::new(text).terms.into_iter().map(|it| it.text));
        assert_eq!(texts("How many shipDates are in the US, by date?"), ["ship", "dates", "us"]);
        assert_eq!(texts("from"), ["from"]);
        let long = Vec::from_iter((0..500).map(|it| it.to_string())).join(" ");
        assert_eq!(texts(&long).len(), 32);
    }
}

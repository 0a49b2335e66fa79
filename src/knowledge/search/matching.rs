//! Which names, comments and values answer to the words of a question, and how well.

use std::collections::BTreeMap;

use super::question::{Question, Term, Terms};
use crate::{
    fuzzy,
    knowledge::{
        index::{Index, Posting, Word},
        values::{Occurrence, Values},
        words,
    },
};

// What a word of the index counts for, where one with the term's stem counts 1.
/// The name is all that was asked for.
const WHOLE_QUESTION: f32 = 1.7;
const KNOWN_ABBREVIATION: f32 = 0.85;
const TYPO: f32 = 0.7;
const ABBREVIATION: f32 = 0.55;
/// The term is the start or the end of a longer word, as `airport` is of `sourceairport`.
const PART: f32 = 0.55;
const SHORTEST_PART: usize = 3;

// What a value counts for, where a table's own name counts 1.
const WHOLE_VALUE: f32 = 0.7;
const PART_OF_VALUE: f32 = 0.3;
/// A word that is written as a name is likelier to be a value.
const PROPER: f32 = 1.3;
/// A word that more of one table's values have is common there.
const COMMON: usize = 50;

/// Places in one index that match some terms.
pub(super) struct NameHit<'a> {
    pub(super) terms: Terms,
    pub(super) likeness: f32,
    pub(super) postings: &'a [Posting],
}

/// For each of `indexes`.
pub(super) fn of_names<'a>(question: &Question, indexes: &[&'a Index]) -> Vec<Vec<NameHit<'a>>> {
    let of_phrases = |index: &&'a Index| {
        let hit = |terms: Terms, postings| {
            let is_all =
                terms.positions().count() == question.terms.len() && question.terms.len() > 1;
            NameHit { terms, likeness: if is_all { WHOLE_QUESTION } else { 1.0 }, postings }
        };
        let phrases = question.phrases.iter();
        let mut hits = Vec::from_iter(
            phrases.filter_map(|(stem, terms)| Some(hit(*terms, index.phrases.get(stem)?))),
        );
        // Several words may be one in a name, as `high schooler` is `highschooler`.
        for (stem, terms) in question.phrases.iter().filter(|it| it.1.positions().nth(1).is_some())
        {
            hits.extend(index.with_stem(stem).iter().map(|word| hit(*terms, &word.postings)));
        }
        hits
    };
    let mut all = Vec::from_iter(indexes.iter().map(of_phrases));
    for (position, term) in question.terms.iter().enumerate() {
        let is_spelt_right = indexes.iter().any(|index| !index.with_stem(&term.stem).is_empty());
        let expansions = words::expansions(&term.text);
        for (index, hits) in indexes.iter().zip(&mut all) {
            hits.extend(index.words.iter().filter_map(|word| {
                let likeness = likeness(term, expansions, word, is_spelt_right)?;
                Some(NameHit { terms: Terms::only(position), likeness, postings: &word.postings })
            }));
        }
    }
    all
}

fn likeness(term: &Term, expansions: &[String], word: &Word, is_spelt_right: bool) -> Option<f32> {
    let (asked, found) = (&*term.text, &*word.text);
    let is_part = || match asked.is_ascii() {
        true => {
            let ends_with =
                |text: &str, end: &str| end.len() > SHORTEST_PART && text.ends_with(end);
            asked.len() >= SHORTEST_PART && found.starts_with(asked)
                || term.stem.len() > SHORTEST_PART && found.starts_with(&term.stem)
                || ends_with(&word.stem, &term.stem)
                || !is_spelt_right && asked.len() > SHORTEST_PART && found.contains(asked)
        }
        // Some scripts put no spaces between words.
        false => found.contains(asked) || !found.is_ascii() && asked.contains(found),
    };
    if *word.stem == term.stem {
        Some(1.0)
    } else if word.expansions.contains(&term.stem) || expansions.iter().any(|it| **it == *word.stem)
    {
        Some(KNOWN_ABBREVIATION)
    } else if term.weight < 1.0 {
        None
    } else if !is_spelt_right && asked.len() >= SHORTEST_PART && fuzzy::is_typo(asked, found) {
        Some(TYPO)
    } else if words::may_abbreviate(found, asked)
        || !is_spelt_right && words::may_abbreviate(asked, found)
    {
        Some(ABBREVIATION)
    } else {
        is_part().then_some(PART)
    }
}

pub(super) struct ValueHit<'a> {
    pub(super) column: &'a str,
    pub(super) text: &'a str,
    pub(super) terms: Terms,
    pub(super) weight: f32,
}

/// For each column and set of terms, the value that they make up most of. `names` are the terms
/// that are words of a name nearby: a value must be made of them wholly, or have another term too.
pub(super) fn of_values<'a>(
    question: &Question,
    values: &'a Values,
    names: Terms,
) -> Vec<ValueHit<'a>> {
    let words = question.value_words.iter().map(|(key, terms)| (values.with_word(*key), *terms));
    let words = Vec::from_iter(words.filter(|it| !it.0.is_empty()));
    let is_telling = |terms: Terms| {
        terms.positions().any(|at| {
            let term = &question.terms[at];
            term.weight == 1.0 && (term.is_proper || names.positions().all(|it| it != at))
        })
    };
    let mut matched = BTreeMap::<_, (Terms, u8, u8)>::new();
    for (occurrences, terms) in &words {
        let may_be_whole = |it: &&Occurrence| usize::from(it.of) <= words.len();
        let is_telling = is_telling(*terms);
        let new = occurrences.iter().filter(|it| is_telling || may_be_whole(it));
        // A word that very many values have mostly adds to the matches of rarer ones.
        let shortest = new.clone().min_by_key(|it| it.of);
        for it in new.filter(|_| occurrences.len() <= COMMON).chain(shortest) {
            matched.entry((it.column, it.value)).or_insert((Terms::default(), 0, it.of));
        }
    }
    for (occurrences, terms) in words {
        for (place, (found, count, _)) in &mut matched {
            if occurrences.binary_search_by_key(place, |it| (it.column, it.value)).is_ok() {
                (*found, *count) = (found.with(terms), count.saturating_add(1));
            }
        }
    }
    let mut hits = Vec::<ValueHit>::new();
    for ((column, value), (terms, count, of)) in matched {
        let asked = || terms.positions().map(|at| &question.terms[at]);
        let share = (f32::from(count) / f32::from(of)).min(1.0);
        // A number in a question is seldom the value of a column that nothing else points to.
        let is_alone = question.terms.len() == 1;
        if !(is_telling(terms) || share == 1.0 && (is_alone || asked().any(|it| it.weight == 1.0)))
        {
            continue;
        }
        let proper = if asked().any(|it| it.is_proper) { PROPER } else { 1.0 };
        let weight = proper * (PART_OF_VALUE + (WHOLE_VALUE - PART_OF_VALUE) * share * share);
        let (column, text) = values.at(column, value);
        let hit = ValueHit { column, text, terms, weight };
        match hits.iter_mut().find(|it| it.terms == terms && it.column == hit.column) {
            Some(known) if known.weight < weight => *known = hit,
            Some(_) => {}
            None => hits.push(hit),
        }
    }
    hits
}

//! Merges templates that differ in one word, where that word has enough values to be a variable.
//!
//! Drain, which the crates for this job implement, reads lines one by one, and merges two that are
//! half alike. Its result depends on their order, and it takes `login failed` for `login succeeded`.
//! With every template at hand, the number of values tells a variable from a different message.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
    hash::{DefaultHasher, Hash, Hasher},
};

use super::template::{Piece, Template};

/// How many templates must differ in a word for it to be a variable.
const MIN_VALUES: usize = 5;
/// The same, after one of [`BEFORE_VALUE`].
const MIN_VALUES_IF_MARKED: usize = 4;
const BEFORE_VALUE: &str = "=(\"'[";
/// A template with fewer words would take in unrelated messages.
const MIN_WORDS: usize = 2;
/// Each round masks at most one more word of a template.
const ROUNDS: usize = 4;

/// Each template, and the places in the input of those that it stands for.
pub(super) type Clusters = BTreeMap<Template, Vec<usize>>;

pub(super) fn cluster(templates: impl Iterator<Item = Template>) -> Clusters {
    let mut clusters = Clusters::new();
    for (at, template) in templates.enumerate() {
        clusters.entry(template).or_default().push(at);
    }
    for _ in 0..ROUNDS {
        let masks = places_to_mask(&clusters.keys().collect::<Vec<_>>());
        if masks.is_empty() {
            break;
        }
        for (at, (template, members)) in std::mem::take(&mut clusters).into_iter().enumerate() {
            let template =
                masks.get(&at).map(|place| template.masked_at(*place)).unwrap_or(template);
            clusters.entry(template).or_default().extend(members);
        }
    }
    clusters
}

/// For each template that should be merged, the place of the word in which it differs from the rest.
fn places_to_mask(templates: &[&Template]) -> HashMap<usize, usize> {
    // The key is the place, and a hash of all the other pieces.
    let mut siblings = HashMap::<(usize, u64), Vec<usize>>::new();
    for (at, template) in templates.iter().enumerate() {
        let hashes: Vec<_> = template.0.iter().enumerate().map(hash).collect();
        let whole = hashes.iter().fold(0, |whole, it| whole ^ it);
        let words = template.words();
        for (place, (piece, hash)) in template.0.iter().zip(hashes).enumerate() {
            let words_left = match piece {
                Piece::Mark(_) => continue,
                Piece::Word(_) => words - 1,
                Piece::Variable => words,
            };
            if words_left >= MIN_WORDS {
                siblings.entry((place, whole ^ hash)).or_default().push(at);
            }
        }
    }
    let mut sets: Vec<_> = siblings.into_iter().filter(|(_, set)| set.len() > 1).collect();
    sets.sort_by_key(|(key, set)| (Reverse(set.len()), *key));
    let mut masks = HashMap::new();
    for ((place, _), mut set) in sets {
        set.retain(|at| !masks.contains_key(at));
        let pieces =
            |place: usize| set.iter().filter_map(move |at| templates.get(*at)?.0.get(place));
        let before = place.checked_sub(1).and_then(|place| pieces(place).next());
        let needed = match before {
            _ if pieces(place).any(|piece| *piece == Piece::Variable) => 2,
            Some(Piece::Mark(mark)) if BEFORE_VALUE.contains(*mark) => MIN_VALUES_IF_MARKED,
            _ => MIN_VALUES,
        };
        if set.len() >= needed {
            masks.extend(set.into_iter().map(|at| (at, place)));
        }
    }
    masks
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_with_many_values_is_a_variable_and_one_with_two_is_not() {
        let users = ["ann", "bob", "cy", "di", "ed"];
        let lines = users
            .iter()
            .flat_map(|it| ["failed", "worked"].map(|how| format!("login of {it} {how}")));
        let clusters =
            cluster(lines.map(|line| Template::of([&line, &line], usize::MAX, |_| false)));
        let found: Vec<_> = clusters.iter().map(|(it, of)| (it.to_string(), of.len())).collect();
        assert_eq!(found, [("login of <*> failed".into(), 5), ("login of <*> worked".into(), 5)]);
    }
}

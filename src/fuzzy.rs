//! Ranks names and comments against a few words, tolerant of case, separators and small typos.

/// Words past this many are ignored, which bounds the cost of a search.
const MAX_TERMS: usize = 12;
/// No real name is longer, and comparing two takes the product of their lengths.
pub(crate) const MAX_NAME_CHARS: usize = 200;
const MOST_SUGGESTED: usize = 5;
/// A name of this many letters may have one of them wrong and still be recognised, and so on.
pub(crate) const LETTERS_PER_SLIP: usize = 3;

// What a match counts for, where the same word in the name itself counts 1.
const COMMENT_WEIGHT: f32 = 0.7;
const PLURAL: f32 = 0.95;
const PREFIX: f32 = 0.8;
const TYPO: f32 = 0.7;
const PART: f32 = 0.5;
/// What a prefix loses for each letter that it lacks, up to so many letters.
const PER_MISSING_LETTER: (f32, usize) = (0.02, 10);
/// Too little to outweigh any of the above.
const TIE_BREAK: f32 = 0.05;

/// A shorter word matches only exactly.
const SHORTEST_INEXACT: usize = 3;
/// A term may go on past a word by an ending such as `ing`.
const LONGEST_ENDING: usize = 3;
const SHORTEST_WITH_TWO_TYPOS: usize = 8;

/// Zero for no match.
fn score(terms: &[String], name: &str, comment: &str) -> f32 {
    let (name, comment) = (words(name), words(comment));
    let joined = name.concat();
    let of_term = |term: &String| {
        let best = |words: &[String]| words.iter().map(|it| likeness(term, it)).fold(0.0, f32::max);
        best(&name).max(likeness(term, &joined)).max(best(&comment) * COMMENT_WEIGHT)
    };
    let total: f32 = terms.iter().map(of_term).sum();
    // A near miss of several words run together may be a name that lacks one of them.
    let whole = Some(likeness(&terms.concat(), &joined))
        .filter(|whole| terms.len() == 1 || *whole >= PLURAL)
        .unwrap_or(0.0);
    if total + whole == 0.0 {
        return 0.0;
    }
    // Among equals, the name with fewer other words is the closer.
    (total / terms.len() as f32).max(whole) + whole / 2.0 + TIE_BREAK / (name.len() + 1) as f32
}

/// The few of `candidates`, given as (item, name, comment), that are most like `query`.
pub(crate) fn closest<'a, T>(
    query: &str,
    candidates: impl Iterator<Item = (T, &'a str, &'a str)>,
) -> Vec<T> {
    let mut terms = words(query);
    terms.truncate(MAX_TERMS);
    let scored = candidates.map(|(item, name, comment)| (score(&terms, name, comment), item));
    let mut scored: Vec<_> = scored.filter(|(score, _)| *score > 0.0).collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    scored.into_iter().take(MOST_SUGGESTED).map(|(_, item)| item).collect()
}

/// The one of `known` that `name` may be a slip for.
pub(crate) fn near_miss<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let name = crate::text::clip(name, MAX_NAME_CHARS).to_lowercase();
    let distance = |known: &&str| strsim::osa_distance(&known.to_lowercase(), &name);
    known.min_by_key(distance).filter(|known| distance(known) <= known.len() / LETTERS_PER_SLIP)
}

/// Lower-case words, split at separators, at camelCase and between letters and digits.
pub(crate) fn words(text: &str) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    let mut previous = ' ';
    for (at, c) in text.char_indices() {
        if c.is_alphanumeric() {
            // `IPAddress` has two words, but `IDs` only one.
            let starts_word =
                || text[at..].chars().skip(1).take(2).filter(|it| it.is_lowercase()).count() == 2;
            let continues = previous.is_alphanumeric()
                && previous.is_numeric() == c.is_numeric()
                && !(c.is_uppercase() && (previous.is_lowercase() || starts_word()));
            match words.last_mut() {
                Some(word) if continues => word.extend(c.to_lowercase()),
                _ => words.push(c.to_lowercase().collect()),
            }
        }
        previous = c;
    }
    words
}

fn likeness(term: &str, word: &str) -> f32 {
    let shorter = term.len().min(word.len());
    let gap = term.len().abs_diff(word.len());
    if term == word {
        f32::from(shorter > 0)
    } else if shorter < SHORTEST_INEXACT || term.starts_with(char::is_numeric) {
        0.0
    } else if word.strip_suffix('s') == Some(term) || term.strip_suffix('s') == Some(word) {
        PLURAL
    } else if word.starts_with(term) || term.starts_with(word) && gap <= LONGEST_ENDING {
        PREFIX - PER_MISSING_LETTER.0 * gap.min(PER_MISSING_LETTER.1) as f32
    } else if is_typo(term, word) {
        TYPO
    } else if word.contains(term) {
        PART
    } else {
        0.0
    }
}

/// Whether the two differ by a slip, or by two if they are long.
pub(crate) fn is_typo(term: &str, word: &str) -> bool {
    let shorter = term.len().min(word.len());
    let typos = if shorter >= SHORTEST_WITH_TWO_TYPOS { 2 } else { 1 };
    let gap = term.len().abs_diff(word.len());
    // Most words share too few letters to be worth the full comparison.
    let letters = |text: &str| text.chars().fold(0u64, |set, c| set | 1 << (c as u32 % 64));
    gap <= typos
        && shorter + gap > SHORTEST_INEXACT
        && (letters(term) ^ letters(word)).count_ones() as usize <= 2 * typos
        && strsim::osa_distance(term, word) <= typos
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_likeliest_name_comes_first() {
        let columns = [
            ("id", ""),
            ("user_id", ""),
            ("total", "gross revenue"),
            ("shipCountry", ""),
            ("country", ""),
            ("收成日期", ""),
        ];
        let best =
            |query| closest(query, columns.iter().map(|(name, comment)| (*name, *name, *comment)));
        for (query, expected) in [
            ("userid", "user_id"),
            ("User ID", "user_id"),
            ("ID", "id"),
            ("revenue", "total"),
            ("revenu", "total"),
            ("toatl", "total"),
            ("contry", "country"),
            ("ship_country", "shipCountry"),
            ("日期", "收成日期"),
        ] {
            assert_eq!(best(query)[0], expected, "{query}");
        }
        assert!(best("weather").is_empty() && best("--").is_empty());
    }
}

//! Which stored text was meant by one that matches nothing.

use crate::text::words;

/// The fewest characters of a text in which one typo is allowed for, and two.
const SHORTEST_WITH_TYPOS: [usize; 2] = [4, 6];
/// A shorter text is a part of too many others.
const SHORTEST_PART: usize = 3;

/// The likeliest comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Likeness {
    CaseOrSpaces,
    /// Other separators, or a typo.
    Spelling,
    /// One is the other's initials, or a part of it.
    Shortened,
    None,
}

/// `stored` without any empty text, the likeliest first.
pub(super) fn ranked<'a>(
    wanted: &str,
    stored: impl IntoIterator<Item = &'a str>,
) -> Vec<(Likeness, &'a str)> {
    let folded = fold(wanted);
    let scored =
        |text: &'a str| (likeness(wanted, text), strsim::jaro_winkler(&folded, &fold(text)), text);
    let mut all: Vec<_> = stored.into_iter().filter(|it| !it.is_empty()).map(scored).collect();
    all.sort_by(|a, b| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1)).then(a.2.cmp(b.2)));
    all.into_iter().map(|(likeness, _, text)| (likeness, text)).collect()
}

fn fold(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ").to_lowercase()
}

fn likeness(wanted: &str, stored: &str) -> Likeness {
    let (a, b) = (fold(wanted), fold(stored));
    let digits = |text: &str| String::from_iter(text.chars().filter(char::is_ascii_digit));
    let letters = |text: &str| String::from_iter(text.chars().filter(|it| it.is_alphanumeric()));
    let typos = SHORTEST_WITH_TYPOS.iter().filter(|least| a.chars().count() >= **least).count();
    let is_part = |part: &str, whole: &str| part.len() >= SHORTEST_PART && whole.contains(part);
    if a == b {
        Likeness::CaseOrSpaces
    } else if digits(&a) != digits(&b) {
        // Codes such as 500 and 501 are near in spelling only.
        Likeness::None
    } else if !letters(&a).is_empty() && letters(&a) == letters(&b)
        || a.len().abs_diff(b.len()) <= typos * 4 && strsim::osa_distance(&a, &b) <= typos
    {
        Likeness::Spelling
    } else if is_part(&a, &b)
        || is_part(&b, &a)
        || are_initials(&letters(&a), stored)
        || are_initials(&letters(&b), wanted)
    {
        Likeness::Shortened
    } else {
        Likeness::None
    }
}

/// Either may go on past the other, as in `USA` and `United States`.
fn are_initials(short: &str, long: &str) -> bool {
    let words = words(long);
    let initials: String = words.iter().filter_map(|word| word.chars().next()).collect();
    let is_cut = |whole: &str, start: &str| {
        start.len() >= 2 && whole.strip_prefix(start).is_some_and(|rest| rest.len() <= 2)
    };
    short.len() <= initials.len() + 1 && (is_cut(short, &initials) || is_cut(&initials, short))
}

#[cfg(test)]
mod tests {
    use super::{Likeness::*, *};

    #[test]
    fn only_case_and_spaces_leave_no_doubt() {
        for (wanted, stored, expected) in [
            ("iOS", "ios", CaseOrSpaces),
            ("århus c", " Århus  C\n", CaseOrSpaces),
            ("in progress", "IN_PROGRESS", Spelling),
            ("chekcout", "checkout", Spelling),
            ("United States", "US", Shortened),
            ("United States", "USA", Shortened),
            ("US", "United States of America", Shortened),
            ("route", "http.route", Shortened),
            ("United States", "UK", None),
            ("E500", "E501", None),
            ("US", "UK", None),
            ("+", "-", None),
        ] {
            assert_eq!(likeness(wanted, stored), expected, "{wanted} and {stored}");
        }
    }

    #[test]
    fn the_likeliest_comes_first() {
        let all = ranked("Germany", ["US", "", "GER", "germany", "Germani"]);
        assert_eq!(Vec::from_iter(all.iter().map(|it| it.1)), ["germany", "Germani", "GER", "US"]);
    }
}

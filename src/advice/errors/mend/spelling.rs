//! Which of the known names a name that is none of them was meant to be.

use crate::text::words;

/// Shorter words are often one letter apart, as `date` and `rate` are.
const SHORTEST_SLIP: usize = 5;
/// No other name may be this near, for one to be the only candidate.
const RIVAL_DISTANCE: usize = 2;
/// A word that is no longer than this may be a unit, as in `duration_ms`.
const LONGEST_UNIT: usize = 2;
const LONGEST_NAME: usize = 100;

pub(super) fn is_same(left: &str, right: &str) -> bool {
    left.chars().flat_map(char::to_lowercase).eq(right.chars().flat_map(char::to_lowercase))
}

fn only<'a>(mut names: impl Iterator<Item = &'a String>) -> Option<&'a str> {
    let first = names.next()?;
    names.all(|other| other == first).then_some(first)
}

/// The name itself, or else the only one that differs from it just in case.
pub(in crate::advice::errors) fn in_any_case<'a>(
    name: &str,
    known: impl IntoIterator<Item = &'a String>,
) -> Option<&'a str> {
    let alike: Vec<_> = known.into_iter().filter(|known| is_same(known, name)).collect();
    only(alike.iter().copied().filter(|it| *it == name)).or_else(|| only(alike.into_iter()))
}

/// The only name that is near, if it differs in underscores, or by a letter that was added, left out
/// or swapped with the next. Another letter makes another word, as in `payer` and `payee`.
pub(in crate::advice::errors) fn but_for_a_slip<'a>(
    name: &str,
    known: impl IntoIterator<Item = &'a String>,
) -> Option<&'a str> {
    let letters = |name: &str| name.to_lowercase().replace('_', "");
    let written = name;
    let name = Some(letters(name)).filter(|name| name.len() <= LONGEST_NAME)?;
    let is_near = |known: &&String| {
        let known = letters(known);
        known.len().abs_diff(name.len()) <= RIVAL_DISTANCE
            && strsim::osa_distance(&known, &name) <= RIVAL_DISTANCE
    };
    let near = only(known.into_iter().filter(is_near))?;
    let meant = letters(near);
    // Another number or first letter makes another thing, as in `q3_total` or `b_total`.
    let marks = |name: &str| {
        String::from_iter(name.chars().take(1).chain(name.chars().filter(char::is_ascii_digit)))
    };
    let units = |name: &str| words(name).into_iter().filter(|it| it.len() <= LONGEST_UNIT);
    let is_slip = strsim::osa_distance(&meant, &name) == 1
        && strsim::hamming(&meant, &name) != Ok(1)
        && units(near).eq(units(written))
        && meant.len().max(name.len()) >= SHORTEST_SLIP
        && marks(&meant) == marks(&name);
    (meant == name || is_slip).then_some(near)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_respelt_only_if_it_can_mean_one_thing() {
        let known =
            ["amount", "user_id", "rate", "q3_total", "Größe", "ID", "id", "price", "prize"];
        let known = known.map(String::from);
        assert_eq!(in_any_case("GRÖßE", &known), Some("Größe"));
        assert_eq!(in_any_case("id", &known), Some("id"));
        assert_eq!(in_any_case("Id", &known), None);
        assert_eq!(but_for_a_slip("amuont", &known), Some("amount"));
        assert_eq!(but_for_a_slip("userId", &known), Some("user_id"));
        for name in ["date", "q4_total", "prise", "mount", "amnt"] {
            assert_eq!(but_for_a_slip(name, &known), None, "{name}");
        }
        let known = ["duration_ms", "payer"].map(String::from);
        assert_eq!(but_for_a_slip("duraton_ms", &known), Some("duration_ms"));
        for name in ["duration_ns", "duration_s", "durationS", "payee"] {
            assert_eq!(but_for_a_slip(name, &known), None, "{name}");
        }
    }
}

//! Shapes that differ only in certain fields, as those of lines with a user's name do.

use std::collections::{BTreeMap, HashMap};

use super::shape::{MARKS, fields, sure_fields};

/// Fewer shapes than this are no sign of a field with endless values.
const MIN_SHAPES: usize = 10;
/// A value is a variable's if at most one in so many of the shapes with the same marks has it.
const RARE_ONE_IN: usize = 50;

/// As [`fields`] gives them, with `None` for a field that may hold anything. If the last has a
/// mark, anything may follow.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Family(Vec<(Option<String>, Option<char>)>);

impl Family {
    /// The families that many of `shapes` are in, the largest first.
    pub(super) fn common<'a>(shapes: impl Iterator<Item = &'a str>) -> Vec<Self> {
        let mut sizes = BTreeMap::<Self, usize>::new();
        for alike in by_marks(shapes) {
            let most = (alike.len() / RARE_ONE_IN).max(2);
            for family in with_rare_fields_open(&alike, most) {
                *sizes.entry(family).or_default() += 1;
            }
        }
        let is_telling = |family: &Self| family.fixed_bytes() > 0 && family.has_open_part();
        let mut common: Vec<_> =
            sizes.into_iter().filter(|(it, size)| *size >= MIN_SHAPES && is_telling(it)).collect();
        common.sort_by_key(|(_, size)| std::cmp::Reverse(*size));
        common.into_iter().map(|(family, _)| family).collect()
    }

    /// The narrowest families that hold all of `shapes`, one for each sequence of marks.
    pub(super) fn covering<'a>(shapes: impl Iterator<Item = &'a str>) -> Vec<Self> {
        let cover = |alike: Vec<&str>| with_rare_fields_open(&alike, alike.len() - 1).pop();
        by_marks(shapes).filter_map(cover).collect()
    }

    pub(super) fn fixed_bytes(&self) -> usize {
        self.0.iter().filter_map(|(text, _)| text.as_ref()).map(String::len).sum()
    }

    fn has_open_part(&self) -> bool {
        self.0.iter().any(|(text, _)| text.is_none())
            || self.0.last().is_some_and(|(_, mark)| mark.is_some())
    }

    pub(super) fn is_open_at(&self, field: usize) -> bool {
        self.0.get(field).is_some_and(|(text, _)| text.is_none())
    }

    /// Agrees with [`Self::regex`].
    pub(super) fn holds(&self, shape: &str) -> bool {
        self.0.iter().zip(fields(shape)).all(|((text, mark), (field, its_mark))| {
            *mark == its_mark && text.as_ref().is_none_or(|text| text == field)
        })
    }

    /// Whether some shape is in both.
    pub(super) fn overlaps(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).all(|((text, mark), (others, its_mark))| {
            mark == its_mark && (text.is_none() || others.is_none() || text == others)
        })
    }

    pub(super) fn regex(&self) -> String {
        let anything = format!("[^{}]*", MARKS.replace('[', "\\[").replace(']', "\\]"));
        let mut regex = String::from("^");
        for (text, mark) in &self.0 {
            regex += &text.as_deref().map_or_else(|| anything.clone(), escaped);
            regex += &mark.map_or_else(|| "$".into(), |mark| escaped(&mark.to_string()));
        }
        regex
    }
}

/// `regex_lite::escape` also escapes characters such as `#`, which ClickHouse's search for a
/// required substring does not expect.
fn escaped(text: &str) -> String {
    let is_special = |c: &char| "\\.+*?()|[]{}^$".contains(*c);
    text.chars()
        .flat_map(|c| Some(c).filter(is_special).map(|_| '\\').into_iter().chain([c]))
        .collect()
}

fn compared(shape: &str) -> impl Iterator<Item = (&str, Option<char>)> {
    fields(shape).take(sure_fields(shape))
}

fn by_marks<'a>(shapes: impl Iterator<Item = &'a str>) -> impl Iterator<Item = Vec<&'a str>> {
    let mut sets = BTreeMap::<Vec<_>, Vec<_>>::new();
    for shape in shapes {
        sets.entry(compared(shape).map(|(_, mark)| mark).collect()).or_default().push(shape);
    }
    sets.into_values()
}

/// A family for each shape, which leaves open the fields whose value at most `most` of them have.
fn with_rare_fields_open(shapes: &[&str], most: usize) -> Vec<Family> {
    let mut counts = HashMap::<_, usize>::new();
    for place in shapes.iter().flat_map(|shape| compared(shape).enumerate()) {
        *counts.entry(place).or_default() += 1;
    }
    let field = |place @ (_, (text, mark)): (usize, (&str, Option<char>))| {
        (counts.get(&place).is_some_and(|count| *count > most).then(|| text.to_owned()), mark)
    };
    shapes.iter().map(|shape| Family(compared(shape).enumerate().map(field).collect())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_family_holds_what_its_regex_matches() {
        let shapes: Vec<_> = ('g'..='z').map(|name| format!("usr.{name} (x+) = {name}")).collect();
        let common = Family::common(shapes.iter().map(String::as_str).chain(["no (spy) = now"]));
        let [family] = &common[..] else { panic!("{} families", common.len()) };
        let regex = regex_lite::Regex::new(&family.regex()).unwrap();
        for (shape, is_held) in [
            ("who (x+) = é", true),
            (" (x+) = ", true),
            ("who (xx) = y", false),
            ("who (x+) = y z", false),
            ("who (x+)", false),
        ] {
            assert_eq!([family.holds(shape), regex.is_match(shape)], [is_held; 2], "{shape}");
        }
    }
}

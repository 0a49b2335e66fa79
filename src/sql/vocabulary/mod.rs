//! The names built into the versions of ClickHouse that the tests run on.
//!
//! Each list is the union of those versions' system tables. `tests/it/sql/sweep.rs` fails if an engine
//! has a name that is missing here, and checks that no function here runs SQL unnoticed.

use std::{
    collections::{HashMap, HashSet},
    sync::LazyLock,
};

type Words = LazyLock<HashSet<&'static str>>;

// These three are in lower case.
static KEYWORDS: Words = LazyLock::new(|| include_str!("keywords.txt").lines().collect());
static TYPES: Words = LazyLock::new(|| include_str!("types.txt").lines().collect());
static TABLE_FUNCTIONS: Words =
    LazyLock::new(|| include_str!("table_functions.txt").lines().collect());

/// A line is a name, then `aggregate` and `any-case` where they apply.
static FUNCTIONS: LazyLock<Functions> = LazyLock::new(|| {
    let mut functions = Functions::default();
    for line in include_str!("functions.txt").lines() {
        let (name, marks) = line.split_once(' ').unwrap_or((line, ""));
        let is_aggregate = marks.contains("aggregate");
        functions.exact.insert(name, is_aggregate);
        if marks.contains("any-case") {
            functions.any_case.insert(name.to_ascii_lowercase(), is_aggregate);
        }
    }
    functions
});

/// Written like functions, but turned into something else by the parser or the analyser.
#[rustfmt::skip]
pub(super) const SYNTAX_FUNCTIONS: &[&str] = &[
    "grouping", "exists", "columns", "date_add", "dateadd", "timestamp_add", "timestampadd",
    "date_sub", "datesub", "timestamp_sub", "timestampsub", "date_diff", "datediff",
    "timestamp_diff", "timestampdiff", "trim", "ltrim", "rtrim", "extract", "substring", "position",
    "overlay", "overlayUTF8", "cast", "countDistinct",
];

/// Suffixes that make one aggregate function out of another. `SimpleState` is tried before `State`.
#[rustfmt::skip]
const COMBINATORS: &[&str] = &[
    "If", "Array", "Map", "Tuple", "ForEach", "Distinct", "OrDefault", "OrNull", "Resample", "ArgMin",
    "ArgMax", "Merge", "SimpleState", "State",
];

/// Twice the longest function's name, which leaves room for any sensible run of combinators.
const MAX_NAME_BYTES: usize = 100;

/// Whether each is an aggregate function.
#[derive(Default)]
struct Functions {
    exact: HashMap<&'static str, bool>,
    any_case: HashMap<String, bool>,
}

impl Functions {
    fn is_aggregate(&self, name: &str) -> Option<bool> {
        self.exact.get(name).or_else(|| self.any_case.get(&name.to_ascii_lowercase())).copied()
    }
}

/// Whether `name`, in any case, is one of `names`.
pub(crate) fn listed(names: &[&str], name: &str) -> bool {
    names.iter().any(|other| other.eq_ignore_ascii_case(name))
}

/// Whether `word`, in any case, is a keyword or one word of a keyword such as `ORDER BY`.
pub(crate) fn is_keyword(word: &str) -> bool {
    KEYWORDS.contains(&*word.to_ascii_lowercase())
}

pub(super) fn is_type(word: &str) -> bool {
    TYPES.contains(&*word.to_ascii_lowercase())
}

pub(crate) fn is_table_function(name: &str) -> bool {
    TABLE_FUNCTIONS.contains(&*name.to_ascii_lowercase())
}

pub(crate) fn is_function(name: &str) -> bool {
    FUNCTIONS.is_aggregate(name).is_some() || is_aggregate(name)
}

/// The one function, with any combinators, whose name differs from `name` only in case.
pub(crate) fn function_in_any_case(name: &str) -> Option<String> {
    let mut stem = Some(name).filter(|name| name.len() <= MAX_NAME_BYTES && name.is_ascii())?;
    let mut suffixes = String::new();
    loop {
        let mut alike = FUNCTIONS.exact.keys().filter(|it| it.eq_ignore_ascii_case(stem));
        if let Some(found) = alike.next() {
            let found = format!("{found}{suffixes}");
            return (alike.next().is_none() && is_function(&found)).then_some(found);
        }
        let lower = stem.to_ascii_lowercase();
        let suffix = COMBINATORS.iter().find(|it| lower.ends_with(&it.to_ascii_lowercase()))?;
        stem = &stem[..stem.len() - suffix.len()];
        suffixes.insert_str(0, suffix);
    }
}

/// Whether `name` before a bracket is built in.
pub(crate) fn is_callable(name: &str) -> bool {
    is_function(name) || name == "untuple" || listed(SYNTAX_FUNCTIONS, name)
}

/// With any combinators.
pub(crate) fn is_aggregate(name: &str) -> bool {
    let mut stems = std::iter::successors(Some(name), |name| {
        COMBINATORS.iter().find_map(|suffix| name.strip_suffix(suffix))
    });
    name.len() <= MAX_NAME_BYTES && stems.any(|stem| FUNCTIONS.is_aggregate(stem) == Some(true))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keywords_are_single_words_in_any_case() {
        assert!(["step", "Order", "BY", "protobuf"].into_iter().all(is_keyword));
        assert!(!["order by", "billing", ""].into_iter().any(is_keyword));
    }
}

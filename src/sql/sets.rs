//! Finds the names that may stand on the right of an IN, where a name can mean a table.
//!
//! This goes by tokens alone, so it also covers what ClickHouse's syntax tree leaves out.

use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
    ops::Range,
};

use super::{outline::database_and_table, tokens::Tokens};

/// A table, a CTE, an alias or a column.
pub(crate) struct SetName<'a> {
    pub(crate) tokens: Range<usize>,
    pub(crate) parts: Vec<Cow<'a, str>>,
}

impl SetName<'_> {
    /// The database and table that this would be, unless it has too many parts.
    pub(crate) fn as_table<'s>(&'s self, default_database: &'s str) -> Option<(&'s str, &'s str)> {
        database_and_table(&self.parts, default_database)
    }
}

/// `in`, `globalNotIn`, `nullInIgnoreSet` and the rest of that family.
pub(crate) fn is_membership(function: &str) -> bool {
    let mut rest = function;
    for part in ["global", "not", "null", "in", "ignoreset"] {
        match rest.split_at_checked(part.len()) {
            Some((front, back)) if front.eq_ignore_ascii_case(part) => rest = back,
            _ if part == "in" => return false,
            _ => {}
        }
    }
    rest.is_empty()
}

/// Each such name, and each name that one of them is an alias of.
pub(crate) fn set_names<'a>(tokens: &Tokens<'a>) -> Vec<SetName<'a>> {
    let mut pending = Vec::new();
    for at in
        (0..tokens.len()).filter(|at| tokens.is_name(*at) && is_membership(&tokens.value(*at)))
    {
        if tokens.is(at, "IN") {
            pending.extend(operand(tokens, at + 1));
        }
        if tokens.is(at + 1, "(") && !opens_query(tokens, at + 1) {
            pending.extend(later_items(tokens, at + 1));
        }
    }
    let mut aliased = if pending.is_empty() { HashMap::new() } else { aliased_names(tokens) };
    let (mut names, mut seen) = (Vec::new(), HashSet::new());
    while let Some(range) = pending.pop() {
        let parts: Vec<_> = range.clone().step_by(2).map(|at| tokens.value(at)).collect();
        pending.extend(aliased.remove(&*parts.join(".")).into_iter().flatten());
        if seen.insert(range.start) {
            names.push(SetName { tokens: range, parts });
        }
    }
    names
}

/// Whether a bracket after an IN looks like a subquery, but could be read as `in(select % 2, name)`.
/// [`set_names`] takes it for a subquery, so ClickHouse's parser has to confirm that.
pub(crate) fn has_ambiguous_subquery(tokens: &Tokens) -> bool {
    (0..tokens.len()).any(|at| {
        tokens.is(at + 1, "(")
            && is_membership(&tokens.value(at))
            && opens_query(tokens, at + 1)
            && later_items(tokens, at + 1).next().is_some()
    })
}

fn opens_query(tokens: &Tokens, open: usize) -> bool {
    tokens.level(tokens.inside(open)).any(|at| {
        tokens.is(at, "SELECT")
            && !tokens.follows(at, &["."])
            && !tokens.is_any(at + 1, &[",", ")", "."])
    })
}

/// The names that stand alone after the bracket's first item. As a function's arguments, any of
/// them could be the second, since a matcher may stand for no column at all.
fn later_items(tokens: &Tokens, open: usize) -> impl Iterator<Item = Range<usize>> {
    let names = tokens
        .items(tokens.inside(open))
        .into_iter()
        .skip(1)
        .filter_map(|item| operand(tokens, item.start));
    names.filter(|name| {
        tokens.is_any(name.end, &[",", ")", "AS"])
            && !tokens.is_any(name.start, &["NULL", "true", "false"])
    })
}

/// The dotted name that the expression at `start` is, if it may be no more than that.
fn operand(tokens: &Tokens, start: usize) -> Option<Range<usize>> {
    let first = (start..).find(|at| !tokens.is_any(*at, &["(", "+"]))?;
    let name = tokens.dotted_name(first)?;
    let stands_alone = match (start..first).any(|at| tokens.is(at, "(")) {
        true => {
            tokens.is_any(name.end, &[")", "AS"])
                || tokens.is(name.end, ",") && tokens.is(name.end + 1, ")")
        }
        false => !tokens.is_any(name.end, &["(", "["]),
    };
    stands_alone.then_some(name)
}

/// For each `name AS alias`, the name by its alias.
fn aliased_names<'a>(tokens: &Tokens<'a>) -> HashMap<Cow<'a, str>, Vec<Range<usize>>> {
    let mut aliased = HashMap::<_, Vec<_>>::new();
    for name in tokens.dotted_names() {
        let closing = (name.end..).take_while(|at| tokens.is(*at, ")")).count();
        let before = (0..name.start).rev().take_while(|at| tokens.is_any(*at, &["(", "+"]));
        let keyword = name.end + closing;
        if tokens.is(keyword, "AS") && before.count() >= closing {
            aliased.entry(tokens.value(keyword + 1)).or_default().push(name);
        }
    }
    aliased
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_each_name_that_could_be_a_table() {
        for (sql, expected) in [
            ("x IN a, x NOT IN ((d.b)), x GLOBAL IN +c", "a c d.b"),
            ("`globalNullIn`(x, (a AS z)), notIn(x, b)", "a b"),
            ("in(x, COLUMNS('none'), a, NULL), x IN (SELECT b, c, d FROM e)", "a"),
            ("WITH (a) AS y, y AS z, (SELECT 1 FROM b) AS y SELECT x IN z", "a y z"),
            ("* APPLY(x -> x IN a), sum(x) OVER (ORDER BY x IN b)", "a b"),
            ("x IN (1, 2), x IN (a, 1), x IN f(a), x IN a[1], x IN (SELECT a), inner(x, a)", ""),
        ] {
            let tokens = Tokens::new(sql).unwrap();
            let mut names: Vec<_> =
                set_names(&tokens).iter().map(|it| it.parts.join(".")).collect();
            names.sort();
            assert_eq!(names.join(" "), expected, "{sql}");
        }
    }
}

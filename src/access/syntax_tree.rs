//! Reads `EXPLAIN AST`, which ClickHouse answers from its parser alone.

use std::collections::{HashMap, HashSet};

use crate::{db::RowSet, error::Result};

/// Each node's depth and text, parents before children.
pub(super) struct SyntaxTree(Vec<(usize, String)>);

impl SyntaxTree {
    pub(super) fn new(reply: &RowSet) -> Result<Self> {
        let lines = reply.lines()?.into_iter().map(|line| {
            let text = line.trim_start_matches(' ');
            (line.len() - text.len(), text.to_owned())
        });
        Ok(Self(lines.collect()))
    }

    /// The nodes of one kind, each with the rest of its line.
    fn nodes<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = (usize, &'a str)> {
        (0..self.0.len()).filter_map(move |at| Some((at, self.rest(at, kind)?)))
    }

    fn rest(&self, at: usize, kind: &str) -> Option<&str> {
        self.0[at].1.strip_prefix(kind)?.strip_prefix(' ')
    }

    fn children(&self, parent: usize) -> impl Iterator<Item = usize> {
        let depth = self.0[parent].0;
        let below = (parent + 1..self.0.len()).take_while(move |at| self.0[*at].0 > depth);
        below.filter(move |at| self.0[*at].0 == depth + 1)
    }

    /// The first word of each table's name.
    pub(super) fn tables(&self) -> impl Iterator<Item = &str> {
        self.nodes("TableIdentifier").map(|(_, rest)| first_word(rest))
    }

    pub(super) fn table_functions(&self) -> impl Iterator<Item = &str> {
        let expressions = self.nodes("TableExpression").flat_map(|(at, _)| self.children(at));
        expressions.filter_map(|at| self.rest(at, "Function").map(first_word))
    }

    pub(super) fn has_matcher(&self) -> bool {
        self.0.iter().any(|(_, text)| {
            first_word(text).ends_with("Asterisk") || first_word(text).ends_with("Matcher")
        })
    }

    /// Every name that may stand on the right of an IN, directly or by way of aliases.
    pub(super) fn set_names(&self) -> HashSet<&str> {
        let mut aliased = HashMap::<_, Vec<_>>::new();
        for (name, alias) in self.nodes("Identifier").flat_map(|(_, rest)| readings(rest)) {
            aliased.entry(alias).or_default().push(name);
        }
        let tests = self.nodes("Function").filter(|(_, rest)| is_membership(first_word(rest)));
        let operands = tests
            .flat_map(|(at, _)| self.children(at))
            .flat_map(|list| self.children(list).skip(1));
        let operands = operands.filter_map(|at| self.rest(at, "Identifier"));
        let mut pending: Vec<_> = operands.flat_map(readings).map(|(name, _)| name).collect();
        let mut names = HashSet::new();
        while let Some(name) = pending.pop() {
            if names.insert(name) {
                pending.extend(aliased.get(&Some(name)).into_iter().flatten());
            }
        }
        names
    }
}

fn first_word(text: &str) -> &str {
    text.split(' ').next().unwrap_or_default()
}

/// `in`, `globalNotIn`, `nullInIgnoreSet` and the rest of that family.
fn is_membership(function: &str) -> bool {
    let name = function.to_ascii_lowercase();
    let core =
        name.trim_end_matches("ignoreset").trim_start_matches("global").trim_start_matches("not");
    core.trim_start_matches("null") == "in"
}

/// Each way to read `name (alias other)` as a name and its alias: names are printed unquoted.
fn readings(text: &str) -> impl Iterator<Item = (&str, Option<&str>)> {
    let splits = text.match_indices(" (alias ");
    let aliased = splits.map(|(at, mark)| (&text[..at], text[at + mark.len()..].strip_suffix(')')));
    aliased.chain([(text, None)])
}

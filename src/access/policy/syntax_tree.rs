//! Has ClickHouse's parser confirm what we read in a query, by way of `EXPLAIN AST`.
//!
//! That tree leaves some parts out, such as the lambda of an APPLY. So each SELECT is given a mark
//! of its own, and a mark that does not come back shows a subquery that we were not shown.

use std::collections::{HashMap, HashSet};

use crate::{
    sql::{
        Statement, edits::Edits, is_generator, lexer::TokenKind, sets::is_membership,
        tokens::Tokens,
    },
    store::HeapBytes,
};

/// The query with each table that we found renamed, and each SELECT marked.
pub(super) struct Probe {
    pub(super) sql: String,
    /// Random, so that the query cannot hold it already.
    mark: String,
    selects: usize,
}

/// Why a tree does not bear out our reading of its query.
#[derive(Debug, PartialEq)]
pub(super) enum Mismatch {
    OmittedSubquery,
    UnnoticedTable,
}

impl Probe {
    /// `edits` are those of the SQL that will run.
    pub(super) fn new(statement: &Statement, mut edits: Edits) -> Self {
        let Statement { tokens, outline, .. } = statement;
        let mark = format!("m{}", &uuid::Uuid::new_v4().simple().to_string()[20..]);
        for table in &outline.tables {
            if !(table.is_call() && matches!(&table.parts[..], [name] if is_generator(name))) {
                edits.overrule(table.name.clone(), format!(" {mark} "));
            }
        }
        let mut selects = 0;
        for keyword in (0..tokens.len()).filter(|at| may_begin_select(tokens, *at)) {
            edits.insert(projection_start(tokens, keyword), format!(" {mark}_{selects}, "));
            selects += 1;
        }
        Self { sql: format!("EXPLAIN AST {}", edits.apply(tokens)), mark, selects }
    }

    /// What follows the mark in a token that begins with it.
    pub(super) fn after_mark<'a>(&self, token: &'a str) -> Option<&'a str> {
        token.strip_prefix(&self.mark)
    }

    pub(super) fn confirm(&self, lines: Vec<String>) -> Result<SyntaxTree, Mismatch> {
        let mut tree = SyntaxTree::new(lines);
        let identifiers = tree.nodes("Identifier");
        let marks: HashSet<_> = identifiers
            .filter_map(|(_, name)| name.strip_prefix(&self.mark)?.strip_prefix('_'))
            .collect();
        let is_found = |name: &str| name == self.mark;
        if marks.len() != self.selects {
            Err(Mismatch::OmittedSubquery)
        } else if !tree.tables().all(is_found)
            || !tree.table_functions().all(|name| is_found(name) || is_generator(name))
        {
            Err(Mismatch::UnnoticedTable)
        } else {
            let mark = format!("Identifier {}_", self.mark);
            tree.0.retain(|(_, text)| !text.starts_with(&mark));
            Ok(tree)
        }
    }
}

/// Errs towards yes: a mark after a mere name makes a syntax error, and so a refusal.
fn may_begin_select(tokens: &Tokens, at: usize) -> bool {
    tokens.is(at, "SELECT")
        && !tokens.follows(at, &["."])
        && !tokens.is_any(at + 1, &["", ",", ")", "."])
}

/// Past `DISTINCT ON (...)`, `TOP 3 WITH TIES` and the like.
fn projection_start(tokens: &Tokens, select: usize) -> usize {
    let mut at = select + 1;
    while tokens.is_any(at, &["ALL", "DISTINCT"]) && !tokens.is(at + 1, ",") {
        at = if tokens.is(at + 1, "ON") { tokens.after(at + 2) } else { at + 1 };
    }
    let count = at + 1 + usize::from(tokens.is(at + 1, "("));
    if tokens.is(at, "TOP") && tokens.kind(count) == Some(TokenKind::Number) {
        at = tokens.after(at + 1);
        at += if tokens.is(at, "WITH") && tokens.is(at + 1, "TIES") { 2 } else { 0 };
    }
    at
}

/// Each node's depth and text, parents before children.
pub(super) struct SyntaxTree(Vec<(usize, String)>);

impl SyntaxTree {
    fn new(lines: Vec<String>) -> Self {
        let lines = lines.into_iter().map(|line| {
            let text = line.trim_start_matches(' ');
            (line.len() - text.len(), text.to_owned())
        });
        Self(lines.collect())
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
    fn tables(&self) -> impl Iterator<Item = &str> {
        self.nodes("TableIdentifier").map(|(_, rest)| first_word(rest))
    }

    fn table_functions(&self) -> impl Iterator<Item = &str> {
        let expressions = self.nodes("TableExpression").flat_map(|(at, _)| self.children(at));
        expressions.filter_map(|at| self.rest(at, "Function").map(first_word))
    }

    /// Whether it has a `*`, other than that of `count(*)`.
    pub(super) fn has_star(&self) -> bool {
        // As in the nodes `Function count`, `ExpressionList (children 1)` and `Asterisk`.
        let is_counted = |at: usize| {
            let function = at.checked_sub(2).and_then(|at| self.rest(at, "Function"));
            function.is_some_and(|rest| first_word(rest).eq_ignore_ascii_case("count"))
                && self.rest(at - 1, "ExpressionList") == Some("(children 1)")
                && self.0[at].1 == "Asterisk"
        };
        (0..self.0.len())
            .any(|at| first_word(&self.0[at].1).ends_with("Asterisk") && !is_counted(at))
    }

    pub(super) fn has_pattern_matcher(&self) -> bool {
        self.0.iter().any(|(_, text)| first_word(text).ends_with("Matcher"))
    }

    /// Each name that stands as an expression.
    pub(super) fn identifiers(&self) -> impl Iterator<Item = &str> {
        self.nodes("Identifier").map(|(_, rest)| name_and_alias(rest).0)
    }

    /// Every name that stands on the right of an IN, directly or by way of aliases.
    pub(super) fn set_names(&self) -> HashSet<&str> {
        let mut aliased = HashMap::<_, Vec<_>>::new();
        for (name, alias) in self.nodes("Identifier").map(|(_, rest)| name_and_alias(rest)) {
            aliased.entry(alias).or_default().push(name);
        }
        let tests = self.nodes("Function").filter(|(_, rest)| is_membership(first_word(rest)));
        let operands = tests
            .flat_map(|(at, _)| self.children(at))
            .flat_map(|list| self.children(list).skip(1));
        let operands = operands.filter_map(|at| self.rest(at, "Identifier"));
        let mut pending: Vec<_> = operands.map(|text| name_and_alias(text).0).collect();
        let mut names = HashSet::new();
        while let Some(name) = pending.pop() {
            if names.insert(name) {
                pending.extend(aliased.get(&Some(name)).into_iter().flatten());
            }
        }
        names
    }
}

impl HeapBytes for SyntaxTree {
    fn heap_bytes(&self) -> usize {
        self.0.iter().map(|node| size_of_val(node) + node.1.len()).sum()
    }
}

/// Names are printed unquoted, so one that holds any of these could forge a part of a tree.
pub(super) fn could_forge(name: &str) -> bool {
    name.contains(['\n', '\r']) || name.contains(ALIAS)
}

const ALIAS: &str = " (alias ";

fn first_word(text: &str) -> &str {
    text.split(' ').next().unwrap_or_default()
}

fn name_and_alias(text: &str) -> (&str, Option<&str>) {
    text.split_once(ALIAS).map_or((text, None), |(name, alias)| (name, alias.strip_suffix(')')))
}

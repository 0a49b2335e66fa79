//! Refuses a `*` whose hidden columns would count, rather than answer as if they were not there.
//!
//! This keeps answers whole, and no secret rests on it: such a `*` only ever meets open columns. It
//! goes by whether a table has any hidden column, and never by what one is called.

use std::collections::HashSet;

use regex_lite::Regex;

use super::Readables;
use crate::{
    error::Result,
    policy::errors::hidden_column,
    sql::tree::{visit::Visit, *},
};

/// No pattern that is meant to choose columns matches this name.
const ODD_NAME: &str = "\u{1}";
/// Longer than any pattern that is written to match every name.
const SHORT_PATTERN: usize = 32;

/// Returns whether some other matcher takes fewer columns than it would with no scope.
pub(super) fn check(tree: &Tree, tables: &Readables) -> Result<bool> {
    if tables.limited().all(|table| table.hidden_roots.is_empty()) {
        return Ok(false);
    }
    let open = tables.open_roots();
    let mut stars = Stars {
        tables,
        open,
        partial_ctes: HashSet::new(),
        partial: Vec::new(),
        is_refused: false,
        is_narrowed: false,
    };
    stars.tree(tree);
    match stars.is_refused {
        true => Err(hidden_column(
            "The query uses a column outside your scope through *.",
            &tables.alternatives(),
        )),
        false => Ok(stars.is_narrowed),
    }
}

/// A source is partial if it would have had a hidden column.
struct Stars<'a> {
    tables: &'a Readables,
    open: HashSet<&'a str>,
    partial_ctes: HashSet<usize>,
    /// For each SELECT that is being walked, the qualifiers of its partial sources.
    partial: Vec<HashSet<String>>,
    is_refused: bool,
    is_narrowed: bool,
}

impl Stars<'_> {
    fn is_partial(&mut self, query: &Query) -> bool {
        let mut is_partial = false;
        for arm in query.arms() {
            is_partial |= match arm {
                Arm::Select(select) => self.is_partial_select(select),
                Arm::Brackets(query) => self.is_partial(query),
                Arm::Explain(explain) => self.is_partial(&explain.query),
                Arm::Unknown => false,
            };
        }
        let union_all = SetOperator { kind: SetKind::Union, is_distinct: Some(false) };
        self.is_refused |=
            is_partial && query.rest.iter().any(|(operator, _)| *operator != union_all);
        is_partial
    }

    fn is_partial_source(&mut self, source: &Source) -> bool {
        match &source.relation {
            Relation::Table(name) => {
                self.tables.named(name).is_some_and(|it| !it.hidden_roots.is_empty())
            }
            Relation::Cte(cte) => self.partial_ctes.contains(&cte.number),
            Relation::Subquery(query) | Relation::View(query) => self.is_partial(query),
            Relation::Function { arguments, .. } => {
                self.exprs(arguments);
                false
            }
        }
    }

    fn is_partial_select(&mut self, select: &Select) -> bool {
        for item in &select.with.items {
            if let WithItem::Cte(cte) = item
                && self.is_partial(&cte.query)
            {
                self.partial_ctes.insert(cte.name.number);
            }
        }
        let sources = select.sources().filter(|source| self.is_partial_source(source));
        let qualifiers =
            sources.flat_map(|it| [it.alias.as_deref().unwrap_or(""), it.own_name().unwrap_or("")]);
        let qualifiers: HashSet<_> = qualifiers.map(String::from).collect();
        self.is_narrowed |= !qualifiers.is_empty() && select.joins().any(|join| join.is_natural);
        self.partial.push(qualifiers);
        let mut is_partial = false;
        for item in &select.items {
            match item {
                Expr::Matcher(matcher) if !matcher.transformers.iter().any(is_apply) => {
                    is_partial |= self.takes_hidden(matcher);
                    self.walk_matcher(matcher);
                }
                _ => self.expr(item),
            }
        }
        for item in &select.with.items {
            if let WithItem::Expr(expr) = item {
                self.expr(expr);
            }
        }
        for item in &select.from {
            match item {
                FromItem::Source(join, _) => self.exprs(&join.on),
                FromItem::ArrayJoin { arrays, .. } => self.exprs(arrays),
            }
        }
        self.walk_clauses(select);
        self.partial.pop();
        let keys = select.group.keys.iter().chain(select.order.iter().map(|order| &order.key));
        let uses_all =
            select.is_distinct || keys.into_iter().any(|key| matches!(key, Expr::Keyword(_)));
        self.is_refused |= is_partial && uses_all;
        is_partial
    }

    /// A caller who leaves out some name that is not open is taken to have left out the hidden ones.
    fn takes_hidden(&mut self, matcher: &Matcher) -> bool {
        let Some(partial) = self.partial.last().filter(|partial| !partial.is_empty()) else {
            return false;
        };
        if matcher.qualifier.as_ref().is_some_and(|it| !partial.contains(it.last())) {
            return false;
        }
        let takes_all = match &matcher.columns {
            Matched::All => true,
            Matched::Pattern(pattern) => matches_any_name(pattern),
            Matched::Like { pattern, .. } => pattern == b"%",
            Matched::Names(_) | Matched::FieldsOf(_) => return false,
        };
        let leaves_out = matcher.transformers.iter().any(|transformer| match transformer {
            Transformer::Except { names, .. } => {
                names.iter().any(|name| !self.is_whole_and_open(name))
            }
            other => matches!(other, Transformer::ExceptPattern(_)),
        });
        self.is_narrowed |= !takes_all || leaves_out;
        takes_all && !leaves_out
    }

    fn is_whole_and_open(&self, name: &str) -> bool {
        self.open.contains(name)
            && self
                .tables
                .limited()
                .all(|it| it.parts.iter().all(|part| super::readable::root(part) != name))
    }
}

fn is_apply(transformer: &Transformer) -> bool {
    matches!(transformer, Transformer::Apply { .. })
}

fn matches_any_name(pattern: &[u8]) -> bool {
    let pattern =
        str::from_utf8(pattern).ok().filter(|it| it.len() <= SHORT_PATTERN && !it.contains('{'));
    pattern.and_then(|it| Regex::new(it).ok()).is_some_and(|it| it.is_match(ODD_NAME))
}

impl Visit for Stars<'_> {
    fn query(&mut self, query: &Query) {
        self.is_refused |= self.is_partial(query);
    }

    fn expr(&mut self, expr: &Expr) {
        match expr {
            Expr::Exists(query) => {
                self.is_partial(query);
            }
            Expr::Cte(cte) => self.is_refused |= self.partial_ctes.contains(&cte.number),
            Expr::Matcher(matcher) => {
                self.is_refused |= self.takes_hidden(matcher);
                self.walk_matcher(matcher);
            }
            _ => self.walk_expr(expr),
        }
    }
}

//! Finds the columns that subqueries take from the SELECT round them.
//!
//! ClickHouse 25.8 mishandles those once a subquery has taken their table's place. A wrong guess
//! here costs some speed or gives an error, and shows nothing.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{Readables, readable::Readable};
use crate::sql::tree::{visit::Visit, *};

/// A column's name, and its qualifier if it has one.
type Mention = (Option<String>, String);

/// For each of these sources of `select`, given with its qualifier, the columns that are taken.
pub(super) fn columns(
    select: &Select,
    sources: &[Option<(&str, &Readable)>],
    tables: &Readables,
) -> Vec<BTreeSet<String>> {
    let mut finder = Finder { sources, tables, unresolved: Vec::new(), outer: HashSet::new() };
    if sources.iter().any(Option::is_some) {
        finder.exprs(&select.items);
        finder.walk_clauses(select);
    }
    let of_source = |source: &Option<(&str, &Readable)>| {
        let taken = finder.outer.iter().filter(|mention| source.is_some_and(|it| has(it, mention)));
        taken.map(|(_, column)| column.clone()).collect()
    };
    sources.iter().map(of_source).collect()
}

fn has((qualifier, table): (&str, &Readable), (written, column): &Mention) -> bool {
    written.as_ref().is_none_or(|it| it == qualifier) && table.column(column).is_some()
}

/// How many queries stand directly in `select`, as sources or in expressions.
pub(super) fn subqueries(select: &Select) -> usize {
    struct Count(usize);
    impl Visit for Count {
        fn query(&mut self, _: &Query) {
            self.0 += 1;
        }
    }
    let mut count = Count(0);
    count.walk_select(select);
    count.0
}

struct Finder<'a> {
    sources: &'a [Option<(&'a str, &'a Readable)>],
    tables: &'a Readables,
    /// For each subquery that is being walked, its mentions of the outer sources' columns. These are
    /// sets, so that the work is bounded by the tables' widths.
    unresolved: Vec<HashSet<Mention>>,
    outer: HashSet<Mention>,
}

impl Visit for Finder<'_> {
    fn select(&mut self, select: &Select) {
        self.unresolved.push(HashSet::new());
        self.walk_select(select);
        let mut mentions = self.unresolved.pop().unwrap_or_default();
        let qualifiers: HashSet<_> = select.sources().filter_map(Source::qualifier).collect();
        let tables = select.sources().map(|source| self.tables.get(&source.relation));
        let tables: HashMap<_, _> =
            tables.map(|table| (table.map(std::ptr::from_ref), table)).collect();
        mentions.retain(|(qualifier, column)| match qualifier {
            Some(qualifier) => !qualifiers.contains(&**qualifier),
            None => {
                tables.values().all(|table| table.is_some_and(|it| it.column(column).is_none()))
            }
        });
        self.unresolved.last_mut().unwrap_or(&mut self.outer).extend(mentions);
    }

    fn expr(&mut self, expr: &Expr) {
        let mention = match expr {
            Expr::Name(Name(parts)) => match parts.as_slice() {
                [column] => (None, column.clone()),
                [qualifier, column] => (Some(qualifier.clone()), column.clone()),
                _ => return,
            },
            _ => return self.walk_expr(expr),
        };
        if let Some(mentions) = self.unresolved.last_mut()
            && !mentions.contains(&mention)
            && self.sources.iter().flatten().any(|source| has(*source, &mention))
        {
            mentions.insert(mention);
        }
    }
}

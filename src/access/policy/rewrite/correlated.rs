//! Finds the columns of a table that subqueries take from the SELECT round them.
//!
//! ClickHouse 25.8 mishandles those once a subquery has taken the table's place. A wrong guess here
//! costs some speed or gives an error, and shows nothing.

use std::collections::BTreeSet;

use super::{Readables, readable::Readable};
use crate::sql::tree::{visit::Visit, *};

/// `table` is a source of `select`, and is called `qualifier` there.
pub(super) fn columns(
    select: &Select,
    qualifier: &str,
    table: &Readable,
    tables: &Readables,
) -> BTreeSet<String> {
    let mut finder = Finder { qualifier, table, tables, inner: Vec::new(), found: BTreeSet::new() };
    finder.exprs(&select.items);
    finder.walk_clauses(select);
    finder.found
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
    qualifier: &'a str,
    table: &'a Readable,
    tables: &'a Readables,
    /// For each subquery that is being walked, its sources' qualifiers and, where known, their tables.
    inner: Vec<Vec<(Option<String>, Option<&'a Readable>)>>,
    found: BTreeSet<String>,
}

impl Visit for Finder<'_> {
    fn select(&mut self, select: &Select) {
        let known = |it: &Source| (it.qualifier().map(String::from), self.tables.get(&it.relation));
        self.inner.push(select.sources().map(known).collect());
        self.walk_select(select);
        self.inner.pop();
    }

    fn expr(&mut self, expr: &Expr) {
        let Expr::Name(name) = expr else { return self.walk_expr(expr) };
        let mut sources = self.inner.iter().flatten();
        let is_outer = match name.0.as_slice() {
            [only] => sources.all(|(_, table)| table.is_some_and(|it| it.column(only).is_none())),
            [first, _] => {
                first == self.qualifier && sources.all(|(own, _)| own.as_ref() != Some(first))
            }
            _ => false,
        };
        if is_outer && !self.inner.is_empty() && self.table.column(name.last()).is_some() {
            self.found.insert(name.last().into());
        }
    }
}

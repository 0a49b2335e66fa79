//! What an outline holds.

use std::{borrow::Cow, collections::HashMap, ops::Range};

use crate::sql::tokens::Tokens;

#[derive(Default)]
pub(crate) struct Outline<'a> {
    pub(crate) selects: Vec<Select>,
    pub(crate) tables: Vec<TableRef<'a>>,
    /// For each CTE's name, the runs of tokens in which it means a CTE: in order, and disjoint.
    pub(super) cte_scopes: HashMap<Cow<'a, str>, Vec<Range<usize>>>,
    /// The `SETTINGS` words that stand where a clause can begin.
    pub(in crate::sql) settings: Vec<usize>,
    /// The `FORMAT` word of a closing FORMAT clause.
    pub(crate) format: Option<usize>,
    /// The `UNION`, `EXCEPT` and `INTERSECT` words that join the outermost queries.
    pub(in crate::sql) set_operators: Vec<usize>,
}

#[derive(Default)]
pub(crate) struct Select {
    /// Its clauses, up to but without SETTINGS and FORMAT.
    pub(crate) tokens: Range<usize>,
    /// Inside no bracket, other than those round the whole statement.
    pub(in crate::sql) outermost: bool,
    /// Each with its keyword.
    pub(crate) prewhere: Option<Range<usize>>,
    pub(crate) filter: Option<Range<usize>>,
}

pub(crate) struct TableRef<'a> {
    /// The dotted parts of the name.
    pub(crate) parts: Vec<Cow<'a, str>>,
    pub(crate) name: Range<usize>,
    /// With their brackets. Only table functions and parameterised views have any.
    pub(crate) arguments: Range<usize>,
    pub(crate) alias: Range<usize>,
    pub(crate) is_final: bool,
    pub(crate) select: usize,
}

impl<'a> TableRef<'a> {
    /// What a column's name takes in front to mean this table's: its alias, or else its own name.
    pub(crate) fn qualifier(&self, tokens: &Tokens<'a>) -> Cow<'a, str> {
        let alias = self.alias.start
            + usize::from(self.alias.len() > 1 && tokens.is(self.alias.start, "AS"));
        tokens.value(if self.alias.is_empty() { self.name.end - 1 } else { alias })
    }

    pub(crate) fn is_call(&self) -> bool {
        !self.arguments.is_empty()
    }

    /// The database and table that this names, unless it has too many parts.
    pub(crate) fn resolve<'s>(&'s self, default_database: &'s str) -> Option<(&'s str, &'s str)> {
        match self.parts.as_slice() {
            [table] => Some((default_database, table)),
            [database, table] => Some((database, table)),
            _ => None,
        }
    }
}

pub(super) struct Cte<'a> {
    pub(super) name: Cow<'a, str>,
    /// The SELECT that it belongs to.
    pub(super) owner: Range<usize>,
    /// Past its owner, if that is the first arm of a UNION, EXCEPT or INTERSECT.
    pub(super) scope_end: usize,
    /// Where the name still means the table: its own body, unless it is recursive.
    pub(super) not_in_force: Range<usize>,
}

impl<'a> Outline<'a> {
    /// Whether `name`, used at token `at`, means a CTE.
    fn is_cte(&self, name: &str, at: usize) -> bool {
        let scopes = self.cte_scopes.get(name).map_or(&[][..], Vec::as_slice);
        let next = scopes.partition_point(|scope| scope.end <= at);
        scopes.get(next).is_some_and(|scope| scope.contains(&at))
    }

    pub(crate) fn names_cte(&self, table: &TableRef) -> bool {
        let [name] = table.parts.as_slice() else {
            return false;
        };
        !table.is_call() && self.is_cte(name, table.name.start)
    }
}

pub(super) fn cte_scopes<'a>(ctes: &[Cte<'a>]) -> HashMap<Cow<'a, str>, Vec<Range<usize>>> {
    let mut by_name = HashMap::<_, Vec<_>>::new();
    for Cte { name, owner, scope_end, not_in_force } in ctes {
        let around =
            [owner.start..not_in_force.start, not_in_force.end.max(owner.start)..*scope_end];
        by_name
            .entry(name.clone())
            .or_default()
            .extend(around.into_iter().filter(|run| !run.is_empty()));
    }
    for scopes in by_name.values_mut() {
        scopes.sort_unstable_by_key(|scope| scope.start);
        scopes.dedup_by(|next, kept| {
            let overlaps = next.start <= kept.end;
            if overlaps {
                kept.end = kept.end.max(next.end);
            }
            overlaps
        });
    }
    by_name
}

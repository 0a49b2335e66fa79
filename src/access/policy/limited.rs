//! A table with hidden columns: which of them one query could reach, and the subqueries that can take
//! its place.

use std::collections::HashSet;

use super::{VisibleTable, schema::visible_columns};
use crate::{access::rules::OPEN_VIRTUALS, db::catalogue::Column, sql::quote};

/// Marks the stand-ins in a query tree, with each one's number after it.
pub(super) const MARK: &str = "/*stand-in ";

/// Which columns a query could take without naming them.
#[derive(Default, Clone, Copy, PartialEq)]
pub(super) struct Matchers {
    /// By `*` or NATURAL JOIN.
    pub(super) of_ordinary: bool,
    /// ALIAS and MATERIALIZED columns too, as by COLUMNS().
    pub(super) of_computed: bool,
}

/// A column that the query could reach.
pub(super) struct Reachable {
    pub(super) column: Column,
    pub(super) is_hidden: bool,
    is_named: bool,
    /// Whether `*` takes it from the real table, as it takes every column of a subquery.
    pub(super) is_ordinary: bool,
}

impl Reachable {
    fn is_virtual(&self) -> bool {
        !self.is_ordinary && !self.column.is_computed()
    }
}

/// A table with hidden columns, and those of its columns that one query could reach.
pub(super) struct Limited {
    pub(super) table: VisibleTable,
    pub(super) columns: Vec<Reachable>,
    pub(super) matchers: Matchers,
    /// Whether the query may reach a hidden subcolumn or virtual column, which no stand-in has.
    pub(super) reaches_inside: bool,
    /// Whether it may reach something hidden through the table's own name.
    pub(super) reaches_by_name: bool,
}

impl Limited {
    pub(super) fn new(
        table: VisibleTable,
        all: &[Column],
        names: &HashSet<Vec<String>>,
        matchers: Matchers,
    ) -> Self {
        let rules = table.catalogue.rules.clone();
        let rule = rules.columns_of(table.database(), table.name());
        let root = |column: &Column| column.name.split('.').next().unwrap_or_default().to_owned();
        let hidden_roots: HashSet<_> =
            all.iter().filter(|column| !rule.allows(&column.name)).map(root).collect();
        let (mut named, mut named_hidden, mut paths) =
            (HashSet::new(), HashSet::new(), HashSet::new());
        let (mut reaches_inside, mut reaches_by_name) = (false, false);
        for (parts, at) in
            names.iter().flat_map(|parts| (0..parts.len()).map(move |at| (parts, at)))
        {
            let (part, is_qualified) = (&*parts[at], at > 0 && parts[at - 1] == table.name());
            named.insert(part);
            let is_virtual =
                part.starts_with('_') && OPEN_VIRTUALS.iter().all(|(name, _)| *name != part);
            if is_virtual || hidden_roots.contains(part) {
                let path = parts[at..].join(".");
                if !rule.allows(&path) {
                    named_hidden.insert(part);
                    reaches_inside |= is_virtual || at + 1 < parts.len();
                    reaches_by_name |= is_qualified;
                }
                paths.insert(path);
            }
            reaches_by_name |=
                is_qualified && (part == "*" || part.eq_ignore_ascii_case("COLUMNS"));
        }

        let mut columns = Vec::new();
        for column in all.iter().filter(|column| !column.is_ephemeral()) {
            let (is_hidden, is_ordinary) = (!rule.allows(&column.name), !column.is_computed());
            let is_named = if is_hidden { &named_hidden } else { &named }.contains(&*root(column));
            if is_ordinary || is_named || matchers.of_computed {
                columns.push(Reachable {
                    column: column.clone(),
                    is_hidden,
                    is_named,
                    is_ordinary,
                });
            }
            let parts = visible_columns(&rule, std::slice::from_ref(column))
                .into_iter()
                .filter(|part| is_hidden && paths.iter().any(|path| path.starts_with(&part.name)));
            columns.extend(parts.map(|column| Reachable {
                column,
                is_hidden: false,
                is_named: true,
                is_ordinary: false,
            }));
        }
        let real: HashSet<_> = all.iter().map(root).collect();
        let mut virtuals: Vec<_> =
            named.iter().filter(|name| name.starts_with('_') && !real.contains(**name)).collect();
        virtuals.sort_unstable();
        for name in virtuals {
            let type_name = OPEN_VIRTUALS
                .iter()
                .find(|(open, _)| open == name)
                .map_or("String", |(_, type_name)| type_name);
            let column = Column::derived(name, type_name);
            columns.push(Reachable {
                column,
                is_hidden: named_hidden.contains(name),
                is_named: true,
                is_ordinary: false,
            });
        }
        // Where no column of a subquery is used the analyser keeps the first, which must not be hidden.
        if let Some(first) = columns.iter().position(|it| !it.is_hidden && it.is_ordinary) {
            columns[..=first].rotate_right(1);
        }
        Self { table, columns, matchers, reaches_inside, reaches_by_name }
    }

    pub(super) fn may_reach_hidden(&self) -> bool {
        let is_matched = self.matchers != Matchers::default();
        self.columns.iter().any(|it| it.is_hidden && (it.is_named || is_matched))
    }

    /// The names in the query that may be hidden virtual columns.
    pub(super) fn hidden_virtuals(&self) -> impl Iterator<Item = &str> {
        let hidden = self.columns.iter().filter(|it| it.is_hidden && it.is_virtual());
        hidden.map(|it| &*it.column.name)
    }

    /// The columns and none of the data. The analyser runs scalar subqueries and quotes their
    /// values in its errors, so it is never shown the real table.
    pub(super) fn stand_in(&self, number: usize) -> String {
        let mark = format!("{MARK}{number}*/");
        let columns = self.columns.iter().map(|it| {
            format!("{} AS {}", constant(&it.column, &mark), quote::name(&it.column.name))
        });
        let filler = self.columns.first().is_none_or(|it| it.is_hidden).then(|| "1".to_owned());
        format!("SELECT {}", filler.into_iter().chain(columns).collect::<Vec<_>>().join(", "))
    }

    /// The allowed columns of the real table. Like ClickHouse's grants, we let a subquery select a
    /// hidden column that nothing then uses, so with `has_dummies` it is there, but fails if read.
    /// `is_starred` leaves out what `*` would not take from the real table.
    pub(super) fn confined(&self, modifiers: &str, has_dummies: bool, is_starred: bool) -> String {
        let select = |it: &Reachable| match (it.is_hidden, quote::name(&it.column.name)) {
            (false, _) if is_starred && !it.is_ordinary => None,
            (false, name) => Some(name),
            // A virtual column's name may be an alias or another table's column.
            (true, _) if !has_dummies || !it.is_named || it.is_virtual() => None,
            (true, name) => {
                Some(format!("[{}][throwIf(materialize(1))] AS {name}", constant(&it.column, "")))
            }
        };
        let mut columns: Vec<_> = self.columns.iter().filter_map(select).collect();
        if self.columns.iter().find(|it| select(it).is_some()).is_none_or(|it| it.is_hidden) {
            columns.insert(0, "1".into());
        }
        format!("SELECT {} FROM {} {modifiers}", columns.join(", "), self.table.quoted())
    }
}

fn constant(column: &Column, comment: &str) -> String {
    format!("defaultValueOfTypeName({})", quote::literal(&format!("{}{comment}", column.type_name)))
}

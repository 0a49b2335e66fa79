//! Has ClickHouse mask the columns that quote definitions, before any expression of the caller's sees them.

use std::collections::HashSet;

use super::contents::{Definitions, TableContents};
use crate::sql::{
    quote,
    tree::{
        self, Body, Expr, Name, Relation, Select, Source, Tree,
        visit::{Visit, VisitMut},
    },
};

/// The columns that a statement could read, of whichever table.
#[derive(Default, Clone)]
pub(in crate::policy) struct Reach {
    names: HashSet<String>,
    /// Whether it can read a column without naming it.
    pub(in crate::policy) has_matcher: bool,
    /// Whether a plan is the input of a query, which could disguise it.
    pub(super) reads_plan: bool,
}

impl Reach {
    pub(super) fn of_every_column() -> Self {
        Self::of_names(HashSet::new(), true)
    }

    pub(in crate::policy) fn of(tree: &Tree) -> Self {
        let mut reach = Self {
            has_matcher: !tree.is_whole(),
            reads_plan: tree.reads_plan(),
            ..Self::default()
        };
        reach.tree(tree);
        reach
    }

    pub(super) fn of_names(names: HashSet<String>, has_matcher: bool) -> Self {
        Self { names, has_matcher, ..Self::default() }
    }

    pub(super) fn takes_in(&self, definitions: &Definitions) -> bool {
        self.has_matcher || definitions.columns.iter().any(|(name, _)| self.names.contains(*name))
    }
}

impl Visit for Reach {
    fn select(&mut self, select: &Select) {
        self.has_matcher |= select.joins().any(|join| join.is_natural);
        self.walk_select(select);
    }

    fn source(&mut self, source: &Source) {
        self.has_matcher |= !source.columns.is_empty();
        self.walk_source(source);
    }

    fn expr(&mut self, expr: &Expr) {
        match expr {
            Expr::Name(Name(parts)) => {
                self.names.extend(parts.iter().flat_map(|part| part.split('.')).map(String::from));
            }
            Expr::Matcher(_) => self.has_matcher = true,
            // A lambda of that name would be given every column by `count(*)`.
            Expr::Alias(_, name) if tree::counts_rows(name) => {
                self.has_matcher |=
                    !matches!(expr.core(), Expr::Call(call) if call.name != "lambda");
            }
            _ => {}
        }
        self.walk_expr(expr);
    }
}

/// Puts a masked view in place of each table whose definitions the statement could read. Returns
/// whether there was any.
///
/// The caller's aliases and lambdas reach into a subquery, where one could stand for a function of
/// the mask. They do not reach into `view()`.
pub(super) fn mask_sources(tree: &mut Tree, reach: &Reach, default_database: &str) -> bool {
    let mut masker = Masker { reach, default_database, masked: HashSet::new() };
    masker.tree(tree);
    !masker.masked.is_empty()
}

struct Masker<'a> {
    reach: &'a Reach,
    default_database: &'a str,
    /// The database and name of each table that was replaced.
    masked: HashSet<(String, String)>,
}

impl Masker<'_> {
    fn view_of(&self, (database, table): (&str, &str)) -> Option<Relation> {
        let TableContents::Definitions(definitions) = TableContents::of(database, table)? else {
            return None;
        };
        if !self.reach.takes_in(definitions) {
            return None;
        }
        let masks = definitions.columns.iter();
        let masks: Vec<_> =
            masks.map(|(name, text)| format!("{} AS {name}", text.mask_in_sql(name))).collect();
        let alias_column = definitions.alias_column.filter(|name| self.reach.names.contains(*name));
        let sql = format!(
            "SELECT * REPLACE ({}){} FROM {}",
            masks.join(", "),
            alias_column.map(|name| format!(", `{name}`")).unwrap_or_default(),
            quote::table(database, table)
        );
        // Should it not parse, the tree cannot be printed, and so the query does not run.
        Some(Relation::View(Box::new(match tree::parse(&sql).body {
            Body::Query(query) => query,
            _ => tree::Arm::Unknown.into(),
        })))
    }
}

impl VisitMut for Masker<'_> {
    fn source(&mut self, source: &mut Source) {
        if let Relation::Table(name) = &source.relation
            && let Some((database, table)) = name.as_table(self.default_database)
            && let Some(view) = self.view_of((database, table))
        {
            self.masked.insert((database.into(), table.into()));
            source.alias.get_or_insert_with(|| table.into());
            source.relation = view;
        } else {
            self.walk_source(source);
        }
    }

    /// A view has no database, so `system.tables.name` becomes `tables.name`.
    fn expr(&mut self, expr: &mut Expr) {
        let (name, least_parts) = match expr {
            Expr::Name(name) => (Some(name), 3),
            Expr::Matcher(matcher) => (matcher.qualifier.as_mut(), 2),
            _ => (None, 0),
        };
        if let Some(Name(parts)) = name.filter(|name| name.0.len() >= least_parts)
            && self.masked.contains(&(parts[0].clone(), parts[1].clone()))
        {
            parts.remove(0);
        }
        self.walk_expr(expr);
    }
}

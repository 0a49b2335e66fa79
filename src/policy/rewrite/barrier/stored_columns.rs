//! Tells which columns of a table or view hold stored values as they are.
//!
//! A comparison with any other would make ClickHouse run its expression on an index, where it
//! could fail on a hidden row.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use super::{
    column_types::ColumnTypes,
    masks::{has_nulls, has_remains, has_unreadable_input},
};
use crate::{
    catalogue::{TTL, Table},
    error::Result,
    policy::{ScopedCatalogue, VisibleTable, visibility::copies::reads_this_server},
    sql::{
        definition::ViewQuery,
        tree::{visit::Visit, *},
        vocabulary::listed,
    },
    store::Age,
};

/// How many tables and views are looked through, and how many aliases of aliases.
const MAX_TABLES: usize = 32;
const MAX_RENAMES: usize = 4;

/// None of these fails on one value and not on another.
#[rustfmt::skip]
const SAFE_FUNCTIONS: &[&str] = &[
    "getSetting", "currentUser", "now", "today", "has", "hasAny", "startsWith", "endsWith", "lower",
    "upper", "empty", "notEmpty", "isNull", "isNotNull", "toIntervalDay", "toIntervalHour",
    "toIntervalMonth", "toIntervalYear", "count", "sum", "avg", "min", "max", "any", "uniq",
];

/// Columns are matched by name alone, across all the definitions. One that is in doubt counts as
/// computed, which only costs some pruning.
#[derive(Default)]
pub(in crate::policy::rewrite) struct StoredColumns {
    stored: HashSet<String>,
    computed: HashSet<String>,
    /// The columns whose values may have been made by an expression as the row was inserted.
    filled_in: HashSet<String>,
    /// Whether any of the tables may hold a masked value, even if the caller may read them all.
    pub(in crate::policy::rewrite) holds_masks: bool,
    /// Whether a materialized view fills any of the tables, and so may have left traces of what it dropped.
    pub(in crate::policy::rewrite) has_remains: bool,
    /// Whether such a table keeps each block as it came, with its LowCardinality dictionaries.
    pub(in crate::policy::rewrite) keeps_dictionaries: bool,
    /// The name that each alias stands for.
    renamed: HashMap<String, String>,
    /// Each alias of a dotted name, with one of the parts before its last.
    qualified: Vec<(String, String)>,
    pub(in crate::policy::rewrite) types: ColumnTypes,
    /// The names in the views' own conditions.
    tested: HashSet<String>,
    /// Whether any expression in the views could fail.
    can_fail: bool,
    /// Whether the views may leave rows out after an expression has run on them, as HAVING does.
    filters_late: bool,
    has_filter: bool,
    views: usize,
    /// Whether some definition is unknown, gives columns their names by position, or has a condition
    /// that could fail. That would tell whether the caller's comparison had matched a hidden row.
    is_unknown: bool,
}

impl StoredColumns {
    pub(in crate::policy::rewrite) async fn of(
        scoped: &ScopedCatalogue,
        table: &VisibleTable,
    ) -> Result<Self> {
        let mut found = Self::default();
        let mut pending = vec![&table.table];
        let mut seen = HashSet::new();
        while let Some(next) = pending.pop().filter(|_| seen.len() <= MAX_TABLES) {
            if !seen.insert(Arc::as_ptr(next).addr()) {
                continue;
            }
            let sources = table.catalogue.tables.sources(next);
            let is_view = next.engine == "View";
            if is_view {
                found.views += 1;
                let tree = next.query().and_then(ViewQuery::parse);
                found.types.has_unseen |= sources.is_none();
                found.is_unknown |= tree.is_none();
                tree.iter().for_each(|tree| found.tree(tree));
            }
            found.is_unknown |= sources.is_none() && reads_this_server(next);
            // A shard table may be only on other nodes, and its Distributed table has its columns.
            let is_here = |source: &&Arc<Table>| {
                let listed = table.catalogue.tables.get(&source.database, &source.name);
                listed.is_some_and(|listed| Arc::ptr_eq(listed, source))
            };
            let (here, elsewhere): (Vec<_>, Vec<_>) =
                sources.into_iter().flatten().partition(is_here);
            found.is_unknown |= elsewhere.iter().any(|source| reads_this_server(source));
            // Nothing is known of the defaults and materialized views that other nodes have.
            let may_have_remains = !elsewhere.is_empty() || has_remains(scoped, next).await;
            found.has_remains |= may_have_remains;
            found.keeps_dictionaries |= may_have_remains && next.engine == "Memory";
            let columns = scoped.catalogue.columns(next, false, Age::AtMost(TTL)).await?;
            for column in &columns.list {
                found.holds_masks |= has_nulls(column)
                    && (may_have_remains || has_unreadable_input(column, &columns.list));
                // ClickHouse casts a column that is declared with another type than its source's.
                found.types.add(next, column);
                let is_cast = found.types.first(&column.name) != Some(column.kind());
                if is_cast || column.is_alias() {
                    found.computed.insert(column.name.clone());
                } else if !is_view {
                    found.stored.insert(column.name.clone());
                }
                if may_have_remains || column.formula().is_some() {
                    found.filled_in.insert(column.name.clone());
                }
            }
            found.is_unknown |= seen.len() > MAX_TABLES;
            pending.extend(here);
        }
        // In `a.b`, where `a` is a column, `b` is a field of it and not the stored column `b`.
        for (alias, qualifier) in std::mem::take(&mut found.qualified) {
            if found.types.first(&qualifier).is_some() || found.types.aliases.contains(&qualifier) {
                found.computed.insert(alias);
            }
        }
        let is_computed = |name| found.computed.contains(name) || found.renamed.contains_key(name);
        found.is_unknown |= found.tested.iter().any(is_computed);
        found.filters_late |= found.has_filter && found.views > 1;
        found.is_unknown |= found.can_fail && found.filters_late;
        Ok(found)
    }

    pub(in crate::policy::rewrite) fn has(&self, column: &str) -> bool {
        self.origin(column).is_some()
    }

    /// Whether no expression that ClickHouse knows of has had a part in the column's values.
    pub(in crate::policy::rewrite) fn is_as_inserted(&self, column: &str) -> bool {
        self.origin(column).is_some_and(|name| !self.filled_in.contains(name))
    }

    /// The name of the stored column that `column` gives as it is.
    fn origin<'a>(&'a self, column: &'a str) -> Option<&'a str> {
        let mut name = column;
        for _ in 0..MAX_RENAMES {
            if self.is_unknown || self.computed.contains(name) {
                break;
            }
            match self.renamed.get(name) {
                Some(inner) => name = inner,
                None => {
                    let is_same_type = |kind| self.types.first(name) == Some(kind);
                    let is_stored = self.stored.contains(name)
                        && self.types.first(column).is_none_or(is_same_type);
                    return is_stored.then_some(name);
                }
            }
        }
        None
    }
}

impl Visit for StoredColumns {
    fn query(&mut self, query: &Query) {
        self.is_unknown |= !query.rest.is_empty();
        self.walk_query(query);
    }

    fn select(&mut self, select: &Select) {
        let names_columns =
            |item: &WithItem| matches!(item, WithItem::Cte(it) if !it.columns.is_empty());
        self.is_unknown |= select.with.items.iter().any(names_columns)
            || select.sources().any(|source| !source.columns.is_empty());
        let has_filter = select.prewhere.is_some() || select.filter.is_some();
        let reads_query = select.sources().any(|it| !matches!(it.relation, Relation::Table(_)));
        self.has_filter |= has_filter;
        self.filters_late |= has_filter && reads_query
            || select.from.len() > 1
            || select.having.is_some()
            || select.qualify.is_some()
            || select.limit_by.is_some()
            || select.limit != Limit::default();
        let joins = select.joins().flat_map(|join| &join.on);
        Conditions(self).exprs(select.prewhere.iter().chain(&select.filter).chain(joins));
        self.walk_select(select);
    }

    fn expr(&mut self, expr: &Expr) {
        self.can_fail |= can_fail(expr);
        if let Expr::Alias(inner, alias) = expr
            && let Expr::Name(Name(parts)) = inner.core()
        {
            self.qualified.extend(parts.iter().rev().skip(1).map(|it| (alias.clone(), it.clone())));
        }
        match expr {
            Expr::Alias(inner, alias) => match inner.core() {
                Expr::Name(name) if name.last() == alias => {}
                Expr::Name(name) if self.renamed.get(alias).is_none_or(|it| it == name.last()) => {
                    self.renamed.insert(alias.clone(), name.last().into());
                    self.types.aliases.insert(alias.clone());
                }
                _ => {
                    self.computed.insert(alias.clone());
                    self.types.aliases.insert(alias.clone());
                }
            },
            Expr::Matcher(matcher) => {
                let changes = |it: &Transformer| {
                    matches!(it, Transformer::Apply { .. } | Transformer::Replace { .. })
                };
                self.is_unknown |= matcher.transformers.iter().any(changes);
            }
            _ => {}
        }
        self.walk_expr(expr);
    }
}

/// Walks a view's own conditions, but not their subqueries, which are walked as queries.
struct Conditions<'a>(&'a mut StoredColumns);

impl Visit for Conditions<'_> {
    fn query(&mut self, _: &Query) {}

    fn expr(&mut self, expr: &Expr) {
        if let Expr::Name(name) = expr {
            self.0.tested.insert(name.last().into());
        }
        self.0.is_unknown |= can_fail(expr);
        self.walk_expr(expr);
    }
}

/// Whether this node, apart from its operands, could fail on one value and not on another.
fn can_fail(expr: &Expr) -> bool {
    use Operator::{Divide, IntegerDivide, Modulo, Multiply};
    match expr {
        Expr::Call(call) => !listed(SAFE_FUNCTIONS, &call.name),
        Expr::Cast(..) | Expr::Binary(_, Multiply | Divide | IntegerDivide | Modulo, _) => true,
        _ => false,
    }
}

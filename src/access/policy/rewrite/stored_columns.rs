//! Tells which columns of a table or view hold stored values as they are.
//!
//! A comparison with any other would make ClickHouse run its expression on an index, where it
//! could fail on a hidden row.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use crate::{
    access::policy::{ScopedCatalogue, VisibleTable},
    db::catalogue::TTL,
    error::Result,
    sql::tree::{visit::Visit, *},
    store::Age,
};

/// How many tables and views are looked through, and how many aliases of aliases.
const MAX_TABLES: usize = 32;
const MAX_RENAMES: usize = 4;

/// It goes by names alone, across all the definitions, so a doubt only costs some pruning.
#[derive(Default)]
pub(super) struct StoredColumns {
    stored: HashSet<String>,
    computed: HashSet<String>,
    /// The name that each alias stands for.
    renamed: HashMap<String, String>,
    /// Whether some definition is unknown, or gives columns their names by position.
    is_unknown: bool,
}

impl StoredColumns {
    pub(super) async fn of(scoped: &ScopedCatalogue, table: &VisibleTable) -> Result<Self> {
        let (mut found, mut pending) = (Self::default(), vec![&table.table]);
        let mut seen = HashSet::new();
        while let Some(next) = pending.pop().filter(|_| !found.is_unknown) {
            if !seen.insert(Arc::as_ptr(next).addr()) {
                continue;
            }
            let sources = table.catalogue.tables.sources(next);
            if next.engine == "View" {
                let tree = next.query().map(|tokens| parse_tokens(&tokens)).filter(Tree::is_whole);
                found.is_unknown |= tree.is_none() || sources.is_none();
                tree.iter().for_each(|tree| found.tree(tree));
            } else {
                let columns = scoped.catalogue.columns(next, false, Age::AtMost(TTL)).await?;
                for column in &columns.list {
                    let is_alias = column.default.starts_with("ALIAS ");
                    let names = if is_alias { &mut found.computed } else { &mut found.stored };
                    names.insert(column.name.clone());
                }
            }
            found.is_unknown |= seen.len() > MAX_TABLES;
            // A shard table may be only on other nodes, and its Distributed table has its columns.
            pending.extend(
                sources
                    .into_iter()
                    .flatten()
                    .filter(|it| !next.is_distributed() || it.engine == "View"),
            );
        }
        Ok(found)
    }

    pub(super) fn has(&self, column: &str) -> bool {
        let mut name = column;
        for _ in 0..MAX_RENAMES {
            if self.is_unknown || self.computed.contains(name) {
                break;
            }
            match self.renamed.get(name) {
                Some(inner) => name = inner,
                None => return self.stored.contains(name),
            }
        }
        false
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
        self.walk_select(select);
    }

    fn expr(&mut self, expr: &Expr) {
        match expr {
            Expr::Alias(inner, alias) => match inner.core() {
                Expr::Name(name) if name.last() == alias => {}
                Expr::Name(name) if self.renamed.get(alias).is_none_or(|it| it == name.last()) => {
                    self.renamed.insert(alias.clone(), name.last().into());
                }
                _ => {
                    self.computed.insert(alias.clone());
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

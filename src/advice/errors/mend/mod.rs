//! Corrects every fault of one kind in a statement's tree, from the tree and the visible columns.
//!
//! Names are read as standard SQL reads them, which is how the authors of such statements meant them.

mod aliases;
mod changes;
mod equivalents;
mod formats;
mod grouping;
mod kinds;
mod names;
mod scope;
mod sets;
mod sources;
pub(super) mod spelling;
#[cfg(test)]
mod tests;
mod types;

use std::collections::HashSet;

use self::scope::{Schema, Scope};
pub(super) use self::{
    changes::Changes,
    scope::{Table, Tables},
};
use super::fault::Fault;
use crate::{
    sql::tree::{
        Expr, ORDERINGS, Query, Select, Source, Tree, WithItem,
        visit::{Visit, VisitMut},
    },
    text::find_word,
};

/// More changes than this are not one plain correction.
const MAX_CHANGES: usize = 500;

/// `quoted` are the names that the statement wrote in double quotes.
pub(super) fn mend(
    tree: &mut Tree,
    fault: Fault,
    complaint: &str,
    tables: &Tables,
    quoted: &HashSet<String>,
    changes: &mut Changes,
) {
    let mut used = Used::default();
    used.tree(tree);
    let columns = tables.values().flat_map(|table| &table.columns);
    let mut mender = Mender {
        nullable: columns.filter(|it| it.kind().is_nullable()).map(|it| &*it.name).collect(),
        fault,
        complaint: complaint.to_lowercase(),
        quoted,
        used,
        schema: Schema::new(tables),
        scopes: Vec::new(),
        place: Place::default(),
        depth: 0,
        changes,
    };
    mender.tree(tree);
    let is_cut_short = mender.schema.is_spent();
    changes.is_open |= is_cut_short || changes.count > MAX_CHANGES;
}

struct Mender<'a> {
    fault: Fault,
    /// In lower case.
    complaint: String,
    quoted: &'a HashSet<String>,
    used: Used,
    /// The names of the tables' Nullable columns.
    nullable: HashSet<&'a str>,
    schema: Schema<'a>,
    /// Of the SELECTs whose names are in force, the innermost last.
    scopes: Vec<Scope>,
    place: Place,
    /// How many SELECTs are open.
    depth: usize,
    changes: &'a mut Changes,
}

/// Where in its SELECT an expression is.
#[derive(Clone, Default)]
struct Place {
    /// In WHERE, ON, GROUP BY or an aggregate's arguments, where no aggregate can be.
    is_per_row: bool,
    /// The alias that it is part of the definition of.
    alias: Option<String>,
}

/// The statement's names, in lower case.
#[derive(Default)]
struct Used {
    columns: HashSet<String>,
    /// With those that come before a dot, and those of the sources.
    all: HashSet<String>,
}

impl Visit for Used {
    fn source(&mut self, source: &Source) {
        self.all.extend(source.qualifier().map(str::to_lowercase));
        self.walk_source(source);
    }

    fn expr(&mut self, expr: &Expr) {
        if let Expr::Name(name) = expr {
            self.columns.insert(name.last().to_lowercase());
            self.all.extend(name.0.iter().map(|part| part.to_lowercase()));
        }
        self.walk_expr(expr);
    }
}

impl Mender<'_> {
    /// Whether the error names this.
    fn blames(&self, name: &str) -> bool {
        find_word(&self.complaint, &name.to_lowercase()).is_some()
    }

    /// The CTEs and the subqueries in FROM, whose columns the rest of the SELECT uses.
    fn inputs(&mut self, select: &mut Select) {
        self.scopes.push(Scope::of_with(select));
        for item in &mut select.with.items {
            if let WithItem::Cte(cte) = item {
                // A recursive CTE reads its own columns.
                self.schema.define(cte);
                self.query(&mut cte.query);
                self.schema.define(cte);
            }
        }
        select.sources_mut().for_each(|source| self.walk_source(source));
        self.scopes.pop();
    }

    fn clauses(&mut self, select: &mut Select) {
        for item in &mut select.with.items {
            if let WithItem::Expr(expr) = item {
                self.expr(expr);
            }
        }
        self.exprs(&mut select.items);
        self.place.is_per_row = true;
        self.walk_from(select);
        self.exprs(select.prewhere.iter_mut().chain(&mut select.filter));
        let mut group = std::mem::take(&mut select.group);
        self.exprs(group.keys.iter_mut().chain(group.sets.iter_mut().flatten()));
        self.place.is_per_row = false;
        let mut order = std::mem::take(&mut select.order);
        for order in &mut order {
            if !self.names_output(&mut order.key) {
                self.walk_order(std::slice::from_mut(order));
            }
        }
        self.walk_later_clauses(select);
        (select.group, select.order) = (group, order);
    }
}

impl VisitMut for Mender<'_> {
    fn query(&mut self, query: &mut Query) {
        self.mend_set(query);
        self.walk_query(query);
    }

    fn select(&mut self, select: &mut Select) {
        let outer = std::mem::take(&mut self.place);
        self.depth += 1;
        self.mend_sources(select);
        self.inputs(select);
        self.scopes.push(self.schema.scope(select));
        self.name_calls(select);
        self.clauses(select);
        self.name_qualified(select);
        self.mend_grouping(select);
        self.name_sources(select);
        self.scopes.pop();
        self.depth -= 1;
        self.place = outer;
    }

    /// [`Mender::inputs`] has been through it.
    fn source(&mut self, _: &mut Source) {}

    fn expr(&mut self, expr: &mut Expr) {
        if self.changes.count > MAX_CHANGES || self.changes.is_open {
            return;
        }
        self.mend_quoted_text(expr);
        self.mend_name(expr);
        self.unhide_column(expr);
        self.translate(expr);
        self.mend_types(expr);
        let outer = self.place.clone();
        match &*expr {
            Expr::Alias(_, alias) => self.place.alias = Some(alias.clone()),
            Expr::Call(call) if ORDERINGS.contains(&&*call.name) => self.changes.is_open = true,
            other => self.place.is_per_row |= other.is_aggregate(),
        }
        stacker::maybe_grow(256 << 10, 2 << 20, || self.walk_expr(expr));
        self.place = outer;
    }
}

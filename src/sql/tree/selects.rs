//! Small questions about a statement's SELECTs and their settings.

use super::{references::is_explain, visit::Visit, *};
use crate::sql::rules::settings::is_on;

impl Tree {
    /// The statement's query, unless it is an EXPLAIN or no query at all.
    pub(crate) fn select_query(&self) -> Option<&Query> {
        match &self.body {
            Body::Query(query) if !is_explain(query) => Some(query),
            _ => None,
        }
    }

    /// Calls `visit` with each SELECT: after its own CTEs, and before its other subqueries.
    pub(crate) fn for_each_select(&self, visit: impl FnMut(&Select)) {
        struct EachSelect<F>(F);
        impl<F: FnMut(&Select)> Visit for EachSelect<F> {
            fn select(&mut self, select: &Select) {
                for item in &select.with.items {
                    match item {
                        WithItem::Cte(cte) => self.query(&cte.query),
                        WithItem::Expr(expr) => self.expr(expr),
                    }
                }
                self.0(select);
                self.exprs(&select.items);
                self.walk_from(select);
                self.walk_clauses(select);
            }
        }
        EachSelect(visit).tree(self);
    }

    /// Whether an expression holds a subquery, which ClickHouse may run while it plans the statement.
    pub(crate) fn has_value_subquery(&self) -> bool {
        struct Search(bool);
        impl Visit for Search {
            fn expr(&mut self, expr: &Expr) {
                let is_set = |set: &Expr| matches!(set.core(), Expr::Name(_) | Expr::Cte(_));
                self.0 |= matches!(expr, Expr::Subquery(_) | Expr::Exists(_))
                    || expr.sets().iter().any(is_set);
                self.walk_expr(expr);
            }
        }
        let mut search = Search(false);
        search.tree(self);
        search.0
    }

    /// Whether the outermost or last SETTINGS clause that names this switch turns it on.
    pub(crate) fn turns_on(&self, name: &str) -> bool {
        let value_in = |settings: &[Setting]| {
            Some(match &settings.iter().rfind(|setting| setting.name == name)?.value {
                Expr::Text(text) => is_on(&String::from_utf8_lossy(text)),
                Expr::Number(digits) => is_on(digits),
                other => *other == Expr::Bool(true),
            })
        };
        let mut inner = None;
        self.for_each_select(|select| inner = value_in(&select.settings).or(inner));
        value_in(self.closing_settings()).or(inner).unwrap_or(false)
    }

    /// The last SETTINGS clause that is outside all brackets.
    pub(crate) fn closing_settings(&self) -> &[Setting] {
        let arms = self.select_query().into_iter().flat_map(Query::arms);
        let of_arms = arms.filter_map(|arm| match arm {
            Arm::Select(select) => Some(&select.settings),
            _ => None,
        });
        let clauses = of_arms.chain([&self.settings]).filter(|clause| !clause.is_empty());
        clauses.last().map_or(&[], Vec::as_slice)
    }
}

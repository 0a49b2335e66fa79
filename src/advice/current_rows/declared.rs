//! The condition by which the team says which of a table's rows count.

use super::views::tests_column;
use crate::{
    policy::{DeclaredRows, TableSchema},
    sql::{
        DeclaredSql,
        definition::expression,
        tree::{Chain, Expr, Operator, Select, Tree, visit::Visit},
    },
    text::clip,
};

/// The most of a condition that a note quotes. The SQL has all of it.
const CONDITION_CHARS: usize = 200;

#[derive(Clone)]
pub(super) struct DeclaredCondition {
    /// The table's name, for a note.
    table: String,
    pub(super) sql: DeclaredSql,
}

impl DeclaredCondition {
    pub(super) fn of(schema: &TableSchema) -> Option<Self> {
        match schema.declared_rows() {
            DeclaredRows::Where(sql) => {
                Some(Self { table: schema.table.short_name(), sql: sql.clone() })
            }
            DeclaredRows::All | DeclaredRows::Hidden => None,
        }
    }

    pub(super) fn note(&self) -> String {
        let condition = clip(&self.sql.text, CONDITION_CHARS);
        format!("The team counts only the rows of `{}` where {condition}.", self.table)
    }

    /// Whether the WHERE of `select` has every part of it already.
    pub(super) fn is_met_by(&self, select: &Select) -> bool {
        let (Some(own), Some(filter)) = (expression(&self.sql.text), &select.filter) else {
            return false;
        };
        let written = parts(filter);
        select.from.len() == 1 && parts(&own).iter().all(|part| written.contains(part))
    }

    /// Whether an alias in `tree` would take the place of one of its columns.
    pub(super) fn is_shadowed_in(&self, tree: &Tree) -> bool {
        let mut aliases = Aliases(Vec::new());
        aliases.tree(tree);
        self.sql.columns.iter().flat_map(|name| name.0.first()).any(|it| aliases.0.contains(it))
    }
}

/// The conditions that AND joins.
fn parts(condition: &Expr) -> Vec<&Expr> {
    match condition.without_brackets() {
        Expr::Chain(Chain::And, all) => all.iter().flat_map(parts).collect(),
        only => vec![only],
    }
}

struct Aliases(Vec<String>);

impl Visit for Aliases {
    fn expr(&mut self, expr: &Expr) {
        if let Expr::Alias(_, alias) = expr {
            self.0.push(alias.clone());
        }
        self.walk_expr(expr);
    }
}

/// Whether the statement filters on a column, compares it or groups by it. Unlike a delete flag, a
/// column of the team's condition may well be summed or sorted by with no thought of the condition.
pub(in crate::advice) fn chooses_rows_by(tree: &Tree, column: &str, other_tables: &[&str]) -> bool {
    use Operator::{Divide, IntegerDivide, Minus, Modulo, Multiply, Plus};
    let is_column = |expr: &Expr| matches!(expr, Expr::Name(name) if name.last() == column);
    let compares_it = |expr: &Expr| match expr {
        Expr::Binary(_, Plus | Minus | Multiply | Divide | Modulo | IntegerDivide, _) => false,
        Expr::Binary(..) | Expr::Test(..) | Expr::Between(_) | Expr::Not(_) => {
            expr.contains(is_column)
        }
        _ => false,
    };
    let mut chooses = false;
    tree.for_each_select(|select| {
        let mut filters = [&select.prewhere, &select.filter, &select.qualify].into_iter().flatten();
        chooses |= filters.any(|it| it.contains(is_column))
            || select.items.iter().chain(&select.having).any(|it| it.contains(compares_it))
            || select.group.keys.iter().any(is_column);
    });
    chooses && tests_column(tree, column, other_tables)
}

pub(super) fn hidden_caveat(schema: &TableSchema) -> Option<String> {
    matches!(schema.declared_rows(), DeclaredRows::Hidden).then(|| {
        format!(
            "The team counts only some rows of `{}`, by a condition on something outside your scope, so the figures may count other rows too. An operator opens what its current_rows names.",
            schema.table.short_name()
        )
    })
}

/// For a view whose SELECT cannot be corrected.
pub(super) fn view_caveat(view: &str) -> String {
    format!(
        "The view `{view}` reads a table of which the team counts only some rows, and the figures may count other rows too."
    )
}

/// The warning for a read of the table that takes in rows which do not count. `is_tested` says
/// whether the query tests a column, and so has made its own choice of rows.
pub(in crate::advice) fn uncounted_rows_warning(
    schema: &TableSchema,
    is_tested: impl Fn(&str) -> bool,
) -> Option<String> {
    let Some(condition) = DeclaredCondition::of(schema) else { return hidden_caveat(schema) };
    (!condition.sql.columns.iter().any(|name| is_tested(name.last())))
        .then(|| format!("{} Add that condition, or the figures take in others.", condition.note()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sql::tree::parse;

    #[test]
    fn to_sum_or_sort_by_a_column_chooses_no_rows() {
        for (sql, chooses) in [
            ("SELECT count() FROM t WHERE a", true),
            ("SELECT countIf(a > 0) FROM t", true),
            ("SELECT a, count() FROM t GROUP BY a", true),
            ("SELECT sum(a * 2) FROM t", false),
            ("SELECT * FROM t ORDER BY a", false),
            ("SELECT t.a FROM t, u WHERE u.a = 1", false),
        ] {
            assert_eq!(chooses_rows_by(&parse(sql), "a", &["u"]), chooses, "{sql}");
        }
    }
}

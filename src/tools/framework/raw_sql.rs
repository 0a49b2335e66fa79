//! Keeps a key without `run_query` from running SQL of its own through another tool.

use crate::{
    call::Call,
    error::{Kind, Result},
    sql::{
        is_revealing_function,
        tree::{visit::Visit, *},
    },
};

/// For a whole SELECT that is given as a tool's source.
pub(in crate::tools) fn check_query(call: &Call) -> Result<()> {
    match call.caller().has_raw_sql() {
        true => Ok(()),
        false => Err(Kind::Forbidden
            .because("`query` needs `run_query` in your scope's allowedTools.")
            .hint("Name a table with `table`.")),
    }
}

/// `tree` is the caller's statement, or a SELECT of their expression.
pub(in crate::tools) fn check_subqueries(call: &Call, tree: impl FnOnce() -> Tree) -> Result<()> {
    if call.caller().has_raw_sql() {
        return Ok(());
    }
    let tree = tree();
    let mut found = Subqueries(false);
    found.tree(&tree);
    if tree.is_whole() && !found.0 {
        return Ok(());
    }
    Err(Kind::Forbidden
        .because("A subquery, a name after IN, a function that reads a dictionary, a table or the server, or syntax that this server does not know needs `run_query` in your scope's allowedTools.")
        .hint("Use only columns, constants and functions of them."))
}

fn reads_table(function: &str) -> bool {
    reads_dictionary(function) || is_revealing_function(function)
}

struct Subqueries(bool);

impl Visit for Subqueries {
    fn source(&mut self, source: &Source) {
        self.0 |=
            matches!(source.relation, Relation::Cte(_) | Relation::Subquery(_) | Relation::View(_));
        self.walk_source(source);
    }

    fn expr(&mut self, expr: &Expr) {
        // After IN, a name may be a table's.
        self.0 |= matches!(expr, Expr::Subquery(_) | Expr::Exists(_) | Expr::Cte(_))
            || matches!(expr, Expr::Call(call) if reads_table(&call.name))
            || expr.sets().iter().any(|set| matches!(set.core(), Expr::Name(_)));
        self.walk_expr(expr);
    }
}

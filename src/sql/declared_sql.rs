//! An expression that the operator wrote about one table, and all that it names.

use super::{
    Caps, is_revealing_function,
    params::Params,
    row_expression::RowExpression,
    select_item,
    tree::{Expr, Name, Query, Reference, parse, visit::Visit},
    validate,
};

#[derive(Debug, Clone)]
pub(crate) struct DeclaredSql {
    /// Printed from its tree, so it has no comment and can stand in brackets anywhere.
    pub(crate) text: String,
    /// The names that can only be the table's own columns.
    pub(crate) columns: Vec<Name>,
    /// The names in its subqueries, and after an IN.
    pub(crate) other_names: Vec<Name>,
    /// The tables, table functions and dictionaries that it may read.
    pub(crate) references: Vec<Reference>,
    /// Whether it calls a function that tells of the server, or names a table or columns by text.
    pub(crate) is_revealing: bool,
}

impl DeclaredSql {
    /// The error completes a sentence that starts with the setting's name.
    pub(crate) fn new(written: &str) -> Result<Self, String> {
        let not_one = |fault: &str| format!("must be one SQL expression, but {fault}");
        let expr = select_item::parse(written).map_err(not_one)?;
        if matches!(expr, Expr::Alias(..)) {
            return Err(not_one("it ends in an alias"));
        }
        let tree = parse(&format!("SELECT {expr}"));
        let select = tree.print_like(written).ok_or_else(|| not_one("its syntax is not known"))?;
        validate(&select, &Params::new(), Caps::INTERNAL)
            .map_err(|error| format!("is refused: {}", error.message))?;
        let mut names = Names::default();
        names.expr(&expr);
        Ok(Self {
            text: select.strip_prefix("SELECT ").unwrap_or(&select).into(),
            columns: names.columns,
            other_names: names.others,
            references: tree.references(),
            is_revealing: names.is_revealing,
        })
    }

    /// In brackets, and with any `alias` of the table before each of its columns.
    pub(crate) fn bracketed(&self, alias: Option<&str>) -> String {
        let is_column =
            |name: &str| self.columns.iter().any(|it| it.0.first().is_some_and(|it| it == name));
        let qualified =
            alias.and_then(|alias| RowExpression::parse(&self.text, alias, is_column).ok());
        qualified.map_or_else(|| format!("({})", self.text), |expression| expression.sql)
    }
}

/// All else follows from the text.
impl std::hash::Hash for DeclaredSql {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.text.hash(state);
    }
}

#[derive(Default)]
struct Names {
    columns: Vec<Name>,
    others: Vec<Name>,
    is_revealing: bool,
    is_in_subquery: bool,
    lambda_parameters: Vec<String>,
    /// The names that stand where a table or a dictionary could.
    sources: Vec<Name>,
}

impl Visit for Names {
    fn query(&mut self, query: &Query) {
        let was_in_subquery = std::mem::replace(&mut self.is_in_subquery, true);
        self.walk_query(query);
        self.is_in_subquery = was_in_subquery;
    }

    fn expr(&mut self, expr: &Expr) {
        let (parameters, sources) = (self.lambda_parameters.len(), self.sources.len());
        let mut operands = Vec::from_iter(expr.sets());
        match expr {
            Expr::Matcher(matcher) => {
                self.is_revealing |= matcher.columns != super::tree::Matched::All
            }
            Expr::Lambda(names, _) => self.lambda_parameters.extend(names.clone()),
            Expr::Call(call) if super::tree::reads_dictionary(&call.name) => {
                operands.extend(call.arguments.first());
            }
            Expr::Call(call) => self.is_revealing |= is_revealing_function(&call.name),
            Expr::Name(name)
                if name.0.iter().take(1).any(|it| self.lambda_parameters.contains(it)) => {}
            Expr::Name(name) if self.is_in_subquery || self.sources.contains(name) => {
                self.others.push(name.clone());
            }
            Expr::Name(name) if !self.columns.contains(name) => self.columns.push(name.clone()),
            _ => {}
        }
        for operand in operands {
            if let Expr::Name(name) = operand.core() {
                self.sources.push(name.clone());
            }
        }
        self.walk_expr(expr);
        self.lambda_parameters.truncate(parameters);
        self.sources.truncate(sources);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn own_columns_are_told_from_other_names() {
        let written = "arrayExists(x -> x = a, b) AND c IN (SELECT id FROM t) AND c IN u -- why";
        let sql = DeclaredSql::new(written).unwrap();
        assert_eq!(sql.columns, [Name::of(["a"]), Name::of(["b"]), Name::of(["c"])]);
        assert_eq!(sql.other_names, [Name::of(["id"]), Name::of(["u"])]);
        assert!(!sql.text.contains("why"));
    }

    #[test]
    fn more_than_one_read_only_expression_is_refused() {
        for text in ["", "a AS b", "a; DROP TABLE t", "a) OR (1", "a IN (SELECT * FROM file('x'))"]
        {
            assert!(DeclaredSql::new(text).is_err(), "{text}");
        }
    }
}

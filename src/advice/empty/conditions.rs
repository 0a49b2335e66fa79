//! Finds the places in a statement where a misspelt text or a wrong time would match nothing.

use std::{collections::HashSet, mem::replace, slice};

use crate::sql::{
    Request,
    params::Params,
    tree::{Expr, Name, Operator, Relation, Select, Source, WithItem, visit::Visit},
    vocabulary::listed,
};

/// Longer texts are not values that one misspells.
const MAX_TEXT_BYTES: usize = 200;
/// Each is looked up in its tables' columns.
const MAX_CONDITIONS: usize = 32;
/// Of one list after IN.
const MAX_LISTED: usize = 8;

/// What a condition looks for in its column.
#[derive(Debug, PartialEq)]
pub(super) enum Sought {
    /// `column = 'text'`, or IN.
    Value(String),
    /// `column['key']`, with the value that it is compared with.
    Key(String, Option<String>),
    /// Any other comparison, which matters if the column is a time.
    Range,
}

pub(super) struct Condition {
    pub(super) column: Name,
    pub(super) sought: Sought,
    /// In a WHERE or PREWHERE, rather than in what is selected.
    pub(super) is_filter: bool,
    /// The tables that the column's qualifier names, or else those of the SELECTs around it.
    pub(super) likely_tables: Vec<Name>,
}

/// Leaves out any on a name that the statement gives as an alias, since that need not be a column.
pub(super) fn of(request: &Request) -> Vec<Condition> {
    let mut walk = ConditionWalk {
        params: &request.params,
        conditions: Vec::new(),
        is_in_filter: false,
        tables_around: Vec::new(),
        tables: Vec::new(),
        aliases: HashSet::new(),
    };
    walk.tree(request.tree());
    let ConditionWalk { mut conditions, tables, aliases, .. } = walk;
    conditions.retain(|it| it.column.single().is_none_or(|name| !aliases.contains(name)));
    for condition in &mut conditions {
        if let Some(qualifier) = condition.column.qualifier() {
            let named = tables.iter().filter(|(its_qualifier, _)| its_qualifier == qualifier);
            condition.likely_tables = named.map(|(_, table)| table.clone()).collect();
        }
    }
    conditions
}

struct ConditionWalk<'a> {
    params: &'a Params,
    conditions: Vec<Condition>,
    is_in_filter: bool,
    tables_around: Vec<Name>,
    /// Every table, after its qualifier.
    tables: Vec<(String, Name)>,
    aliases: HashSet<String>,
}

impl Visit for ConditionWalk<'_> {
    fn select(&mut self, select: &Select) {
        let outer_tables = self.tables_around.len();
        self.tables_around.extend(select.sources().filter_map(table_name).cloned());
        for item in &select.with.items {
            match item {
                WithItem::Cte(cte) => self.query(&cte.query),
                WithItem::Expr(expr) => self.expr(expr),
            }
        }
        self.exprs(&select.items);
        self.walk_from(select);
        let was_in_filter = replace(&mut self.is_in_filter, true);
        self.exprs(select.prewhere.iter().chain(&select.filter));
        self.is_in_filter = was_in_filter;
        self.walk_later_clauses(select);
        self.tables_around.truncate(outer_tables);
    }

    fn source(&mut self, source: &Source) {
        if let Some((qualifier, table)) = source.qualifier().zip(table_name(source)) {
            self.tables.push((qualifier.into(), table.clone()));
        }
        self.walk_source(source);
    }

    fn expr(&mut self, expr: &Expr) {
        match expr {
            Expr::Alias(_, alias) => {
                self.aliases.insert(alias.clone());
            }
            Expr::Binary(left, operator, right) => {
                let values = self.equal_texts(*operator, right);
                // Walking on would find the key again, without its value.
                if let Expr::Index(map, key) = &**left
                    && self.add_key(map, key, values.first().cloned())
                {
                    return self.expr(right);
                }
                self.add_comparison(left, *operator, right, values);
            }
            Expr::Between(between) if !between.is_negated => self.add_range(&between.value),
            Expr::Index(map, key) => {
                self.add_key(map, key, None);
            }
            Expr::Call(call) if listed(&["mapContains", "mapContainsKey", "has"], &call.name) => {
                if let [map, key] = &call.arguments[..] {
                    self.add_key(map, key, None);
                }
            }
            _ => {}
        }
        self.walk_expr(expr);
    }
}

impl ConditionWalk<'_> {
    /// Says whether `column` is a name, as only those are added.
    fn add(&mut self, column: &Expr, sought: Sought) -> bool {
        let Expr::Name(column) = column else { return false };
        if self.conditions.len() < MAX_CONDITIONS {
            self.conditions.push(Condition {
                column: column.clone(),
                sought,
                is_filter: self.is_in_filter,
                likely_tables: self.tables_around.clone(),
            });
        }
        true
    }

    fn add_key(&mut self, map: &Expr, key: &Expr, value: Option<String>) -> bool {
        self.text(key).is_some_and(|key| self.add(map, Sought::Key(key, value)))
    }

    /// `values` are the texts on the right that the left must equal.
    fn add_comparison(
        &mut self,
        left: &Expr,
        operator: Operator,
        right: &Expr,
        values: Vec<String>,
    ) {
        use Operator::*;
        for value in values {
            self.add(left, Sought::Value(value));
        }
        if let Some(value) = self.text(left).filter(|_| operator == Equal) {
            self.add(right, Sought::Value(value));
        }
        // `toDate(ts) = today()` asks for a range of `ts`.
        if matches!(operator, Less | LessOrEqual | Greater | GreaterOrEqual)
            || operator == Equal && matches!(left, Expr::Call(_) | Expr::Brackets(_))
        {
            self.add_range(left);
        }
    }

    /// The column may be the one argument of a function, or the last operand as in `now() - ts`.
    fn add_range(&mut self, compared: &Expr) {
        let column = match compared {
            Expr::Binary(_, _, last) => return self.add_range(last),
            Expr::Call(call) if call.arguments.len() == 1 => &call.arguments[0],
            other => other.without_brackets(),
        };
        self.add(column, Sought::Range);
    }

    /// The texts after an `=` or IN.
    fn equal_texts(&self, operator: Operator, right: &Expr) -> Vec<String> {
        let items = match (operator, right) {
            (Operator::Equal, _) => slice::from_ref(right),
            (Operator::In { is_negated: false, .. }, Expr::Brackets(only)) => {
                slice::from_ref(&**only)
            }
            (Operator::In { is_negated: false, .. }, Expr::Tuple(all) | Expr::Array(all)) => all,
            _ => &[],
        };
        items.iter().take(MAX_LISTED).filter_map(|item| self.text(item)).collect()
    }

    /// A string that is written out, or given as a parameter.
    fn text(&self, expr: &Expr) -> Option<String> {
        let text = match expr {
            Expr::Text(bytes) => str::from_utf8(bytes).ok()?,
            Expr::Parameter(name, _) => self.params.get(name)?.as_str()?,
            _ => return None,
        };
        (1..=MAX_TEXT_BYTES).contains(&text.len()).then(|| text.into())
    }
}

fn table_name(source: &Source) -> Option<&Name> {
    match &source.relation {
        Relation::Table(name) => Some(name),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn conditions(sql: &str) -> Vec<Condition> {
        of(&Request::plain(sql.into()).unwrap())
    }

    #[test]
    fn each_comparison_says_what_it_looks_for() {
        let value = |text: &str| Sought::Value(text.into());
        for (filter, expected) in [
            ("'x' = a", vec![value("x")]),
            ("a IN ('x', 'y' || 'z', 'w')", vec![value("x"), value("w")]),
            ("a NOT IN ('x') AND a != 'x'", vec![]),
            ("a['k'] = 'x'", vec![Sought::Key("k".into(), Some("x".into()))]),
            ("mapContains(a, 'k')", vec![Sought::Key("k".into(), None)]),
            ("toDate(a) = today() AND now() - a < 5", vec![Sought::Range, Sought::Range]),
        ] {
            let found = conditions(&format!("SELECT 1 FROM t WHERE {filter}"));
            assert!(found.iter().all(|it| it.is_filter && it.column.last() == "a"), "{filter}");
            assert_eq!(Vec::from_iter(found.into_iter().map(|it| it.sought)), expected, "{filter}");
        }
    }

    #[test]
    fn a_qualifier_picks_the_table_and_an_alias_is_no_column() {
        let found = conditions("SELECT o.a = 'x', lower(b) AS b FROM t, u AS o WHERE b = 'y'");
        let [only] = &found[..] else { panic!("{} conditions were found.", found.len()) };
        assert!(!only.is_filter);
        assert_eq!(only.likely_tables, [Name::of(["u"])]);
    }
}

//! The skip indexes and projections that would spare a query its full scan.

use crate::{
    catalogue::TTL,
    policy::{ScopedCatalogue, VisibleTable, discovery},
    sql::{
        tree::{Expr, Operator, Query, Tree, visit::Visit},
        vocabulary::listed,
    },
    store::Age,
    text::{clip, find_word},
};

/// How many indexes, projections or columns one sentence names.
const MOST_NAMED: usize = 4;
const TEXT_CHARS: usize = 120;
/// Each filtered name is checked against those before it.
const MOST_FILTERED: usize = 64;

/// Those that the table has, the likeliest first, and what could be added for the query's filter.
pub(crate) async fn shortcuts(
    catalogue: &ScopedCatalogue,
    table: &VisibleTable,
    query: &Tree,
) -> Option<String> {
    let schema = discovery::schema(catalogue, table, Age::AtMost(TTL)).await.ok()?;
    let mut layout = discovery::layout(catalogue, &schema).await.ok()?;
    let mut filtered = filtered_names(query);
    filtered.retain(|(name, _)| schema.columns.iter().any(|column| column.name == *name));
    let is_filtered = |text: &str| filtered.iter().any(|(name, _)| find_word(text, name).is_some());
    layout.indexes.sort_by_key(|index| !is_filtered(&index.expression));
    layout.projections.sort_by_key(|projection| !is_filtered(&projection.query));

    let mut sentences = Vec::new();
    for index in layout.indexes.iter().take(MOST_NAMED) {
        sentences.push(format!(
            "The skip index `{}` serves {} on {}.",
            index.name,
            served_by(&index.kind),
            clip(&index.expression, TEXT_CHARS)
        ));
    }
    for projection in layout.projections.iter().take(MOST_NAMED) {
        sentences.push(format!(
            "The projection `{}` serves a query that needs no more than: {}.",
            projection.name,
            clip(&projection.query, TEXT_CHARS)
        ));
    }
    let keys = [&schema.sorting_key, &schema.partition_key].into_iter();
    let covered: Vec<_> = keys.chain(layout.indexes.iter().map(|it| &it.expression)).collect();
    filtered.retain(|(name, _)| covered.iter().all(|text| find_word(text, name).is_none()));
    let additions = filtered.iter().take(MOST_NAMED);
    let additions: Vec<_> =
        additions.map(|(name, kind)| format!("{kind} skip index on `{name}`")).collect();
    if !additions.is_empty() {
        sentences.push(format!(
            "For this filter, the table's owner could add {}, or a projection ordered by that column.",
            additions.join(" or ")
        ));
    }
    (!sentences.is_empty()).then(|| sentences.join(" "))
}

fn served_by(kind: &str) -> &'static str {
    match kind.split('(').next().unwrap_or_default() {
        "minmax" => "a range or =",
        "bloom_filter" => "=, IN or has()",
        "tokenbf_v1" | "text" | "full_text" | "inverted" => "hasToken() or =",
        "ngrambf_v1" => "a case-sensitive LIKE or =",
        "vector_similarity" => "ORDER BY a distance with LIMIT",
        _ => "a filter",
    }
}

/// Each name that a WHERE or PREWHERE compares, once, with the kind of index for that comparison.
fn filtered_names(tree: &Tree) -> Vec<(String, &'static str)> {
    let mut names = FilteredNames(Vec::new());
    tree.for_each_select(|select| names.exprs(select.prewhere.iter().chain(&select.filter)));
    names.0
}

struct FilteredNames(Vec<(String, &'static str)>);

impl Visit for FilteredNames {
    /// A subquery's own filter is visited by itself.
    fn query(&mut self, _: &Query) {}

    fn expr(&mut self, expr: &Expr) {
        if let Some((Expr::Name(name), kind)) = index_for(expr)
            && self.0.len() < MOST_FILTERED
            && self.0.iter().all(|(known, _)| known != name.last())
        {
            self.0.push((name.last().into(), kind));
        }
        self.walk_expr(expr);
    }
}

/// The operand that a skip index on it would help `expr` with, and the kind of that index.
fn index_for(expr: &Expr) -> Option<(&Expr, &'static str)> {
    use Operator::*;
    Some(match expr {
        Expr::Binary(left, Equal | In { is_negated: false, .. }, _) | Expr::Index(left, _) => {
            (left, "a bloom_filter")
        }
        Expr::Binary(left, Less | LessOrEqual | Greater | GreaterOrEqual, _) => (left, "a minmax"),
        Expr::Between(between) if !between.is_negated => (&between.value, "a minmax"),
        Expr::Binary(left, Like { is_negated: false, ignores_case: false }, _) => {
            (left, "an ngrambf_v1")
        }
        Expr::Call(call) if listed(&["has", "hasAny", "mapContains"], &call.name) => {
            (call.arguments.first()?, "a bloom_filter")
        }
        Expr::Call(call) if listed(&["hasToken"], &call.name) => {
            (call.arguments.first()?, "a tokenbf_v1")
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sql::tree::parse;

    #[test]
    fn each_filtered_name_gets_the_index_for_its_first_comparison() {
        let tree = parse(
            "SELECT a = 1 FROM t PREWHERE t.b > 1 WHERE b = 2 AND c LIKE '%x' AND hasToken(d, 'x') AND e['k'] != '' AND f NOT IN (1) HAVING g = 1",
        );
        let expected = [
            ("b", "a minmax"),
            ("c", "an ngrambf_v1"),
            ("d", "a tokenbf_v1"),
            ("e", "a bloom_filter"),
        ];
        assert_eq!(filtered_names(&tree), expected.map(|(name, kind)| (name.to_owned(), kind)));
    }
}

//! The skip indexes and projections that would spare a query its full scan.

use crate::{
    catalogue::TTL,
    policy::{ScopedCatalogue, VisibleTable},
    sql::tokens::Tokens,
    store::Age,
    text::{clip, find_word},
};

/// How many indexes, projections or columns one sentence names.
const MOST_NAMED: usize = 4;
const TEXT_CHARS: usize = 120;
const AFTER_FILTER: &[&str] =
    &["GROUP", "ORDER", "LIMIT", "HAVING", "SETTINGS", "UNION", "SELECT", "WINDOW", "QUALIFY"];

/// Those that the table has, the likeliest first, and what could be added for the query's filter.
pub(crate) async fn shortcuts(
    catalogue: &ScopedCatalogue,
    table: &VisibleTable,
    query: &Tokens<'_>,
) -> Option<String> {
    let schema = catalogue.schema(table, Age::AtMost(TTL)).await.ok()?;
    let mut layout = catalogue.layout(&schema).await.ok()?;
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
fn filtered_names(tokens: &Tokens) -> Vec<(String, &'static str)> {
    /// Each name is checked against those before it.
    const MOST_NAMES: usize = 64;
    let (mut names, mut is_in_filter) = (Vec::<(String, _)>::new(), false);
    for at in 0..tokens.len() {
        is_in_filter = tokens.is_any(at, &["WHERE", "PREWHERE"])
            || is_in_filter && !tokens.is_any(at, AFTER_FILTER);
        if !is_in_filter || !tokens.is_name(at) || names.len() == MOST_NAMES {
            continue;
        }
        let is_argument_of =
            |functions| tokens.follows(at, &["("]) && tokens.follows(at - 1, functions);
        let kind = match () {
            _ if tokens.is_any(at + 1, &["=", "==", "IN", "["]) => "a bloom_filter",
            _ if is_argument_of(&["has", "hasAny", "mapContains"]) => "a bloom_filter",
            _ if tokens.is_any(at + 1, &["<", "<=", ">", ">=", "BETWEEN"]) => "a minmax",
            _ if tokens.is(at + 1, "LIKE") => "an ngrambf_v1",
            _ if is_argument_of(&["hasToken"]) => "a tokenbf_v1",
            _ => continue,
        };
        let name = tokens.value(at).into_owned();
        if names.iter().all(|(known, _)| *known != name) {
            names.push((name, kind));
        }
    }
    names
}

//! Which rows a result is of: its source, its filters and its time zone.

use serde_json::Value;

use super::reader::Reader;
use crate::{
    sql::{
        params::Params,
        tree::{Arm, Chain, Expr, Query, Relation, Tree, visit::VisitMut},
    },
    text::clip,
};

const MAX_FILTERS: usize = 8;
const FILTER_CHARS: usize = 120;

#[derive(Debug, Clone, Default)]
pub(crate) struct Context {
    /// The tables, or a defined tool's name.
    pub(crate) source: String,
    /// Such as `last 7d`.
    pub(crate) period: Option<String>,
    pub(crate) filters: Vec<String>,
    /// For times whose type names none, and for dates that were made from times.
    pub(crate) zone: Option<String>,
}

impl Context {
    pub(crate) fn of(tree: &Tree, params: &Params) -> Self {
        let mut tables: Vec<String> = Vec::new();
        tree.for_each_select(|select| {
            for source in select.sources() {
                if let Relation::Table(name) = &source.relation
                    && tables.len() <= MAX_FILTERS
                    && !tables.iter().any(|it| it == name.last())
                {
                    tables.push(clip(name.last(), FILTER_CHARS).into());
                }
            }
        });
        let filters = tree.select_query().map(|it| filters(&Reader::new(it), it, params, 0));
        Self { source: tables.join(", "), filters: filters.unwrap_or_default(), ..Self::default() }
    }

    /// `zone` is that of the times that are shown, if their type names one.
    pub(in crate::output::chart) fn written(&self, zone: Option<&str>) -> String {
        let shown = self.filters.iter().take(MAX_FILTERS).map(|it| clip(it, FILTER_CHARS));
        let mut filters: Vec<_> = shown.map(String::from).collect();
        let more = self.filters.len() - filters.len();
        filters.extend((more > 0).then(|| format!("{more} more conditions")));
        let parts = [
            Some(self.source.clone()).filter(|it| !it.is_empty()),
            self.period.clone(),
            (!filters.is_empty()).then(|| format!("where {}", filters.join(" and "))),
            zone.or(self.zone.as_deref()).map(|zone| format!("time zone {zone}")),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
    }
}

/// The conditions that all of a query's rows meet, from the innermost SELECT outwards.
fn filters<'a>(
    reader: &Reader<'a>,
    query: &'a Query,
    params: &Params,
    depth: usize,
) -> Vec<String> {
    let Some(select) = query.first_select().filter(|_| reader.step(depth)) else {
        return Vec::new();
    };
    let inner = reader.inner(select);
    let mut all: Vec<String> = Vec::new();
    for (name, query) in &inner {
        let own = filters(reader, query, params, depth + 1);
        // Each side of a join may be of other rows, such as this month's and last month's.
        all.extend(match name.filter(|_| select.sources().count() > 1 && !own.is_empty()) {
            Some(name) => vec![format!("{name} has ({})", own.join(" and "))],
            None => own,
        });
    }
    let clauses = [&select.prewhere, &select.filter, &select.having, &select.qualify];
    all.extend(clauses.into_iter().flatten().flat_map(conditions).map(|it| written(it, params)));
    for (_, arm) in &query.rest {
        let Arm::Select(other) = arm else { return Vec::new() };
        let own: Vec<_> =
            other.filter.iter().flat_map(conditions).map(|it| written(it, params)).collect();
        all.retain(|condition| own.contains(condition));
    }
    all.dedup();
    all.truncate(10 * MAX_FILTERS);
    all
}

fn conditions(expr: &Expr) -> &[Expr] {
    match expr.without_brackets() {
        Expr::Chain(Chain::And, operands) => operands,
        _ => std::slice::from_ref(expr),
    }
}

fn written(condition: &Expr, params: &Params) -> String {
    struct Filling<'a>(&'a Params);
    impl VisitMut for Filling<'_> {
        fn expr(&mut self, expr: &mut Expr) {
            match expr {
                Expr::Parameter(name, _) => match self.0.get(name) {
                    Some(Value::String(text)) => *expr = Expr::text(&clip(text, FILTER_CHARS)),
                    Some(Value::Array(items)) if items.len() > FILTER_CHARS => {}
                    Some(value) => *expr = Expr::number(clip(&value.to_string(), FILTER_CHARS)),
                    None => {}
                },
                _ => self.walk_expr(expr),
            }
        }
    }
    let mut condition = condition.clone();
    Filling(params).expr(&mut condition);
    match condition {
        Expr::Chain(Chain::Or, _) => format!("({})", condition.readable()),
        _ => condition.readable(),
    }
}

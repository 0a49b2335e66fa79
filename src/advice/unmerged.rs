//! Warns when a query can count rows that a merge would have combined, or that are marked as deleted.

use super::{
    current_rows::{deleted_rows_warning, tests_column},
    mentions::{Mentions, PATIENCE, known, table_of},
};
use crate::{
    call::Call,
    catalogue::{
        MAX_PROXY_DEPTH,
        engines::{Merging, UNKNOWN_SHARDS},
        is_system_database,
    },
    policy::{TableSchema, VisibleTable, discovery},
    sql::{
        Request,
        tree::{Expr, Select, Source, Tree, visit::Visit},
        vocabulary::listed,
    },
    store::Age,
};

/// Each judgement reads its whole SELECT, so past this many mentions the rest go unjudged.
const MAX_JUDGED: usize = 32;
/// How the names begin of the aggregates that every extra row changes.
const STATISTICS: &[&str] =
    &["count", "avg", "median", "quantile", "stddev", "var", "topk", "grouparray"];

pub(crate) async fn unmerged_rows(call: &Call, request: &Request) -> Vec<String> {
    let tree = request.tree();
    let mentions = Mentions::of(tree, call.default_database());
    let mut names = mentions.names();
    names.retain(|(database, _)| !is_system_database(database));
    if names.is_empty() || tree.select_query().is_none() {
        return Vec::new();
    }
    let mut tables = known(call, &names).await;
    tables.retain(|table| {
        table.engine() == "View" || table.merging().is_some() || table.has_unknown_shards()
    });
    let schemas = schemas(call, &tables).await;
    let is_all_final = tree.turns_on("final");
    let mut warnings = Vec::new();
    let mut judged = 0;
    tree.for_each_select(|select| {
        for source in select.sources() {
            let name = table_of(source, call.default_database());
            let table = tables.iter().find(|table| name == Some((table.database(), table.name())));
            if let Some(table) = table.filter(|_| judged < MAX_JUDGED) {
                judged += 1;
                let unmerged =
                    warning(select, source, table, MAX_PROXY_DEPTH).filter(|_| !is_all_final);
                let others = select.sources().filter(|it| *it != source);
                let others: Vec<_> = others.filter_map(Source::qualifier).collect();
                let is_tested = |column: &str| tests_column(tree, column, &others);
                let deleted = deleted_rows(table, &schemas, &is_tested, MAX_PROXY_DEPTH);
                for new in unmerged.into_iter().chain(deleted) {
                    if !warnings.contains(&new) {
                        warnings.push(new);
                    }
                }
            }
        }
    });
    warnings
}

/// Those of the merging tables among `tables` and beneath their views, as far as time allows.
async fn schemas(call: &Call, tables: &[VisibleTable]) -> Vec<TableSchema> {
    let mut schemas = Vec::new();
    let mut pending = tables.to_vec();
    let load = async {
        for _ in 0..MAX_JUDGED {
            let Some(table) = pending.pop() else { break };
            if table.merging().is_some() {
                schemas.extend(discovery::schema(&call.catalogue(), &table, Age::Any).await);
            } else if let Some((_, sources)) = read_by_view(&table) {
                pending.extend(sources);
            }
        }
    };
    tokio::time::timeout(call.time_to_spare(PATIENCE), load).await.ok();
    schemas
}

/// A view's SELECT and the tables that it reads, if the caller may know them.
fn read_by_view(view: &VisibleTable) -> Option<(Tree, Vec<VisibleTable>)> {
    let tree = view.query().filter(|_| view.engine() == "View")?.parse()?;
    let mentions = Mentions::of(&tree, view.database());
    let names = mentions.names().into_iter();
    let sources = names.filter_map(|(database, name)| view.source(database, name)).collect();
    Some((tree, sources))
}

/// The warning for a read of `table` that takes in deleted rows, if no view on the way tests the flag.
fn deleted_rows(
    table: &VisibleTable,
    schemas: &[TableSchema],
    is_tested: &dyn Fn(&str) -> bool,
    depth: usize,
) -> Option<String> {
    if let Some(schema) = schemas.iter().find(|it| it.table.quoted() == table.quoted()) {
        return deleted_rows_warning(schema, is_tested);
    }
    let depth = depth.checked_sub(1).filter(|_| schemas.iter().any(has_delete_flag))?;
    let (tree, sources) = read_by_view(table)?;
    let is_tested = |column: &str| is_tested(column) || tests_column(&tree, column, &[]);
    let inner = sources.iter().find_map(|it| deleted_rows(it, schemas, &is_tested, depth))?;
    Some(format!("The view `{}` passes on deleted rows. {inner}", table.short_name()))
}

fn has_delete_flag(schema: &TableSchema) -> bool {
    deleted_rows_warning(schema, |_| false).is_some()
}

/// The warning for any read of `table`, if it is a view that passes on unmerged rows.
pub(crate) fn unmerged_view(table: &VisibleTable) -> Option<String> {
    (table.engine() == "View").then(|| of_view(table, MAX_PROXY_DEPTH))?
}

/// `source` is where `select` reads `table`.
fn warning(select: &Select, source: &Source, table: &VisibleTable, depth: usize) -> Option<String> {
    if table.engine() == "View" {
        return of_view(table, depth);
    }
    if source.is_final {
        return None;
    }
    if table.has_unknown_shards() {
        return Some(format!("`{}` {UNKNOWN_SHARDS}", table.short_name()));
    }
    let merging = table.merging()?;
    let is_safe = handles_unmerged(select, merging, &table.sign_column_test());
    (!is_safe).then(|| format!("`{}` {}", table.short_name(), merging.caveat()))
}

/// FINAL on a view does not reach its tables, so what counts is how the view reads them.
fn of_view(view: &VisibleTable, depth: usize) -> Option<String> {
    let depth = depth.checked_sub(1)?;
    let tree = view.query()?.parse()?;
    if tree.turns_on("final") {
        return None;
    }
    let mut inner = None;
    tree.for_each_select(|select| {
        if inner.is_none() {
            inner = select.sources().find_map(|source| {
                let (database, name) = table_of(source, view.database())?;
                warning(select, source, &view.source(database, name)?, depth)
            });
        }
    });
    let inner = inner?;
    let name = view.short_name();
    Some(format!("The view `{name}` reads without FINAL, so query its table instead. {inner}"))
}

/// Whether the SELECT uses one of the idioms that are right without FINAL.
pub(super) fn handles_unmerged(
    select: &Select,
    merging: Merging,
    is_sign: &dyn Fn(&str) -> bool,
) -> bool {
    let mut idioms =
        Idioms { is_sign, calls: Vec::new(), keeps_one_each: false, has_unsigned_sum: false };
    idioms.select(select);
    let Idioms { calls, keeps_one_each, has_unsigned_sum, .. } = idioms;
    let uses = |functions: &[&str]| {
        let mut stems = calls.iter().map(|it| it.trim_end_matches("if").trim_end_matches("ornull"));
        stems.any(|stem| functions.contains(&stem))
    };
    let merges = |call: &String| call.ends_with("merge") || call.ends_with("mergeif");
    let is_statistic = |call: &String| STATISTICS.iter().any(|start| call.starts_with(start));
    if calls.iter().any(|call| is_statistic(call) && !merges(call)) {
        return false;
    }
    match merging {
        Merging::Replacing => (keeps_one_each || uses(&["argmax"])) && !uses(&["sum"]),
        Merging::Collapsing => uses(&["sum"]) && !has_unsigned_sum,
        Merging::Summing => uses(&["sum", "summap"]) && !uses(&["min", "max"]),
        Merging::Aggregating => calls.iter().any(merges) || uses(&["sum", "min", "max"]),
        Merging::Coalescing | Merging::Unspecified => false,
    }
}

/// What a SELECT and its subqueries do with their rows.
struct Idioms<'a> {
    is_sign: &'a dyn Fn(&str) -> bool,
    /// The functions that they call, in lower case.
    calls: Vec<String>,
    /// Whether one has `LIMIT 1 BY`.
    keeps_one_each: bool,
    /// Whether a sum leaves out the table's sign column.
    has_unsigned_sum: bool,
}

impl Visit for Idioms<'_> {
    fn select(&mut self, select: &Select) {
        let count = select.limit_by.as_ref().and_then(|(limit, _)| limit.count.as_ref());
        self.keeps_one_each |= matches!(count, Some(Expr::Number(digits)) if digits == "1");
        self.walk_select(select);
    }

    fn expr(&mut self, expr: &Expr) {
        if let Expr::Call(call) = expr {
            let is_sign = |it: &Expr| matches!(it, Expr::Name(name) if (self.is_sign)(name.last()));
            self.has_unsigned_sum |= listed(&["sum", "sumIf"], &call.name)
                && !call.arguments.iter().any(|argument| argument.contains(is_sign));
            self.calls.push(call.name.to_ascii_lowercase());
        }
        self.walk_expr(expr);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sql::tree::parse;

    #[test]
    fn each_engine_has_its_own_safe_idioms() {
        for (merging, sql, is_safe) in [
            (Merging::Replacing, "SELECT argMax(v, at) FROM t GROUP BY k", true),
            (Merging::Replacing, "SELECT * FROM t ORDER BY at DESC LIMIT 1 BY k", true),
            (Merging::Replacing, "SELECT argMax(v, at), count() FROM t GROUP BY k", false),
            (Merging::Collapsing, "SELECT sum(v * t.sign) FROM t", true),
            (Merging::Collapsing, "SELECT sum(v * sign), sumIf(v, k = 1) FROM t", false),
            (Merging::Summing, "SELECT sumIf(v, k = 1) FROM t", true),
            (Merging::Summing, "SELECT sum(v), max(v) FROM t", false),
            (Merging::Aggregating, "SELECT countMerge(v) FROM t", true),
            (Merging::Aggregating, "SELECT count() FROM t", false),
        ] {
            let tree = parse(sql);
            let select = tree.select_query().unwrap().only_select().unwrap();
            assert_eq!(handles_unmerged(select, merging, &|name| name == "sign"), is_safe, "{sql}");
        }
    }
}

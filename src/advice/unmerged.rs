//! Warns when a query can count rows that a merge would have combined, that are marked as deleted,
//! or that the team does not count.

use std::collections::{BTreeMap, HashMap};

use super::{
    current_rows::{
        CurrentRows, KeptRows, chooses_rows_by, deleted_rows_warning, tests_column,
        uncounted_rows_warning,
    },
    findings::{Finding, Findings},
    fix::Edit,
    mentions::{Mentions, PATIENCE, known, patiently, table_of},
};
use crate::{
    call::Call,
    catalogue::{
        MAX_PROXY_DEPTH,
        engines::{Merging, UNKNOWN_SHARDS},
        is_system_database,
    },
    error::Result,
    note::Note,
    policy::{TableSchema, VisibleTable, discovery},
    sql::{
        Request,
        tree::{Expr, Query, Select, Source, Tree, visit::Visit},
        vocabulary::listed,
    },
    store::Age,
};

/// Each judgement reads its whole SELECT, so past this many mentions the rest go unjudged.
const MAX_JUDGED: usize = 32;
/// How the names begin of the aggregates that every extra row changes.
const STATISTICS: &[&str] =
    &["count", "avg", "median", "quantile", "stddev", "var", "topk", "grouparray"];

const CHECK: &str = "old versions of rows, or deleted ones";
const DECLARED: &str = "rows that the team does not count";

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Warnings,
    Fix,
    /// The server's own figures rest on the correction, so it may take the call's whole time.
    Figures,
}

/// The warnings alone, for a statement that has not run.
pub(crate) async fn unmerged_rows(call: &Call, request: &Request) -> Vec<Note> {
    let mut findings = Findings::default();
    check(call, request, false, &mut findings).await;
    findings.into_notes()
}

/// A statement on only the current rows of its tables.
#[derive(Default)]
pub(crate) struct Correction {
    /// `None` unless it differs and can be written.
    pub(crate) sql: Option<String>,
    /// A note for each of the team's conditions that `sql` adds.
    pub(crate) declared: Vec<String>,
    /// Why other rows may be read all the same.
    pub(crate) caveats: Vec<String>,
}

pub(crate) async fn on_current_rows(call: &Call, request: &Request) -> Result<Correction> {
    let mut findings = Findings::default();
    match judge_sources(call, request, Purpose::Figures, &mut findings).await {
        Ok(()) => {}
        // A slow moment must not turn the figures into those of stale rows.
        Err(error) if error.may_pass() => return Err(error),
        Err(error) => findings.failed(CHECK, &error),
    }
    let sql = super::fix::corrected(request, findings.found.iter().flat_map(|it| &it.edits));
    let declared = findings.found.extract_if(.., |it| it.rule == Some(DECLARED));
    let declared = declared.map(|finding| finding.note.to_string()).collect();
    findings.found.retain(|finding| finding.edits.is_empty());
    let caveats = findings.into_notes().iter().map(Note::to_string).collect();
    Ok(Correction { sql, declared, caveats })
}

pub(super) async fn check(
    call: &Call,
    request: &Request,
    offers_fix: bool,
    findings: &mut Findings,
) {
    let purpose = if offers_fix { Purpose::Fix } else { Purpose::Warnings };
    if let Err(error) = judge_sources(call, request, purpose, findings).await {
        findings.failed(CHECK, &error);
    }
}

async fn judge_sources(
    call: &Call,
    request: &Request,
    purpose: Purpose,
    findings: &mut Findings,
) -> Result<()> {
    let tree = request.tree();
    let mentions = Mentions::of(tree, call.default_database());
    let mut names = mentions.names();
    names.retain(|(database, _)| !is_system_database(database));
    if names.is_empty() || tree.select_query().is_none() {
        return Ok(());
    }
    let mut tables = known(call, &names).await?;
    tables.retain(|table| {
        table.engine() == "View"
            || table.merging().is_some()
            || table.has_unknown_shards()
            || table.has_declared_rows()
    });
    if tables.is_empty() {
        return Ok(());
    }
    let schemas = Box::pin(patiently(call, schemas(call, &tables))).await?;
    let for_each_read = |visit: &mut dyn FnMut(Read)| {
        let mut count = 0;
        tree.for_each_select(|select| {
            for source in select.sources() {
                let name = table_of(source, call.default_database());
                let table = tables.iter().find(|it| name == Some((it.database(), it.name())));
                count += usize::from(table.is_some());
                if let Some(table) = table.filter(|_| count <= MAX_JUDGED) {
                    visit(Read { tree, select, source, table, schemas: &schemas, purpose });
                }
            }
        });
        count
    };
    let mut to_correct = BTreeMap::new();
    let count = for_each_read(&mut |read| {
        if purpose != Purpose::Warnings && (read.may_outlast_final() || !read.warnings().is_empty())
        {
            to_correct.insert(read.table.quoted(), read.table.clone());
        }
    });
    if count > MAX_JUDGED {
        findings.skipped(CHECK);
    }
    let mut current = HashMap::new();
    for (name, table) in to_correct {
        match Box::pin(current_rows(call, purpose, &table)).await {
            Ok(rows) => current.extend([(name, rows)]),
            Err(error) if purpose == Purpose::Figures && error.may_pass() => return Err(error),
            Err(error) => findings.failed(CHECK, &error),
        }
    }
    for_each_read(&mut |read| {
        findings.found.extend(read.findings(current.get(&read.table.quoted())))
    });
    Ok(())
}

async fn current_rows(
    call: &Call,
    purpose: Purpose,
    table: &VisibleTable,
) -> Result<(CurrentRows, TableSchema)> {
    let schema = patiently(call, schema_of(call, table)).await?;
    let brief = (purpose != Purpose::Figures).then(|| call.with_time_limit(PATIENCE));
    let mut rows = CurrentRows::of(brief.as_ref().unwrap_or(call), &schema).await?;
    if purpose == Purpose::Figures {
        rows.expect_any_use();
    }
    Ok((rows, schema))
}

/// One place where a statement reads a table.
struct Read<'a> {
    tree: &'a Tree,
    select: &'a Select,
    source: &'a Source,
    table: &'a VisibleTable,
    schemas: &'a [TableSchema],
    purpose: Purpose,
}

impl Read<'_> {
    fn findings(&self, current: Option<&(CurrentRows, TableSchema)>) -> Vec<Finding> {
        let mut notes = self.warnings();
        match current {
            // The server's own figures take what correction there is, with its caveats.
            Some((rows, schema))
                if self.purpose == Purpose::Figures
                    && !(rows.caveats().is_empty() && rows.declared_notes().is_empty()) =>
            {
                let edits = self.edits(rows, schema);
                let corrected = (!edits.is_empty()).then(|| Finding::new("").fixed_by(edits));
                let declared = rows.declared_notes().into_iter();
                let declared =
                    declared.map(|note| Finding { rule: Some(DECLARED), ..Finding::new(note) });
                let caveats = rows.caveats().iter().cloned().map(Finding::new);
                return caveats.chain(corrected).chain(declared).collect();
            }
            Some((rows, schema)) if notes.is_empty() && self.may_outlast_final() => {
                return Vec::from_iter(self.beyond_final(rows, schema));
            }
            Some((rows, schema)) if !notes.is_empty() => {
                // A fix that left stale rows in would pass for proof that there are none.
                if rows.caveats().is_empty() {
                    // A view's correction holds the team's conditions, whatever its reader tests.
                    if self.table.engine() == "View" && self.uncounted().is_none() {
                        notes.extend(rows.declared_notes());
                    }
                    return vec![Finding::new(notes.join(" ")).fixed_by(self.edits(rows, schema))];
                }
                notes.extend_from_slice(rows.caveats());
            }
            _ => {}
        }
        notes.into_iter().map(Finding::new).collect()
    }

    fn warnings(&self) -> Vec<String> {
        let unmerged = warning(self.select, self.source, self.table, MAX_PROXY_DEPTH);
        let unmerged = unmerged.filter(|_| !self.tree.turns_on("final"));
        let deleted = deleted_rows(self.table, self.schemas, &|it| self.tests(it), MAX_PROXY_DEPTH);
        unmerged.into_iter().chain(deleted).chain(self.uncounted()).collect()
    }

    fn uncounted(&self) -> Option<String> {
        uncounted_rows(self.table, self.schemas, &|it| self.chooses_by(it), MAX_PROXY_DEPTH)
    }

    fn tests(&self, column: &str) -> bool {
        tests_column(self.tree, column, &self.other_tables())
    }

    fn chooses_by(&self, column: &str) -> bool {
        chooses_rows_by(self.tree, column, &self.other_tables())
    }

    fn other_tables(&self) -> Vec<&str> {
        self.select
            .sources()
            .filter(|it| *it != self.source)
            .filter_map(Source::qualifier)
            .collect()
    }

    /// Whether it says FINAL, and can get a cancel row or another shard's version all the same.
    fn may_outlast_final(&self) -> bool {
        let is_final = self.source.is_final || self.tree.turns_on("final");
        let is_summing = self.table.merging() == Some(Merging::Summing);
        // A view may say FINAL itself, and FINAL drops a Summing table's rows that look like zeros.
        self.purpose == Purpose::Figures
            && (self.table.engine() == "View"
                || self.table.has_declared_rows()
                || is_final && is_summing)
            || is_final
                && (self.table.may_split_keys()
                    || self.table.merging() == Some(Merging::Collapsing))
    }

    fn beyond_final(&self, rows: &CurrentRows, schema: &TableSchema) -> Option<Finding> {
        if let Some(caveat) = rows.caveats().first() {
            return Some(Finding::new(caveat.clone()));
        }
        let sign = schema.engine_columns().into_iter().flatten().next();
        let is_collapsing = self.table.merging() == Some(Merging::Collapsing);
        if is_collapsing && sign.is_some_and(|sign| self.tests(&sign.name)) {
            return None;
        }
        let edits = self.edits(rows, schema);
        let name = self.table.short_name();
        let note = match self.table.may_split_keys() {
            true => format!(
                "`{name}` has versions of a row on different shards, and FINAL works on each shard alone."
            ),
            false => {
                format!("`{name}` has cancel rows that match no other row, and FINAL keeps those.")
            }
        };
        let finding = Finding { rule: Some(CHECK), ..Finding::new(note) };
        (!edits.is_empty()).then(|| finding.fixed_by(edits).if_rows_change())
    }

    fn edits(&self, rows: &CurrentRows, schema: &TableSchema) -> Vec<Edit> {
        // A query that tests the flag has made its own choice of rows.
        let deleted = deleted_rows_warning(schema, |it| self.tests(it)).is_none();
        // The server's own figures always keep to the team's condition.
        let uncounted = self.purpose != Purpose::Figures
            && uncounted_rows_warning(schema, |it| self.chooses_by(it)).is_none();
        rows.edits(self.tree, (self.select, self.source), KeptRows { deleted, uncounted })
    }
}

async fn schema_of(call: &Call, table: &VisibleTable) -> Result<TableSchema> {
    discovery::schema(&call.catalogue(), table, Age::Any).await
}

/// Those of the tables that merge or have declared rows, among `tables` and beneath their views.
async fn schemas(call: &Call, tables: &[VisibleTable]) -> Result<Vec<TableSchema>> {
    let mut schemas = Vec::new();
    let mut pending = tables.to_vec();
    for _ in 0..MAX_JUDGED {
        let Some(table) = pending.pop() else { break };
        if table.merging().is_some() || table.has_declared_rows() {
            schemas.push(schema_of(call, &table).await?);
        }
        if let Some((_, sources)) = read_by_view(&table) {
            pending.extend(sources);
        }
    }
    Ok(schemas)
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
    if let Some(schema) = schema_among(schemas, table).filter(|_| table.merging().is_some()) {
        return deleted_rows_warning(schema, is_tested);
    }
    let depth = depth.checked_sub(1).filter(|_| schemas.iter().any(has_delete_flag))?;
    let (tree, sources) = read_by_view(table)?;
    let is_tested = |column: &str| is_tested(column) || tests_column(&tree, column, &[]);
    let inner = sources.iter().find_map(|it| deleted_rows(it, schemas, &is_tested, depth))?;
    Some(format!("The view `{}` passes on deleted rows. {inner}", table.short_name()))
}

/// The same for rows that the team does not count.
fn uncounted_rows(
    table: &VisibleTable,
    schemas: &[TableSchema],
    is_tested: &dyn Fn(&str) -> bool,
    depth: usize,
) -> Option<String> {
    let own = schema_among(schemas, table).and_then(|it| uncounted_rows_warning(it, is_tested));
    own.or_else(|| {
        let depth = depth.checked_sub(1).filter(|_| table.reads_declared_rows())?;
        let (tree, sources) = read_by_view(table)?;
        let is_tested = |column: &str| is_tested(column) || chooses_rows_by(&tree, column, &[]);
        let inner = sources.iter().find_map(|it| uncounted_rows(it, schemas, &is_tested, depth))?;
        Some(format!("The view `{}` passes on rows that do not count. {inner}", table.short_name()))
    })
}

fn schema_among<'a>(schemas: &'a [TableSchema], table: &VisibleTable) -> Option<&'a TableSchema> {
    schemas.iter().find(|it| it.table.quoted() == table.quoted())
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

/// What a SELECT does with its rows.
struct Idioms<'a> {
    is_sign: &'a dyn Fn(&str) -> bool,
    /// The functions that it calls, in lower case.
    calls: Vec<String>,
    /// Whether it has `LIMIT 1 BY`.
    keeps_one_each: bool,
    /// Whether a sum leaves out the table's sign column.
    has_unsigned_sum: bool,
}

impl Visit for Idioms<'_> {
    /// A subquery's idioms are for its own rows.
    fn query(&mut self, _: &Query) {}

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
            (Merging::Replacing, "SELECT * FROM t WHERE k IN (SELECT argMax(k, at) FROM u)", false),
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

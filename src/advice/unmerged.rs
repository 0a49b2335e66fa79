//! Warns when a query can count rows that a merge would have combined.

use super::mentions::{distinct, known, mentions};
use crate::{
    call::Call,
    catalogue::{
        MAX_PROXY_DEPTH,
        engines::{Merging, UNKNOWN_SHARDS},
        is_system_database,
    },
    policy::VisibleTable,
    sql::{
        Request, Statement,
        rules::{
            outline::{Outline, TableRef},
            settings,
        },
        tokens::Tokens,
    },
};

/// Each judgement reads its whole SELECT, so past this many mentions the rest go unjudged.
const MAX_JUDGED: usize = 32;

pub(crate) async fn unmerged_rows(call: &Call, request: &Request) -> Vec<String> {
    let mut inlined = None;
    let Ok(statement) = Statement::read(&request.sql, &request.params, &mut inlined) else {
        return Vec::new();
    };
    notes(call, &statement).await
}

pub(super) async fn notes(call: &Call, statement: &Statement<'_>) -> Vec<String> {
    let is_all_final = statement.setting("final").is_some_and(settings::is_on);
    let mut mentions = mentions(statement, call.default_database());
    mentions.retain(|(_, database, _)| !is_system_database(database));
    if mentions.is_empty() || is_all_final || !statement.is_query() || statement.is_explain() {
        return Vec::new();
    }
    let mut tables = known(call, &distinct(&mentions)).await;
    tables.retain(|table| {
        table.engine() == "View" || table.merging().is_some() || table.has_unknown_shards()
    });
    let suspects = mentions.iter().filter_map(|(mention, database, name)| {
        Some((
            mention,
            tables.iter().find(|table| table.database() == *database && table.name() == *name)?,
        ))
    });
    let mut notes = Vec::new();
    for (mention, table) in suspects.take(MAX_JUDGED) {
        let note = warning(&statement.tokens, &statement.outline, mention, table, MAX_PROXY_DEPTH);
        notes.extend(note.filter(|note| !notes.contains(note)));
    }
    notes
}

fn warning(
    tokens: &Tokens,
    outline: &Outline,
    mention: &TableRef,
    table: &VisibleTable,
    depth: usize,
) -> Option<String> {
    if table.engine() == "View" {
        return of_view(table, depth);
    }
    if table.has_unknown_shards() && !mention.is_final {
        return Some(format!("`{}` {UNKNOWN_SHARDS}", table.short_name()));
    }
    let merging = table.merging().filter(|_| !mention.is_final)?;
    let is_safe =
        handles_unmerged(tokens, outline.selects[mention.select].tokens.clone(), merging, table);
    (!is_safe).then(|| format!("`{}` {}", table.short_name(), merging.caveat()))
}

/// The warning for any read of `table`, if it is a view that passes on unmerged rows.
pub(crate) fn unmerged_view(table: &VisibleTable) -> Option<String> {
    (table.engine() == "View").then(|| of_view(table, MAX_PROXY_DEPTH))?
}

fn of_view(table: &VisibleTable, depth: usize) -> Option<String> {
    // FINAL on a view does not reach its tables, so what counts is how the view reads them.
    let tokens = Tokens::new(&table.query().filter(|_| depth > 0)?.sql).ok()?;
    let outline = Outline::of(&tokens);
    let sets_final = (0..tokens.len())
        .any(|at| tokens.is(at, "final") && tokens.is(at + 1, "=") && !tokens.is(at + 2, "0"));
    let inner = outline.tables.iter().filter(|_| !sets_final).find_map(|mention| {
        let (database, name) = mention.resolve(table.database())?;
        warning(&tokens, &outline, mention, &table.source(database, name)?, depth - 1)
    })?;
    Some(format!(
        "The view `{}` reads without FINAL, so query its table instead. {inner}",
        table.short_name()
    ))
}

/// Whether the SELECT uses one of the idioms that are right without FINAL.
fn handles_unmerged(
    tokens: &Tokens,
    select: std::ops::Range<usize>,
    merging: Merging,
    table: &VisibleTable,
) -> bool {
    let calls = select.clone().filter(|at| tokens.is_name(*at) && tokens.is(at + 1, "("));
    let calls: Vec<_> = calls.map(|at| tokens.text(at).to_ascii_lowercase()).collect();
    let uses = |functions: &[&str]| {
        calls
            .iter()
            .any(|call| functions.contains(&call.trim_end_matches("if").trim_end_matches("ornull")))
    };
    let merges = |call: &String| call.ends_with("merge") || call.ends_with("mergeif");
    let is_statistic = |call: &&String| {
        ["count", "avg", "median", "quantile", "stddev", "var", "topk", "grouparray"]
            .iter()
            .any(|f| call.starts_with(f))
    };
    let counts_rows = calls.iter().filter(is_statistic).any(|call| !merges(call));
    match merging {
        Merging::Replacing => {
            let keeps_one_each = select.clone().any(|at| {
                tokens.is(at, "LIMIT") && tokens.is(at + 1, "1") && tokens.is(at + 2, "BY")
            });
            (keeps_one_each || uses(&["argmax"])) && !counts_rows && !uses(&["sum"])
        }
        Merging::Collapsing => {
            let is_sign = table.sign_column_test();
            let is_weighed = |sum: usize| {
                tokens.inside(sum + 1).any(|at| tokens.is_name(at) && is_sign(&tokens.value(at)))
            };
            let mut sums =
                select.filter(|at| tokens.is_any(*at, &["sum", "sumIf"]) && tokens.is(at + 1, "("));
            uses(&["sum"]) && !counts_rows && sums.all(is_weighed)
        }
        Merging::Summing => uses(&["sum", "summap"]) && !counts_rows && !uses(&["min", "max"]),
        Merging::Aggregating => {
            (calls.iter().any(merges) || uses(&["sum", "min", "max"])) && !counts_rows
        }
        Merging::Coalescing | Merging::Unspecified => false,
    }
}

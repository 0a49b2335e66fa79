//! Warns when a query can count rows that a merge would have combined.

use super::mentions;
use crate::{
    access::Sight,
    actors::Call,
    db::{
        catalogue::{MAX_PROXY_DEPTH, Table, is_system_database},
        engines::Merging,
    },
    sql::{
        Statement,
        outline::{Outline, TableRef},
        params::Params,
        tokens::Tokens,
    },
};

pub(in crate::tools) async fn unmerged_rows(
    call: &Call,
    sql: &str,
    params: &Params,
) -> Vec<String> {
    let mut inlined = None;
    let Ok(statement) = Statement::read(sql, params, &mut inlined) else { return Vec::new() };
    let is_all_final = statement
        .setting("final")
        .is_some_and(|value| value == "1" || value.eq_ignore_ascii_case("true"));
    let mut mentions = mentions(&statement, call.default_database());
    mentions.retain(|(_, database, _)| !is_system_database(database));
    if mentions.is_empty() || is_all_final || !statement.is_query() || statement.is_explain() {
        return Vec::new();
    }
    let sight = call.sight_for_advice(|tables| {
        tables.has_all(mentions.iter().map(|(_, database, name)| (*database, *name)))
    });
    let Some(sight) = sight.await else { return Vec::new() };
    let mut notes = Vec::new();
    for (mention, database, name) in mentions {
        let table = sight.tables.get(database, name);
        let note = table.and_then(|table| {
            warning(&sight, &statement.tokens, &statement.outline, mention, table, MAX_PROXY_DEPTH)
        });
        notes.extend(note.filter(|note| !notes.contains(note)));
    }
    notes
}

fn warning(
    sight: &Sight,
    tokens: &Tokens,
    outline: &Outline,
    mention: &TableRef,
    table: &Table,
    depth: usize,
) -> Option<String> {
    if table.engine == "View" {
        // FINAL on a view does not reach its tables, so what counts is how the view reads them.
        let tokens = table.query().filter(|_| depth > 0 && sight.is_transparent(table))?;
        let outline = Outline::of(&tokens);
        let sets_final = (0..tokens.len())
            .any(|at| tokens.is(at, "final") && tokens.is(at + 1, "=") && !tokens.is(at + 2, "0"));
        let inner = outline.tables.iter().filter(|_| !sets_final).find_map(|mention| {
            let (database, name) = mention.resolve(&table.database)?;
            warning(sight, &tokens, &outline, mention, sight.tables.get(database, name)?, depth - 1)
        })?;
        return Some(format!(
            "The view `{}` reads without FINAL, so query its table instead. {inner}",
            sight.short_name(table)
        ));
    }
    let merging = sight.tables.merging(table).filter(|_| !mention.is_final)?;
    let is_safe = handles_unmerged(
        tokens,
        outline.selects[mention.select].tokens.clone(),
        merging,
        sight.tables.storage(table),
    );
    (!is_safe).then(|| format!("`{}` {}", sight.short_name(table), merging.caveat()))
}

/// Whether the SELECT uses one of the idioms that are right without FINAL.
fn handles_unmerged(
    tokens: &Tokens,
    select: std::ops::Range<usize>,
    merging: Merging,
    table: &Table,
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
            let sign = table.sign_column();
            let is_weighed = |sum: usize| {
                tokens.inside(sum + 1).any(|at| Some(&*tokens.value(at)) == sign.as_deref())
            };
            let mut sums =
                select.filter(|at| tokens.is_any(*at, &["sum", "sumIf"]) && tokens.is(at + 1, "("));
            uses(&["sum"]) && !counts_rows && sums.all(is_weighed)
        }
        Merging::Summing => uses(&["sum", "summap"]) && !counts_rows && !uses(&["min", "max"]),
        Merging::Aggregating => {
            (calls.iter().any(merges) || uses(&["sum", "min", "max"])) && !counts_rows
        }
        Merging::Coalescing => false,
    }
}

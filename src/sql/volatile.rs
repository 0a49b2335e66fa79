//! Finds statements whose answer is a moving value, so that a kept one would be wrong at once.

use super::{
    Request, function_calls,
    params::inline_identifiers,
    rules::outline::{Outline, TableRef},
    tokens::Tokens,
    vocabulary::listed,
};

/// How the names of functions begin, in lower case, that give something else each time.
#[rustfmt::skip]
const CHANGING: &[&str] = &[
    "arraypartialshuffle", "arrayrandomsample", "arrayshuffle", "canonicalrand", "current_query_id",
    "currentqueryid", "filesystem", "fuzz", "generaterandom", "generateserialid",
    "generatesnowflakeid", "generateulid", "generateuuid", "initial_query_", "initialquery",
    "query_id", "queryid", "rand", "uptime", "zookeepersessionuptime",
];

#[rustfmt::skip]
const CLOCKS: &[&str] = &[
    "curdate", "now", "now64", "nowInBlock", "nowInBlock64", "today", "UTCTimestamp",
    "UTC_timestamp", "yesterday",
];
/// These need no brackets.
const CLOCK_WORDS: &[&str] = &["current_date", "current_timestamp", "localtime", "localtimestamp"];

/// The system tables that change only with the schema or the version. Any other is taken as live.
#[rustfmt::skip]
const STEADY_SYSTEM_TABLES: &[&str] = &[
    "build_options", "collations", "columns", "contributors", "data_type_families", "databases",
    "formats", "functions", "keywords", "licenses", "numbers", "numbers_mt", "one", "settings",
    "table_engines", "table_functions", "tables", "time_zones", "zeros", "zeros_mt",
];

/// False for SQL that cannot be read, which will be refused anyway.
pub(crate) fn is_volatile(request: &Request, default_database: &str) -> bool {
    let Ok(tokens) = Tokens::within_limit(&request.sql) else {
        return false;
    };
    match inline_identifiers(&tokens, &request.params) {
        Ok(Some(sql)) => Tokens::new(&sql).is_ok_and(|tokens| moves(&tokens, default_database)),
        _ => moves(&tokens, default_database),
    }
}

fn moves(tokens: &Tokens, default_database: &str) -> bool {
    if tokens.is(0, "SHOW") {
        return (1..tokens.len()).any(|at| tokens.is_any(at, &["PROCESSLIST", "MERGES"]));
    }
    let mut clocks: Vec<_> =
        (0..tokens.len()).filter(|at| tokens.is_any(*at, CLOCK_WORDS)).collect();
    for call in function_calls(tokens) {
        let name = call.name.to_ascii_lowercase();
        if name == "uuid" || CHANGING.iter().any(|start| name.starts_with(start)) {
            return true;
        }
        clocks.extend(listed(CLOCKS, &name).then_some(call.token));
    }
    let is_system = |at| tokens.value(at) == "system";
    if clocks.is_empty() && default_database != "system" && !(0..tokens.len()).any(is_system) {
        return false;
    }
    let outline = Outline::of(tokens);
    let is_live = |table: &TableRef| match table.resolve(default_database) {
        _ if table.is_call() => tokens.level(tokens.inside(table.arguments.start)).any(is_system),
        Some(("system", name)) => !STEADY_SYSTEM_TABLES.contains(&name),
        _ => false,
    };
    outline.tables.iter().any(is_live) || shows_any(&outline, clocks)
}

/// From a SELECT's WHERE on, a clock only chooses rows, and those age no faster than any others.
fn shows_any(outline: &Outline, mut clocks: Vec<usize>) -> bool {
    let choosing = outline.selects.iter().filter_map(|select| {
        Some(select.prewhere.as_ref().or(select.filter.as_ref())?.start..select.tokens.end)
    });
    let mut choosing: Vec<_> = choosing.collect();
    choosing.sort_unstable_by_key(|run| run.start);
    clocks.sort_unstable();
    let (mut runs, mut covered_to) = (choosing.into_iter().peekable(), 0);
    clocks.into_iter().any(|at| {
        while let Some(run) = runs.next_if(|run| run.start <= at) {
            covered_to = covered_to.max(run.end);
        }
        at >= covered_to
    })
}

//! The rules that keep a statement from writing, or from reaching beyond ClickHouse's tables.

use std::ops::Range;

use super::{
    calls::FunctionCall,
    outline::{Outline, TableRef},
};
use crate::{
    error::{Error, Kind, Result},
    sql::{
        lexer::TokenKind,
        tokens::{Tokens, several_statements},
        vocabulary::listed,
    },
    text::{QUOTED_CHARS, clip},
};

/// More than any keyword that begins a statement has.
const KEYWORD_CHARS: usize = 30;

/// Table functions that make up their rows.
#[rustfmt::skip]
const GENERATORS: &[&str] = &[
    "numbers", "numbers_mt", "zeros", "zeros_mt", "generate_series", "generateSeries",
    "generateRandom", "primes", "values", "SQLStandardValues", "null", "format", "fuzzJSON",
    "fuzzQuery", "view",
];

/// Table functions that read this server's own tables.
const LOCAL_READERS: &[&str] = &["merge", "dictionary", "mergeTreeIndex", "mergeTreeProjection"];

/// Table functions that read a table on the nodes of a cluster. ClickHouse takes only a configured
/// cluster's name there, never a host's.
const CLUSTER_READERS: &[&str] = &["cluster", "clusterAllReplicas"];

/// Harmless table functions that some version of ClickHouse nevertheless refuses under `readonly=1`.
#[rustfmt::skip]
const NEED_LEVEL_TWO: &[&str] = &[
    "format", "dictionary", "zeros", "zeros_mt", "fuzzQuery", "mergeTreeProjection", "merge",
];

/// Scalar functions that read files, run programs, write to Keeper or show our request's headers or URL.
#[rustfmt::skip]
const CLOSED_FUNCTIONS: &[&str] = &[
    "file", "catboostEvaluate", "generateSerialID", "getClientHTTPHeader", "addressToLine",
    "addressToLineWithInlines", "aiGenerate", "aiClassify", "aiEmbed", "aiExtract", "aiTranslate",
    "currentRequestURL",
];

const QUERY_STARTS: &[&str] = &["SELECT", "WITH", "FROM"];
const OTHER_READS: &[&str] = &["SHOW", "DESCRIBE", "DESC", "EXISTS"];

/// `view()` counts too: whatever it reads is named in the query.
pub(crate) fn is_generator(name: &str) -> bool {
    listed(GENERATORS, name)
}

pub(crate) fn is_allowed_table_function(name: &str) -> bool {
    is_generator(name) || listed(LOCAL_READERS, name) || listed(CLUSTER_READERS, name)
}

/// Checks what kind of statement this is, and returns where it starts after any EXPLAIN.
pub(super) fn check_statement(tokens: &Tokens) -> Result<usize> {
    let skip_brackets = |from: usize| (from..).find(|at| !tokens.is(*at, "(")).unwrap_or(from);
    let mut start = skip_brackets(0);
    while tokens.is(start, "EXPLAIN") {
        start = skip_brackets(explained_start(tokens, start + 1));
    }
    let explains_transaction = start > 0 && tokens.is(start, "CURRENT");
    if !tokens.is_any(start, QUERY_STARTS)
        && !tokens.is_any(start, OTHER_READS)
        && !explains_transaction
    {
        return Err(refusal(&clip(tokens.text(start), KEYWORD_CHARS)));
    }
    for at in 0..tokens.len() {
        if tokens.is(at, "INSERT") && tokens.is(at + 1, "INTO") {
            return Err(refusal("INSERT"));
        }
        if tokens.is(at, "INTO") && tokens.is(at + 1, "OUTFILE") {
            return Err(Kind::NotReadOnly
                .because("INTO OUTFILE writes a file.")
                .hint("Remove it; the rows come back in the result."));
        }
        let modifies_clause =
            || tokens.is_any(at + 2, &["TOTALS", "ROLLUP", "CUBE", "FILL", "TIES"]);
        if tokens.is(at, "PARALLEL") && tokens.is(at + 1, "WITH") && !modifies_clause() {
            return Err(several_statements());
        }
    }
    Ok(start)
}

/// Skips EXPLAIN's kind and its `name = value` options.
fn explained_start(tokens: &Tokens, mut at: usize) -> usize {
    let kinds =
        ["AST", "SYNTAX", "QUERY", "TREE", "PLAN", "PIPELINE", "ESTIMATE", "ANALYZE", "WHATIF"];
    while tokens.is_any(at, &kinds) {
        at += 1;
    }
    while tokens.is(at + 1, "=") {
        at += 3 + usize::from(tokens.is(at + 3, ","));
    }
    at
}

fn refusal(word: &str) -> Error {
    Kind::NotReadOnly
        .because(format!("This server is read-only, and `{word}` does not begin a read."))
        .hint("Send one SELECT, WITH, SHOW, DESCRIBE, EXISTS or EXPLAIN statement.")
}

pub(super) fn check_functions(
    tokens: &Tokens,
    outline: &Outline,
    calls: &[FunctionCall],
) -> Result<()> {
    for table in outline.tables.iter().filter(|table| table.is_call()) {
        let name = table.parts.join(".");
        if !is_allowed_table_function(&name) && !may_be_view(tokens, table) {
            return Err(closed_table_function(&name));
        }
    }
    let closed = calls.iter().find(|call| is_closed_call(tokens, call));
    closed.map_or(Ok(()), |call| Err(closed_function(&call.name)))
}

pub(super) fn is_closed_call(tokens: &Tokens, FunctionCall { name, token }: &FunctionCall) -> bool {
    // ClickHouse keeps adding to the `aiGenerate` family, whose members call outside services.
    let is_ai =
        matches!(name.as_bytes(), [b'a', b'i', b'A'..=b'Z', ..] | [b'A', b'I', b'A'..=b'Z', ..]);
    // With a fourth argument this one connects to another host.
    let is_remote = name.eq_ignore_ascii_case("hasColumnInTable")
        && (!tokens.is(token + 1, "(")
            || tokens.items(tokens.inside(token + 1)).len() > 3
            || super::calls::may_expand(tokens, token + 1));
    let is_open_ended = listed(CLUSTER_READERS, name)
        && !tokens.follows(*token, &["."])
        && !names_plain_table(tokens, token + 1);
    is_ai || is_remote || is_open_ended || listed(CLOSED_FUNCTIONS, name)
}

/// Whether the brackets at `open` hold a cluster and a table, each as a name or a string. Anything
/// else could be a table function, which the other nodes would run.
fn names_plain_table(tokens: &Tokens, open: usize) -> bool {
    let is_plain = |argument: &Range<usize>| {
        let at = argument.start;
        match argument.len() {
            1 => tokens.is_name(at) || tokens.kind(at) == Some(TokenKind::Text),
            3 if tokens.is(at, "currentDatabase") && tokens.is(at + 1, "(") => true,
            3 => tokens.is_name(at) && tokens.is(at + 1, ".") && tokens.is_name(at + 2),
            _ => false,
        }
    };
    tokens.is(open, "(") && {
        let arguments = tokens.items(tokens.inside(open));
        (1..=3).contains(&arguments.len()) && arguments.iter().all(is_plain)
    }
}

/// A parameterised view is called as `name(parameter = value)`. So are table functions given a
/// named collection, which is why the executor also checks the name against the server's list.
fn may_be_view(tokens: &Tokens, table: &TableRef) -> bool {
    let first = table.arguments.start + 1;
    table.parts.len() > 1 || tokens.is_name(first) && tokens.is(first + 1, "=")
}

pub(super) fn needs_level_two(tokens: &Tokens, outline: &Outline) -> bool {
    let mut calls = outline.tables.iter().filter(|table| table.is_call());
    // ClickHouse turns EXPLAIN in a subquery into a table function of that sort.
    calls.any(|table| listed(NEED_LEVEL_TWO, &table.parts[0]))
        || (0..tokens.len()).any(|at| tokens.is(at, "(") && tokens.is(at + 1, "EXPLAIN"))
}

pub(super) fn closed_table_function(name: &str) -> Error {
    Kind::NotReadOnly
        .because(format!(
            "The table function {}() is not allowed: it may reach files, the network or programs.",
            clip(name, QUOTED_CHARS)
        ))
        .hint(format!(
            "Read a table, or use one of: {}, {}. Call a parameterised view as view_name(parameter = value).",
            GENERATORS.join(", "),
            LOCAL_READERS.join(", ")
        ))
}

pub(super) fn closed_function(name: &str) -> Error {
    if listed(CLUSTER_READERS, name) {
        return Kind::NotReadOnly
            .because(format!("{name}() is allowed only over a plainly named table."))
            .hint(format!("Write it as {name}('cluster', database.table)."));
    }
    Kind::NotReadOnly
        .because(format!(
            "The function {}() is not allowed: it reaches files, the network or programs.",
            clip(name, QUOTED_CHARS)
        ))
        .hint("Work with data that is already in ClickHouse's tables.")
}

//! Statements that the grammar lacks, of which only the words are known.

use std::collections::HashSet;

use super::ParsedStatement;
use crate::{
    error::Result,
    sql::{
        lexer::TokenKind,
        params::Params,
        targets::{Route, Target, reads_table, targets},
        tokens::Tokens,
        tree,
    },
};

/// The most that a statement could read, judged by its words alone.
pub(crate) struct PossibleReads {
    /// Each part of each name and string, any of which could name a database or a column.
    pub(crate) names: HashSet<String>,
    /// Each table that a name or a string could stand for.
    pub(crate) targets: Vec<Target>,
    /// Whether it calls `merge()` or the like, whose arguments could compute any table's name.
    pub(crate) may_compute_table: bool,
    pub(crate) may_have_matcher: bool,
    /// Whether a plan could be the input of a query.
    pub(crate) may_read_plan: bool,
    /// Whether it is a SHOW or an EXISTS, whose expressions are over a system table.
    pub(crate) is_about_catalogue: bool,
}

/// For a statement whose tree is not whole. `None` if it has no place for an expression.
pub(crate) fn possible_reads(
    statement: &ParsedStatement,
    params: &Params,
    default_database: &str,
) -> Result<Option<PossibleReads>> {
    let tokens = statement.tokens();
    let is_about_catalogue = tokens.is_any(0, &["SHOW", "EXISTS"]);
    // Only these clauses of a SHOW can hold an expression.
    let is_expression =
        |at: &usize| !is_about_catalogue || tokens.is_any(*at, &["WHERE", "LIMIT", "("]);
    let Some(start) = (0..tokens.len()).find(is_expression) else { return Ok(None) };
    let rest = Tokens::new(tokens.source(start..tokens.len()))?;
    let is_word = |at: &usize| rest.is_name(*at) || rest.kind(*at) == Some(TokenKind::Text);
    let words: HashSet<String> =
        (0..rest.len()).filter(is_word).map(|at| rest.value(at).into()).collect();

    let mut targets = in_fragments(&rest, params, default_database);
    let dotted =
        rest.dotted_names().map(|name| name.step_by(2).map(|at| rest.value(at).into()).collect());
    // A string can name a table or a dictionary too.
    let quoted = words.iter().map(|word| word.split('.').map(String::from).collect());
    for name in dotted.chain(quoted).map(tree::Name) {
        targets.extend(name.as_table(default_database).map(|it| Target::new(it, Route::Set)));
    }
    Ok(Some(PossibleReads {
        names: words.iter().flat_map(|word| word.split('.')).map(String::from).collect(),
        targets,
        may_compute_table: (0..rest.len())
            .any(|at| rest.is(at + 1, "(") && reads_table(&rest.value(at))),
        may_have_matcher: (0..rest.len()).any(|at| rest.is_any(at, &["*", "COLUMNS"])),
        may_read_plan: (1..tokens.len()).any(|at| tokens.is(at, "EXPLAIN")),
        is_about_catalogue,
    }))
}

/// Parses what follows each FROM and JOIN, and each call that reads a table, by itself.
pub(super) fn in_fragments(
    tokens: &Tokens,
    params: &Params,
    default_database: &str,
) -> Vec<Target> {
    let mut found = Vec::new();
    let mut read_to = 0;
    // In a SHOW, a FROM may be followed by a database.
    let lists_tables = tokens.is(0, "SHOW") && tokens.is_any(1, &["TABLES", "DICTIONARIES"]);
    for name in tokens.dotted_names().skip(if lists_tables { 4 } else { 0 }) {
        let is_call = tokens.is(name.end, "(");
        let function = tokens.value(name.start);
        let start = if is_call && tree::reads_dictionary(&function) {
            "SELECT"
        } else if tokens.follows(name.start, &["FROM", "JOIN"]) || is_call && reads_table(&function)
        {
            "SELECT 1 FROM"
        } else {
            continue;
        };
        // Each token is parsed once, so that nested calls take linear time.
        if name.start >= read_to {
            let end = if is_call { tokens.after(name.end) } else { name.end };
            let fragment = tree::parse(&format!("{start} {}", tokens.source(name.start..end)));
            found.extend(targets(&fragment, params, default_database));
            read_to = end;
        }
    }
    found
}

//! The arguments that ClickHouse parses and evaluates. Types are not among them: their parameters
//! must be literals.

use std::{collections::HashSet, ops::Range};

use crate::sql::{
    lexer::TokenKind,
    rules::{
        calls::{FunctionCall, is_applied},
        outline::Outline,
    },
    tokens::Tokens,
    vocabulary::listed,
};

const TAKE_AGGREGATE: &[&str] = &["arrayReduce", "arrayReduceInRanges", "initializeAggregation"];
const TAKE_STRUCTURE: &[&str] = &["structureToProtobufSchema", "structureToCapnProtoSchema"];
const GENERATE_FROM_STRUCTURE: &[&str] = &["generateRandom", "null"];
const RANDOM_STRUCTURE: &str = "generateRandomStructure";

pub(super) enum Role {
    /// `quantile(0.5)`, whose parameters are expressions.
    Aggregate,
    /// `a UInt8, b String DEFAULT 'x'`.
    Structure,
    /// The first argument of `values()`: a structure if it is a string, and otherwise a row.
    FirstValue,
    /// Any argument of `format()`, whose roles go by their number.
    Counted,
    /// The data of `format()`, with the argument that names the format.
    Data { format: Option<Range<usize>> },
}

pub(super) struct Position {
    pub(super) call: usize,
    pub(super) role: Role,
    /// `None` where the function is passed by name, so that its arguments are not written.
    pub(super) argument: Option<Range<usize>>,
}

/// Whether this scalar function runs SQL that is in a string.
pub(super) fn runs_string(function: &str) -> bool {
    listed(TAKE_AGGREGATE, function) || listed(TAKE_STRUCTURE, function)
}

pub(super) fn find(tokens: &Tokens, outline: &Outline, calls: &[FunctionCall]) -> Vec<Position> {
    let mut positions = Vec::new();
    let mut table_places = None;
    for FunctionCall { name, token } in calls {
        let has_brackets = tokens.is(token + 1, "(");
        let arguments = || tokens.items(tokens.inside(token + 1));
        let mut add = |role, argument: Option<&Range<usize>>| {
            let argument = argument.map(|argument| bare(tokens, argument.clone()));
            positions.push(Position { call: *token, role, argument });
        };
        if runs_string(name) {
            let role = if listed(TAKE_AGGREGATE, name) { Role::Aggregate } else { Role::Structure };
            // In `f(a)(b)` and `APPLY f(a)`, the first brackets do not hold the arguments.
            let is_plain = has_brackets
                && !is_applied(tokens, *token)
                && !tokens.is(tokens.after(token + 1), "(");
            add(role, is_plain.then(arguments).unwrap_or_default().first());
        } else if !has_brackets {
            continue;
        } else if listed(GENERATE_FROM_STRUCTURE, name) {
            if let Some(first) = arguments().first().filter(|first| !is_settings(tokens, first)) {
                add(Role::Structure, Some(first));
            }
        } else if name.eq_ignore_ascii_case("values") {
            if let Some(first) = arguments().first() {
                add(Role::FirstValue, Some(first));
            }
        } else if name.eq_ignore_ascii_case("format")
            && table_places
                .get_or_insert_with(|| places_for_tables(tokens, outline))
                .contains(token)
        {
            let mut arguments = arguments();
            if let Some(settings) =
                arguments.iter().position(|argument| is_settings(tokens, argument))
            {
                arguments.truncate(settings);
            }
            arguments.iter().for_each(|argument| add(Role::Counted, Some(argument)));
            if let [_, structure, _, ..] = arguments.as_slice() {
                add(Role::Structure, Some(structure));
            }
            if let [before @ .., data] = arguments.as_slice() {
                add(
                    Role::Data { format: before.first().map(|name| bare(tokens, name.clone())) },
                    Some(data),
                );
            }
        }
    }
    positions
}

fn is_settings(tokens: &Tokens, argument: &Range<usize>) -> bool {
    tokens.is(argument.start, "SETTINGS")
        && tokens.is_name(argument.start + 1)
        && tokens.is(argument.start + 2, "=")
}

/// An argument without the brackets round it or its alias.
fn bare(tokens: &Tokens, mut argument: Range<usize>) -> Range<usize> {
    loop {
        let end = tokens.after(argument.start);
        if end + 2 == argument.end && tokens.is(end, "AS") {
            argument.end = end;
        } else if end == argument.end && tokens.is(argument.start, "(") {
            argument = tokens.inside(argument.start);
        } else {
            return argument;
        }
    }
}

/// `generateRandomStructure(...)` gives names and types only.
pub(super) fn is_random_structure(tokens: &Tokens, argument: &Range<usize>) -> bool {
    tokens.is_name(argument.start)
        && tokens.value(argument.start) == RANDOM_STRUCTURE
        && tokens.is(argument.start + 1, "(")
        && tokens.after(argument.start + 1) == argument.end
}

/// Whether these are the tokens inside a tuple's brackets.
pub(super) fn is_tuple(tokens: &Tokens, argument: &Range<usize>) -> bool {
    tokens.level(argument.clone()).any(|at| tokens.is(at, ","))
}

/// Whether a lambda may have been given the name `generateRandomStructure`.
pub(super) fn redefines_random_structure(tokens: &Tokens) -> bool {
    (0..tokens.len()).any(|at| {
        tokens.is_name(at) && !tokens.is(at + 1, "(") && tokens.value(at) == RANDOM_STRUCTURE
    })
}

/// Whether anything in the statement could turn one argument into several, or into none.
pub(super) fn may_expand(tokens: &Tokens) -> bool {
    (0..tokens.len()).any(|at| {
        if tokens.is(at, "*") {
            let is_product =
                tokens.is(at + 1, "(") || tokens.kind(at + 1) == Some(TokenKind::Number);
            let is_counted = tokens.follows(at, &["("]) && tokens.follows(at - 1, &["count"]);
            let is_selected = tokens.follows(at, &["SELECT"]);
            return !is_product && !is_counted && !is_selected;
        }
        tokens.is_name(at) && listed(&["untuple", "COLUMNS"], &tokens.value(at))
    })
}

/// Every token that may begin a table. `format` is a scalar function too, and the outline is only
/// a guess, so this adds whatever follows a comma while a FROM may still be open.
fn places_for_tables(tokens: &Tokens, outline: &Outline) -> HashSet<usize> {
    let mut places: HashSet<_> = outline.tables.iter().map(|table| table.start).collect();
    let mut in_from = false;
    let mut outer = Vec::new();
    for at in 0..tokens.len() {
        let is_place = tokens.follows(at, &["FROM", "JOIN", "DESC", "DESCRIBE", "TABLE"])
            || in_from && tokens.follows(at, &[",", "("]);
        match tokens.kind(at) {
            Some(TokenKind::Open) => outer.push(std::mem::replace(&mut in_from, is_place)),
            Some(TokenKind::Close) => in_from = outer.pop().unwrap_or(true),
            _ if tokens.is_any(at, &["FROM", "JOIN"]) => in_from = true,
            _ if ends_from(tokens, at) && (!is_place || tokens.follows(at, &["("])) => {
                in_from = false
            }
            _ if is_place && tokens.is(at + 1, "(") => {
                places.insert(at);
            }
            _ => {}
        }
    }
    places
}

/// Whether a clause begins at `at` that no run of names and aliases could be mistaken for.
fn ends_from(tokens: &Tokens, at: usize) -> bool {
    let begins_query = tokens.is_any(at, &["SELECT", "WITH"])
        && tokens.follows(at, &["("])
        && !tokens.is(at + 1, ",");
    let is_pair = tokens.is_any(at, &["GROUP", "ORDER"])
        && tokens.is(at + 1, "BY")
        && !tokens.follows(at, &["("])
        || tokens.is(at, "UNION")
            && tokens.is_any(at + 1, &["ALL", "DISTINCT"])
            && !tokens.follows(at, &["("]);
    begins_query || is_pair && !tokens.follows(at, &["."])
}

//! Finds the places in a statement where a misspelt text or a wrong time would match nothing.

use std::ops::Range;

use crate::sql::{Statement, lexer::TokenKind, params::Params, tokens::Tokens};

/// Longer texts are not values that one misspells.
const MAX_TEXT_BYTES: usize = 200;
/// Each is looked up in its tables' columns.
const MAX_CONDITIONS: usize = 32;
/// Of one list after IN.
const MAX_LISTED: usize = 8;

#[derive(PartialEq)]
pub(super) enum Test {
    /// `column = 'text'`, or IN.
    Value(String),
    /// `column['key']`, with the value that it is compared with.
    Key(String, Option<String>),
    /// Any other comparison, which matters if the column is a time.
    Range,
}

pub(super) struct Condition {
    /// The column's dotted name.
    pub(super) column: Range<usize>,
    pub(super) test: Test,
    /// In a WHERE or PREWHERE, rather than in what is selected.
    pub(super) is_filter: bool,
}

pub(super) fn of(Statement { tokens, outline, .. }: &Statement, params: &Params) -> Vec<Condition> {
    let filters = outline.selects.iter().flat_map(|select| [&select.prewhere, &select.filter]);
    let filters: Vec<_> = filters.flatten().collect();
    let tested = tokens.dotted_names().flat_map(|column| {
        tests(tokens, &column, params).into_iter().map(move |test| (column.clone(), test))
    });
    let condition = |(column, test): (Range<usize>, Test)| Condition {
        is_filter: filters.iter().any(|filter| filter.contains(&column.start)),
        column,
        test,
    };
    tested.take(MAX_CONDITIONS).map(condition).collect()
}

fn tests(tokens: &Tokens, column: &Range<usize>, params: &Params) -> Vec<Test> {
    let text = |at| text(tokens, at, params);
    let next = column.end;
    if tokens.is(next, "[") && tokens.inside(next).end == tokens.after(next + 1) {
        let value = equal_texts(tokens, tokens.after(next), params).into_iter().next();
        return Vec::from_iter(text(next + 1).map(|key| Test::Key(key, value)));
    }
    // The first argument of a function, such as `toDate(ts) = today()`.
    let is_argument = tokens.follows(column.start, &["("]) && column.start > 1;
    if is_argument && tokens.is_any(column.start - 2, &["mapContains", "mapContainsKey", "has"]) {
        return Vec::from_iter(text(next + 1).map(|key| Test::Key(key, None)));
    }
    let mut values = equal_texts(tokens, next, params);
    if tokens.follows(column.start, &["=", "=="]) && column.start > 1 && !tokens.is(next, "(") {
        values.extend(text(column.start - 2));
    }
    let operator = if is_argument && tokens.is(next, ")") { next + 1 } else { next };
    let is_compared = tokens.is_any(operator, &["<", "<=", ">", ">=", "BETWEEN"])
        || operator != next && tokens.is_any(operator, &["=", "=="]);
    values.into_iter().map(Test::Value).chain(is_compared.then_some(Test::Range)).collect()
}

/// The texts after an `=` or IN at `operator`.
fn equal_texts(tokens: &Tokens, operator: usize, params: &Params) -> Vec<String> {
    let starts = if tokens.is_any(operator, &["=", "=="]) {
        vec![operator + 1]
    } else if tokens.is(operator, "IN") && tokens.is_any(operator + 1, &["(", "["]) {
        let items = tokens.level(tokens.inside(operator + 1)).take(2 * MAX_LISTED);
        items.filter(|at| tokens.follows(*at, &["(", "[", ","])).collect()
    } else {
        Vec::new()
    };
    let is_whole = |at: &usize| !tokens.is_any(tokens.after(*at), &["||", "::"]);
    starts.into_iter().filter(is_whole).filter_map(|at| text(tokens, at, params)).collect()
}

/// A string that is written out, or given as a parameter.
fn text(tokens: &Tokens, at: usize, params: &Params) -> Option<String> {
    let text = match tokens.kind(at)? {
        TokenKind::Text => tokens.value(at).into_owned(),
        _ if tokens.is(at, "{") => params.get(tokens.text(at + 1))?.as_str()?.to_owned(),
        _ => return None,
    };
    (1..=MAX_TEXT_BYTES).contains(&text.len()).then_some(text)
}

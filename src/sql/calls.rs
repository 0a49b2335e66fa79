//! Finds every use of a function, including those written without brackets.

use std::{borrow::Cow, ops::Range};

use super::{
    lexer::TokenKind,
    tokens::Tokens,
    vocabulary::{self, listed},
};
use crate::{
    error::{Kind, Result},
    text::{QUOTED_CHARS, clip},
};

/// These take a function's bare name in place of a lambda: `arrayMap(file, paths)`.
#[rustfmt::skip]
const HIGHER_ORDER: &[&str] = &[
    "arrayAll", "arrayAvg", "arrayBottomK", "arrayCompact", "arrayCount", "arrayCumSum",
    "arrayCumSumNonNegative", "arrayDifference", "arrayExists", "arrayFill", "arrayFilter",
    "arrayFirst", "arrayFirstIndex", "arrayFirstOrNull", "arrayFold", "arrayLast",
    "arrayLastIndex", "arrayLastOrNull", "arrayMap", "arrayMax", "arrayMin",
    "arrayPartialReverseSort", "arrayPartialSort", "arrayProduct", "arrayReverseFill",
    "arrayReverseSort", "arrayReverseSplit", "arraySort", "arraySplit", "arraySum", "arrayTopK",
    "mapAll", "mapApply", "mapExists", "mapFilter", "mapPartialReverseSort", "mapPartialSort",
    "mapReverseSort", "mapSort",
];

pub(crate) struct FunctionCall<'a> {
    pub(crate) name: Cow<'a, str>,
    pub(crate) token: usize,
}

/// Keywords before a bracket are listed too, which is harmless: no rule names them.
pub(crate) fn function_calls<'a>(tokens: &Tokens<'a>) -> Vec<FunctionCall<'a>> {
    let mut calls = Vec::new();
    let mut found = |token: usize| {
        let name = tokens.value(token);
        calls.push(FunctionCall { name, token });
    };
    for at in (0..tokens.len()).filter(|at| tokens.is_name(*at)) {
        let has_arguments = tokens.is(at + 1, "(") && !names_columns(tokens, at);
        if has_arguments || is_applied(tokens, at) && !tokens.is(at + 1, "->") {
            found(at);
        }
        if has_arguments && let Some(passed) = passed_function(tokens, at) {
            found(passed);
        }
    }
    calls
}

/// Whether the name at `at` is the `f` of `APPLY f` or of `APPLY(f)`.
pub(super) fn is_applied(tokens: &Tokens, at: usize) -> bool {
    tokens.follows(at, &["APPLY"])
        || tokens.follows(at, &["("]) && tokens.follows(at - 1, &["APPLY"])
}

/// Whether the name at `at` is the `t` of `t(a, b) AS (query)` or of `(query) AS t(a, b)`.
fn names_columns(tokens: &Tokens, at: usize) -> bool {
    let after = tokens.after(at + 1);
    let is_cte = tokens.follows(at, &["WITH", "RECURSIVE", ","])
        && tokens.is(after, "AS")
        && tokens.is(after + 1, "(");
    let is_alias = tokens.follows(at, &["AS"]) && tokens.follows(at - 1, &[")"]);
    (is_cte || is_alias) && tokens.inside(at + 1).all(|at| tokens.is_name(at) || tokens.is(at, ","))
}

/// Whether the bracket at `open` may hold more or fewer arguments than it has items.
pub(super) fn may_expand(tokens: &Tokens, open: usize) -> bool {
    let expands = |item: &Range<usize>| {
        let start = item.clone().find(|at| !tokens.is_any(*at, &["(", "+", "DISTINCT", "ALL"]));
        let start = start.unwrap_or(item.start);
        let last = tokens.dotted_name(start).map_or(start, |name| name.end - 1);
        let is_call =
            tokens.is(last + 1, "(") && listed(&["untuple", "COLUMNS"], &tokens.value(last));
        is_call || tokens.is(start, "*") || tokens.is(last + 1, ".") && tokens.is(last + 2, "*")
    };
    tokens.items(tokens.inside(open)).iter().any(expands)
}

/// ClickHouse reads `f()(x)` as `f(x)`, which would put the arguments where no rule looks for them.
pub(super) fn check_parameter_lists(tokens: &Tokens, calls: &[FunctionCall]) -> Result<()> {
    let has_needless_list = |call: &&FunctionCall| {
        (1..).zip(["(", ")", "("]).all(|(offset, text)| tokens.is(call.token + offset, text))
            && !vocabulary::is_aggregate(&call.name)
    };
    calls.iter().find(has_needless_list).map_or(Ok(()), |call| {
        Err(Kind::NotReadOnly
            .because(format!("{}() takes no parameters, and its arguments cannot be checked after an empty list of them.", clip(&call.name, QUOTED_CHARS)))
            .hint("Remove the empty brackets."))
    })
}

fn passed_function(tokens: &Tokens, call: usize) -> Option<usize> {
    let name = tokens.value(call);
    if !listed(HIGHER_ORDER, &name) {
        return None;
    }
    let arguments = tokens.items(tokens.inside(call + 1));
    let takes_count = ["Partial", "TopK", "BottomK"].iter().any(|part| name.contains(part));
    let has_enough = arguments.len() > 1 + usize::from(takes_count) || may_expand(tokens, call + 1);
    let first = arguments.first().filter(|_| has_enough)?;
    if tokens.level(first.clone()).any(|at| tokens.is(at, "->")) {
        return None;
    }
    // `DISTINCT` and `ALL` may open the arguments of any function.
    let mut rest = first.clone();
    let name = rest.find(|at| !tokens.is_any(*at, &["(", "+", "DISTINCT", "ALL"]))?;
    (tokens.is_name(name) && !tokens.is_any(name + 1, &["->", ".", "("])).then_some(name)
}

/// The tokens, database and name of the table that a `dictGet` or `joinGet` reads.
pub(crate) type DictionaryName = (Range<usize>, Option<String>, String);

/// `None` for any other function, and an error where the name is computed rather than written.
pub(crate) fn dictionary_argument(
    tokens: &Tokens,
    call: &FunctionCall,
) -> Option<Result<DictionaryName, ()>> {
    let function = call.name.to_ascii_lowercase();
    if !["dictget", "dicthas", "dictisin", "joinget"]
        .iter()
        .any(|prefix| function.starts_with(prefix))
    {
        return None;
    }
    let at = call.token + 2;
    let text = |at| tokens.value(at).into_owned();
    Some(if !tokens.is(at - 1, "(") {
        Err(())
    } else if tokens.is_name(at)
        && tokens.is(at + 1, ".")
        && tokens.is_name(at + 2)
        && tokens.is(at + 3, ",")
    {
        Ok((at..at + 3, Some(text(at)), text(at + 2)))
    } else if (tokens.is_name(at) || tokens.kind(at) == Some(TokenKind::Text))
        && tokens.is(at + 1, ",")
    {
        Ok(match text(at).split_once('.') {
            Some((database, name)) => (at..at + 1, Some(database.into()), name.into()),
            None => (at..at + 1, None, text(at)),
        })
    } else {
        Err(())
    })
}

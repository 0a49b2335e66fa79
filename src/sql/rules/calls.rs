//! Finds every use of a function, including those written without brackets.

use std::{borrow::Cow, ops::Range};

use crate::{
    error::{Kind, Result},
    sql::{
        tokens::Tokens,
        vocabulary::{self, listed},
    },
    text::{QUOTED_CHARS, clip},
};

/// These take a function's bare name in place of a lambda: `arrayMap(file, paths)`.
#[rustfmt::skip]
const HIGHER_ORDER: &[&str] = &[
    "arrayAll", "arrayAvg", "arrayBottomK", "arrayCompact", "arrayCount", "arrayCumSum",
    "arrayCumSumNonNegative", "arrayDifference", "arrayExists", "arrayFill", "arrayFilter",
    "arrayFirst", "arrayFirstIndex", "arrayFirstOrNull", "arrayFold", "arrayLast",
    "arrayLastIndex", "arrayLastOrNull", "arrayMap", "arrayMax", "arrayMaxIndex", "arrayMin",
    "arrayMinIndex", "arrayPackBitGroupsToFixedString", "arrayPackBitGroupsToString",
    "arrayPackBitGroupsToUInt64", "arrayPackBitsToFixedString", "arrayPackBitsToString",
    "arrayPackBitsToUInt64",
    "arrayPartialReverseSort", "arrayPartialSort", "arrayProduct", "arrayReverseFill",
    "arrayReverseSort", "arrayReverseSplit", "arraySort", "arraySplit", "arraySum", "arrayTopK",
    "mapAll", "mapApply", "mapExists", "mapFilter", "mapPartialReverseSort", "mapPartialSort",
    "mapReverseSort", "mapSort",
];

pub(in crate::sql) struct FunctionCall<'a> {
    pub(in crate::sql) name: Cow<'a, str>,
    pub(in crate::sql) token: usize,
}

/// Keywords before a bracket are listed too, which is harmless: no rule names them.
pub(in crate::sql) fn function_calls<'a>(tokens: &Tokens<'a>) -> Vec<FunctionCall<'a>> {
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

/// Whether the first of so many arguments is a function.
pub(crate) fn may_take_function(name: &str, arguments: usize) -> bool {
    let takes_count = ["Partial", "TopK", "BottomK"].iter().any(|part| name.contains(part));
    listed(HIGHER_ORDER, name) && arguments > 1 + usize::from(takes_count)
}

fn passed_function(tokens: &Tokens, call: usize) -> Option<usize> {
    let name = tokens.value(call);
    if !listed(HIGHER_ORDER, &name) {
        return None;
    }
    let arguments = tokens.items(tokens.inside(call + 1));
    let count = if may_expand(tokens, call + 1) { usize::MAX } else { arguments.len() };
    let has_enough = may_take_function(&name, count);
    let first = arguments.first().filter(|_| has_enough)?;
    if tokens.level(first.clone()).any(|at| tokens.is(at, "->")) {
        return None;
    }
    // `DISTINCT` and `ALL` may open the arguments of any function.
    let mut rest = first.clone();
    let name = rest.find(|at| !tokens.is_any(*at, &["(", "+", "DISTINCT", "ALL"]))?;
    (tokens.is_name(name) && !tokens.is_any(name + 1, &["->", ".", "("])).then_some(name)
}

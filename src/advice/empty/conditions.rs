//! Finds the places in a statement where a misspelt text or a wrong time would match nothing.

use std::{collections::HashMap, ptr};

use serde_json::Value;

use crate::{
    advice::traps::{Lineage, Written},
    sql::{
        params::Params,
        tree::{Call, Chain, Expr, Operator},
        vocabulary::listed,
    },
};

/// Longer texts are not values that one misspells.
const MAX_TEXT_BYTES: usize = 200;
/// A longer list is made by a program, from values that it has read.
const MAX_LISTED: usize = 16;

/// These give a text of their first argument, and cannot fail on a row that the query left out.
#[rustfmt::skip]
const OF_TEXT: &[&str] = &[
    "lower", "upper", "lowerUTF8", "upperUTF8", "trim", "trimBoth", "toString", "ifNull", "coalesce",
    "JSONExtractString", "simpleJSONExtractString", "visitParamExtractString",
];
/// How the names begin of the aggregates that take a condition for each step.
const FUNNELS: &[&str] = &["windowFunnel", "sequenceMatch", "sequenceCount", "retention"];

/// A text that a statement looks for.
pub(super) struct Condition<'a> {
    /// Where it looks: `column`, or a text made of that. For an array it is among the items, and
    /// for a Map among the keys.
    pub(super) subject: &'a Expr,
    pub(super) column: &'a Expr,
    pub(super) text: String,
    pub(super) form: Form<'a>,
    pub(super) role: Role,
}

#[derive(Clone, Copy)]
pub(super) enum Form<'a> {
    /// With the node that holds this text and no other.
    Value(Option<&'a Expr>),
    /// The text is a pattern for LIKE, by which this whole comparison goes.
    Pattern(&'a Expr),
}

impl Form<'_> {
    pub(super) fn operator(self) -> &'static str {
        match self {
            Self::Value(_) => "=",
            Self::Pattern(Expr::Binary(_, Operator::Like { ignores_case: true, .. }, _)) => "ILIKE",
            Self::Pattern(_) => "LIKE",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// Every row of its SELECT has to meet it.
    Filter,
    Selected,
    /// One of a list, of an OR or of a funnel's steps. The result does not show that it failed.
    OneOfSeveral,
    Negated,
}

/// In the order written, less those under a NOT.
pub(super) fn on_texts<'a>(lineage: &Lineage<'a>, params: &Params) -> Vec<Condition<'a>> {
    let mut roles_of_parts = HashMap::new();
    let mut conditions = Vec::new();
    for Written { expr, parent, is_filter } in lineage.expressions().rev() {
        let given = parent.and_then(|parent| roles_of_parts.get(&ptr::from_ref(parent)).copied());
        let role = given.unwrap_or(if is_filter { Role::Filter } else { Role::Selected });
        let is_funnel = |call: &Call| FUNNELS.iter().any(|it| call.name.starts_with(it));
        let of_parts = match expr {
            _ if role == Role::Negated => given,
            Expr::Not(_) => Some(Role::Negated),
            Expr::Chain(Chain::Or, _) => Some(Role::OneOfSeveral),
            Expr::Call(call) if is_funnel(call) => Some(Role::OneOfSeveral),
            _ => given,
        };
        roles_of_parts.extend(of_parts.map(|role| (ptr::from_ref(expr), role)));
        if role != Role::Negated
            && let Some((subject, sought)) = comparison(expr, params)
            && let Some(column) = column_of(subject, params)
        {
            let role = if sought.len() > 1 { Role::OneOfSeveral } else { role };
            let subject = subject.core();
            let each = sought.into_iter().rev();
            conditions.extend(each.map(|(text, form)| Condition {
                subject,
                column,
                text,
                form,
                role,
            }));
        }
    }
    conditions.reverse();
    conditions
}

/// The names that a filter holds to a range, which matters if they are times.
pub(super) fn on_ranges<'a>(lineage: &Lineage<'a>) -> Vec<&'a Expr> {
    use Operator::*;
    let compared = |written: Written<'a>| match written.expr {
        Expr::Between(between) if !between.is_negated => vec![&between.value],
        Expr::Binary(left, Less | LessOrEqual | Greater | GreaterOrEqual, right) => {
            vec![&**left, right]
        }
        Expr::Binary(left, Equal | In { is_negated: false, .. }, right)
            if !matches!(right.core(), Expr::Name(_) | Expr::Number(_))
                || matches!(left.core(), Expr::Call(_)) =>
        {
            vec![&**left]
        }
        _ => Vec::new(),
    };
    let filters = lineage.expressions().filter(|it| it.is_filter);
    filters.flat_map(compared).filter_map(ranged).collect()
}

/// The name may be a function's first argument, or the last operand as in `now() - ts`.
fn ranged(compared: &Expr) -> Option<&Expr> {
    match compared.core() {
        Expr::Binary(_, _, last) | Expr::Cast(last, _) => ranged(last),
        Expr::Call(call) => ranged(call.arguments.first()?),
        other => matches!(other, Expr::Name(_)).then_some(other),
    }
}

/// Each filter that compares one name with constants, after that name.
pub(super) fn on_one_name<'a>(lineage: &Lineage<'a>) -> Vec<(&'a Expr, &'a Expr)> {
    let with_name = |filter: &'a Expr| {
        let name = match filter {
            Expr::Between(between) => ranged(&between.value),
            Expr::Binary(left, _, right) => ranged(left).or_else(|| ranged(right)),
            _ => None,
        }?;
        let is_foreign = |part: &Expr| match part {
            Expr::Name(_) => part != name,
            Expr::Subquery(_) | Expr::Exists(_) | Expr::Cte(_) | Expr::Alias(..) => true,
            _ => false,
        };
        (!filter.contains(is_foreign)).then_some((name, filter))
    };
    lineage.filters().filter_map(with_name).collect()
}

type Sought<'a> = Vec<(String, Form<'a>)>;

/// What `expr` searches, and for what.
fn comparison<'a>(expr: &'a Expr, params: &Params) -> Option<(&'a Expr, Sought<'a>)> {
    let pattern = |pattern: String| vec![(pattern, Form::Pattern(expr))];
    Some(match expr {
        Expr::Binary(left, Operator::Equal, right) if text(left, params).is_some() => {
            (right, values([&**left], params))
        }
        Expr::Binary(left, Operator::Equal, right) | Expr::Index(left, right) => {
            (left, values([&**right], params))
        }
        Expr::Binary(left, Operator::In { is_negated: false, .. }, list) => {
            (left, listed_values(list, params))
        }
        Expr::Binary(left, Operator::Like { is_negated: false, .. }, right) => {
            (left, pattern(text(right, params)?))
        }
        Expr::Case(case) => {
            (case.subject.as_ref()?, values(case.branches.iter().map(|it| &it.0), params))
        }
        Expr::Call(call) => {
            let [first, second] = &call.arguments[..] else { return None };
            let part = || text(second, params).map(|text| without_wildcards(&text));
            match &*call.name {
                "has" if matches!(first, Expr::Array(_)) => (second, listed_values(first, params)),
                "has" | "mapContains" | "mapContainsKey" | "equals" => {
                    (first, values([second], params))
                }
                "hasAny" | "hasAll" => (first, listed_values(second, params)),
                "arrayExists" => (second, values([equal_to_item(first)?], params)),
                "like" => (first, pattern(text(second, params)?)),
                "startsWith" => (first, pattern(format!("{}%", part()?))),
                "endsWith" => (first, pattern(format!("%{}", part()?))),
                _ => return None,
            }
        }
        _ => return None,
    })
}

/// The `x` of `item -> item = x`.
fn equal_to_item(lambda: &Expr) -> Option<&Expr> {
    let Expr::Lambda(parameters, body) = lambda else { return None };
    let Expr::Binary(left, Operator::Equal, right) = body.core() else { return None };
    matches!(&**left, Expr::Name(name) if name.0 == *parameters).then_some(right)
}

/// The name that `subject` is a text of.
fn column_of<'a>(subject: &'a Expr, params: &Params) -> Option<&'a Expr> {
    let is_constant = |it: &Expr| matches!(it, Expr::Text(_)) || text(it, params).is_some();
    match subject.core() {
        name @ Expr::Name(_) => Some(name),
        Expr::Index(map, key) if is_constant(key) => {
            Some(map.core()).filter(|map| matches!(map, Expr::Name(_)))
        }
        Expr::Call(call) if listed(OF_TEXT, &call.name) => {
            let (first, others) = call.arguments.split_first()?;
            others.iter().all(is_constant).then(|| column_of(first, params))?
        }
        _ => None,
    }
}

fn values<'a>(nodes: impl IntoIterator<Item = &'a Expr>, params: &Params) -> Sought<'a> {
    let value = |node: &'a Expr| Some((text(node, params)?, Form::Value(Some(node.core()))));
    nodes.into_iter().filter_map(value).collect()
}

fn listed_values<'a>(list: &'a Expr, params: &Params) -> Sought<'a> {
    let all = match list.core() {
        Expr::Tuple(items) | Expr::Array(items) => values(items, params),
        Expr::Parameter(name, _) if params.get(name).is_some_and(Value::is_array) => {
            let texts = params[name].as_array().into_iter().flatten().filter_map(Value::as_str);
            texts.filter_map(short).map(|text| (text, Form::Value(None))).collect()
        }
        only => values([only], params),
    };
    if all.len() > MAX_LISTED { Vec::new() } else { all }
}

/// A string that is written out, or given as a parameter.
fn text(expr: &Expr, params: &Params) -> Option<String> {
    short(match expr.without_brackets() {
        Expr::Text(bytes) => str::from_utf8(bytes).ok()?,
        Expr::Parameter(name, kind) if kind.class().is_scalar() => params.get(name)?.as_str()?,
        _ => return None,
    })
}

fn short(text: &str) -> Option<String> {
    (1..=MAX_TEXT_BYTES).contains(&text.len()).then(|| text.into())
}

/// The pattern that only `text` is LIKE.
fn without_wildcards(text: &str) -> String {
    text.replace('\\', r"\\").replace('%', r"\%").replace('_', r"\_")
}

#[cfg(test)]
mod tests {
    use super::{Role::*, *};
    use crate::sql::Request;

    #[test]
    fn each_comparison_says_what_it_looks_for_and_where() {
        for (clauses, expected) in [
            ("1 FROM t WHERE 'x' = a", vec![("a", "x", Filter)]),
            (
                "1 FROM t WHERE a IN ('x', 'y' || 'z', 'w')",
                vec![("a", "x", OneOfSeveral), ("a", "w", OneOfSeveral)],
            ),
            ("1 FROM t WHERE a NOT IN ('x') AND a != 'x' AND NOT (a = 'x' OR b)", vec![]),
            ("1 FROM t WHERE a['k'] = 'x'", vec![("a", "k", Filter), ("a['k']", "x", Filter)]),
            ("countIf(lower(a) = 'X') FROM t", vec![("lower(a)", "X", Selected)]),
            ("retention(b AND a = 'x', b) FROM t", vec![("a", "x", OneOfSeveral)]),
            ("1 FROM t WHERE startsWith(a, '5%_')", vec![("a", r"5\%\_%", Filter)]),
            ("1 FROM t WHERE concat(a, b) = 'x' OR ifNull(a, b) = 'x'", vec![]),
        ] {
            let request = Request::plain(format!("SELECT {clauses}")).unwrap();
            let found = on_texts(&Lineage::of(&request).unwrap(), &request.params);
            let found = found.into_iter().map(|it| (it.subject.readable(), it.text, it.role));
            let expected = expected.into_iter().map(|it| (it.0.into(), it.1.into(), it.2));
            assert_eq!(Vec::from_iter(found), Vec::from_iter(expected), "{clauses}");
        }
    }

    #[test]
    fn only_a_filter_of_one_name_and_constants_can_point_a_sample() {
        let sql =
            "SELECT 1 FROM t WHERE toDate(a) = today() AND b > c AND d IN (SELECT 1) AND 5 < e";
        let request = Request::plain(sql.into()).unwrap();
        let filters = on_one_name(&Lineage::of(&request).unwrap());
        assert_eq!(Vec::from_iter(filters.iter().map(|it| it.0.readable())), ["a", "e"]);
    }
}

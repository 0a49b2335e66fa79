//! A join that repeats the rows being summed, averaged or counted.

use super::{
    finding::Finding,
    query::Query,
    sample::{Sample, down_to_joins, row_number},
};
use crate::{
    sql::shape::ExprId,
    text::{QUOTED_CHARS, clip},
};

pub(super) fn find(query: &Query, expr: ExprId) -> Option<Finding> {
    let shape = query.shape;
    let (name, arguments) = shape.call(expr);
    let function = name.trim_end_matches("if").trim_end_matches("ornull");
    if !["sum", "avg", "count"].contains(&function) || shape.parent_call(expr).0 == "over" {
        return None;
    }
    let (value, condition) = match (name.ends_with("if"), arguments) {
        (true, [value, condition]) => (*value, Some(*condition)),
        (false, [value]) => match shape.call(*value) {
            ("if" | "multiif", [condition, value] | [condition, value, _]) => {
                (*value, Some(*condition))
            }
            _ => (*value, None),
        },
        _ => return None,
    };
    let selects = down_to_joins(query, shape.exprs[expr].select);
    let sources = &shape.selects[*selects.last()?].sources;
    if !sources.iter().any(|source| source.can_repeat) {
        return None;
    }
    let mut sample = Sample::new(query, &selects, expr)?;
    // A value made from both sides, such as price times quantity, belongs to the joined row.
    let [source] = Vec::from_iter(sample.write(value)?.sources)[..] else { return None };
    if let Some(condition) = condition {
        sample.keep_where(condition)?;
    }
    // A row that counts once in each of several groups is not repeated.
    let mut identity = vec![row_number(source)];
    for key in &shape.selects[selects[0]].groups {
        identity.push(sample.write(*key)?.sql);
    }
    let values = [row_number(source), format!("tuple({})", identity.join(", "))];
    let probe = sample.probe(&values, ["countIf(_v0 > 0)", "uniqExactIf(_v1, _v0 > 0)"])?;
    let side = match sources[source].qualifier.as_str() {
        "" => "the subquery".to_owned(),
        name => format!("`{}`", clip(name, QUOTED_CHARS)),
    };
    let call = query.quoted(expr);
    let fix = match function {
        "count" => "Count its key with uniqExact, or filter with IN instead of joining.",
        _ => {
            "Aggregate the other side to one row a key before joining, or filter with IN instead of joining."
        }
    };
    Some(Finding::new(Some(probe), move |measures| {
        let measures = measures?;
        let (joined, distinct) = measures.values;
        let (extent, more) = match measures.is_exact {
            true => ("", ""),
            false => ("in a sample, ", ", and may be more in the whole"),
        };
        (joined > distinct).then(|| {
            format!(
                "The join repeats rows of {side}, so `{call}` takes them more than once: {extent}{distinct} rows became {joined}, {:.1} each{more}. {fix}",
                joined / distinct
            )
        })
    }))
}

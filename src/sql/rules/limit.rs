//! The outermost LIMIT: refusing one above the row cap, and adding one where that is safe.

use super::validated::LargeLimit;
use crate::{
    error::{Kind, Result},
    sql::{
        edits::Edits,
        tree::{Arm, Body, Expr, Query, SetKind, Tree},
    },
};

/// Returns whether ClickHouse will itself stop by one row past the cap.
///
/// The cap is enforced by counting rows as they arrive. A LIMIT only lets ClickHouse do less work,
/// so none is added where it would bind to one arm of a UNION or clash with the query's own.
pub(in crate::sql) fn apply(
    tree: &Tree,
    max_rows: usize,
    large_limit: LargeLimit,
    edits: &mut Edits,
) -> Result<bool> {
    let (Body::Query(query), true) = (&tree.body, tree.is_whole()) else { return Ok(false) };
    let query = unbracketed(query);
    let Some(Arm::Select(last)) = query.arms().last() else { return Ok(false) };
    let limit = &last.limit;
    let is_alone = query.rest.is_empty();
    // The last arm of an EXCEPT or INTERSECT is a filter, whose size says nothing of the result's.
    let has_only_unions = query.rest.iter().all(|(operator, _)| operator.kind == SetKind::Union);
    let refuses_large = has_only_unions && large_limit == LargeLimit::Refuse;
    match (limit.count.as_ref().and_then(literal_count), last.end) {
        (Some(count), _) if count > max_rows as f64 && refuses_large => Err(Kind::LimitTooLarge
            .because(format!("LIMIT {count} is above the cap of {max_rows} rows."))
            .hint(format!(
                "Use LIMIT {max_rows} or less: aggregate, filter, or page with OFFSET."
            ))),
        // A limit between 0 and 1 is a share of all rows.
        (Some(count), _) => Ok(is_alone
            && count <= max_rows as f64
            && count.fract() == 0.0
            && !limit.has_ties
            && !limit.is_after_all),
        (None, Some(end)) if is_alone && *limit == Default::default() => {
            edits.insert(end, format!(" LIMIT {} ", max_rows + 1));
            Ok(true)
        }
        (None, _) => Ok(false),
    }
}

fn unbracketed(query: &Query) -> &Query {
    match &query.first {
        Arm::Brackets(inner) if query.rest.is_empty() => unbracketed(inner),
        _ => query,
    }
}

/// ClickHouse quotes the query in its errors, and a model that copied our LIMIT would be refused.
pub(super) fn remove_from(message: &str, max_rows: usize) -> String {
    let count = max_rows + 1;
    let ours = format!(" LIMIT {count}");
    let mut message = message.to_owned();
    for (token, rest) in
        [("LIMIT".to_owned(), ours.clone()), (count.to_string(), format!(" {count}"))]
    {
        for quote in ["", "'"] {
            message = message.replace(&format!("({quote}{token}{quote}):{rest}"), "(end of query)");
        }
    }
    message = message.replace(&format!("{ours} ."), ".");
    // With more digits after it, or the end of a subquery, it is the caller's own.
    let is_own = |rest: &str| rest.starts_with(|c: char| c.is_ascii_digit() || c == ')');
    let pieces = message.split(&ours).enumerate();
    message = pieces
        .flat_map(|(at, piece)| [if at > 0 && is_own(piece) { &ours } else { "" }, piece])
        .collect();
    // A syntax error quotes only so much, and may end part of the way through.
    let quoted = message.trim_end_matches('.');
    let cut = (" LIM".len()..ours.len()).find_map(|length| quoted.strip_suffix(&ours[..length]));
    cut.map_or(message.clone(), |start| format!("{start}."))
}

/// The number of rows that a LIMIT asks for, if it is a plain number and counts from the start.
fn literal_count(count: &Expr) -> Option<f64> {
    let Expr::Number(digits) = count.core() else { return None };
    let digits =
        Some(digits.replace('_', "").to_ascii_lowercase()).filter(|it| !it.starts_with('-'))?;
    let in_radix = |digits, radix| u128::from_str_radix(digits, radix).ok().map(|n| n as f64);
    match digits.split_at_checked(2) {
        Some(("0x", digits)) => in_radix(digits, 16),
        Some(("0b", digits)) => in_radix(digits, 2),
        _ => digits.parse().ok(),
    }
}

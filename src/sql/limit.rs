//! The outermost LIMIT: refusing one above the row cap, and adding one where that is safe.

use super::{edits::Edits, lexer::TokenKind, outline::Outline, tokens::Tokens};
use crate::error::{Kind, Result};

/// Returns whether ClickHouse will itself stop by one row past the cap.
///
/// The cap is enforced by counting rows as they arrive. A LIMIT only lets ClickHouse do less work,
/// so none is added where it would bind to one arm of a UNION or clash with the query's own.
pub(super) fn apply(
    tokens: &Tokens,
    outline: &Outline,
    max_rows: usize,
    cuts_large: bool,
    edits: &mut Edits,
) -> Result<bool> {
    let Some(last) = outline.selects.iter().rfind(|select| select.outermost) else {
        return Ok(false);
    };
    let alone = outline.set_operators.is_empty();
    // The last arm of an EXCEPT or INTERSECT is a filter, whose size says nothing of the result's.
    let only_unions = outline.set_operators.iter().all(|at| tokens.is(*at, "UNION"));
    let (mut has_own, mut bounded) = (false, false);
    let clauses = last.limits.first().map_or(0..0, |first| *first..last.tokens.end);
    let marks = tokens.level(clauses).filter(|at| tokens.is_any(*at, &["LIMIT", "BY"]));
    let mut marks = marks.peekable();
    for &keyword in &last.limits {
        while marks.next_if(|at| *at <= keyword).is_some() {}
        // LIMIT BY counts each group's rows, not the result's.
        if !tokens.is(keyword, "TOP") && marks.peek().is_some_and(|at| tokens.is(*at, "BY")) {
            continue;
        }
        has_own = true;
        match literal_count(tokens, keyword) {
            Some(count) if count > max_rows as f64 && cuts_large => bounded = false,
            Some(count) if count > max_rows as f64 && only_unions => {
                return Err(Kind::LimitTooLarge
                    .because(format!("LIMIT {count} is above the cap of {max_rows} rows."))
                    .hint(format!(
                        "Use LIMIT {max_rows} or less: aggregate, filter, or page with OFFSET."
                    )));
            }
            // A limit between 0 and 1 is a share of all rows.
            Some(count) => bounded = alone && count.fract() == 0.0,
            None => {}
        }
    }
    if alone && !has_own && last.finished {
        edits.insert(last.tokens.end, format!(" LIMIT {} ", max_rows + 1));
        return Ok(true);
    }
    Ok(bounded && !(0..tokens.len()).any(|at| tokens.is(at, "TIES")))
}

/// ClickHouse quotes the query in its errors, and a model that copied our LIMIT would be refused.
pub(super) fn remove_from(message: &str, max_rows: usize) -> String {
    let (count, ours) = (max_rows + 1, format!(" LIMIT {}", max_rows + 1));
    let mut message = message.to_owned();
    for (token, rest) in
        [("LIMIT".to_owned(), ours.clone()), (count.to_string(), format!(" {count}"))]
    {
        for quote in ["", "'"] {
            message = message.replace(&format!("({quote}{token}{quote}):{rest}"), "(end of query)");
        }
    }
    message = message.replace(&format!("{ours} ."), ".").replace(&ours, "");
    // A syntax error quotes only so much, and may end part of the way through.
    let quoted = message.trim_end_matches('.');
    let cut = (" LIM".len()..ours.len()).find_map(|length| quoted.strip_suffix(&ours[..length]));
    cut.map_or(message.clone(), |start| format!("{start}."))
}

/// The number of rows that a TOP, LIMIT or FETCH asks for, if it is a plain number.
fn literal_count(tokens: &Tokens, keyword: usize) -> Option<f64> {
    let mut at = keyword + 1;
    if tokens.is(keyword, "OFFSET") {
        return None;
    } else if tokens.is(keyword, "FETCH") {
        at += 1;
    } else if tokens.is(keyword, "LIMIT") && tokens.is(tokens.after(at), ",") {
        at = tokens.after(at) + 1;
    }
    let continues = tokens.kind(tokens.after(at)) == Some(TokenKind::Symbol);
    while tokens.is(at, "(") && tokens.inside(at).len() == 1 {
        at += 1;
    }
    if tokens.kind(at) != Some(TokenKind::Number) || continues && !tokens.is(keyword, "TOP") {
        return None;
    }
    let digits = tokens.text(at).replace('_', "").to_ascii_lowercase();
    let in_radix = |digits, radix| u128::from_str_radix(digits, radix).ok().map(|n| n as f64);
    match digits.split_at_checked(2) {
        Some(("0x", digits)) => in_radix(digits, 16),
        Some(("0b", digits)) => in_radix(digits, 2),
        _ => digits.parse().ok(),
    }
}

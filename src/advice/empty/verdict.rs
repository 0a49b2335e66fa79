//! What to say of a text that matched nothing, and how to correct it.

use std::mem::take;

use super::{
    conditions::{Condition, Form},
    likeness::{Likeness, ranked},
    probes::{FETCHED_BYTES, Matches, Seen},
    texts::Texts,
};
use crate::{
    advice::fix::Edit,
    knowledge::Elsewhere,
    sql::{
        quote,
        tree::{Expr, Operator},
    },
    text::clip,
};

const SHOWN_CHARS: usize = 80;
/// A list of values ends once it is this long.
const LIST_BYTES: usize = 500;
const MAX_SUGGESTED: usize = 3;

pub(super) struct Verdict {
    pub(super) note: String,
    /// Whether the note names what may have been meant, rather than only what there is.
    pub(super) has_suggestion: bool,
    /// What the text should be, if it can be only one thing.
    pub(super) value: Option<String>,
    pub(super) edit: Option<Edit>,
}

/// `None` if the text was found, or if nothing that was seen would help.
pub(super) fn of(
    texts: &Texts,
    condition: &Condition,
    seen: &Seen,
    matches: &Matches,
    elsewhere: Option<&Elsewhere>,
) -> Option<Verdict> {
    if matches.is_found {
        return None;
    }
    let mut verdict = match condition.form {
        _ if let Some(elsewhere) = elsewhere => Some(on_other_column(elsewhere)),
        Form::Value(node) => on_value(condition, node, seen, matches),
        Form::Pattern(comparison) => on_pattern(condition, comparison, seen, matches),
    }?;
    verdict.note = format!(
        "`{}` in `{}` has no {} {}{}{}. {}",
        clip(&texts.subject.readable(), SHOWN_CHARS),
        texts.stored.schema.table.short_name(),
        texts.noun(),
        match condition.form {
            Form::Value(_) => String::new(),
            Form::Pattern(_) => format!("{} ", condition.form.operator()),
        },
        shown(&condition.text),
        if seen.is_whole { "" } else { " in the rows that were sampled" },
        verdict.note
    );
    Some(verdict)
}

fn on_other_column(Elsewhere { column, value, join }: &Elsewhere) -> Verdict {
    let place = join.as_ref().map(|join| {
        let pairs = join.on.iter().map(|(own, other)| format!("`{own}` = `{other}`"));
        format!(" in `{}`, which joins on {}", join.to, Vec::from_iter(pairs).join(" AND "))
    });
    let note = format!("Did you mean `{column}` = {}{}?", shown(value), place.unwrap_or_default());
    Verdict { note, has_suggestion: true, value: None, edit: None }
}

fn on_value(
    condition: &Condition,
    node: Option<&Expr>,
    seen: &Seen,
    matches: &Matches,
) -> Option<Verdict> {
    let picked = matches.in_other_case.union(&matches.near);
    let stored = seen.values.iter().flatten().chain(picked).map(String::as_str);
    let ranked = ranked(&condition.text, stored);
    let best = ranked.first()?.0;
    let alike: Vec<_> = ranked.iter().take_while(|it| it.0 == best).map(|it| it.1).collect();
    let question = || {
        let some = alike.iter().take(MAX_SUGGESTED).map(|text| shown(text));
        format!("Did you mean {}?", Vec::from_iter(some).join(" or "))
    };
    let note = match (best, listing(&condition.text, seen)) {
        (Likeness::None, listing) => listing?,
        (Likeness::Shortened, Some(listing)) if ranked.len() > alike.len() => {
            format!("{} {listing}", question())
        }
        _ => question(),
    };
    let value = match alike[..] {
        [only] if best == Likeness::CaseOrSpaces && only.len() < FETCHED_BYTES => Some(only),
        _ => None,
    };
    let edit = node.zip(value).map(|(node, value)| {
        let value = Expr::text(value);
        Edit::expr(node, move |node| *node = value.clone())
    });
    let has_suggestion = best != Likeness::None;
    Some(Verdict { note, has_suggestion, value: value.map(Into::into), edit })
}

fn on_pattern(
    condition: &Condition,
    comparison: &Expr,
    seen: &Seen,
    matches: &Matches,
) -> Option<Verdict> {
    let mut edit = None;
    let note = if let Some(example) = matches.in_other_case.first() {
        edit = Some(ignoring_case(comparison, &condition.text));
        format!("Case matters there. ILIKE ignores it, and matches {}.", shown(example))
    } else if let Some(example) = matches.near.first() {
        let anywhere = format!("%{}%", condition.text.trim().trim_matches('%'));
        format!(
            "ILIKE {} looks in all of the text, and matches {}.",
            shown(&anywhere),
            shown(example)
        )
    } else {
        listing(condition.text.trim_matches('%'), seen)?
    };
    let has_suggestion = edit.is_some() || !matches.near.is_empty();
    Some(Verdict { note, has_suggestion, value: None, edit })
}

fn ignoring_case(comparison: &Expr, pattern: &str) -> Edit {
    const ILIKE: Operator = Operator::Like { is_negated: false, ignores_case: true };
    let pattern = Expr::text(pattern);
    Edit::expr(comparison, move |comparison| match comparison {
        Expr::Binary(_, operator, _) => *operator = ILIKE,
        Expr::Call(call) => {
            let subject = call.arguments.first_mut().map(take).unwrap_or_default();
            *comparison = Expr::call("ilike", vec![subject, pattern.clone()]);
        }
        _ => {}
    })
}

/// The column's values, the likeliest first, if they are few.
fn listing(wanted: &str, seen: &Seen) -> Option<String> {
    let ranked = ranked(wanted, seen.values.as_ref()?.iter().map(String::as_str));
    let mut bytes = 0;
    let fits = |text: &String| {
        bytes += text.len() + 2;
        bytes <= LIST_BYTES
    };
    let some: Vec<_> = ranked.iter().map(|it| shown(it.1)).take_while(fits).collect();
    let owner = if seen.is_whole { "It has" } else { "Those have" };
    match ranked.len() - some.len() {
        _ if some.is_empty() => None,
        0 => Some(format!("{owner}: {}.", some.join(", "))),
        more => Some(format!("{owner}: {}, and {more} more.", some.join(", "))),
    }
}

fn shown(text: &str) -> String {
    quote::literal(&clip(text, SHOWN_CHARS))
}

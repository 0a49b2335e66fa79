//! Which candidates are joins, going by their measures.

use std::cmp::Reverse;

use super::{
    Candidate, Evidence, Join, JoinKind, Link,
    labels::{is_staging, noun},
};
use crate::knowledge::learning::{Matched, Measure, State, Topic};

/// A few keys may repeat by mistake in a table that is looked up.
const MOST_REPEATED: f64 = 0.02;
const MANY_KEYS: u64 = 20;

/// Whether the two give different meanings to the same columns.
pub(super) fn are_rivals(a: &Link, b: &Link) -> bool {
    let is_within = |part: &Link, whole: &Link| {
        part.on.iter().all(|it| whole.on.iter().any(|pair| pair.0 == it.0))
    };
    match a.to == b.to {
        true => is_within(a, b) || is_within(b, a),
        // A table, its dictionary and its staging copy can all be looked up by one column.
        false => is_within(a, b) && is_within(b, a) && noun(&a.to.name) != noun(&b.to.name),
    }
}

/// Of one table's `candidates`.
pub(super) fn joins(state: &State, candidates: &[Candidate]) -> Vec<Join> {
    let judged = candidates.iter().filter_map(|it| {
        let measure = state.measure(&it.link);
        let is_tried = state.has_tried(&Topic::Join(it.link.clone()));
        Some((it, judge(it, measure, is_tried)?, measure.copied().unwrap_or_default()))
    });
    let mut judged = Vec::from_iter(judged);
    // Among equals, the table of which more is used is the likelier.
    let rank = |(it, join, measure): &(&Candidate, Join, Measure)| {
        let is_short = Reverse(it.link.on.len());
        let is_final = !is_staging(&it.link.to.name);
        (
            it.evidence >= Evidence::View,
            join.is_look_up,
            it.evidence,
            join.is_to_one(),
            is_short,
            is_final,
            join.matched,
            measure.used(),
        )
    };
    judged.sort_by(|a, b| rank(b).partial_cmp(&rank(a)).unwrap_or(std::cmp::Ordering::Equal));
    let mut kept = Vec::<(&Candidate, Join)>::new();
    for (candidate, join, _) in judged {
        let is_beaten = kept.iter().any(|(better, _)| {
            candidate.evidence < Evidence::View && are_rivals(&better.link, &candidate.link)
        });
        kept.extend((!is_beaten).then_some((candidate, join)));
    }
    kept.into_iter().map(|(_, join)| join).collect()
}

fn judge(
    Candidate { link, evidence }: &Candidate,
    measure: Option<&Measure>,
    is_tried: bool,
) -> Option<Join> {
    let is_declared = *evidence == Evidence::Declared;
    let repeated = measure.map_or(0.0, |it| it.other_repeated as f64 / it.other_keys.max(1) as f64);
    let join = |kind, matched| {
        let Link { from, to, on } = link.clone();
        let is_look_up = repeated <= MOST_REPEATED || is_declared && kind == JoinKind::ManyToMany;
        let is_guess =
            *evidence < Evidence::TableName && on.iter().any(|(own, other)| own != other);
        Join { from, to, on, kind, matched, is_declared, is_guess, is_look_up }
    };
    let is_key = repeated <= MOST_REPEATED;
    let Some((measure, Matched { of_rows, of_keys })) =
        measure.and_then(|it| Some((it, it.matched?)))
    else {
        // With no rows to go by, a table's own name is evidence enough.
        let is_named = (Evidence::PartOfName..Evidence::View).contains(evidence);
        return (is_declared || is_tried && is_named && is_key)
            .then(|| join(JoinKind::ManyToOne, None));
    };
    let is_unique = measure.is_whole && measure.keys == measure.rows_with_key;
    let kind = match (is_unique, measure.other_repeated == 0) {
        (true, true) => JoinKind::OneToOne,
        (false, true) => JoinKind::ManyToOne,
        (true, false) => JoinKind::OneToMany,
        (false, false) => JoinKind::ManyToMany,
    };
    let best = of_rows.max(of_keys);
    // A few small numbers are among the keys of any table.
    let has_many_keys = measure.keys >= MANY_KEYS;
    let holds = match evidence {
        Evidence::Declared => true,
        Evidence::View => of_rows > 0.0,
        Evidence::TableName | Evidence::WithinTenant => best >= if is_key { 0.3 } else { 0.7 },
        Evidence::PartOfName => is_key && best >= 0.3 && (has_many_keys || measure.used() >= 0.1),
        // Two reports with a row for each shop and year are not about one another.
        Evidence::LikeNames if link.on.len() > 1 && is_unique => false,
        Evidence::LikeNames => is_key && best >= 0.7 && measure.other_keys > 1,
        Evidence::SharedId => has_many_keys && best >= 0.3,
        Evidence::Hint => is_key && best >= 0.7 && measure.keys > 5 && measure.used() >= 0.25,
        Evidence::Contents => repeated == 0.0 && of_rows >= 0.8 && of_keys >= 0.7,
    };
    let share = of_rows * measure.rows_with_key as f64 / measure.rows as f64;
    // Rounded down, so that 1 means every row.
    holds.then(|| join(kind, Some((share * 1000.0 + 1e-9).floor() / 1000.0)))
}

//! The joins that only values suggest, as from `flights.origin` to `airports.faa`.

use super::{
    Candidate, Evidence, Link,
    labels::{Family, Label},
};
use crate::knowledge::{
    index::IndexedTable,
    learning::{Facts, KeyFacts, State},
    words,
};

const MOST_A_COLUMN: usize = 3;
/// So many of a column's texts are sought among the other's.
const TRIED_TEXTS: usize = 20;
/// Random texts of one length, such as UUIDs and hashes, are at least this long.
const SHORTEST_RANDOM: f64 = 8.0;
/// Keys that are counted from below this are like those of any other table.
const LEAST_DISTINCTIVE: f64 = 100.0;

/// For the columns of `table` for which `known` has no good candidate.
pub(super) fn candidates(
    state: &State,
    table: &IndexedTable,
    others: &[&IndexedTable],
    known: &[Candidate],
) -> Vec<Candidate> {
    let Some((facts, _)) = state.facts(&table.name) else { return Vec::new() };
    let keys = others
        .iter()
        .filter_map(|other| Some((other, state.facts(&other.name)?.0)))
        .flat_map(|(other, facts)| {
            let keys = other.keys.iter().filter_map(|key| facts.key(key));
            keys.filter(|key| key.distinct == facts.rows && facts.rows > 2)
                .map(move |key| (*other, &**facts, key))
        });
    let keys = Vec::from_iter(keys);
    let mut all = Vec::new();
    for own in facts.keys.iter().filter(|it| it.distinct > 1 && table.column(&it.column).is_some())
    {
        let of_column = || {
            known.iter().filter(|it| matches!(&it.link.on[..], [(name, _)] if *name == own.column))
        };
        let is_own_key = table.keys.first() == Some(&own.column) && own.distinct == facts.rows;
        if of_column().any(|it| it.evidence >= Evidence::PartOfName)
            || own.is_integer && (is_own_key || !is_named_as_key(own))
        {
            continue;
        }
        let fitting = keys.iter().filter(|(other, its, key)| {
            (&other.name, &key.column) != (&table.name, &own.column)
                && may_refer((facts, own), (its, key))
        });
        let links = fitting.map(|(other, _, key)| Link {
            from: table.name.clone(),
            to: other.name.clone(),
            on: vec![(own.column.clone(), key.column.clone())],
        });
        let new = links.filter(|link| of_column().all(|it| it.link != *link)).take(MOST_A_COLUMN);
        all.extend(new.map(|link| Candidate { link, evidence: Evidence::Contents }));
    }
    all
}

fn is_named_as_key(column: &KeyFacts) -> bool {
    let label = Label::new(&column.column, Family::Number, 0, &mut words::stem);
    !label.base.is_empty()
        && (label.suffix.is_some() || label.base.last().is_some_and(|it| it == "by"))
}

fn may_refer((facts, own): (&Facts, &KeyFacts), (its, key): (&Facts, &KeyFacts)) -> bool {
    let [least, most] = key.range;
    if own.is_integer || key.is_integer {
        // Small numbers are in every table's keys, so a match there would prove nothing.
        let is_sparse = (key.distinct as f64) < (most - least) / 5.0;
        let is_within = own.range[0] >= least && (own.range[1] <= most || !its.is_whole);
        return own.is_integer
            && key.is_integer
            && is_within
            && (least >= LEAST_DISTINCTIVE || is_sparse);
    }
    match (facts.values.of(&own.column), its.values.of(&key.column).filter(|it| it.is_complete)) {
        (Some(texts), Some(keys)) => {
            let step = texts.texts.len().div_ceil(TRIED_TEXTS);
            let tried =
                Vec::from_iter(texts.texts.iter().step_by(step).filter(|it| !it.is_empty()));
            let is_small_number =
                |text: &str| text.parse().is_ok_and(|it: f64| it < LEAST_DISTINCTIVE);
            let found = tried.iter().filter(|it| keys.has(it) && !is_small_number(it));
            2 * found.count() > tried.len()
        }
        _ => own.range == key.range && least == most && least >= SHORTEST_RANDOM,
    }
}

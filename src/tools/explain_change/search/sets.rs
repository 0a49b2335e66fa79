//! Joins values of one dimension that moved alike, such as the pods of a canary.

use std::collections::BTreeMap;

use super::judge::Part;
use crate::tools::explain_change::{
    segments::Term,
    statistics::{Tally, Test, amount_score},
};

/// A longer list tells the reader nothing.
const MAX_MEMBERS: usize = 12;
/// The score by which each member must differ from the rows outside the set.
const MEMBER: f64 = 2.5;
/// The score beyond which two values moved too differently to have one cause.
const UNALIKE: f64 = 3.5;
/// Changes of a mean are alike, however exactly they are known, if the less is this part of the greater.
const ALIKE_PART: f64 = 0.7;

/// `parts` are of one grid. For a pair, a set has one value of either dimension and several of the other.
pub(super) fn sets(parts: &[Part], all: Tally, test: Test, direction: f64) -> Vec<Part> {
    let mut groups = BTreeMap::<Option<&Term>, Vec<&Part>>::new();
    for part in parts {
        match &part.segment[..] {
            [_] => groups.entry(None).or_default().push(part),
            terms => terms.iter().for_each(|it| groups.entry(Some(it)).or_default().push(part)),
        }
    }
    groups.into_values().filter_map(|group| set(&group, all, test, direction)).collect()
}

fn set(group: &[&Part], all: Tally, test: Test, direction: f64) -> Option<Part> {
    let scored = group.iter().map(|it| (test.score(it.tally, all - it.tally) * direction, *it));
    let mut members: Vec<_> = scored.filter(|(score, _)| *score > 0.0).collect();
    members.sort_by(|a, b| b.0.total_cmp(&a.0));
    let clearest = members.first()?.1.tally;
    let rest = all - members.iter().filter(|it| it.0 >= 1.0).map(|it| it.1.tally).sum();
    members.retain(|(_, it)| {
        test.score(it.tally, rest) * direction >= MEMBER && are_alike(it.tally, clearest, test)
    });
    if !(2..=MAX_MEMBERS).contains(&members.len()) {
        return None;
    }
    let mut segment: Vec<_> = members.iter().flat_map(|it| it.1.segment.clone()).collect();
    segment.sort();
    segment.dedup();
    Some(Part {
        segment,
        stored: members.iter().map(|it| it.1.stored).sum(),
        unclaimed: members.iter().map(|it| it.1.unclaimed).sum(),
        tally: members.iter().map(|it| it.1.tally).sum(),
        is_successor: members.iter().any(|it| it.1.is_successor),
        choices: (members.len() - 1) as f64 * (group.len() as f64).ln(),
    })
}

fn are_alike(first: Tally, second: Tally, test: Test) -> bool {
    if test != Test::Mean {
        return test.score(first, second).abs() < UNALIKE;
    }
    let is_near = |ratio: f64| (ALIKE_PART..=1.0 / ALIKE_PART).contains(&ratio);
    let amounts = first.mean_change() / second.mean_change();
    // The baseline of a rare event is too uncertain to tell by what factor it grew.
    let is_rate = first.both().sum == first.both().squares;
    amount_score(first, second).abs() < UNALIKE
        || is_near(amounts)
        || !is_rate && is_near(amounts * second.baseline.mean() / first.baseline.mean())
}

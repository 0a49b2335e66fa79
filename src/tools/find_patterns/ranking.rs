//! From a census to its patterns, with the most telling first.

use std::{cmp::Reverse, collections::HashMap};

use super::{
    census::{Census, Counts, Group, Key},
    filter, grouping,
    report::{Change, Pattern},
    shape::{ShapeSql, sure_fields},
    template::Template,
};
use crate::text::clip;

const TEMPLATE_CHARS: usize = 300;
const EXAMPLE_CHARS: usize = 300;
/// A pattern has grown if it is at least this many times as frequent as it was.
const MIN_GROWTH: f64 = 1.5;
/// How many standard deviations a count must be from what the baseline leads one to expect.
const MIN_DEVIATIONS: f64 = 3.0;
/// Where more of a template's shapes are new, new ones are ordinary.
const MOST_NEW_SHAPES: usize = 3;

struct Candidate<'a> {
    template: Template,
    groups: Vec<&'a Group>,
    counts: Counts,
    change: Option<Change>,
}

/// The first `limit` patterns, and how many there are. `lengths` are those of the baseline and the
/// current period, if they are compared.
pub(super) fn patterns(
    census: &Census,
    shape: &ShapeSql,
    lengths: Option<[i64; 2]>,
    limit: usize,
) -> (Vec<Pattern>, usize) {
    let clusters = grouping::cluster(census.groups.iter().map(|group| template(group, census)));
    let candidate = |(template, members): (Template, Vec<usize>)| {
        let groups: Vec<_> = members.iter().filter_map(|at| census.groups.get(*at)).collect();
        let counts = groups.iter().fold(Counts::default(), |sum, it| sum + it.counts);
        Candidate { template, groups, counts, change: lengths.and_then(|it| change(counts, it)) }
    };
    let parts = clusters.into_iter().flat_map(|cluster| match lengths {
        Some(_) => with_new_lines_apart(cluster, census),
        None => vec![cluster],
    });
    let mut candidates: Vec<_> = parts.map(candidate).collect();
    candidates.sort_by_key(|it| Reverse((it.counts.current, it.counts.baseline)));
    // A line that went from 3 to 43 says more than one that went from 90 to 140.
    let growth = |it: &Candidate| match (it.change, lengths) {
        (Some(Change::Grown), Some(lengths)) => deviations(it.counts, lengths),
        _ => 0.0,
    };
    candidates.sort_by(|a, b| growth(b).total_cmp(&growth(a)));
    // The kinds of change take turns, so that many small new patterns cannot hide one that has grown.
    let mut turns = HashMap::<_, usize>::new();
    let mut ranked = Vec::new();
    for candidate in candidates {
        let turn = turns.entry(candidate.change).or_default();
        *turn += 1;
        ranked.push(((candidate.change.is_none(), *turn, candidate.change), candidate));
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    let total = ranked.len();
    let shown = ranked.into_iter().take(limit);
    (shown.map(|(_, it)| it.into_pattern(census, shape, lengths.is_some())).collect(), total)
}

/// A template with a variable may take in a line that is news, as `status <*>` does `status FAILED`.
/// It is news if the template's other shapes are all in both periods.
fn with_new_lines_apart(
    (whole, members): (Template, Vec<usize>),
    census: &Census,
) -> Vec<(Template, Vec<usize>)> {
    let counts = |at: &usize| census.groups[*at].counts;
    let (new, old): (Vec<_>, Vec<_>) = members.iter().partition(|at| counts(at).baseline == 0);
    if old.is_empty() || new.len() > MOST_NEW_SHAPES || old.iter().any(|at| counts(at).current == 0)
    {
        return vec![(whole, members)];
    }
    let apart = new.into_iter().map(|at| (template(&census.groups[at], census), vec![at]));
    apart.chain([(whole, old)]).collect()
}

fn template(group: &Group, census: &Census) -> Template {
    let family = match group.key {
        Key::Family(at) => census.families.get(at),
        Key::Shape(_) => None,
    };
    let lines = group.examples.each_ref().map(String::as_str);
    Template::of(lines, sure_fields(&group.shape), |at| family.is_some_and(|it| it.is_open_at(at)))
}

/// How far the current count is above that of a steady rate, at which its part of the lines is binomial.
fn deviations(counts: Counts, lengths: [i64; 2]) -> f64 {
    let ratio = length_ratio(lengths);
    (counts.current as f64 - counts.baseline as f64 * ratio) / (counts.both() as f64 * ratio).sqrt()
}

fn length_ratio([baseline, current]: [i64; 2]) -> f64 {
    current as f64 / baseline as f64
}

fn change(counts: Counts, lengths: [i64; 2]) -> Option<Change> {
    let deviations = deviations(counts, lengths);
    if counts.baseline == 0 {
        Some(Change::New)
    } else if counts.current == 0 {
        (deviations <= -MIN_DEVIATIONS).then_some(Change::Vanished)
    } else {
        let least = MIN_GROWTH * counts.baseline as f64 * length_ratio(lengths);
        let has_grown = deviations >= MIN_DEVIATIONS && counts.current as f64 >= least;
        has_grown.then_some(Change::Grown)
    }
}

impl Candidate<'_> {
    fn into_pattern(self, census: &Census, shape: &ShapeSql, has_baseline: bool) -> Pattern {
        let commonest = self.groups.iter().max_by_key(|it| it.counts.current);
        let times = self.groups.iter().filter_map(|it| it.first_seen.as_ref());
        Pattern {
            template: clip(&self.template.to_string(), TEMPLATE_CHARS).into(),
            change: self.change,
            count: self.counts.current,
            baseline_count: has_baseline.then_some(self.counts.baseline),
            example: clip(commonest.map_or("", |it| &it.examples[0]), EXAMPLE_CHARS).into(),
            first_seen: times.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, time)| time.clone()),
            filter: filter::of(&self.groups, census, shape),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_allows_for_chance_and_for_the_periods_lengths() {
        for (baseline, current, lengths, expected) in [
            (0, 1, [1, 1], Some(Change::New)),
            (2, 0, [1, 1], None),
            (20, 0, [1, 1], Some(Change::Vanished)),
            (2, 6, [1, 1], None),
            (100, 200, [1, 1], Some(Change::Grown)),
            (100, 200, [1, 2], None),
            (240, 100, [24, 1], Some(Change::Grown)),
        ] {
            assert_eq!(
                change(Counts { current, baseline }, lengths),
                expected,
                "{baseline} {current}"
            );
        }
    }
}

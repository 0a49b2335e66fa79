//! Which tables an answer has: the best matches, and those that join them.

use std::collections::{HashMap, VecDeque};

use super::ranking::Ranked;
use crate::knowledge::{TableName, atlas::Atlas, index::IndexedTable, joins::Join};

/// The ways between so many of the best tables are looked for.
const LEADERS: usize = 4;
/// A leader scores at least this part of the best score.
const LEADING: f32 = 0.3;
const MOST_BETWEEN: usize = 3;
/// Bounds the search for a way among very many tables.
const MOST_VISITED: usize = 500;
/// The part of a leader's score that a table gets for lying between it and another, or next to it.
const BETWEEN: f32 = 0.9;
const NEXT_TO: f32 = 0.35;
/// Of one leader's neighbours.
const MOST_NEXT_TO: usize = 30;

pub(super) struct Chosen<'a> {
    pub(super) table: &'a IndexedTable,
    /// `None` if it is there only for its joins.
    pub(super) matched: Option<&'a Ranked<'a>>,
    pub(super) score: f32,
}

/// Up to `count`, the best first. `known` are joins that the definitions may not suggest.
pub(super) fn choose<'a>(
    atlas: &'a Atlas,
    ranked: &'a [Ranked<'a>],
    known: &'a [Join],
    count: usize,
) -> Vec<Chosen<'a>> {
    let Some(best) = ranked.first() else { return Vec::new() };
    let neighbours = |table: &'a IndexedTable| {
        let ends = known.iter().flat_map(|it| [(&it.from, &it.to), (&it.to, &it.from)]);
        let ends = ends.filter(|it| *it.0 == table.name).filter_map(|it| atlas.table(it.1));
        ends.chain(atlas.neighbours(table))
    };
    // The order of the first tables is not that of their scores, and must be kept.
    let mut ceiling = best.score;
    let mut chosen =
        Vec::from_iter(ranked.iter().take(count.max(LEADERS) + MOST_NEXT_TO).map(|it| {
            ceiling = ceiling.min(it.score);
            Chosen { table: it.table, matched: Some(it), score: ceiling }
        }));
    let leaders = chosen.iter().take(LEADERS).filter(|it| it.score >= LEADING * best.score);
    let leaders = Vec::from_iter(leaders.map(|it| (it.table, it.score)));

    let mut earned = HashMap::<&TableName, (&IndexedTable, f32)>::new();
    let mut earn = |table: &'a IndexedTable, score: f32| {
        let entry = earned.entry(&table.name).or_insert((table, 0.0));
        entry.1 = entry.1.max(score);
    };
    for (at, (leader, score)) in leaders.iter().enumerate() {
        neighbours(leader).take(MOST_NEXT_TO).for_each(|it| earn(it, NEXT_TO * score));
        let goals = Vec::from_iter(leaders[..at].iter().map(|it| &it.0.name));
        between(leader, &goals, neighbours).into_iter().for_each(|it| earn(it, BETWEEN * score));
    }
    let last_leader = leaders.last().map_or(0.0, |it| it.1);
    for it in chosen.iter_mut().skip(leaders.len()) {
        it.score += earned.get(&it.table.name).map_or(0.0, |it| it.1);
    }
    earned.retain(|name, _| chosen.iter().all(|it| it.table.name != **name));
    let mut joining = Vec::from_iter(earned.into_values());
    joining.sort_by_key(|it| &it.0.name);
    let matched = |table: &IndexedTable| ranked.iter().find(|it| std::ptr::eq(it.table, table));
    chosen.extend(joining.into_iter().map(|(table, score)| Chosen {
        table,
        matched: matched(table),
        score,
    }));
    chosen[leaders.len()..].sort_by(|a, b| b.score.total_cmp(&a.score));
    chosen[leaders.len()..].iter_mut().for_each(|it| it.score = it.score.min(last_leader));
    chosen.truncate(count);
    chosen
}

/// The tables on a shortest way from `start` to each of `goals`, without its ends.
fn between<'a, N: Iterator<Item = &'a IndexedTable>>(
    start: &'a IndexedTable,
    goals: &[&TableName],
    neighbours: impl Fn(&'a IndexedTable) -> N,
) -> Vec<&'a IndexedTable> {
    let mut ways = HashMap::from([(&start.name, Vec::new())]);
    let mut pending = VecDeque::from([start]);
    while let Some(table) = pending.pop_front()
        && ways.len() < MOST_VISITED
        && !goals.iter().all(|it| ways.contains_key(*it))
    {
        let mut way = ways.get(&table.name).cloned().unwrap_or_default();
        way.extend((table.name != start.name).then_some(table));
        for next in neighbours(table).take(MOST_VISITED).filter(|_| way.len() <= MOST_BETWEEN) {
            ways.entry(&next.name).or_insert_with(|| {
                pending.push_back(next);
                way.clone()
            });
        }
    }
    goals.iter().filter_map(|it| ways.get(*it)).flatten().copied().collect()
}

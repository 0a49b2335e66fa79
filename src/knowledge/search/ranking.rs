//! Orders the tables that match a question. A word counts for more the fewer tables have it, and a
//! table for more the better its database answers the whole question.

use std::{collections::HashMap, sync::Arc};

use super::{
    matching::{self, NameHit, ValueHit},
    question::{Question, Term, Terms},
};
use crate::knowledge::{
    atlas::Atlas,
    index::{Index, IndexedTable},
    learning::Facts,
};

/// A match of this weight makes a term the word of a name, and no weaker one makes it common.
const NAME_WEIGHT: f32 = 0.35;
/// How sharply the best database is preferred.
const COHERENCE: i32 = 2;
/// What a term still counts for once a better table has answered it.
const ANSWERED: f32 = 0.5;
/// So many of the best tables are ordered by what each adds to those before it.
const DIVERSE: usize = 8;
/// They are picked from so many.
const CONTENDERS: usize = 100;

/// For each index of an atlas, and each of its tables.
pub(super) type FactsByTable = Vec<Vec<Option<Arc<Facts>>>>;

pub(super) struct Ranked<'a> {
    pub(super) table: &'a IndexedTable,
    /// The position of its index in the atlas, and its own in that index.
    pub(super) place: (usize, usize),
    pub(super) score: f32,
    /// How well it matches each term.
    weights: Vec<f32>,
    pub(super) values: Vec<ValueHit<'a>>,
    has_matching_name: bool,
}

pub(super) struct Ranking<'a> {
    /// The best first.
    pub(super) tables: Vec<Ranked<'a>>,
    /// What each term counts for.
    pub(super) rarities: Vec<f32>,
    /// For each index.
    pub(super) name_hits: Vec<Vec<NameHit<'a>>>,
    pub(super) has_unmatched_term: bool,
}

impl<'a> Ranking<'a> {
    pub(super) fn new(
        question: &Question,
        atlas: &'a Atlas,
        facts: &'a FactsByTable,
        with_internal: bool,
    ) -> Self {
        let indexes = Vec::from_iter(atlas.indexes.iter().map(|it| &**it));
        let name_hits = matching::of_names(question, &indexes);
        let mut tables = Vec::new();
        for (at, (index, hits)) in indexes.iter().zip(&name_hits).enumerate() {
            tables.extend(matching_tables(question, (at, index), hits, facts));
        }
        tables.retain(|it| with_internal || !it.table.is_internal);

        let all = atlas.tables().count() as f32;
        let rarity = |(at, term): (usize, &Term)| {
            let having: f32 = tables.iter().map(|it| (it.weights[at] / NAME_WEIGHT).min(1.0)).sum();
            // This is the inverse document frequency of BM25.
            term.weight * (1.0 + (all - having + 0.5) / (having + 0.5)).ln()
        };
        let rarities = Vec::from_iter(question.terms.iter().enumerate().map(rarity));
        let mut best = vec![vec![0f32; rarities.len()]; indexes.len()];
        for table in &tables {
            raise(&mut best[table.place.0], &table.weights);
        }
        let of_databases = Vec::from_iter(best.iter().map(|best| total(best, &rarities)));
        let most = of_databases.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
        for table in &mut tables {
            let coherence = (of_databases[table.place.0] / most).powi(COHERENCE);
            table.score = total(&table.weights, &rarities) * coherence;
        }
        drop_shards(&mut tables);
        tables.sort_by(|a, b| b.score.total_cmp(&a.score));
        diversify(&mut tables, &rarities);
        let is_unmatched =
            |(at, term): (usize, &Term)| term.weight == 1.0 && best.iter().all(|it| it[at] == 0.0);
        let has_unmatched_term = question.terms.iter().enumerate().any(is_unmatched);
        Self { tables, rarities, name_hits, has_unmatched_term }
    }

    /// Takes away the values of these tables, and each table that matched by nothing else.
    pub(super) fn withhold_values(&mut self, is_withheld: impl Fn(&Ranked) -> bool) {
        self.tables.retain_mut(|it| {
            if is_withheld(it) {
                it.values.retain(|hit| it.table.values.of(hit.column).is_some());
            }
            it.has_matching_name || !it.values.is_empty()
        });
    }
}

pub(super) fn total(weights: &[f32], rarities: &[f32]) -> f32 {
    weights.iter().zip(rarities).map(|(weight, rarity)| weight * rarity).sum()
}

pub(super) fn raise(weights: &mut [f32], others: &[f32]) {
    weights.iter_mut().zip(others).for_each(|(own, other)| *own = own.max(*other));
}

pub(super) fn raise_terms(weights: &mut [f32], terms: Terms, weight: f32) {
    terms.positions().for_each(|at| weights[at] = weights[at].max(weight));
}

fn matching_tables<'a>(
    question: &Question,
    (at, index): (usize, &'a Index),
    hits: &[NameHit],
    facts: &'a FactsByTable,
) -> Vec<Ranked<'a>> {
    let count = question.terms.len().max(1);
    let mut weights = vec![0.0; count * index.tables.len()];
    let mut names = Terms::default();
    for hit in hits {
        for posting in hit.postings {
            let weight = hit.likeness * posting.weight;
            raise_terms(&mut weights[posting.table as usize * count..], hit.terms, weight);
            names = if weight >= NAME_WEIGHT { names.with(hit.terms) } else { names };
        }
    }
    let tables = index.tables.iter().zip(weights.chunks_mut(count)).enumerate();
    let matching = tables.filter_map(|(position, (table, weights))| {
        let has_matching_name = weights.iter().any(|it| *it > 0.0);
        let mut values = matching::of_values(question, &table.values, names);
        if let Some(facts) = facts.get(at).and_then(|it| it[position].as_ref()) {
            let mut learnt = matching::of_values(question, &facts.values, names);
            learnt.retain(|it| {
                table.column(it.column).is_some() && table.values.of(it.column).is_none()
            });
            values.extend(learnt);
        }
        values.iter().for_each(|it| raise_terms(weights, it.terms, it.weight));
        let is_match = weights.iter().any(|it| *it > 0.0);
        is_match.then(|| Ranked {
            table,
            place: (at, position),
            score: 0.0,
            weights: weights.to_vec(),
            values,
            has_matching_name,
        })
    });
    matching.collect()
}

/// Drops each shard table whose Distributed table matches as well as it does.
fn drop_shards(tables: &mut Vec<Ranked>) {
    let over: HashMap<_, _> = tables
        .iter()
        .filter_map(|it| Some((it.table.shard.as_ref()?, it.weights.clone())))
        .collect();
    let is_covered = |it: &Ranked| {
        over.get(&it.table.name)
            .is_some_and(|weights| it.weights.iter().zip(weights).all(|(own, its)| own <= its))
    };
    if !over.is_empty() {
        tables.retain(|it| !is_covered(it));
    }
}

/// Moves forward the tables that answer the words which those before them do not.
fn diversify(tables: &mut [Ranked], rarities: &[f32]) {
    let contenders = tables.len().min(CONTENDERS);
    let mut answered = HashMap::<usize, Vec<f32>>::new();
    for next in 0..contenders.min(DIVERSE) {
        let worth = |it: &Ranked| {
            let Some(answered) = answered.get(&it.place.0) else { return it.score };
            let repeated =
                Vec::from_iter(it.weights.iter().zip(answered).map(|(own, best)| own.min(*best)));
            it.score
                * (1.0
                    - (1.0 - ANSWERED) * total(&repeated, rarities) / total(&it.weights, rarities))
        };
        // Of equals, the first is taken.
        let best = (next..contenders)
            .rev()
            .max_by(|a, b| worth(&tables[*a]).total_cmp(&worth(&tables[*b])));
        tables[next..=best.unwrap_or(next)].rotate_right(1);
        let Ranked { place, weights, .. } = &tables[next];
        raise(answered.entry(place.0).or_insert_with(|| weights.clone()), weights);
    }
}

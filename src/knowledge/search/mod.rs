//! Finds the tables that a question needs, by their names, comments and values, with their joins.

mod choice;
mod facts;
mod matching;
mod question;
mod ranking;
mod rows;

use std::time::Duration;

use tokio::time::Instant;

pub(crate) use self::rows::{Match, MetricMatch};
use self::{
    choice::Chosen, facts::Gathering, question::Question, ranking::Ranking, rows::TableMatches,
};
use super::{
    TableName,
    atlas::Atlas,
    index::IndexedTable,
    joins::{Finder, Join, Link},
    learning::Learner,
};
use crate::{call::Call, error::Result};

/// The longest that a search waits for learning.
const PATIENCE: Duration = Duration::from_millis(2500);
/// Joins are looked for among so many of the best tables.
const JOINED_TABLES: usize = 10;
/// So many tables get a row before any gets a second, and then so many further rows come next.
const FIRST_TABLES: usize = 5;
const FIRST_EXTRAS: usize = 4;

pub(crate) struct Found {
    /// Those that can least be done without come first.
    pub(crate) matches: Vec<Match>,
    /// Between the tables of `matches`, those of the best tables first.
    pub(crate) joins: Vec<Join>,
    pub(crate) metrics: Vec<MetricMatch>,
    /// How many further tables and columns matched.
    pub(crate) more: usize,
    /// The databases that were not searched, as they are on other servers or cannot be read.
    pub(crate) skipped: Vec<String>,
    /// The tables whose values were not searched, although they could be.
    pub(crate) unread: Vec<TableName>,
    /// Whether those will not be read, for want of memory.
    pub(crate) is_full: bool,
    /// Those that are never sampled, if a word that was not found might be one of their values.
    pub(crate) left_alone: Vec<TableName>,
    pub(crate) has_unmeasured_joins: bool,
}

/// In `database`, or in all but the system databases. It gives up to `limit` matches, of up to
/// `most_tables` tables.
pub(crate) async fn search(
    call: &Call,
    text: &str,
    database: Option<&str>,
    most_tables: usize,
    limit: usize,
) -> Result<Found> {
    let (atlas, learner) = (&Atlas::of(call, database).await?, &Learner::of(call));
    let deadline = Instant::now() + call.time_to_spare(PATIENCE);
    let question = &Question::new(text);
    let gathering = Gathering::new(atlas, learner);
    let rank = |facts| Ranking::new(question, atlas, facts, database.is_some());
    let first = gathering.known();
    let mut ranking = rank(&first.facts);
    let later = gathering.catch_up(&first, &ranking, deadline).await;
    if let Some(later) = &later {
        ranking = rank(&later.facts);
    }
    let known = later.as_ref().unwrap_or(&first);
    ranking.withhold_values(|it| known.is_old(it));

    let finder = Finder { atlas, learner, deadline };
    let around = match ranking.tables.first().filter(|it| !it.table.is_internal) {
        Some(best) => finder.around(best.table).await,
        None => Default::default(),
    };
    let mut chosen = choice::choose(atlas, &ranking.tables, &around.joins, most_tables);
    let tables: Vec<&IndexedTable> = chosen.iter().take(JOINED_TABLES).map(|it| it.table).collect();
    let position = |name: &TableName| tables.iter().position(|it| it.name == *name);
    let is_between = |it: &Link| it.from != it.to && position(&it.to).is_some();
    let mut among = finder.find(&tables, &tables, is_between).await;
    among.joins.sort_by_key(|it| {
        let (from, to) = (position(&it.from), position(&it.to));
        (from.max(to), from.min(to))
    });
    // A table that was added for a join goes if the join does not hold.
    let is_joined =
        |name: &TableName| among.joins.iter().any(|it| it.from == *name || it.to == *name);
    let is_settled = learner.is_on() && !among.is_partial;
    chosen.retain(|it| it.matched.is_some() || !is_settled || is_joined(&it.table.name));

    for it in chosen.iter().filter(|it| it.matched.is_some_and(|it| !it.values.is_empty())) {
        learner.state().facts(&it.table.name).iter().for_each(|it| call.audit_reuse(&it.0.origin));
    }
    let (mut matches, metrics) = rows_of(&ranking, &chosen);
    let others = ranking.tables.len() - chosen.iter().filter(|it| it.matched.is_some()).count();
    let more = others + matches.drain(limit.min(matches.len())..).len();
    Ok(Found {
        matches,
        joins: among.joins,
        metrics,
        more,
        skipped: atlas.skipped.clone(),
        unread: known.unread.iter().copied().cloned().collect(),
        left_alone: known
            .left_alone
            .iter()
            .copied()
            .filter(|_| ranking.has_unmatched_term)
            .cloned()
            .collect(),
        is_full: learner.state().is_full(),
        has_unmeasured_joins: around.is_partial || among.is_partial,
    })
}

/// The matches in the order in which they deserve room, and the metrics, the best first.
fn rows_of(ranking: &Ranking, chosen: &[Chosen]) -> (Vec<Match>, Vec<MetricMatch>) {
    let best = chosen.first().map_or(1.0, |it| it.score);
    let (mut firsts, mut extras, mut metrics) = (Vec::new(), Vec::new(), Vec::new());
    for (position, table) in chosen.iter().enumerate() {
        let rows = TableMatches::of(ranking, table, position);
        let share = table.score / best;
        let mut matches = rows.matches.into_iter();
        firsts.extend(matches.next().map(|it| it.0));
        extras.extend(matches.map(|(row, worth)| (row, worth * share)));
        metrics.extend(rows.metrics);
    }
    extras.sort_by(|a, b| b.1.total_cmp(&a.1));
    metrics.sort_by(|a, b| b.1.total_cmp(&a.1));
    let mut matches = Vec::new();
    let (mut firsts, mut extras) =
        (firsts.into_iter(), extras.into_iter().map(|it| it.0).peekable());
    matches.extend(firsts.by_ref().take(FIRST_TABLES));
    matches.extend(
        std::iter::from_fn(|| extras.next_if(|it| it.place.0 < FIRST_TABLES)).take(FIRST_EXTRAS),
    );
    matches.extend(firsts.chain(extras));
    (matches, metrics.into_iter().map(|it| it.0).collect())
}

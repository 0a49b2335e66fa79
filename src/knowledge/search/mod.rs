//! Finds the tables that a question needs, by their names, comments and values, with their joins.

mod choice;
mod matching;
mod question;
mod ranking;
mod rows;

use std::{collections::HashSet, time::Duration};

use tokio::time::Instant;

pub(crate) use self::rows::{Match, MetricMatch};
use self::{
    choice::Chosen,
    question::Question,
    ranking::{FactsByTable, Ranking},
    rows::Rows,
};
use super::{
    TableName,
    atlas::Atlas,
    index::IndexedTable,
    joins::{Finder, Join},
    learning::{Depth, Learner, Topic},
    values::MAX_VALUE_AGE,
};
use crate::{call::Call, error::Result};

/// The longest that a search waits for learning.
const PATIENCE: Duration = Duration::from_millis(2500);
/// Of that, the part for values.
const PATIENCE_FOR_VALUES: Duration = Duration::from_millis(1500);
/// The values of very many tables are renewed less often, by this much for each.
const RENEWAL_A_TABLE: Duration = Duration::from_secs(1);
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
    pub(crate) has_unmeasured_joins: bool,
}

/// In `database`, or in all but the system databases. It gives up to `limit` matches, of up to
/// `most_tables` tables.
pub(crate) async fn search(
    call: &Call,
    text: &str,
    database: Option<&str>,
    [most_tables, limit]: [usize; 2],
) -> Result<Found> {
    let (atlas, learner) = (&Atlas::of(call, database).await?, &Learner::of(call));
    let deadline = Instant::now() + call.time_to_spare(PATIENCE);
    let question = &Question::new(text);
    let rank = |facts| Ranking::new(question, atlas, facts, database.is_some());

    let readable = readable(atlas);
    let of_values = |name: &TableName| Topic::Table(name.clone(), Depth::Values);
    let no_facts = FactsByTable::new();
    let is_unread = |it: &&TableName| learner.is_on() && !learner.state().has_tried(&of_values(it));
    let mut topics = Vec::new();
    if readable.iter().any(is_unread) {
        // The tables that match by name are the likeliest to have the question's values too.
        let likeliest = rank(&no_facts).tables.into_iter().take(JOINED_TABLES);
        topics.extend(
            likeliest.filter(|it| it.table.may_be_read).map(|it| of_values(&it.table.name)),
        );
    }
    topics.extend(readable.iter().map(|it| of_values(it)));
    let max_age = MAX_VALUE_AGE.max(RENEWAL_A_TABLE * readable.len() as u32);
    learner.learn_later(topics, max_age, call.time_to_spare(PATIENCE_FOR_VALUES)).await;
    let mut unread = Vec::from_iter(readable.iter().copied().filter(|it| is_unread(&it)).cloned());

    // Old values may lead to a table, but it is read again before any of them is shown.
    let (facts, stale) = known_facts(learner, &readable);
    let mut first = Some(rank(&facts));
    let leading = first.iter().flat_map(|it| &it.tables).take(most_tables.max(JOINED_TABLES));
    let is_stale = |it: &&ranking::Ranked| !it.values.is_empty() && stale.contains(&it.table.name);
    let doubtful = Vec::from_iter(leading.filter(is_stale).map(|it| it.table.name.clone()));
    let has_stale = first.iter().flat_map(|it| &it.tables).any(|it| is_stale(&it));
    let fresh: FactsByTable;
    let ranking = match first.take().filter(|_| !has_stale) {
        Some(ranking) => ranking,
        None => {
            learner.learn(doubtful.iter().map(of_values).collect(), MAX_VALUE_AGE, deadline).await;
            let (mut known, stale) = known_facts(learner, &readable);
            known.retain(|name, _| !stale.contains(name));
            unread.extend(doubtful.into_iter().filter(|it| stale.contains(it)));
            fresh = known;
            rank(&fresh)
        }
    };

    let finder = Finder { atlas, learner, deadline };
    let around = match ranking.tables.first().filter(|it| !it.table.is_internal) {
        Some(best) => finder.around(best.table).await,
        None => Default::default(),
    };
    let mut chosen = choice::choose(atlas, &ranking.tables, &around.joins, most_tables);
    let tables: Vec<&IndexedTable> = chosen.iter().take(JOINED_TABLES).map(|it| it.table).collect();
    let position = |name: &TableName| tables.iter().position(|it| it.name == *name);
    let is_between = |it: &super::joins::Link| it.from != it.to && position(&it.to).is_some();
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
        unread,
        is_full: learner.state().is_full(),
        has_unmeasured_joins: around.is_partial || among.is_partial,
    })
}

/// A shard table's rows are read through its Distributed table.
fn readable(atlas: &Atlas) -> Vec<&TableName> {
    let shards: HashSet<_> = atlas.tables().filter_map(|it| it.shard.as_ref()).collect();
    let tables = atlas.tables().filter(|it| it.may_be_read).map(|it| &it.name);
    tables.filter(|it| shards.is_empty() || !shards.contains(it)).collect()
}

/// With the names of the tables whose values are too old to show.
fn known_facts(learner: &Learner, tables: &[&TableName]) -> (FactsByTable, HashSet<TableName>) {
    let state = learner.state();
    let (mut facts, mut stale) = (FactsByTable::new(), HashSet::new());
    for name in tables.iter().copied() {
        if let Some((known, _)) = state.facts(name).filter(|it| !it.0.values.columns.is_empty()) {
            facts.insert(name.clone(), known.clone());
            stale.extend(state.fresh_facts(name).is_none().then(|| name.clone()));
        }
    }
    (facts, stale)
}

/// The matches in the order in which they deserve room, and the metrics, the best first.
fn rows_of(ranking: &Ranking, chosen: &[Chosen]) -> (Vec<Match>, Vec<MetricMatch>) {
    let best = chosen.first().map_or(1.0, |it| it.score);
    let (mut firsts, mut extras, mut metrics) = (Vec::new(), Vec::new(), Vec::new());
    for (position, table) in chosen.iter().enumerate() {
        let rows = Rows::of(ranking, table, position);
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

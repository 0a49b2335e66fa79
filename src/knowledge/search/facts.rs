//! Gathers the learnt values that one search may use.

use std::{collections::HashSet, time::Duration};

use tokio::time::Instant;

use super::ranking::{FactsByTable, Ranking};
use crate::knowledge::{
    TableName,
    atlas::Atlas,
    index::IndexedTable,
    learning::{Depth, Learner, Topic, ValueStatus},
    values::MAX_VALUE_AGE,
};

/// The longest that a search waits for tables which were never read.
const PATIENCE: Duration = Duration::from_millis(1500);
/// The values of very many tables are renewed less often, by this much for each.
const RENEWAL_A_TABLE: Duration = Duration::from_secs(1);
/// So many of the best tables are read ahead of the others.
const LEADING: usize = 10;

#[derive(Default)]
pub(super) struct KnownValues<'a> {
    pub(super) facts: FactsByTable,
    /// The tables whose values are still to be read.
    pub(super) unread: Vec<&'a TableName>,
    /// Those whose values will not be.
    pub(super) left_alone: Vec<&'a TableName>,
    /// Those whose values are too old to show.
    old: HashSet<&'a TableName>,
}

pub(super) struct Gathering<'a> {
    atlas: &'a Atlas,
    learner: &'a Learner,
    /// A shard table's rows are read through its Distributed table.
    shards: HashSet<&'a TableName>,
}

impl<'a> Gathering<'a> {
    pub(super) fn new(atlas: &'a Atlas, learner: &'a Learner) -> Self {
        Self { atlas, learner, shards: atlas.tables().filter_map(|it| it.shard.as_ref()).collect() }
    }

    fn is_wanted(&self, table: &IndexedTable) -> bool {
        self.learner.is_on() && !table.is_internal && !self.shards.contains(&table.name)
    }

    /// What is known now, old values included. Those may lead to a table, but must not be shown.
    pub(super) fn known(&self) -> KnownValues<'a> {
        self.gather(true)
    }

    /// Has learning go on, and waits for what `ranking`, which was made of `known`, may lack. Gives
    /// what is known then, unless that ranking can stand.
    pub(super) async fn catch_up(
        &self,
        known: &KnownValues<'a>,
        ranking: &Ranking<'_>,
        deadline: Instant,
    ) -> Option<KnownValues<'a>> {
        let Self { atlas, learner, .. } = *self;
        let is_readable = |it: &IndexedTable| it.may_be_read && self.is_wanted(it);
        // The tables that match already are the likeliest to have the question's values, and a view
        // may be slow.
        let leading = ranking.tables.iter().take(LEADING).map(|it| it.table);
        let (views, tables): (Vec<_>, Vec<_>) = leading
            .chain(atlas.tables())
            .filter(|it| is_readable(it))
            .partition(|it| it.engine == "View");
        let order = Vec::from_iter(tables.iter().chain(&views).map(|it| &it.name));
        let since =
            learner.learn_later(&order, MAX_VALUE_AGE.max(RENEWAL_A_TABLE * order.len() as u32));

        let by_old_values = ranking.tables.iter().filter(|it| !it.values.is_empty());
        let doubtful = by_old_values.filter_map(|it| known.old.get(&it.table.name).copied());
        let doubtful = Vec::from_iter(doubtful.take(LEADING));
        // A word that nothing has may be in a row that is new.
        let may_be_new = ranking.has_unmatched_term && !known.old.is_empty();
        let since = since.filter(|_| may_be_new || !known.unread.is_empty());
        if since.is_none() && doubtful.is_empty() {
            return None;
        }
        let topics = doubtful.iter().map(|it| Topic::Table((*it).clone(), Depth::Values));
        learner.learn(topics.collect(), MAX_VALUE_AGE, deadline).await;
        // A long backlog must not hold up every search.
        if let Some(since) = since {
            learner.wait(deadline.min(since + PATIENCE)).await;
        }

        let mut now = self.gather(false);
        now.unread.extend(doubtful.into_iter().filter_map(|it| now.old.take(it)));
        for topic in learner.state().backlog().filter(|_| may_be_new) {
            if let Topic::Table(name, _) = topic {
                now.unread.extend(now.old.take(name));
            }
        }
        Some(now)
    }

    fn gather(&self, takes_old: bool) -> KnownValues<'a> {
        let state = self.learner.state();
        let mut known = KnownValues::default();
        let mut of_table = |table: &'a IndexedTable| {
            match state.values(&table.name) {
                _ if !self.is_wanted(table) => {}
                ValueStatus::Unread if table.may_be_read => known.unread.push(&table.name),
                ValueStatus::Unread | ValueStatus::LeftAlone => known.left_alone.push(&table.name),
                ValueStatus::Fresh(facts) => return Some(facts),
                ValueStatus::Old(facts) => {
                    known.old.insert(&table.name);
                    return takes_old.then_some(facts);
                }
            }
            None
        };
        let indexes = self.atlas.indexes.iter();
        let facts = indexes.map(|it| it.tables.iter().map(&mut of_table).collect()).collect();
        KnownValues { facts, ..known }
    }
}

//! Gathers the learnt values that one search may use.

use std::{
    collections::{BTreeSet, HashSet},
    time::Duration,
};

use tokio::time::Instant;

use super::ranking::{FactsByTable, Ranked, Ranking};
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
    /// The places of those whose values are too old to show, in order. They may still lead to a table.
    old: Vec<(usize, usize)>,
    oldest: Duration,
}

impl KnownValues<'_> {
    pub(super) fn is_old(&self, table: &Ranked) -> bool {
        !table.values.is_empty() && self.old.binary_search(&table.place).is_ok()
    }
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

    /// Has learning go on, and waits for what `ranking`, which was made of `known`, may lack. Gives
    /// what is known then, unless that ranking can stand.
    pub(super) async fn catch_up(
        &self,
        known: &KnownValues<'a>,
        ranking: &Ranking<'_>,
        deadline: Instant,
    ) -> Option<KnownValues<'a>> {
        let learner = self.learner;
        let leading = || ranking.tables.iter().take(LEADING);
        let max_age = MAX_VALUE_AGE.max(RENEWAL_A_TABLE * self.atlas.tables().count() as u32);
        let mut since = None;
        if !known.unread.is_empty() || known.oldest > max_age {
            // The tables that match already are the likeliest to have the question's values, and a
            // view may be slow.
            let all = leading().map(|it| it.table).chain(self.atlas.tables());
            let readable = all.filter(|it| it.may_be_read && self.is_wanted(it));
            let (views, tables): (Vec<_>, Vec<_>) = readable.partition(|it| it.engine == "View");
            let order = Vec::from_iter(tables.iter().chain(&views).map(|it| &it.name));
            since = learner.learn_later(&order, max_age);
        }
        let doubtful = leading().filter(|it| known.is_old(it));
        let doubtful =
            Vec::from_iter(doubtful.map(|it| Topic::Table(it.table.name.clone(), Depth::Values)));
        // A word that nothing has may be in a row that is new.
        let since = since.filter(|_| ranking.has_unmatched_term || !known.unread.is_empty());
        if since.is_none() && doubtful.is_empty() {
            return None;
        }
        learner.learn(doubtful.clone(), MAX_VALUE_AGE, deadline).await;
        // A long backlog must not hold up every search.
        if let Some(since) = since {
            learner.wait(deadline.min(since + PATIENCE)).await;
        }

        let mut now = self.known();
        let state = learner.state();
        let awaited = state.backlog().filter(|_| ranking.has_unmatched_term).chain(&doubtful);
        let old = awaited.filter_map(|topic| match topic {
            Topic::Table(name, _) if matches!(state.values(name), ValueStatus::Old(..)) => {
                self.atlas.table(name)
            }
            _ => None,
        });
        now.unread.extend(BTreeSet::from_iter(old.map(|it| &it.name)));
        Some(now)
    }

    pub(super) fn known(&self) -> KnownValues<'a> {
        let state = self.learner.state();
        let mut known = KnownValues::default();
        for (at, index) in self.atlas.indexes.iter().enumerate() {
            let mut all = vec![None; index.tables.len()];
            for (position, table) in
                index.tables.iter().enumerate().filter(|it| self.is_wanted(it.1))
            {
                match state.values(&table.name) {
                    ValueStatus::Unread if table.may_be_read => known.unread.push(&table.name),
                    ValueStatus::Unread => known.left_alone.push(&table.name),
                    ValueStatus::LeftAlone(age) => {
                        known.left_alone.push(&table.name);
                        known.oldest = known.oldest.max(age);
                    }
                    ValueStatus::Fresh(facts) => all[position] = Some(facts),
                    ValueStatus::Old(facts, age) => {
                        known.old.push((at, position));
                        known.oldest = known.oldest.max(age);
                        all[position] = Some(facts);
                    }
                }
            }
            known.facts.push(all);
        }
        known
    }
}

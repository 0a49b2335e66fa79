//! Gathers the learnt values that one search may use.

use std::{collections::HashSet, time::Duration};

use tokio::time::Instant;

use super::{
    question::Question,
    ranking::{FactsByTable, Ranking},
};
use crate::knowledge::{
    TableName,
    atlas::Atlas,
    index::IndexedTable,
    learning::{Depth, Facts, Learner, Learning, Topic},
    values::MAX_VALUE_AGE,
};

/// The longest that a search waits for tables which were never read.
const PATIENCE: Duration = Duration::from_millis(1500);
/// The values of very many tables are renewed less often, by this much for each.
const RENEWAL_A_TABLE: Duration = Duration::from_secs(1);
/// So many of the best tables are read ahead of the others.
const LEADING: usize = 10;

#[derive(Default)]
pub(super) struct Gathered<'a> {
    pub(super) facts: FactsByTable,
    /// The tables whose values are still to be read.
    pub(super) unread: Vec<&'a TableName>,
    /// Those whose values will not be.
    pub(super) left_alone: Vec<&'a TableName>,
    /// Whether `facts` has some that are too old to show, and that have a word of the question.
    has_old: bool,
}

pub(super) struct Gathering<'a> {
    pub(super) question: &'a Question,
    pub(super) atlas: &'a Atlas,
    pub(super) learner: &'a Learner,
    pub(super) deadline: Instant,
}

impl<'a> Gathering<'a> {
    pub(super) async fn run(&self) -> Gathered<'a> {
        let Self { question, atlas, learner, deadline } = *self;
        if !learner.is_on() {
            return Gathered::default();
        }
        // A shard table's rows are read through its Distributed table.
        let shards: HashSet<_> = atlas.tables().filter_map(|it| it.shard.as_ref()).collect();
        let is_wanted = |it: &IndexedTable| !it.is_internal && !shards.contains(&it.name);
        let readable = atlas.tables().filter(|it| it.may_be_read && is_wanted(it));
        let mut readable = Vec::from_iter(readable.map(|it| &it.name));
        let max_age = MAX_VALUE_AGE.max(RENEWAL_A_TABLE * readable.len() as u32);

        let mut known = self.known(is_wanted, true);
        let is_settled = known.unread.is_empty() && !known.has_old;
        let mut doubtful = Vec::new();
        if !is_settled {
            let ranking = Ranking::new(question, atlas, &known.facts, false);
            let leading = ranking.tables.iter().take(LEADING).filter(|it| it.table.may_be_read);
            let name = |(index, table): (usize, usize)| &atlas.indexes[index].tables[table].name;
            // The tables that match by name are the likeliest to have the question's values too.
            readable.splice(..0, leading.clone().map(|it| name(it.place)));
            doubtful.extend(leading.filter(|it| !it.values.is_empty()).map(|it| name(it.place)));
        }
        let patience = PATIENCE.min(deadline - Instant::now());
        let patience = if known.unread.is_empty() { Duration::ZERO } else { patience };
        learner.learn_later(&readable, max_age, patience).await;
        if !is_settled {
            // Old values may lead to a table, but it is read again before any of them is shown.
            let topics = doubtful.iter().map(|it| Topic::Table((*it).clone(), Depth::Values));
            learner.learn(topics.collect(), MAX_VALUE_AGE, deadline).await;
            known = self.known(is_wanted, false);
            let state = learner.state();
            let is_old = |it: &&TableName| matches!(state.values(it), Learning::Old(_));
            known.unread.extend(doubtful.into_iter().filter(is_old));
        }
        known
    }

    fn known(&self, is_wanted: impl Fn(&IndexedTable) -> bool, takes_old: bool) -> Gathered<'a> {
        let state = self.learner.state();
        let mut known = Gathered::default();
        let has_word = |facts: &Facts| {
            self.question.value_words.iter().any(|it| !facts.values.with_word(it.0).is_empty())
        };
        let mut of_table = |table: &'a IndexedTable| {
            match state.values(&table.name) {
                _ if !is_wanted(table) => {}
                Learning::Unread if table.may_be_read => known.unread.push(&table.name),
                Learning::Unread | Learning::LeftAlone => known.left_alone.push(&table.name),
                Learning::Fresh(facts) => return Some(facts),
                Learning::Old(facts) if takes_old && has_word(&facts) => {
                    known.has_old = true;
                    return Some(facts);
                }
                Learning::Old(_) => {}
            }
            None
        };
        let indexes = self.atlas.indexes.iter();
        let facts = indexes.map(|it| it.tables.iter().map(&mut of_table).collect()).collect();
        Gathered { facts, ..known }
    }
}

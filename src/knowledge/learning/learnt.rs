//! What has been learnt for one viewpoint, and what is still to be.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::{sync::watch, time::Instant};

use super::{Facts, LESSON_TIME, Measure};
use crate::{
    knowledge::{
        TableName,
        joins::{Join, Link},
        values::MAX_VALUE_AGE,
    },
    store::HeapBytes,
};

/// Past this, the backlog reads no further table.
const FULL_BYTES: usize = 48 << 20;
/// Past this, everything is forgotten, to make room for what is urgent.
const MAX_BYTES: usize = 64 << 20;
/// What an entry takes in its map, beyond its texts.
const ENTRY_BYTES: usize = 256;
const MAX_URGENT: usize = 1000;
/// A backlog renews a table only after this many times the time that it took, but within `LONG_AGE`.
const REST: u32 = 200;
const LONG_AGE: Duration = Duration::from_secs(600);
/// A table is often filled soon after it is made.
const AGE_OF_NO_ROWS: Duration = Duration::from_secs(10);
/// Values that a call found new enough must still be so when it has waited for others.
const SHOWN_FOR: Duration = MAX_VALUE_AGE.saturating_add(LESSON_TIME);

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(in crate::knowledge) enum Depth {
    /// The first rows are enough to tell keys by.
    Keys,
    /// Values are sought all over the table.
    Values,
}

#[derive(Clone, PartialEq)]
pub(in crate::knowledge) enum Topic {
    Table(TableName, Depth),
    Join(Link),
}

#[derive(Clone)]
pub(super) struct Lesson {
    topic: Topic,
    asked: Instant,
    max_age: Duration,
}

pub(super) enum Finding {
    Facts(Facts),
    Measure(Measure),
    /// It may not be read unasked.
    Nothing,
    Failure,
}

/// How far the values of one table are known, with the time since that was last tried.
pub(in crate::knowledge) enum ValueStatus {
    Unread,
    /// It is remote or costly, or could not be read.
    LeftAlone(Duration),
    /// They are too old to show.
    Old(Arc<Facts>, Duration),
    Fresh(Arc<Facts>),
}

struct Entry<T> {
    value: Option<T>,
    as_of: Instant,
    /// How long to wait before it is read again for nobody in particular, or after a failure.
    rest: Duration,
    bytes: usize,
}

impl<T> Entry<T> {
    /// How old it may be for a call that would usually take `usual`.
    fn max_age(&self, usual: Duration, rows: impl Fn(&T) -> u64) -> Duration {
        match self.value.as_ref().map(rows) {
            None => self.rest.max(AGE_OF_NO_ROWS),
            Some(0) => usual.min(self.rest.max(AGE_OF_NO_ROWS)),
            Some(_) => usual,
        }
    }
}

#[derive(Default)]
pub(in crate::knowledge) struct State {
    facts: HashMap<TableName, Entry<Arc<Facts>>>,
    measures: HashMap<Link, Entry<Measure>>,
    /// What was last concluded of each table's joins, for advice that cannot wait.
    joins: HashMap<TableName, Vec<Join>>,
    bytes: usize,
    urgent: VecDeque<Lesson>,
    backlog: VecDeque<Lesson>,
    /// When the backlog began. It lasts until the work ends.
    backlog_since: Option<Instant>,
    is_working: bool,
}

impl State {
    /// With their age.
    pub(in crate::knowledge) fn facts(&self, table: &TableName) -> Option<(&Arc<Facts>, Duration)> {
        let entry = self.facts.get(table)?;
        Some((entry.value.as_ref()?, entry.as_of.elapsed()))
    }

    /// Those whose values may be shown.
    pub(in crate::knowledge) fn fresh_facts(&self, table: &TableName) -> Option<&Arc<Facts>> {
        self.facts(table).filter(|it| it.1 <= SHOWN_FOR).map(|it| it.0)
    }

    pub(in crate::knowledge) fn values(&self, table: &TableName) -> ValueStatus {
        let Some(entry) = self.facts.get(table) else { return ValueStatus::Unread };
        let age = entry.as_of.elapsed();
        match &entry.value {
            None => ValueStatus::LeftAlone(age),
            Some(facts) if facts.depth < Depth::Values => ValueStatus::Unread,
            Some(facts) if age > SHOWN_FOR => ValueStatus::Old(facts.clone(), age),
            Some(facts) => ValueStatus::Fresh(facts.clone()),
        }
    }

    pub(in crate::knowledge) fn measure(&self, link: &Link) -> Option<&Measure> {
        self.measures.get(link)?.value.as_ref()
    }

    /// Whether it has ever been tried, with or without a finding.
    pub(in crate::knowledge) fn has_tried(&self, topic: &Topic) -> bool {
        self.as_of(topic).is_some()
    }

    pub(in crate::knowledge) fn backlog(&self) -> impl Iterator<Item = &Topic> {
        self.backlog.iter().map(|it| &it.topic)
    }

    pub(in crate::knowledge) fn is_full(&self) -> bool {
        self.bytes > FULL_BYTES
    }

    pub(in crate::knowledge) fn joins(&self, table: &TableName) -> &[Join] {
        self.joins.get(table).map_or(&[], Vec::as_slice)
    }

    /// Its size is not counted, since each join also has a measure or a place in an index.
    pub(in crate::knowledge) fn set_joins(&mut self, table: &TableName, joins: &[Join]) {
        match joins.is_empty() {
            true => self.joins.remove(table),
            false => self.joins.insert(table.clone(), joins.to_vec()),
        };
    }

    pub(super) fn forget(&mut self) {
        (self.facts, self.measures, self.joins, self.bytes) = Default::default();
    }

    fn entry(&self, table: &TableName, depth: Depth) -> Option<&Entry<Arc<Facts>>> {
        self.facts
            .get(table)
            .filter(|it| it.value.as_ref().is_none_or(|facts| facts.depth >= depth))
    }

    fn as_of(&self, topic: &Topic) -> Option<Instant> {
        match topic {
            Topic::Table(name, depth) => Some(self.entry(name, *depth)?.as_of),
            Topic::Join(link) => Some(self.measures.get(link)?.as_of),
        }
    }

    /// The lessons of those `topics` that are unknown or over `max_age` old.
    pub(super) fn lessons(&self, topics: Vec<Topic>, max_age: Duration) -> Vec<Lesson> {
        let asked = Instant::now();
        let lesson = |topic| {
            let max_age = match &topic {
                Topic::Table(name, _) => {
                    self.facts.get(name).map(|it| it.max_age(max_age, |it| it.rows))
                }
                Topic::Join(link) => self
                    .measures
                    .get(link)
                    .map(|it| it.max_age(max_age, |it| it.rows.min(it.other_keys))),
            }
            .unwrap_or(max_age);
            Lesson { topic, asked, max_age }
        };
        topics.into_iter().map(lesson).filter(|it| self.is_due(it)).collect()
    }

    pub(super) fn is_due(&self, Lesson { topic, asked, max_age }: &Lesson) -> bool {
        self.as_of(topic).is_none_or(|as_of| asked.saturating_duration_since(as_of) > *max_age)
    }

    /// The newest caller goes first, as the earlier ones may have stopped waiting.
    pub(super) fn add_urgent(&mut self, lessons: &[Lesson]) {
        lessons.iter().rev().for_each(|lesson| self.urgent.push_front(lesson.clone()));
        self.urgent.truncate(MAX_URGENT);
    }

    /// Makes a backlog of those of `tables` whose values are unknown or old. Says since when there
    /// has been a backlog, if there is one.
    pub(super) fn set_backlog(
        &mut self,
        tables: &[&TableName],
        max_age: Duration,
    ) -> Option<Instant> {
        let asked = Instant::now();
        let (mut unread, mut old) = (VecDeque::new(), VecDeque::new());
        for name in tables.iter().copied() {
            let entry = self.entry(name, Depth::Values);
            let max_age = max_age.max(entry.map_or(max_age, |it| it.rest));
            let lesson =
                || Lesson { topic: Topic::Table(name.clone(), Depth::Values), asked, max_age };
            match entry {
                None if !self.is_full() => unread.push_back(lesson()),
                Some(entry) if asked - entry.as_of > max_age => old.push_back(lesson()),
                _ => {}
            }
        }
        unread.append(&mut old);
        unread.front()?;
        self.backlog = unread;
        Some(*self.backlog_since.get_or_insert(asked))
    }

    fn has_room_for(&self, lesson: &Lesson) -> bool {
        !self.is_full() || self.has_tried(&lesson.topic)
    }

    /// Says whether nobody was at work before.
    pub(super) fn begin_work(&mut self) -> bool {
        !std::mem::replace(&mut self.is_working, true)
    }
}

#[derive(Default)]
pub(super) struct Learnt {
    state: Mutex<State>,
    changes: watch::Sender<()>,
}

impl Learnt {
    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Until `is_done`, the end of the work, or `deadline`.
    pub(super) async fn wait(&self, deadline: Instant, is_done: impl Fn(&State) -> bool) {
        let mut changes = self.changes.subscribe();
        let has_ended = |(): &()| {
            let state = self.state();
            !state.is_working || is_done(&state)
        };
        let _ = tokio::time::timeout_at(deadline, changes.wait_for(has_ended)).await;
    }

    /// `None` ends the work, in one step, so that a lesson which comes later begins it again.
    pub(super) fn next(&self) -> Option<Topic> {
        let mut state = self.state();
        loop {
            let lesson = match state.urgent.pop_front() {
                Some(lesson) => Some(lesson),
                None if state.backlog.is_empty() => break,
                None => state.backlog.pop_front().filter(|it| state.has_room_for(it)),
            };
            if let Some(lesson) = lesson.filter(|it| state.is_due(it)) {
                return Some(lesson.topic);
            }
        }
        self.stop(state);
        None
    }

    fn stop(&self, mut state: MutexGuard<'_, State>) {
        (state.urgent, state.backlog, state.backlog_since, state.is_working) = Default::default();
        drop(state);
        self.changes.send_replace(());
    }

    /// Gives the bytes that are now taken.
    pub(super) fn record(&self, topic: Topic, as_of: Instant, finding: Finding) -> usize {
        let mut state = self.state();
        if state.bytes > MAX_BYTES {
            state.forget();
        }
        let (facts, measure) = match finding {
            Finding::Facts(facts) => (Some(Arc::new(facts)), None),
            Finding::Measure(measure) => (None, Some(measure)),
            // A join says little of any one row, so an old measure is better than none.
            Finding::Failure if let Topic::Join(link) = &topic => {
                (None, state.measure(link).copied())
            }
            Finding::Nothing | Finding::Failure => (None, None),
        };
        let rest = (as_of.elapsed() * REST).min(LONG_AGE);
        let (bytes, freed) = match topic {
            Topic::Table(name, _) => {
                let bytes = ENTRY_BYTES + name.heap_bytes() + facts.heap_bytes();
                let old = state.facts.insert(name, Entry { value: facts, as_of, rest, bytes });
                (bytes, old.map(|it| it.bytes))
            }
            Topic::Join(link) => {
                let bytes = 2 * (ENTRY_BYTES + link.heap_bytes());
                let old = state.measures.insert(link, Entry { value: measure, as_of, rest, bytes });
                (bytes, old.map(|it| it.bytes))
            }
        };
        state.bytes = state.bytes + bytes - freed.unwrap_or(0);
        let total = state.bytes + size_of::<Self>();
        drop(state);
        self.changes.send_replace(());
        total
    }

    /// However the work ends, nobody must go on waiting for it.
    pub(super) fn stop_when_dropped(&self) -> impl Drop {
        struct Stop<'a>(&'a Learnt);
        impl Drop for Stop<'_> {
            fn drop(&mut self) {
                self.0.stop(self.0.state());
            }
        }
        Stop(self)
    }
}

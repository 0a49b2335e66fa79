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
/// What took much reading, or failed, is not renewed by a backlog for this long.
const LONG_AGE: Duration = Duration::from_secs(600);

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

impl Lesson {
    pub(super) fn all(topics: Vec<Topic>, max_age: Duration) -> Vec<Self> {
        let asked = Instant::now();
        topics.into_iter().map(|topic| Self { topic, asked, max_age }).collect()
    }
}

pub(super) enum Finding {
    Facts(Facts),
    Measure(Measure),
    /// It may not be read unasked, or the reading failed.
    Nothing,
}

struct Entry<T> {
    value: Option<T>,
    as_of: Instant,
    bytes: usize,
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

    /// Those whose values may be shown. They get some time to be read, and to be waited for.
    pub(in crate::knowledge) fn fresh_facts(&self, table: &TableName) -> Option<&Arc<Facts>> {
        self.facts(table).filter(|it| it.1 <= MAX_VALUE_AGE + LESSON_TIME).map(|it| it.0)
    }

    pub(in crate::knowledge) fn measure(&self, link: &Link) -> Option<&Measure> {
        self.measures.get(link)?.value.as_ref()
    }

    /// Whether it has ever been tried, with or without a finding.
    pub(in crate::knowledge) fn has_tried(&self, topic: &Topic) -> bool {
        self.as_of(topic).is_some()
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

    fn as_of(&self, topic: &Topic) -> Option<Instant> {
        match topic {
            Topic::Table(name, depth) => {
                let is_deep =
                    |it: &&Entry<Arc<Facts>>| it.value.as_ref().is_none_or(|it| it.depth >= *depth);
                Some(self.facts.get(name).filter(is_deep)?.as_of)
            }
            Topic::Join(link) => Some(self.measures.get(link)?.as_of),
        }
    }

    pub(super) fn is_due(&self, Lesson { topic, asked, max_age }: &Lesson) -> bool {
        self.as_of(topic).is_none_or(|as_of| asked.saturating_duration_since(as_of) > *max_age)
    }

    /// Says whether any is due.
    pub(super) fn add_urgent(&mut self, lessons: &[Lesson]) -> bool {
        let due = Vec::from_iter(lessons.iter().filter(|it| self.is_due(it)).cloned());
        // The newest caller goes first, as the earlier ones may have stopped waiting.
        due.iter().rev().for_each(|lesson| self.urgent.push_front(lesson.clone()));
        self.urgent.truncate(MAX_URGENT);
        !due.is_empty()
    }

    /// Says since when there has been a backlog, if there is one.
    pub(super) fn set_backlog(&mut self, mut lessons: Vec<Lesson>) -> Option<Instant> {
        for lesson in &mut lessons {
            if let Topic::Table(name, _) = &lesson.topic
                && self.facts(name).is_none_or(|(facts, _)| !facts.is_small())
            {
                lesson.max_age = lesson.max_age.max(LONG_AGE);
            }
        }
        lessons.retain(|it| self.is_due(it) && self.has_room_for(it));
        // What was never read comes before what is only old.
        lessons.sort_by_key(|it| self.has_tried(&it.topic));
        lessons.first()?;
        self.backlog = lessons.into();
        Some(*self.backlog_since.get_or_insert_with(Instant::now))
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

    pub(super) fn next(&self) -> Option<Topic> {
        let state = &mut *self.state();
        loop {
            let lesson = match state.urgent.pop_front() {
                Some(lesson) => Some(lesson),
                None => Some(state.backlog.pop_front()?).filter(|it| state.has_room_for(it)),
            };
            if let Some(lesson) = lesson.filter(|it| state.is_due(it)) {
                return Some(lesson.topic);
            }
        }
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
            Finding::Nothing => (None, None),
        };
        let (bytes, freed) = match topic {
            Topic::Table(name, _) => {
                let bytes = ENTRY_BYTES + name.heap_bytes() + facts.heap_bytes();
                let old = state.facts.insert(name, Entry { value: facts, as_of, bytes });
                (bytes, old.map(|it| it.bytes))
            }
            Topic::Join(link) => {
                let bytes = 2 * (ENTRY_BYTES + link.heap_bytes());
                let old = state.measures.insert(link, Entry { value: measure, as_of, bytes });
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
                let mut state = self.0.state();
                (state.urgent, state.backlog, state.backlog_since, state.is_working) =
                    Default::default();
                drop(state);
                self.0.changes.send_replace(());
            }
        }
        Stop(self)
    }
}

//! Reads samples of tables as their caller, one query at a time, and remembers what they showed.
//!
//! Only a call starts it, and it stops once it has done what was asked, so an idle server stays idle.

mod learnt;
mod matching;
mod readable;
mod sampling;

use std::{sync::Arc, time::Duration};

use tokio::{sync::Semaphore, time::Instant};

use self::learnt::{Finding, Learnt};
pub(super) use self::{
    learnt::{Depth, State, Topic, ValueStatus},
    matching::{Matched, Measure},
    sampling::{Facts, KeyFacts},
};
use super::{TableName, index::Index};
use crate::{
    call::Call,
    error::{Cause, Kind, Result},
    store::{RefreshedMap, TtlMap},
};

const INDEX_BYTES: usize = 256 << 20;
const LEARNT_BYTES: usize = 128 << 20;
const KEEP_FOR: Duration = Duration::from_secs(3 * 3600);
/// For all the queries on one table, or on one join.
const LESSON_TIME: Duration = Duration::from_secs(10);
/// A key with none of these tools is meant to see no rows but those of its defined tools.
const SHOW_ROWS: [&str; 6] = [
    "run_query",
    "describe_table",
    "aggregate",
    "explain_change",
    "find_anomalies",
    "find_patterns",
];

/// What is remembered for one connection.
pub(crate) struct Memory {
    pub(super) indexes: RefreshedMap<String, Index>,
    learnt: TtlMap<Viewpoint, Arc<Learnt>>,
    /// Has one permit, so that all learning together takes one executor.
    turn: Semaphore,
}

impl Default for Memory {
    fn default() -> Self {
        Self {
            indexes: RefreshedMap::new(INDEX_BYTES),
            learnt: TtlMap::new(LEARNT_BYTES, KEEP_FOR),
            turn: Semaphore::new(1),
        }
    }
}

/// The same only for callers who get the same rows from the same SQL: those with one scope's rules,
/// one login and the same settings, which hold a tenant's name.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Viewpoint {
    rules_and_login: (u64, u64),
    settings: Vec<(String, String)>,
    limits: Vec<(String, u64)>,
    budget: Option<u64>,
    declared: u64,
    /// Whether they may be shown rows at all.
    is_on: bool,
}

impl Viewpoint {
    fn of(call: &Call) -> Self {
        let (catalogue, settings) = (call.catalogue(), &call.caller.scope_settings);
        Self {
            rules_and_login: catalogue.schema_key(),
            settings: settings.fixed.clone(),
            limits: settings.limits.iter().map(|(name, it)| (name.clone(), it.to_bits())).collect(),
            budget: settings.budget.map(f64::to_bits),
            declared: catalogue.declared_version(),
            is_on: call.backend.limits.may_learn
                && SHOW_ROWS.iter().any(|it| call.caller.may_call(it)),
        }
    }
}

/// Has what the caller is shown from now on be read again.
pub(crate) fn forget(call: &Call) {
    if let Some(learnt) = call.knowledge().learnt.get(&Viewpoint::of(call)) {
        learnt.state().forget();
    }
}

/// One call's way to what is learnt for its viewpoint.
#[derive(Clone)]
pub(super) struct Learner {
    /// It has the caller's name and scope, but not their call's deadline or permit.
    call: Call,
    viewpoint: Viewpoint,
    learnt: Arc<Learnt>,
}

impl Learner {
    pub(super) fn of(call: &Call) -> Self {
        let (viewpoint, all) = (Viewpoint::of(call), &call.knowledge().learnt);
        let learnt = all.get_or_default(&viewpoint, size_of::<Learnt>());
        Self { call: call.in_background(), viewpoint, learnt }
    }

    /// Gives `read` what is known to the caller, if anything is.
    pub(super) fn peek<T>(call: &Call, read: impl FnOnce(&State) -> T) -> Option<T> {
        Some(read(&call.knowledge().learnt.get(&Viewpoint::of(call))?.state()))
    }

    pub(super) fn is_on(&self) -> bool {
        self.viewpoint.is_on
    }

    pub(super) fn state(&self) -> std::sync::MutexGuard<'_, State> {
        self.learnt.state()
    }

    /// Learns those of `topics` that are unknown or over `max_age` old, ahead of any backlog. It
    /// waits until then, or until `deadline`.
    pub(super) async fn learn(&self, topics: Vec<Topic>, max_age: Duration, deadline: Instant) {
        let lessons = self.state().lessons(topics, max_age);
        if self.is_on() && !lessons.is_empty() {
            self.state().add_urgent(&lessons);
            self.start();
            self.learnt.wait(deadline, |state| !lessons.iter().any(|it| state.is_due(it))).await;
        }
    }

    /// Has the values of `tables` learnt whenever nothing is urgent. If any are unknown or old, it
    /// says since when there has been such a backlog.
    pub(super) fn learn_later(&self, tables: &[&TableName], max_age: Duration) -> Option<Instant> {
        let since = self.state().set_backlog(tables, max_age)?;
        self.start();
        Some(since)
    }

    /// Until there is nothing left to learn, or until `deadline`.
    pub(super) async fn wait(&self, deadline: Instant) {
        self.learnt.wait(deadline, |_| false).await;
    }

    fn start(&self) {
        if !self.state().begin_work() {
            return;
        }
        let this = self.clone();
        actix::spawn(async move {
            let stop = this.learnt.stop_when_dropped();
            tokio::select! {
                // Another call may have begun new work by now.
                is_finished = this.work() => if is_finished { std::mem::forget(stop) },
                () = this.call.backend.closed() => {}
                () = this.call.caller.revoked.cancelled() => {}
            }
        });
    }

    /// Returns whether it went on until nothing was left.
    async fn work(&self) -> bool {
        let memory = self.call.knowledge();
        while !self.call.backend.is_draining()
            && let Ok(_turn) = memory.turn.acquire().await
        {
            let Some(topic) = self.learnt.next() else { return true };
            let began = Instant::now();
            let studied = self.study(&topic).await;
            let failure = studied.as_ref().err();
            // The pool has no room, which says nothing of the table. The next call starts again.
            if failure.is_some_and(|it| it.kind == Kind::Busy || it.cause == Cause::Queued) {
                return false;
            }
            let is_down = failure.is_some_and(|it| it.kind == Kind::Unavailable);
            let bytes = self.learnt.record(topic, began, studied.unwrap_or(Finding::Failure));
            memory.learnt.insert(self.viewpoint.clone(), self.learnt.clone(), bytes);
            // Every other table may well fail too.
            if is_down {
                return false;
            }
        }
        false
    }

    fn is_left_alone(&self, table: &TableName) -> bool {
        matches!(self.state().values(table), ValueStatus::LeftAlone(_))
    }

    async fn study(&self, topic: &Topic) -> Result<Finding> {
        let call = &self.call.in_background().with_time_limit(LESSON_TIME).sampling();
        Ok(match topic {
            Topic::Table(name, depth) => {
                sampling::facts(call, name, *depth).await?.map_or(Finding::Nothing, Finding::Facts)
            }
            Topic::Join(link) if [&link.from, &link.to].iter().any(|it| self.is_left_alone(it)) => {
                Finding::Nothing
            }
            Topic::Join(link) => {
                matching::measure(call, link).await?.map_or(Finding::Nothing, Finding::Measure)
            }
        })
    }
}

//! A fixed number of executors, and the bounded queue in front of them.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    thread::ThreadId,
    time::Duration,
};

use actix::{Actor, ActorFutureExt, Addr, AsyncContext, Context, Handler, WrapFuture};
use tokio_util::task::TaskTracker;

use super::{
    executor::Executor,
    job::{Job, Work},
};
use crate::{
    config::Limits,
    error::{Error, Kind},
    telemetry::ConnectionMetrics,
    threads::Threads,
};

struct Worker {
    executor: Addr<Executor>,
    thread: ThreadId,
}

/// How many of something each caller has.
#[derive(Default)]
struct Tally(HashMap<u64, usize>);

impl Tally {
    fn of(&self, caller: u64) -> usize {
        self.0.get(&caller).copied().unwrap_or(0)
    }

    fn add(&mut self, caller: u64) {
        *self.0.entry(caller).or_default() += 1;
    }

    fn take(&mut self, caller: u64) {
        self.0.entry(caller).and_modify(|count| *count -= 1);
        self.0.retain(|_, count| *count > 0);
    }
}

pub(crate) struct Pool {
    limits: Limits,
    /// Each executor starts as a copy of this.
    executor: Executor,
    metrics: Arc<ConnectionMetrics>,
    queries: TaskTracker,
    threads: Arc<Threads>,
    idle: Vec<Worker>,
    /// Mailboxes are unbounded, so the queue is our own.
    queue: VecDeque<Job>,
    /// How many executors each caller holds.
    running: Tally,
    /// The same, of the jobs that count against a limit. A query that will not stop outlasts its
    /// call, so the call's permit alone would let one caller hold every executor.
    running_limited: Tally,
    /// How many of them run long jobs, which may hold half.
    running_long: usize,
    is_overloaded: bool,
}

impl Actor for Pool {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        self.idle = (0..self.limits.workers).map(|_| self.new_worker()).collect();
        self.metrics.executors.set(self.limits.workers as i64);
        self.metrics.queue_capacity.set(self.limits.queue_depth as i64);
        // Keeps the depth honest while every executor is stuck and waiters give up.
        context.run_interval(Duration::from_secs(1), Self::dispatch);
    }
}

impl Handler<Job> for Pool {
    type Result = ();

    fn handle(&mut self, job: Job, context: &mut Context<Self>) {
        if matches!(job.query, Work::Progress(_)) && self.idle.is_empty() {
            let _ = job.reply.send(Err(busy()));
            return;
        }
        self.queue.push_back(job);
        self.dispatch(context);
        if self.queue.len() > self.limits.queue_depth {
            self.shed();
        }
    }
}

impl Pool {
    pub(crate) fn new(
        limits: Limits,
        executor: Executor,
        metrics: Arc<ConnectionMetrics>,
        queries: TaskTracker,
        threads: Arc<Threads>,
    ) -> Self {
        Self {
            limits,
            executor,
            metrics,
            queries,
            threads,
            idle: Vec::new(),
            queue: VecDeque::new(),
            running: Tally::default(),
            running_limited: Tally::default(),
            running_long: 0,
            is_overloaded: false,
        }
    }

    fn new_worker(&self) -> Worker {
        let executor = self.executor.clone();
        let thread = self.threads.next_serving();
        let executor = Executor::start_in_arbiter(&thread.arbiter, |_| executor);
        Worker { executor, thread: thread.id }
    }

    /// Gives each idle executor to the waiting caller who holds the fewest, oldest job first.
    /// Background jobs come last.
    fn dispatch(&mut self, context: &mut Context<Self>) {
        self.queue.retain(|job| !job.reply.is_closed());
        let usual = self.limits.timeout;
        while !self.idle.is_empty() {
            let held = |index: &usize| {
                let caller = &self.queue[*index].caller;
                (caller.is_background, self.running.of(caller.id))
            };
            let has_room_for_long = self.running_long < (self.limits.workers / 2).max(1);
            let may_run = |index: &usize| {
                let job = &self.queue[*index];
                (has_room_for_long || !job.is_long(usual))
                    && job.limit().is_none_or(|(id, limit)| self.running_limited.of(id) < limit)
            };
            let next = (0..self.queue.len()).filter(may_run).min_by_key(held);
            let Some(job) = next.and_then(|index| self.queue.remove(index)) else { break };
            let nearest = self.idle.iter().rposition(|worker| worker.thread == job.thread);
            let worker = self.idle.remove(nearest.unwrap_or(self.idle.len() - 1));
            let caller = job.caller.id;
            let limited = job.limit().map(|(id, _)| id);
            let in_flight = self.queries.token();
            let long = usize::from(job.is_long(usual));
            self.running_long += long;
            self.running.add(caller);
            if let Some(id) = limited {
                self.running_limited.add(id);
            }
            self.metrics.record_wait(job.queued.elapsed());
            context.spawn(worker.executor.send(job).into_actor(self).map(
                move |finished, pool, context| {
                    // An error means that it panicked, and actix does not restart such an actor.
                    pool.idle.push(if finished.is_ok() { worker } else { pool.new_worker() });
                    pool.running_long -= long;
                    pool.running.take(caller);
                    if let Some(id) = limited {
                        pool.running_limited.take(id);
                    }
                    pool.dispatch(context);
                    drop(in_flight);
                },
            ));
        }
        if self.is_overloaded && self.queue.is_empty() && !self.idle.is_empty() {
            self.is_overloaded = false;
            tracing::info!(event = "overload_ended", connection = &*self.executor.connection);
        }
        self.metrics.queue_depth.set(self.queue.len().min(self.limits.queue_depth) as i64);
        self.metrics.executors_busy.set((self.limits.workers - self.idle.len()) as i64);
    }

    /// Refuses the newest job of whoever has the most waiting, so one caller cannot fill the queue
    /// against the rest. Their long jobs go first, and a background job before any.
    fn shed(&mut self) {
        let mut waiting = Tally::default();
        for job in &self.queue {
            waiting.add(job.caller.id);
        }
        let weight = |job: &Job| {
            let is_long = job.is_long(self.limits.timeout);
            (job.caller.is_background, waiting.of(job.caller.id), is_long)
        };
        let heaviest = (0..self.queue.len()).max_by_key(|index| weight(&self.queue[*index]));
        if let Some(job) = heaviest.and_then(|index| self.queue.remove(index)) {
            let _ = job.reply.send(Err(busy()));
        }
        if !std::mem::replace(&mut self.is_overloaded, true) {
            tracing::warn!(
                event = "overload",
                connection = &*self.executor.connection,
                message = "The queue is full, so queries are being refused."
            );
        }
    }
}

fn busy() -> Error {
    Kind::Busy.because("The server has too many queries waiting.").hint("Try again in a moment.")
}

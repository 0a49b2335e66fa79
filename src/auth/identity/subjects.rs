//! The callers that one scope's JWT subjects have been given.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::time::Instant;

use crate::{
    auth::Caller,
    store::{Store, TtlMap, looked_after},
};

/// After this long without a call, a rate limit's allowance is whole again.
const ACTIVE_FOR: Duration = Duration::from_secs(60);
/// Past this many, a newcomer is refused: to forget an active subject would reset its limits.
const MAX_ACTIVE: usize = 50_000;
/// A subject that is forgotten while idle loses only its cached results.
const IDLE_BYTES: usize = 8 << 20;
const IDLE_TTL: Duration = Duration::from_secs(3600);
/// A caller's name, login and limits, with the rules of a usual scope.
const CALLER_BYTES: usize = 2 << 10;

type Identity = [u8; 32];

pub(super) struct Subjects {
    active: Mutex<Active>,
    idle: TtlMap<Identity, Arc<Caller>>,
}

/// When each was last seen. It is kept apart from the `TtlMap`, which may drop any entry.
type Active = HashMap<Identity, (Arc<Caller>, Instant)>;

impl Subjects {
    pub(super) fn new() -> Arc<Self> {
        looked_after(Self { active: Mutex::default(), idle: TtlMap::new(IDLE_BYTES, IDLE_TTL) })
    }

    fn active(&self) -> MutexGuard<'_, Active> {
        self.active.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `None` if there is no room for another subject.
    pub(super) fn get_or_make(
        &self,
        identity: Identity,
        make: impl FnOnce() -> Arc<Caller>,
    ) -> Option<Arc<Caller>> {
        let mut active = self.active();
        let now = Instant::now();
        if let Some((caller, seen)) = active.get_mut(&identity) {
            *seen = now;
            return Some(caller.clone());
        }
        if active.len() >= MAX_ACTIVE {
            return None;
        }
        let caller = self.idle.remove(&identity).unwrap_or_else(make);
        active.insert(identity, (caller.clone(), now));
        Some(caller)
    }
}

impl Store for Subjects {
    fn free_expired(&self) {
        let mut active = self.active();
        // A running call holds its caller, and may hold one of the caller's query slots.
        let gone_idle = active.extract_if(|_, (caller, seen)| {
            seen.elapsed() >= ACTIVE_FOR && Arc::strong_count(caller) == 1
        });
        // Weighing the stores takes this lock, and an insertion may weigh them.
        let gone_idle: Vec<_> = gone_idle.collect();
        active.shrink_to_fit();
        drop(active);
        for (identity, (caller, _)) in gone_idle {
            self.idle.insert(identity, caller, CALLER_BYTES);
        }
    }

    fn bytes(&self) -> usize {
        self.active().len() * CALLER_BYTES
    }

    /// An active subject is never forgotten.
    fn shrink_to(&self, _: usize) {}
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::*;

    fn caller(subjects: &Subjects, number: usize) -> Option<Arc<Caller>> {
        let mut identity = [0; 32];
        identity[..8].copy_from_slice(&(number as u64).to_le_bytes());
        subjects.get_or_make(identity, || Caller::unrestricted("subject"))
    }

    #[tokio::test(start_paused = true)]
    async fn a_flood_displaces_nobody_who_is_active() {
        let subjects = Subjects::new();
        let id = |number| caller(&subjects, number).map(|caller| caller.id);
        let running = caller(&subjects, 0).unwrap();
        let recent = id(1);
        assert_eq!((2..60_000).filter_map(id).count(), 49_998);
        advance(Duration::from_secs(59)).await;
        subjects.free_expired();
        assert_eq!([id(1), id(60_000)], [recent, None]);
        advance(Duration::from_secs(59)).await;
        subjects.free_expired();
        assert!(id(60_000).is_some());
        assert_eq!([id(0), id(1)], [Some(running.id), recent]);
        assert_eq!(subjects.active().len(), 3);
    }

    #[tokio::test(start_paused = true)]
    async fn an_idle_subject_is_the_same_caller_for_an_hour() {
        let subjects = Subjects::new();
        let id = |number| caller(&subjects, number).unwrap().id;
        let first = id(0);
        for (minutes, is_kept) in [(59, true), (59, true), (61, false)] {
            advance(Duration::from_secs(60)).await;
            subjects.free_expired();
            advance(Duration::from_secs(60 * minutes)).await;
            assert_eq!(id(0) == first, is_kept);
        }
    }
}

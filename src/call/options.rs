//! The ways in which one query's path may differ from another's.

use std::sync::Arc;

use crate::{output::export::ExportOrder, sql::Caps};

pub(crate) struct QueryOptions {
    pub(super) caps: Caps,
    pub(super) cache: CacheUse,
    pub(super) advice: Advice,
    /// The file that takes the rows. The result then has only the first few.
    pub(super) export: Option<Arc<ExportOrder>>,
}

impl QueryOptions {
    /// For rows that a model will read.
    pub(crate) fn advised(caps: Caps) -> Self {
        Self { caps, cache: CacheUse::Reuse, advice: Advice::NotesAndHints, export: None }
    }

    /// With no cache and no advice.
    pub(crate) fn plain(caps: Caps) -> Self {
        Self { caps, cache: CacheUse::Bypass, advice: Advice::None, export: None }
    }

    pub(crate) fn cache(self, cache: CacheUse) -> Self {
        Self { cache, ..self }
    }

    pub(crate) fn advice(self, advice: Advice) -> Self {
        Self { advice, ..self }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum CacheUse {
    /// Takes a kept result, or joins the same query if it is under way. A volatile query, such as
    /// one that reads the clock, is neither kept nor shared.
    Reuse,
    /// The same, for a query whose tool wants the same answer again although it reads the clock.
    ReuseEvenIfVolatile,
    /// Runs the query again, and keeps the result for later calls.
    Refresh,
    Bypass,
}

impl CacheUse {
    /// What a tool's `fresh` argument asks for.
    pub(crate) fn unless_fresh(is_fresh: bool) -> Self {
        if is_fresh { Self::Refresh } else { Self::Reuse }
    }

    pub(super) fn may_reuse(self) -> bool {
        matches!(self, Self::Reuse | Self::ReuseEvenIfVolatile)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Advice {
    None,
    /// An error gets its next step, but rows get no notes.
    Hints,
    NotesAndHints,
    /// Those, and a corrected query where there is one. This is for SQL that the caller wrote.
    Fixes,
}

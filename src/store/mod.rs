//! How the server remembers things, apart from the result cache.

mod refreshed;
mod refreshed_map;
mod ttl_map;
mod upkeep;

pub(crate) use self::{
    refreshed::{Dated, Refreshed},
    refreshed_map::{Age, HeapBytes, RefreshedMap},
    ttl_map::TtlMap,
    upkeep::{Store, looked_after, sweep_regularly},
};

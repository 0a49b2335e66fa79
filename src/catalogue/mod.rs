//! What ClickHouse says of its tables, as one login sees them. Nothing here knows of scopes.

pub(crate) mod engines;
pub(crate) mod gather;
mod loader;
pub(crate) mod lookups;
pub(crate) mod plan;
mod reader;
pub(crate) mod shards;
mod sources;
pub(crate) mod subcolumns;
mod table;
mod tables;

pub(crate) use self::{
    loader::{Catalogue, CatalogueMemory, TTL},
    lookups::{
        flows::Flows,
        formulas::{Formula, Formulas},
        ungranted::Ungranted,
    },
    reader::Reader,
    sources::Shard,
    table::{Column, Columns, Listing, Overview, Table, is_system_database},
    tables::{Input, MAX_PROXY_DEPTH, Tables},
};

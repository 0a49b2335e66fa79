//! What ClickHouse says of its tables, as one login sees them. Nothing here knows of scopes.

mod flows;
mod formulas;
pub(crate) mod gather;
pub(crate) mod grants;
mod index;
mod interface;
pub(crate) mod layout;
pub(crate) mod lookups;
mod reader;
mod remote;
pub(crate) mod row_policies;
pub(crate) mod shards;
mod sources;
mod table;
mod tables;
mod ungranted;

pub(crate) use self::{
    flows::Flows,
    formulas::{Formula, Formulas},
    index::{DatabaseIndex, IndexedColumn},
    interface::{Catalogue, TTL},
    reader::{Loading, Reader},
    remote::RemoteDatabases,
    sources::Shard,
    table::{Column, Columns, Listing, Overview, Table, is_system_database},
    tables::{Input, MAX_PROXY_DEPTH, Tables},
    ungranted::Ungranted,
};

//! What a scope comes to on a real ClickHouse.
//!
//! Two things leave this module, and nothing else can make them: a [`ScopedQuery`], which is all
//! that an executor runs for a caller, and the visible parts of a catalogue, by way of
//! [`ScopedCatalogue`].

mod computed_columns;
mod copies;
mod dotted_columns;
mod enforcement;
mod errors;
mod findings;
mod hidden_rows;
mod inspector;
mod listings;
mod metadata;
mod names;
mod other_names;
mod plans;
mod preview;
mod redactor;
mod refusal;
mod review;
mod rewrite;
mod roles;
mod schema;
mod scoped_catalogue;
mod scoped_sql;
mod search;
mod shown_definitions;
mod slips;
mod surroundings;
mod system;
mod tenancy;
mod unseen_shards;
mod visible;

pub(crate) use self::{
    errors::is_withheld,
    findings::Finding,
    inspector::ScopeInspector,
    listings::ListedTable,
    preview::{AllowedQuery, Preview},
    schema::TableSchema,
    scoped_catalogue::{Logins, Readers, ScopeMemory, ScopedCatalogue},
    scoped_sql::{Prepared, ScopedQuery, ScopedSql},
    search::Match,
    surroundings::Neighbour,
    visible::VisibleTable,
};

//! What a scope comes to on a real ClickHouse.
//!
//! Two things leave this module, and nothing else can make them: a [`ScopedQuery`], which is all
//! that an executor runs for a caller, and the visible parts of a catalogue, by way of
//! [`ScopedCatalogue`].

mod check;
mod columns;
mod computed_columns;
mod confirmed_trees;
mod copies;
mod enforcement;
mod findings;
mod functions;
mod hidden_rows;
mod inspector;
mod limited;
mod listings;
mod matchers;
mod metadata;
mod names;
mod other_names;
mod plans;
mod preview;
mod redactor;
mod refusal;
mod review;
mod roles;
mod schema;
mod scoped_catalogue;
mod scoped_sql;
mod search;
mod sets;
mod shown_definitions;
mod slips;
mod subqueries;
mod surroundings;
mod syntax_tree;
mod system;
mod tenancy;
mod unseen_shards;
mod visible;

pub(crate) use self::{
    findings::Finding,
    inspector::ScopeInspector,
    listings::ListedTable,
    preview::{AllowedQuery, Preview},
    redactor::is_withheld,
    schema::TableSchema,
    scoped_catalogue::{Logins, Readers, ScopeMemory, ScopedCatalogue},
    scoped_sql::{Prepared, ScopedQuery, ScopedSql},
    search::Match,
    surroundings::Neighbour,
    visible::VisibleTable,
};

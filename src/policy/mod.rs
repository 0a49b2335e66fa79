//! What a scope comes to on a real ClickHouse.
//!
//! Two things leave this module, and nothing else can make them: a [`ScopedQuery`], which is all
//! that an executor runs for a caller, and the visible parts of a catalogue, by way of
//! [`ScopedCatalogue`].

pub(crate) mod discovery;
mod errors;
mod names;
mod redactor;
mod refusal;
mod report;
mod review;
mod rewrite;
mod scoped_catalogue;
mod scoped_query;
mod shown_definitions;
mod system;
mod tenancy;
mod visibility;

pub(crate) use self::{
    discovery::{
        declared::{DeclaredMetric, DeclaredRows},
        listings::ListedTable,
        related::Neighbour,
        schema::TableSchema,
        survey::SurveyedDatabase,
    },
    errors::{reported, shown_error},
    report::{
        findings::ScopeFinding,
        inspector::ScopeInspector,
        preview::{AllowedQuery, Preview},
    },
    review::Review,
    scoped_catalogue::{Logins, ScopeMemory, ScopedCatalogue},
    scoped_query::{Prepared, ScopedQuery},
    system::names_matched,
    visibility::visible::VisibleTable,
};

//! What a caller is told about the tables that they can see.

pub(super) mod declared;
pub(super) mod listings;
pub(super) mod metadata;
mod plans;
pub(super) mod related;
pub(super) mod schema;
mod size;
mod stale_rows;
mod storage;
pub(super) mod survey;

pub(crate) use self::{
    declared::table_of_metric,
    listings::{list, page, tables},
    plans::plan,
    related::{layout, neighbours},
    schema::{keys, schema},
    size::{rows_to_read, runs_subqueries, stored_rows},
    stale_rows::{has_masked_rows, is_only_its_query, may_pass_on_stale_rows},
    storage::{Access, access, is_listed_here},
    survey::survey,
};
pub(super) use self::{listings::unmatched_rules, schema::all_columns};

//! Works out which tables, columns and rows a scope leaves open on a real ClickHouse.

mod computed_columns;
pub(super) mod copies;
mod dotted_columns;
pub(super) mod hidden_rows;
mod near_misses;
mod other_names;
mod row_for_row;
mod unseen_shards;
pub(super) mod visible;

pub(super) use self::{
    computed_columns::withhold_computed_columns, dotted_columns::close_dotted_columns,
    hidden_rows::try_row_policies, other_names::full_rules,
};

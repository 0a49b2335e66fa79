//! Works out which tables, columns and rows a scope leaves open on a real ClickHouse.

mod computed_columns;
pub(super) mod copies;
mod dotted_columns;
pub(super) mod hidden_rows;
mod near_misses;
mod other_names;
mod unseen_shards;
pub(super) mod visible;

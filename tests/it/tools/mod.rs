//! The tools, their arguments and their results.

mod aggregate;
mod budgets;
mod cache;
mod catalogue;
mod chart_questions;
mod charts;
mod current_rows;
mod defined_tools;
mod explain_change;
mod exports;
mod figures;
mod large_tables;
mod long_calls;
mod metrics;
mod real_tables;
mod results;
mod select_source;
mod tables;
mod view;

//! The tools, one to a file. Each file has a `SPEC`, its `arguments!` and a `run`.

mod advice;
mod aggregate;
mod answer;
mod arguments;
mod cache_stats;
mod clear_cache;
mod connection_argument;
mod describe_table;
mod explain_change;
mod explain_query;
mod list_databases;
mod list_tables;
mod measure;
pub(crate) mod resources;
mod run_query;
mod search_schema;
mod tool;
mod toolbox;
mod unknown_arguments;

pub(crate) use self::toolbox::Toolbox;
use crate::telemetry::Metrics;

pub(crate) const INSTRUCTIONS: &str = "Read-only access to ClickHouse.\n\
1. Find data with search_schema (or list_databases, list_tables).\n\
2. Call describe_table before you query, and heed its notes.\n\
3. Use aggregate for trends, explain_change for why, run_query for the rest. Check heavy SQL with explain_query.\n\
Results are capped, so aggregate in SQL rather than fetching rows. Always read `notes` and `truncated`; an error's `hint` is the next step. Decimals and integers past 2^53 arrive as exact strings.";

pub(crate) fn built_in(metrics: &Metrics) -> Toolbox {
    let tools = [
        run_query::SPEC.tool(),
        search_schema::SPEC.tool(),
        list_databases::SPEC.tool(),
        list_tables::SPEC.tool(),
        describe_table::SPEC.tool(),
        aggregate::SPEC.tool(),
        explain_change::SPEC.tool(),
        explain_query::SPEC.tool(),
        cache_stats::SPEC.tool(),
        clear_cache::SPEC.tool(),
    ];
    Toolbox::new(tools, metrics)
}

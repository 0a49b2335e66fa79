//! The tools. Each built-in one is a file or folder of its name, with a `SPEC`, its `arguments!`
//! and a `run` that returns an [`Answer`](crate::output::Answer). [`built_in`] lists them.
//!
//! [`defined`] has the tools of the config file. [`framework`] has what every tool shares, and
//! [`measure`] writes the SQL of the tools that take a metric. [`declared`] verifies what the
//! team has declared, as those tools would read it.

mod aggregate;
mod cache_stats;
mod clear_cache;
mod declared;
mod defined;
pub(crate) mod describe_table;
mod explain_change;
mod explain_query;
mod find_anomalies;
mod find_patterns;
pub(crate) mod framework;
mod list_databases;
mod list_tables;
pub(crate) mod measure;
mod run_query;
mod search_schema;

use std::sync::Arc;

pub(crate) use self::{
    declared::verify as verify_declared,
    defined::{ToolFinding, analyse},
    framework::{
        record::Record,
        subject::Subject,
        toolbox::{ListState, Toolbox},
    },
};
use self::{defined::DefinedTools, framework::tool::BuiltIn};

/// In the order in which a client is given them, which is also that of `config::BUILT_IN_TOOLS`.
fn built_in(defined: &Arc<DefinedTools>) -> Vec<BuiltIn> {
    vec![
        run_query::SPEC.tool(),
        search_schema::tool(defined.clone()),
        list_databases::SPEC.tool(),
        list_tables::SPEC.tool(),
        describe_table::SPEC.tool(),
        aggregate::SPEC.tool(),
        explain_change::SPEC.tool(),
        find_anomalies::SPEC.tool(),
        find_patterns::SPEC.tool(),
        explain_query::SPEC.tool(),
        cache_stats::SPEC.tool(),
        clear_cache::SPEC.tool(),
    ]
}

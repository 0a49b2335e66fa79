//! The tools. Each built-in one is a file or folder of its name, with a `SPEC`, its `arguments!`
//! and a `run`. [`defined`] has those of the config file, and [`toolbox`] says which a caller gets.
//!
//! The rest is what tools share. The largest parts are [`advice`], which writes notes and hints, and
//! [`measure`], which writes SQL for `aggregate` and `explain_change`.

mod aggregate;
mod cache_stats;
mod clear_cache;
mod defined;
pub(crate) mod describe_table;
mod explain_change;
mod explain_query;
pub(crate) mod framework;
mod list_databases;
mod list_tables;
pub(crate) mod measure;
mod run_query;
mod search_schema;

pub(crate) use self::{
    defined::{ToolFinding, analyse},
    framework::{
        record::Record,
        subject::Subject,
        toolbox::{ListState, Toolbox},
    },
};

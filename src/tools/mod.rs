//! The tools. Each built-in one is a file or folder of its name, with a `SPEC`, its `arguments!`
//! and a `run`. [`defined`] has those of the config file, and [`toolbox`] says which a caller gets.
//!
//! The rest is what tools share. The largest parts are [`advice`], which writes notes and hints, and
//! [`measure`], which writes SQL for `aggregate` and `explain_change`.

mod advice;
mod aggregate;
mod answer;
mod arguments;
mod audit_draft;
mod cache_stats;
mod charted;
mod clear_cache;
mod connection_argument;
mod defined;
mod describe_table;
mod entry;
mod explain_change;
mod explain_query;
mod export;
mod guidance;
mod list_databases;
mod list_tables;
mod measure;
mod raw_sql;
mod record;
pub(crate) mod resources;
mod run_query;
mod search_schema;
mod subject;
mod time_span;
mod timeout_argument;
mod tool;
mod toolbox;
mod unknown_arguments;

pub(crate) use self::{
    defined::{Finding, analyse},
    record::Record,
    subject::Subject,
    toolbox::{ListState, Toolbox},
};

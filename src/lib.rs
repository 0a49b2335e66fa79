//! An MCP server that gives AI agents safe, read-only access to ClickHouse.
//!
//! This crate is a program; [`run`] is all that it exports. Its modules, each of which imports
//! only from those below it:
//!
//! | Module | Job |
//! |---|---|
//! | `cli` | The command line, which runs one of the next three. |
//! | `server`, `check`, `grants` | Serving; testing the configuration; printing a role for each scope. |
//! | `startup`, `warm_up`, `recording`, `reload` | Steps of those commands. |
//! | `demo` | The embedded ClickHouse and its sample data. |
//! | `transport` | MCP over stdio and HTTP. |
//! | `tools` | A file or folder for each tool, and the advice that they give. |
//! | `actors` | Session, cache, validator, pool, executor and catalogue; `Call`, a tool's one handle. |
//! | `results` | Fitting a result to the byte cap, charts, export files and the interactive view. |
//! | `access` | Keys and tokens; the policy, which alone makes a scoped query or catalogue. |
//! | `db` | Connections, accounts, the catalogue, and reading replies. |
//! | `telemetry` | Logs, metrics, the audit log and traces. |
//! | `config` | The variables and the config file. |
//! | `sql` | The lexer, the syntax tree, the read-only rules and parameters. No I/O. |
//! | `store` | The two ways to remember something, other than the result cache. |
//! | `error`, `fuzzy`, `pem` | A caller's error; matching misspelt names; certificate files. |
//! | `text` | Cutting text to a size. |
//! | `os` | What Unix and Windows do differently. |
//!
//! `internals` opens a few parts to the tests and benchmarks. docs/architecture.md follows a call
//! through the modules.

mod actors;
mod advice;
mod app;
mod auth;
mod call;
mod catalogue;
mod clickhouse;
mod config;
mod error;
mod fuzzy;
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod internals;
mod mcp;
mod note;
mod os;
mod output;
mod pem;
mod policy;
mod sql;
mod store;
mod telemetry;
mod text;
mod tools;

pub use self::app::cli::run;

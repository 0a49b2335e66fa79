//! An MCP server that gives AI agents safe, read-only access to ClickHouse.
//!
//! This crate is a program; [`run`] is all that it exports. These are its modules, from the command
//! line down to plain helpers:
//!
//! | Module | Job |
//! |---|---|
//! | `app` | The commands: serving, `check` and `grants`. Reloading and the demo. |
//! | `mcp` | MCP over stdio and HTTP. |
//! | `tools` | A file or folder for each tool, and the framework that they share. |
//! | `call` | `Call`, which is a tool's only way to ClickHouse, and the path that each query takes. |
//! | `advice` | Notes on rows, and hints on errors. |
//! | `knowledge` | The search of tables, and what is learnt of their values and joins. |
//! | `actors` | The session, cache, validator, pool and executor. |
//! | `output` | A tool's `Answer`, and fitting it to the byte cap. Charts, export files and the view. |
//! | `policy` | Holds statements and the catalogue to a caller's scope. |
//! | `auth` | Keys, JWTs, and scopes as the operator wrote them. |
//! | `catalogue` | What ClickHouse says of its databases, tables and columns. |
//! | `clickhouse` | The HTTP client, what each account may do, and the decoding of replies. |
//! | `telemetry` | Logs, metrics, the audit log and traces. |
//! | `config` | The variables and the config file. |
//! | `sql` | The syntax tree, types, parameters and the read-only rules. It does no I/O. |
//! | `store` | The ways to remember something, other than the result cache. |
//! | `threads`, `memory` | The threads that actors run on, and the budget for memory. |
//! | `error`, `note` | A caller's error, and the text of a note or a hint. |
//! | `blocking`, `fuzzy`, `pem`, `text`, `os` | Slow work, misspelt names, certificate files, cutting text, and what differs by system. |
//!
//! A module mostly imports from those below it. The main exceptions are that the path of a query
//! asks for advice, which may run queries of its own, and that the catalogue's look-ups wait in the pool.
//!
//! `internals` opens a few parts to the tests and benchmarks. docs/architecture.md follows a call
//! through the modules.

mod actors;
mod advice;
mod app;
mod auth;
mod blocking;
mod call;
mod catalogue;
mod clickhouse;
mod config;
mod error;
mod fuzzy;
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod internals;
mod knowledge;
mod mcp;
mod memory;
mod note;
mod os;
mod output;
mod pem;
mod policy;
mod sql;
mod store;
mod telemetry;
mod text;
mod threads;
mod tools;

pub use self::app::cli::run;

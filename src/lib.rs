//! An MCP server that gives AI agents safe, read-only access to ClickHouse.
//!
//! This crate is a program; [`run`] is all that it exports. Its modules, each of which imports
//! only from those below it:
//!
//! | Module | Job |
//! |---|---|
//! | `cli`, `server`, `check`, `grants`, `recording`, `startup`, `warm_up`, `reload` | The commands, and putting the parts together. |
//! | `demo` | The embedded ClickHouse and its sample data. |
//! | `transport` | MCP over stdio and HTTP. |
//! | `tools` | One file for each tool. |
//! | `actors` | Session, cache, validator, pool, executor and catalogue; `Call`, a tool's one handle. |
//! | `results` | Fitting a result to the byte cap, charts, and export files. |
//! | `access` | Keys and tokens; the policy, which alone makes a scoped query or catalogue. |
//! | `db` | Connections, accounts, the catalogue, and reading replies. |
//! | `config`, `telemetry` | Settings; logs, metrics, the audit log and traces. |
//! | `sql` | The lexer and the read-only rules. No I/O. |
//! | `error`, `store`, `text`, `fuzzy`, `pem` | What everything else shares. |
//! | `os` | What Unix and Windows do differently. |

mod access;
mod actors;
mod check;
mod cli;
mod config;
mod db;
mod demo;
mod error;
mod fuzzy;
mod grants;
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod internals;
mod os;
mod pem;
mod recording;
mod reload;
mod results;
mod server;
mod sql;
mod startup;
mod store;
mod telemetry;
mod text;
mod tools;
mod transport;
mod warm_up;

pub use cli::run;

//! Speaks MCP to the real binary, which talks to a real ClickHouse that these tests start.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::print_stdout)]

mod advice;
mod app;
mod clickhouse;
mod corpora;
mod differential;
mod incidents;
mod knowledge;
mod oracle;
mod scopes;
mod serving;
mod sql;
mod support;
mod telemetry;
mod tools;
mod twins;

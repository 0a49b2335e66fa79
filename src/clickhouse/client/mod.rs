//! Sends requests to ClickHouse over HTTP, and says what went wrong with them.

mod connector;
pub(super) mod control;
pub(super) mod error_names;
pub(super) mod execution;
pub(crate) mod failure;
pub(super) mod login;
mod proxied;
pub(super) mod replicas;
mod request;
mod tls;
pub(super) mod web;

//! MCP over stdio and HTTP, and who may connect.

mod auth;
mod clients;
mod https;
mod instances;
mod oidc;
mod overload;
mod protocol;
mod sign_in;

//! The tools that the config file defines. docs/configuration.md gives the rules.
//!
//! A tool comes to one [`Offer`] for each scope that can run it. [`availability`] says which, the
//! [`registry`] remembers that, and an offer is what is listed and called.

mod analysis;
mod arguments;
mod availability;
mod errors;
mod offer;
mod registry;
mod schema;

pub(crate) use self::analysis::{ToolFinding, analyse};
pub(super) use self::registry::{DefinedTools, Offers};
